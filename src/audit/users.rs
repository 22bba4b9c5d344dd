//! What the suite's own users of a library define for it.

use std::collections::BTreeMap;

use super::fetched;
use super::package::{Binary, Package};
use super::set::Set;
use crate::debian::elf;
use crate::sys::error::Result;

/// Each is downloaded.
const MAX_ASKED: usize = 6;

/// Those of the symbols that a file which needs the library exports, each with that file's package.
pub fn defining(
    set: &Set,
    package: &Package,
    library: &Binary,
    symbols: &[&str],
) -> Result<BTreeMap<String, String>> {
    let mut defined = BTreeMap::new();
    let Some(archive) = set.archive.as_ref().ok().filter(|_| !symbols.is_empty()) else {
        return Ok(defined);
    };
    let mut users = archive.index.dependents(package.name());
    users.retain(|it| !it.is_for_development() && set.named(it.name).is_none());
    users.sort_by_key(|it| (it.source != package.deb.source(), it.depends().len()));
    for user in users.into_iter().take(MAX_ASKED) {
        if defined.len() == symbols.len() {
            break;
        }
        let Some(unpacked) = fetched::one(archive, user)? else {
            continue;
        };
        let files = unpacked.files().filter_map(|it| elf::read(&it).ok()?);
        for file in files.filter(|it| it.needed.iter().any(|it| it == library.soname())) {
            for symbol in symbols.iter().filter(|it| file.export(it).is_some()) {
                defined
                    .entry((*symbol).to_owned())
                    .or_insert(user.name.to_owned());
            }
        }
    }
    Ok(defined)
}
