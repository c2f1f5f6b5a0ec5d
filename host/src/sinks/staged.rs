//! A file that is written out of sight, and then appears whole under a name that was free.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

pub struct Staged {
    path: PathBuf,
    /// Removes a temporary name, where the file needs one.
    _name: Option<tempfile::TempPath>,
}

impl Staged {
    pub fn new(directory: &Path) -> io::Result<(File, Self)> {
        // With no name at all, nothing is left even if the process is killed.
        #[cfg(target_os = "linux")]
        if let Ok(file) = std::os::unix::fs::OpenOptionsExt::custom_flags(File::options().write(true), libc::O_TMPFILE)
            .open(directory)
        {
            let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)).into();
            return Ok((file, Self { path, _name: None }));
        }
        let (file, name) = tempfile::Builder::new().prefix(".sqlmoat-").tempfile_in(directory)?.into_parts();
        Ok((file, Self { path: name.to_path_buf(), _name: Some(name) }))
    }

    /// Unlike a rename, a link fails if anything has the name. The file must still be open.
    #[cfg(unix)]
    pub fn link(self, folder: &Dir, name: &str) -> io::Result<()> {
        use std::ffi::CString;
        use std::os::fd::AsRawFd;
        use std::os::unix::ffi::OsStrExt;

        let from = CString::new(self.path.as_os_str().as_bytes())?;
        let to = CString::new(name)?;
        // SAFETY: both paths are live C strings, and the folder's descriptor is open.
        match unsafe {
            libc::linkat(libc::AT_FDCWD, from.as_ptr(), folder.as_raw_fd(), to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    #[cfg(windows)]
    pub fn link(self, folder: &Dir, name: &str) -> io::Result<()> {
        let own_folder = Dir::open_ambient_dir(self.path.parent().unwrap_or(&self.path), cap_std::ambient_authority())?;
        own_folder.hard_link(self.path.file_name().unwrap_or_default(), folder, name)
    }
}
