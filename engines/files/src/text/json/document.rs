//! Decides what a JSON file's rows are: its values, or the items of an array at its top or within its one object.

use serde_json::json;
use sqlmoat_contract::Result;

use super::split::{Place, settled, value_end};
use crate::error::in_file;
use crate::options::FileOptions;
use crate::text::input::Input;
use crate::text::remark::{Remark, Topic};

/// A first value that goes on beyond this is taken to be the only one.
const LOOK_AHEAD_BYTES: usize = 1 << 20;

/// Records are looked for in this many objects within each other, as in `{"hits": {"hits": [...]}}`.
const MAX_DEPTH: usize = 3;

/// An array that is a member of an object.
struct Array {
    /// The keys that lead to it, with dots between them.
    path: String,
    depth: usize,
    /// Where its `[` is.
    start: usize,
    /// None if it goes on beyond what has been read.
    end: Option<usize>,
    holds_objects: bool,
}

/// Leaves `input` at the first record. `is_lines` says that the file's ending is one for JSON Lines.
pub(super) fn enter(
    input: &mut Input,
    options: &FileOptions,
    is_lines: bool,
    remarks: &mut Vec<Remark>,
) -> Result<Place> {
    let wanted = options.records.as_deref();
    let mut look_ahead = 0;
    loop {
        input.look_ahead(look_ahead)?;
        let bytes = settled(input);
        let start = skip_space(bytes, 0);
        let first = value_end(bytes, start);
        let is_followed = first.as_ref().is_ok_and(|end| skip_space(bytes, *end) < bytes.len());
        let is_record = match bytes.get(start) {
            None | Some(b'[') => false,
            Some(b'{') => is_lines && wanted.is_none(),
            Some(_) => true,
        };
        if wanted == Some("") || is_record || (is_followed && wanted.is_none()) {
            return Ok(Place::BetweenRecords);
        }
        look_ahead = input.ahead.bytes.len();
        let is_broken = first.is_err_and(|error| !error.is_eof());
        if !input.ended && !is_broken && look_ahead < LOOK_AHEAD_BYTES {
            continue;
        }
        if bytes.get(start) == Some(&b'[') && wanted.is_none() {
            input.take(start + 1);
            return Ok(Place::InArray { depth: 0 });
        }

        let mut arrays = Vec::new();
        find_arrays(bytes, start, "", 1, &mut arrays);
        let chosen = choose(&arrays, bytes.len(), options);
        let may_go_on = !input.ended && !is_broken && !is_followed;
        if chosen.is_none() && may_go_on {
            continue;
        }
        if let (Some(wanted), None) = (wanted, chosen) {
            return Err(in_file(&input.ahead.origin.name, format!("it has no array {wanted}")));
        }
        if wanted.is_none() {
            remarks.extend(report(input, chosen, &arrays));
        }
        let Some(array) = chosen else { return Ok(Place::BetweenRecords) };
        input.take(array.start + 1);
        return Ok(Place::InArray { depth: array.depth });
    }
}

/// Of the outermost arrays of objects, the longest. One in an inner object must be over a third of the `file_bytes`.
fn choose<'a>(arrays: &'a [Array], file_bytes: usize, options: &FileOptions) -> Option<&'a Array> {
    if let Some(wanted) = &options.records {
        return arrays.iter().find(|array| array.path == *wanted);
    }
    // The length of protected values must not decide, and a protected member's own keys must not become columns.
    let length =
        |array: &Array| if options.is_guarded() { 0 } else { array.end.map_or(usize::MAX, |end| end - array.start) };
    let is_main = |array: &Array| array.depth == 1 || length(array) > file_bytes / 3;
    let candidates =
        arrays.iter().filter(|array| array.holds_objects && is_main(array) && !options.protects(&array.path));
    candidates.min_by_key(|array| (array.depth, std::cmp::Reverse(length(array))))
}

fn report(input: &Input, chosen: Option<&Array>, arrays: &[Array]) -> Option<Remark> {
    let origin = &input.ahead.origin;
    let is_other = |array: &&Array| chosen.is_none_or(|chosen| array.holds_objects && array.start != chosen.start);
    let others: Vec<_> = arrays.iter().filter(is_other).take(5).map(|array| array.path.as_str()).collect();
    let advice = others
        .first()
        .map(|first| format!(" For another ({}), use {}.", others.join(", "), origin.sql(json!({"records": first}))));
    let text = match chosen {
        Some(array) => format!("the rows are those of its array {}.{}", array.path, advice.unwrap_or_default()),
        None => {
            let sql = origin.sql(json!({"records": others.first()?}));
            format!("it is read as one row. For the items of an array ({}), use {sql}.", others.join(", "))
        }
    };
    Some(Remark::new(Topic::Records, &origin.name, format!("{}: {text}", origin.name)))
}

/// Collects the arrays in the object at `at`, as far as it has been read and is sound.
fn find_arrays(bytes: &[u8], mut at: usize, prefix: &str, depth: usize, arrays: &mut Vec<Array>) -> Option<()> {
    while matches!(bytes.get(at)?, b'{' | b',') {
        let key_end = value_end(bytes, at + 1).ok()?;
        let path = format!("{prefix}{}", serde_json::from_slice::<String>(&bytes[at + 1..key_end]).ok()?);
        let colon = Some(skip_space(bytes, key_end)).filter(|at| bytes.get(*at) == Some(&b':'))?;
        let start = skip_space(bytes, colon + 1);
        let end = value_end(bytes, start).ok();
        match bytes.get(start)? {
            b'[' => {
                let holds_objects = bytes.get(skip_space(bytes, start + 1)) == Some(&b'{');
                arrays.push(Array { path, depth, start, end, holds_objects });
            }
            b'{' if depth < MAX_DEPTH => _ = find_arrays(bytes, start, &format!("{path}."), depth + 1, arrays),
            _ => {}
        }
        at = skip_space(bytes, end?);
    }
    Some(())
}

fn skip_space(bytes: &[u8], at: usize) -> usize {
    bytes.len() - bytes[at..].trim_ascii_start().len()
}
