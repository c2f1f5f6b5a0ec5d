//! What differs between systems in reading a file that threads share, and in telling its states apart.

use std::fs::{File, Metadata};
use std::io;
use std::time::Duration;

#[cfg(unix)]
pub(crate) fn read_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, buffer, position)
}

/// When anything about it last changed, since 1970. Unlike the modification time, this cannot be set.
#[cfg(unix)]
pub(crate) fn changed(metadata: &Metadata) -> Duration {
    use std::os::unix::fs::MetadataExt;
    Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

#[cfg(unix)]
pub(crate) fn links(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::nlink(metadata)
}

#[cfg(windows)]
pub(crate) fn links(_: &Metadata) -> u64 {
    1
}

/// Its device, and its number there.
#[cfg(unix)]
pub(crate) fn identity(_: &File, metadata: &Metadata) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Ok((metadata.dev(), metadata.ino()))
}

#[cfg(windows)]
pub(crate) fn read_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, buffer, position)
}

/// Rust gives only the modification time here.
#[cfg(windows)]
pub(crate) fn changed(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).unwrap_or_default()
}

#[cfg(windows)]
pub(crate) fn identity(file: &File, _: &Metadata) -> io::Result<(u64, u64)> {
    use cap_fs_ext::MetadataExt;
    cap_std::fs::Metadata::from_file(file).map(|metadata| (metadata.dev(), metadata.ino()))
}

/// A path that leads to this open file for as long as it is open, whatever has taken its name since.
#[cfg(unix)]
pub(crate) fn path_of(file: &File) -> io::Result<String> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    Ok(format!("{folder}/{}", std::os::fd::AsRawFd::as_raw_fd(file)))
}

/// Its present path, with no link left in it.
#[cfg(windows)]
pub(crate) fn path_of(file: &File) -> io::Result<String> {
    Ok(winx::file::get_file_path(file)?.to_string_lossy().into())
}
