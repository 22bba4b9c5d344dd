//! The shared libraries of an installed tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::abi::release::{soname, stem};
use crate::debian::elf::{self, Elf};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};

const FOLDERS: &str = "usr/lib usr/lib32 usr/lib64 usr/libx32 usr/local/lib lib lib64";

pub fn is_library_name(name: &str) -> bool {
    let is_version =
        |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && !text.ends_with(".py");
    name.ends_with(".so") || name.split_once(".so.").is_some_and(|it| is_version(it.1))
}

pub fn not_elf(path: &Path) -> Error {
    Error::input(format!("{} is not an ELF file", path.display()))
}

/// The libraries that programs can link, by their keys in `Release::libraries`.
pub fn find_libraries(root: &Path) -> Result<BTreeMap<String, Elf>> {
    let mut libraries = BTreeMap::new();
    let folders = Vec::from_iter(FOLDERS.split(' ').map(|it| root.join(it)));
    for folder in folders.iter().filter(|it| it.is_dir() && !it.is_symlink()) {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.doing("list", folder)?;
            let (path, name) = (entry.path(), entry.file_name().display().to_string());
            if !entry.file_type().is_file() || !is_library_name(&name) && !name.contains(".so.") {
                continue;
            }
            let file = match elf::read(path)? {
                Some(file) if file.is_shared_object => file,
                None if is_library_name(&name) && !is_linker_script(path) => {
                    return Err(not_elf(path));
                }
                _ => continue,
            };
            let parent = path.parent().and_then(|it| it.strip_prefix(folder).ok());
            let parts = parent.into_iter().flatten();
            let subfolder =
                PathBuf::from_iter(parts.filter(|it| !it.to_string_lossy().contains("-linux-")));
            let is_plugin = subfolder != Path::new("") && file.soname.is_none();
            if is_plugin || !is_library_name(&name) && file.soname.as_ref() != Some(&name) {
                continue;
            }
            let soname = file.soname.as_ref().unwrap_or(&name);
            let mut key = subfolder.join(soname).display().to_string();
            // A second architecture must stay in sight, to be refused.
            let differs = |known: &Elf| known.architecture != file.architecture;
            if libraries.get(&key).is_some_and(differs) {
                key = path.display().to_string();
            }
            libraries.insert(key, file);
        }
    }
    Ok(libraries)
}

fn is_linker_script(path: &Path) -> bool {
    files::read_text(path, 1 << 16)
        .is_ok_and(|text| text.contains("INPUT") || text.contains("GROUP"))
}

/// Whether a development link leads to a library that is none of these.
pub fn lacks_a_library(root: &Path, libraries: &BTreeMap<String, Elf>) -> bool {
    let is_ours = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        libraries.keys().any(|it| stem(soname(it)) == stem(&name))
    };
    let entries = WalkDir::new(root.join("usr/lib")).max_depth(4).into_iter();
    let paths = entries.flatten().map(|it| it.into_path());
    let mut links = paths.filter(|it| it.extension() == Some("so".as_ref()));
    links.any(|it| !it.exists() && !is_ours(&it) && !it.read_link().is_ok_and(|it| is_ours(&it)))
}
