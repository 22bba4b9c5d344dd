//! Compiled kernels on disk. Whatever is wrong with the cache, the kernels are just compiled again.
//!
//! An entry is a header line, the whole key, the binary, and a checksum of those.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::hal::process::user;

/// Past this size, the entries written longest ago are removed.
const CAPACITY: u64 = 256 << 20;
const PREFIX: &str = "primula-";

pub(super) struct DiskCache {
    folder: PathBuf,
    capacity: u64,
}

impl DiskCache {
    pub fn from_environment() -> Option<Self> {
        let absolute = |name| {
            std::env::var_os(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let folder = match std::env::var_os("PRIMULA_CACHE_DIR").filter(|value| !value.is_empty()) {
            Some(value) if value.eq_ignore_ascii_case("off") => return None,
            Some(folder) => folder.into(),
            None => absolute("XDG_CACHE_HOME")
                .or_else(|| Some(absolute("HOME")?.join(".cache")))?
                .join("primula"),
        };
        Some(Self {
            folder,
            capacity: CAPACITY,
        })
    }

    /// A binary is code, so only a file that no other user could have written is trusted.
    pub fn load(&self, key: &[u8]) -> Option<Vec<u8>> {
        let path = self.path(key);
        // Opening a pipe would block.
        fs::symlink_metadata(&path)
            .ok()
            .filter(fs::Metadata::is_file)?;
        let file = fs::File::open(path).ok()?;
        file.metadata()
            .ok()
            .filter(|file| file.uid() == user() && file.mode() & 0o022 == 0)?;
        let mut entry = Vec::new();
        file.take(self.capacity).read_to_end(&mut entry).ok()?;
        let (body, sum) = entry.split_last_chunk()?;
        let binary = body
            .strip_prefix(header(key).as_bytes())?
            .strip_prefix(key)?;
        (checksum(body) == u64::from_le_bytes(*sum)).then(|| binary.to_vec())
    }

    pub fn store(&self, key: &[u8], binary: &[u8]) -> io::Result<()> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let mut entry = [header(key).as_bytes(), key, binary].concat();
        entry.extend(checksum(&entry).to_le_bytes());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        let path = self.path(key);
        let draft = path.with_extension(format!(
            "{}-{}",
            std::process::id(),
            DRAFTS.fetch_add(1, Ordering::Relaxed)
        ));
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(&entry)
            .and_then(|()| fs::rename(&draft, path))
            .inspect_err(|_| _ = fs::remove_file(&draft))?;
        self.trim()
    }

    /// Users who share the folder each have their own entries.
    fn path(&self, key: &[u8]) -> PathBuf {
        self.folder
            .join(format!("{}{:016x}.kernels", own_prefix(), checksum(key)))
    }

    fn trim(&self) -> io::Result<()> {
        let prefix = own_prefix();
        let own = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|file| file.file_name().to_string_lossy().starts_with(&prefix));
        let describe = |file: fs::DirEntry| {
            let facts = file.metadata().ok()?;
            Some((facts.modified().ok()?, facts.len(), file.path()))
        };
        let mut entries: Vec<_> = own.filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.capacity {
                // Another process may have been quicker.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn own_prefix() -> String {
    format!("{PREFIX}{}-", user())
}

fn header(key: &[u8]) -> String {
    format!("primula kernels, format 1, key of {} bytes\n", key.len())
}

/// FNV-1a.
fn checksum(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, SystemTime};

    use super::*;

    struct Fixture(DiskCache);

    impl Fixture {
        fn new(name: &str, capacity: u64) -> Self {
            let folder =
                std::env::temp_dir().join(format!("primula-{name}-{}", std::process::id()));
            Self(DiskCache { folder, capacity })
        }
    }

    impl Drop for Fixture {
        fn drop(&mut self) {
            fs::remove_dir_all(&self.0.folder).unwrap();
        }
    }

    #[test]
    fn no_damaged_entry_loads() {
        let cache = &Fixture::new("damaged", CAPACITY).0;
        cache.store(b"key", b"binary").unwrap();
        assert_eq!(cache.load(b"key").unwrap(), b"binary");
        let (path, entry) = (cache.path(b"key"), fs::read(cache.path(b"key")).unwrap());
        for place in 0..entry.len() {
            let mut flipped = entry.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped[..], &entry[..place]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.load(b"key"), None, "damage at byte {place}");
            }
        }
    }

    #[test]
    fn the_entry_of_another_key_does_not_load() {
        let cache = &Fixture::new("collision", CAPACITY).0;
        cache.store(b"key", b"binary").unwrap();
        fs::rename(cache.path(b"key"), cache.path(b"kez")).unwrap();
        assert_eq!(cache.load(b"kez"), None);
    }

    #[test]
    fn an_entry_that_others_can_write_does_not_load() {
        let cache = &Fixture::new("shared", CAPACITY).0;
        cache.store(b"key", b"binary").unwrap();
        fs::set_permissions(cache.path(b"key"), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.load(b"key"), None);
    }

    #[test]
    fn a_full_cache_drops_its_oldest_entry_and_no_other_file() {
        let cache = &Fixture::new("full", 1500).0;
        cache.store(b"old", &[0; 1000]).unwrap();
        let yesterday = SystemTime::now() - Duration::from_secs(86_400);
        fs::File::open(cache.path(b"old"))
            .unwrap()
            .set_modified(yesterday)
            .unwrap();
        fs::write(cache.folder.join("notes"), [0; 5000]).unwrap();
        cache.store(b"new", &[0; 1000]).unwrap();
        assert!(cache.load(b"old").is_none() && cache.load(b"new").is_some());
        assert!(cache.folder.join("notes").exists());
    }
}
