//! A reader of what a function writes, for libraries whose streams borrow their file and so cannot be kept.

use std::io::{self, BufWriter, Cursor, Read, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

const CHUNK_BYTES: usize = 64 << 10;

/// An empty chunk is the end.
type Chunk = io::Result<Vec<u8>>;

struct Inlet(SyncSender<Chunk>);

struct Outlet {
    /// None after the end.
    chunks: Option<Receiver<Chunk>>,
    current: Cursor<Vec<u8>>,
}

/// Runs `produce` on a thread, a few chunks ahead of the reader. Its writes fail once the reader is dropped.
pub(super) fn pipe(produce: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static) -> Box<dyn Read + Send> {
    let (sender, chunks) = sync_channel(4);
    std::thread::spawn(move || {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Inlet(sender.clone()));
        let outcome = produce(&mut out).and_then(|()| out.flush());
        let _ = sender.send(outcome.map(|()| Vec::new()));
    });
    Box::new(Outlet { chunks: Some(chunks), current: Cursor::default() })
}

impl Write for Inlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.0.send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Outlet {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.current.position() == self.current.get_ref().len() as u64;
        if is_used_up && let Some(chunks) = &self.chunks {
            // A producer that panicked sends no end, and must not pass for a short file.
            let chunk = chunks.recv().map_err(|_| io::Error::other("it is damaged"))??;
            if chunk.is_empty() {
                self.chunks = None;
            }
            self.current = Cursor::new(chunk);
        }
        self.current.read(buffer)
    }
}
