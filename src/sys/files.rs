//! Reading and writing files, with errors that name them and no half-written result.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::error::{Error, Result};
pub use super::text::sha256;
use super::ui;

/// Turns an I/O failure into an error that says what was being done to which path.
pub trait IoContext<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let cause: io::Error = cause.into();
            let error = Error::host(format!("cannot {verb} {}: {cause}", path.display()));
            match cause.kind() {
                ErrorKind::NotFound if path.is_symlink() => error
                    .blame_input()
                    .hint("it is a link whose target is gone: mend it, or remove it"),
                ErrorKind::StorageFull => error.hint("free some space and run the command again"),
                ErrorKind::NotFound | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
                    error.blame_input()
                }
                _ => error,
            }
        })
    }
}

/// A user's text file of at most `limit` bytes, without its byte-order mark and with LF line ends.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    read_exact_text(path, limit).map(|text| super::text::plain_text(&text))
}

/// A text file of at most `limit` bytes, just as it is saved.
pub fn read_exact_text(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_start(path, limit + 1)?;
    if bytes.len() as u64 > limit {
        let (path, kib) = (path.display(), limit / 1024);
        let message = format!("{path} is larger than the limit of {kib} KiB");
        return Err(Error::input(message));
    }
    String::from_utf8(bytes).map_err(|cause| {
        Error::input(format!("{} is not UTF-8 text: {cause}", path.display()))
            .hint("save it as UTF-8")
    })
}

/// The first `limit` bytes of a file in any encoding, for searching.
pub fn read_lossy(path: &Path, limit: u64) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_start(path, limit)?).into_owned())
}

/// The first `limit` bytes of a file.
pub fn read_start(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut start = File::open(path).doing("read", path)?.take(limit);
    start.read_to_end(&mut bytes).doing("read", path)?;
    Ok(bytes)
}

/// Unlike `exists`, it counts a link that leads nowhere, which must not pass for no file at all.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).doing("create", path)
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, bytes, 0o644)
}

/// Leaves the old file or the new one, whole, whenever it is interrupted.
pub fn write_with_mode(path: &Path, bytes: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    replace(path, mode, |file| file.write_all(bytes.as_ref()))
}

/// Copies a file with its mode, as atomically as `write`.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).doing("read", from)?;
    let mode = source.metadata().doing("read", from)?.permissions().mode();
    replace(to, mode, |file| io::copy(&mut source, file).map(drop))
}

/// Ends the name of a file that is still being written.
pub const UNFINISHED_SUFFIX: &str = ".debflavor-new";

fn replace(path: &Path, mode: u32, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    create_dir(folder.unwrap_or(Path::new(".")))?;
    // A fixed name lets the next run take over what a killed one left; the lock keeps live runs apart.
    let name = path.file_name().unwrap_or_default().display();
    let unfinished = path.with_file_name(format!(".{name}{UNFINISHED_SUFFIX}"));
    let attempt = || {
        let mut file = loop {
            let file = open_for_lock(&unfinished)?;
            file.lock()?;
            if is_still_at(&file, &unfinished) {
                break file;
            }
        };
        file.set_len(0)?;
        fill(&mut file)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_data()?;
        fs::rename(&unfinished, path)
    };
    attempt()
        .inspect_err(|_| drop(fs::remove_file(&unfinished)))
        .doing("write", path)
}

fn open_for_lock(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).open(path)
}

fn is_still_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    matches!((file.metadata(), fs::metadata(path)), (Ok(a), Ok(b)) if a.ino() == b.ino())
}

/// Puts a new folder in an old one's place, in one step.
pub fn replace_folder(new: &Path, old: &Path) -> Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    create_dir(old)?;
    // Not every file system can swap.
    if renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE).is_ok() {
        return remove(new);
    }
    remove(old)?;
    fs::rename(new, old).doing("write", old)
}

/// Removes a file or a tree, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .doing("remove", path)
}

/// A folder's entries, sorted.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).doing("list", folder)?;
    let paths: io::Result<Vec<_>> = entries.map(|entry| Ok(entry?.path())).collect();
    let mut paths = paths.doing("list", folder)?;
    paths.sort();
    Ok(paths)
}

/// A folder's entries with this extension, sorted.
pub fn list_with_extension(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = list(folder)?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    Ok(paths)
}

/// Takes an exclusive lock on a file or folder, waiting for another run to end.
/// It is held until the handle, and every copy that a child got, is closed.
pub fn lock(path: &Path) -> Result<File> {
    let file = match path.is_dir() {
        true => File::open(path),
        false => open_for_lock(path),
    };
    let file = file.doing("lock", path)?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        ui::progress(format!("Waiting for another run in {}", path.display()));
    }
    file.lock().doing("lock", path)?;
    Ok(file)
}

/// Not under `TMPDIR` if that holds what compiler flags and CMake lists cannot.
pub fn plain_temporary_dir() -> Result<tempfile::TempDir> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    let usual = std::env::temp_dir();
    let is_usable = usual.is_absolute() && usual.to_string_lossy().chars().all(is_plain);
    temporary_dir_in(if is_usable { &usual } else { Path::new("/tmp") })
}

pub fn temporary_dir() -> Result<tempfile::TempDir> {
    temporary_dir_in(&std::env::temp_dir())
}

pub fn temporary_dir_in(parent: &Path) -> Result<tempfile::TempDir> {
    tempfile::TempDir::with_prefix_in("debflavor-", parent).doing("create a folder in", parent)
}

/// Fills a folder that appears whole or not at all. Another run may be first.
pub fn create_whole(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    create_dir(parent)?;
    let folder = tempfile::tempdir_in(parent).doing("create a folder in", parent)?;
    fill(folder.path())?;
    match std::fs::rename(folder.path(), path) {
        Err(_) if path.exists() => Ok(()),
        renamed => renamed.doing("write", path),
    }
}
