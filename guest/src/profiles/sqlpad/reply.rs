//! A reply of JSON, redacted and within the cap on bytes.

use serde_json::Value;

use crate::caps::caps;
use crate::grants;
use crate::problem::{Result, bail};
use crate::redact::Redactor;
use crate::wit::mcp::ToolResult;

/// Room for what surrounds a list, and for a note.
const ENVELOPE_BYTES: usize = 320;

pub fn reply(mut fields: Value) -> Result<ToolResult> {
    redact(&mut fields)?;
    let text = fields.to_string();
    let max_bytes = caps().bytes;
    if text.len() > max_bytes {
        bail!("Too large: the answer passes {max_bytes} bytes. Ask for less.");
    }
    Ok(ToolResult { texts: vec![text.clone()], structured: Some(text), picture: None, is_error: false })
}

pub fn redact(value: &mut Value) -> Result<()> {
    let redactor = Redactor::new(&grants::find(None)?.redactions)?;
    each_text(value, &mut |text| *text = redactor.text(text).into());
    Ok(())
}

pub fn each_text(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_text(field, change)),
        _ => {}
    }
}

/// The bytes that a reply has left for its lists.
pub struct Room(usize);

impl Room {
    pub fn beside(used: usize) -> Self {
        Self(caps().bytes.saturating_sub(used + ENVELOPE_BYTES))
    }

    /// One of this many equal parts.
    pub fn part(&self, parts: usize) -> Self {
        Self((self.0 / parts.max(1)).saturating_sub(ENVELOPE_BYTES))
    }

    /// The leading items that fit.
    pub fn fill(mut self, items: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let fits = |item: &Value| self.0.checked_sub(item.to_string().len() + 1).map(|left| self.0 = left).is_some();
        items.into_iter().take_while(fits).collect()
    }
}
