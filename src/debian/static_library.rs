//! Static libraries.

use std::fs::File;
use std::path::Path;

use object::ReadCache;
use object::read::archive::ArchiveFile;

/// The symbols in an archive's index. What is no archive has none.
pub fn symbols(path: &Path) -> Vec<String> {
    let read = || {
        let data = ReadCache::new(File::open(path).ok()?);
        let index = ArchiveFile::parse(&data).ok()?.symbols().ok()??;
        let names = index.flatten().map(|it| String::from_utf8_lossy(it.name()));
        Some(names.map(String::from).collect())
    };
    read().unwrap_or_default()
}
