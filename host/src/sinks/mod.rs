//! Where whole results go: exported files and saved tables.

mod background;
mod columnar;
mod export;
mod links;
mod parquet;
mod quota;
mod saved;
mod sortable;
mod staged;
mod unify;
mod xlsx;

use sqlmoat_contract::sink_types::{Chunk, Receipt};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

pub use self::export::Exports;
pub use self::links::{Contents, Link, Links, SCHEME as LINK_SCHEME};
use self::quota::Metered;
pub use self::quota::Quota;
pub use self::saved::Saved;

/// Writes chunks to a file in some format.
trait Encoder: Send {
    fn write(&mut self, chunk: Chunk) -> Result<()>;

    /// Returns the complete file, and notes on what had to be changed.
    fn finish(self: Box<Self>, call: &Call) -> Result<(Metered, Vec<String>)>;
}

/// Makes a complete file appear, and returns its name.
type Publish = Box<dyn FnOnce(Metered) -> Result<String> + Send>;

/// None once it is finished or has failed, so that a result with a gap can never appear.
pub struct Sink(Option<(Box<dyn Encoder>, Publish)>);

impl Sink {
    pub fn write(&mut self, chunk: Chunk) -> Result<()> {
        let (mut encoder, publish) = self.take()?;
        encoder.write(chunk)?;
        self.0 = Some((encoder, publish));
        Ok(())
    }

    pub fn finish(&mut self, call: &Call) -> Result<Receipt> {
        let (encoder, publish) = self.take()?;
        let (file, notes) = encoder.finish(call)?;
        call.check()?;
        Ok(Receipt { bytes: file.bytes(), name: publish(file)?, notes })
    }

    /// Also does `then`, with the name, once the result has appeared.
    pub fn when_published(self, then: impl FnOnce(&str) -> std::io::Result<()> + Send + 'static) -> Self {
        Self(self.0.map(|(encoder, publish)| {
            let publish = move |file| {
                let name = publish(file)?;
                then(&name).map_err(not_stored).map(|()| name)
            };
            (encoder, Box::new(publish) as Publish)
        }))
    }

    fn take(&mut self) -> Result<(Box<dyn Encoder>, Publish)> {
        self.0.take().ok_or_else(|| Error::Invalid("the sink is closed".into()))
    }
}

impl Encoder for Metered {
    fn write(&mut self, chunk: Chunk) -> Result<()> {
        let Chunk::Text(text) = chunk else { return Err(wrong_chunk()) };
        std::io::Write::write_all(self, text.as_bytes()).map_err(not_stored)
    }

    fn finish(self: Box<Self>, _: &Call) -> Result<(Metered, Vec<String>)> {
        Ok((*self, Vec::new()))
    }
}

fn wrong_chunk() -> Error {
    Error::Invalid("this sink takes another kind of chunk".into())
}

/// Finds a passed quota under whatever an encoder has wrapped it in.
fn not_stored(error: impl std::error::Error + 'static) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let mut ours =
        causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref::<Error>());
    ours.next().cloned().unwrap_or_else(|| Error::Unavailable(format!("the result could not be stored: {error}")))
}
