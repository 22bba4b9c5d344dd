//! Ties the exports of a release's libraries to its headers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::headers::Headers;
use crate::abi::names;
use crate::abi::release::{Coverage, Export, Library, Release, Standing};
use crate::debian::elf::Elf;
use crate::debian::symbol::{LINKER_MARKERS, Symbol, qualified_name};
use crate::debian::target;
use crate::sys::error::Result;
use crate::sys::graph::reachable;

pub fn assemble(
    architecture: String,
    files: Vec<(String, Elf)>,
    headers: Headers,
) -> Result<Release> {
    let mut libraries = BTreeMap::new();
    let sonames: BTreeSet<String> = files.iter().map(|it| it.0.clone()).collect();
    let has_public = headers
        .files
        .values()
        .any(|it| it.coverage != Coverage::Private);
    let is_named = |Symbol { name, .. }: &Symbol| {
        headers.declared.contains(name)
            || headers.mentioned.contains(name)
            || headers.private.contains(name)
            || headers.private_members.contains(name)
    };
    let described = files.iter().filter(|it| it.1.exports.iter().any(is_named));
    let helpers: BTreeSet<String> = described.flat_map(|it| it.1.needed.clone()).collect();
    for (key, file) in files {
        // A library whose headers are absent is judged by its exports, unless it is private: in a
        // folder of its own, or there for a library that has headers.
        let is_private = has_public && (key.contains('/') || helpers.contains(&key));
        let is_bare = !file.exports.iter().any(is_named) && !is_private;
        let export = |symbol: Symbol| {
            let is_called_private = symbol.version.as_deref().is_some_and(names::is_internal);
            let standing = if headers.declared.contains(&symbol.name) {
                Standing::Declared
            } else if headers.private_members.contains(&symbol.name) {
                Standing::Private
            } else if headers.mentioned.contains(&symbol.name)
                && !is_inline_copy(&symbol)
                && !is_called_private
                || !symbol.is_default
                || is_bare && !is_by_product(&symbol) && !is_called_private
            {
                Standing::Unread
            } else {
                Standing::Leaked
            };
            let declaration = headers.api.declarations.get(&symbol.name);
            let feature = declaration.and_then(|it| it.origin.feature.clone());
            let node = symbol.version.clone();
            Export {
                feature: feature.or(node.filter(|it| names::is_experimental(it))),
                name: symbol.name,
                version: symbol.version,
                superseded: !symbol.is_default,
                kind: symbol.kind,
                size: symbol.size,
                standing,
            }
        };
        let needed = file.needed.into_iter();
        let library = Library {
            versions: file.versions,
            needs: needed.filter(|it| sonames.contains(it)).collect(),
            symbols: file.exports.into_iter().map(export).collect(),
        };
        libraries.insert(key, library);
    }
    let coverage = headers.files.into_iter().map(|it| (it.0, it.1.coverage));
    let mut api = headers.api;
    api.declarations
        .retain(|name, _| headers.declared.contains(name));
    Ok(Release {
        is_32_bit: target::is_32_bit(&architecture)?,
        architecture,
        libraries,
        headers: coverage.collect(),
        api,
        ..Release::default()
    })
}

fn is_inline_copy(symbol: &Symbol) -> bool {
    symbol.weak && symbol.name.starts_with("_Z")
}

/// The headers that declare functions, of which the tree's libraries export none, and those
/// without functions that only such headers include or that lie in their folders.
pub fn unrelated_headers<'a>(headers: &'a Headers) -> BTreeSet<&'a String> {
    let (mut all, mut related) = (BTreeSet::new(), BTreeSet::new());
    for (symbol, declaration) in &headers.api.declarations {
        all.insert(&declaration.origin.header);
        if headers.declared.contains(symbol) {
            related.insert(&declaration.origin.header);
        }
    }
    let included = headers.inclusions(false);
    let closure = |start: &BTreeSet<&'a String>| {
        let headers = start.iter().copied().filter(|it| included.contains_key(it));
        reachable(headers, |it| included[it].clone())
    };
    let others = &all - &related;
    let folders = |names: &BTreeSet<&'a String>| {
        BTreeSet::from_iter(names.iter().map(|it| Path::new(*it).parent()))
    };
    let (ours, theirs) = (folders(&related), folders(&others));
    let is_beside = |name: &&String| {
        let path = Path::new(name);
        let mut ancestors = path.ancestors().filter(|it| *it != Path::new(""));
        theirs.contains(&path.parent())
            && !ours.contains(&path.parent())
            && !ancestors.any(|it| ours.contains(&Some(it)))
    };
    let mut unrelated = &(&closure(&others) - &closure(&related)) | &others;
    unrelated.extend(headers.files.keys().filter(is_beside));
    unrelated
}

/// What the linker or the standard library's templates leave in any library.
fn is_by_product(symbol: &Symbol) -> bool {
    let is_standard = || ["std", "__gnu_cxx"].contains(&qualified_name(&symbol.name)[0].as_str());
    LINKER_MARKERS.contains(&symbol.name.as_str()) || symbol.weak && is_standard()
}
