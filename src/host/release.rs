//! Reads a release from .debs, an installed tree or a baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::deb::Deb;
use super::elf::{self, Elf};
use super::files::{self, IoContext};
use super::headers::{self, Headers, Options, State};
use crate::abi::release::{Coverage, Export, Library, Release, Standing};
use crate::abi::symbol::{LINKER_MARKERS, Symbol, qualified_name};
use crate::abi::{baseline, names};
use crate::error::{Error, Result};

/// `path` is a folder of .debs, one .deb, an installed tree, one library or a baseline.
pub fn load(path: &Path, options: &Options) -> Result<Release> {
    if std::fs::metadata(path).doing("read", path)?.is_dir() {
        return match Deb::open_all(path)? {
            debs if debs.is_empty() => from_tree(path, path, None, options),
            debs => from_debs(path, &debs.iter().collect::<Vec<_>>(), options),
        };
    }
    let name = path.file_name().unwrap_or_default().display().to_string();
    if name.ends_with(".deb") {
        from_debs(path, &[&Deb::open(path)?], options)
    } else if is_library_name(&name) {
        let file = elf::read(path)?.ok_or_else(|| not_elf(path))?;
        let key = file.soname.clone().unwrap_or(name);
        Ok(assemble(
            file.architecture.clone(),
            [(key, file)].into(),
            Headers::default(),
        ))
    } else {
        read_baseline(path)
    }
}

pub fn read_baseline(path: &Path) -> Result<Release> {
    baseline::from_text(path, &files::read_text(path, baseline::MAX_BYTES)?)
}

/// `shown` names the packages in errors.
pub fn from_debs(shown: &Path, debs: &[&Deb], options: &Options) -> Result<Release> {
    let architecture = architecture_of(shown, debs)?;
    let mut versions = BTreeMap::new();
    for deb in debs {
        if let Some(other) = versions
            .insert(&deb.name, &deb.version)
            .filter(|it| **it != deb.version)
        {
            let (shown, name, version) = (shown.display(), &deb.name, &deb.version);
            return Err(Error::input(format!(
                "{shown} holds {name} twice, as {other} and {version}"
            ))
            .hint("keep one release in each folder"));
        }
    }
    let tree = files::temporary_dir()?;
    let mut contents = Vec::new();
    for deb in debs.iter().filter(|deb| !deb.name.ends_with("-dbgsym")) {
        let paths = deb.unpack(tree.path())?.into_iter().map(|it| it.path);
        contents.push((deb.name.as_str(), paths.collect()));
    }
    headers::link_copies(tree.path(), &contents)?;
    from_tree(shown, tree.path(), architecture, options).map_err(|mut error| {
        for fault in &mut error.faults {
            let inside = format!("{}: ", shown.display());
            fault.message = fault
                .message
                .replace(&format!("{}/", tree.path().display()), &inside);
        }
        error
    })
}

fn from_tree(
    shown: &Path,
    root: &Path,
    architecture: Option<String>,
    options: &Options,
) -> Result<Release> {
    let libraries = find_libraries(root)?;
    let found = libraries
        .iter()
        .map(|(key, file)| (key, &file.architecture));
    let Some(found) = one_architecture(shown, found)? else {
        return Err(Error::input(format!("{} holds no shared library", shown.display()))
            .hint("give a folder of .debs, an installed tree with usr/lib and usr/include, or a baseline file"));
    };
    let architecture = architecture.unwrap_or(found);
    let exports = libraries.values().flat_map(|file| &file.exports);
    let exports = exports.map(|symbol| symbol.name.clone()).collect();
    let headers = headers::read(root, &architecture, exports, options, None)?;
    let unrelated = lacks_a_library(root).then(|| unrelated_headers(&headers));
    let mut release = assemble(architecture, libraries.into_iter().collect(), headers);
    for name in unrelated.into_iter().flatten() {
        release.headers.insert(name, Coverage::Unrelated);
    }
    Ok(release)
}

/// Nothing if no package has one.
pub fn architecture_of(shown: &Path, debs: &[&Deb]) -> Result<Option<String>> {
    let specific = debs.iter().filter(|deb| deb.architecture != "all");
    one_architecture(shown, specific.map(|it| (&it.name, &it.architecture)))
}

fn one_architecture<'a>(
    shown: &Path,
    named: impl Iterator<Item = (&'a String, &'a String)>,
) -> Result<Option<String>> {
    let examples: BTreeMap<_, _> = named
        .map(|(name, architecture)| (architecture, name))
        .collect();
    if examples.len() > 1 {
        let list: Vec<_> = examples
            .iter()
            .map(|(architecture, name)| format!("{name} is for {architecture}"))
            .collect();
        return Err(Error::input(format!(
            "{} mixes architectures: {}",
            shown.display(),
            list.join(", ")
        ))
        .hint("compare one architecture at a time"));
    }
    Ok(examples.into_keys().next().cloned())
}

fn is_library_name(name: &str) -> bool {
    let is_version =
        |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && !text.ends_with(".py");
    name.ends_with(".so") || name.split_once(".so.").is_some_and(|it| is_version(it.1))
}

fn not_elf(path: &Path) -> Error {
    Error::input(format!("{} is not an ELF file", path.display()))
}

/// The libraries that programs can link, by their keys in `Release::libraries`.
fn find_libraries(root: &Path) -> Result<BTreeMap<String, Elf>> {
    let mut libraries = BTreeMap::new();
    let folders = ["usr/lib", "usr/lib64", "usr/local/lib", "lib", "lib64"].map(|it| root.join(it));
    for folder in folders.iter().filter(|it| it.is_dir() && !it.is_symlink()) {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.doing("list", folder)?;
            let (path, name) = (entry.path(), entry.file_name().display().to_string());
            if !entry.file_type().is_file() || !is_library_name(&name) {
                continue;
            }
            let parent = path.parent().and_then(|it| it.strip_prefix(folder).ok());
            let subfolder: PathBuf = parent
                .into_iter()
                .flatten()
                .filter(|it| !it.display().to_string().contains("-linux-"))
                .collect();
            match elf::read(path)? {
                Some(file) if file.is_shared_object => {
                    let is_plugin = subfolder != Path::new("") && file.soname.is_none();
                    let key = subfolder
                        .join(file.soname.as_ref().unwrap_or(&name))
                        .display()
                        .to_string();
                    let known = libraries
                        .get(&key)
                        .filter(|it: &&Elf| it.architecture != file.architecture);
                    // A second architecture must stay in sight, to be refused.
                    let key = known.map_or(key, |_| path.display().to_string());
                    if !is_plugin {
                        libraries.insert(key, file);
                    }
                }
                None if !is_linker_script(path) => return Err(not_elf(path)),
                _ => {}
            }
        }
    }
    Ok(libraries)
}

fn is_linker_script(path: &Path) -> bool {
    files::read_text(path, 1 << 16)
        .is_ok_and(|text| text.contains("INPUT") || text.contains("GROUP"))
}

fn assemble(architecture: String, files: Vec<(String, Elf)>, headers: Headers) -> Release {
    let mut libraries = BTreeMap::new();
    let sonames: BTreeSet<String> = files.iter().map(|it| it.0.clone()).collect();
    let has_public = headers.files.values().any(|it| it.state != State::Private);
    let is_named = |it: &Symbol| {
        [&headers.declared, &headers.mentioned, &headers.private]
            .iter()
            .any(|set| set.contains(&it.name))
    };
    let described = files.iter().filter(|it| it.1.exports.iter().any(is_named));
    let helpers: BTreeSet<String> = described.flat_map(|it| it.1.needed.clone()).collect();
    for (key, file) in files {
        // A library whose headers are absent is judged by its exports, unless it is private: in a
        // folder of its own, or there for a library that has headers.
        let is_private = has_public && (key.contains('/') || helpers.contains(&key));
        let is_bare = !file.exports.iter().any(is_named) && !is_private;
        let export = |symbol: Symbol| {
            let standing = if headers.declared.contains(&symbol.name) {
                Standing::Declared
            } else if headers.mentioned.contains(&symbol.name) && !is_inline_copy(&symbol)
                || !symbol.is_default
                || is_bare && !is_by_product(&symbol)
            {
                Standing::Unread
            } else {
                Standing::Leaked
            };
            let declaration = headers.api.declarations.get(&symbol.name);
            let node = symbol
                .version
                .clone()
                .filter(|node| names::is_experimental(node));
            Export {
                feature: declaration
                    .and_then(|it| it.origin.feature.clone())
                    .or(node),
                name: symbol.name,
                version: symbol.version,
                superseded: !symbol.is_default,
                kind: symbol.kind,
                size: symbol.size,
                standing,
            }
        };
        let library = Library {
            versions: file.versions,
            needs: file
                .needed
                .into_iter()
                .filter(|it| sonames.contains(it))
                .collect(),
            symbols: file.exports.into_iter().map(export).collect(),
        };
        libraries.insert(key, library);
    }
    let coverage = headers.files.into_iter().map(|(name, header)| {
        let coverage = match header.state {
            State::Parsed => Coverage::Parsed,
            State::Private => Coverage::Private,
            State::Wrapper => Coverage::Wrapper(header.digest),
            State::Unparsed(why) => Coverage::Unparsed(why),
        };
        (name, coverage)
    });
    let mut api = headers.api;
    api.declarations
        .retain(|name, _| headers.declared.contains(name));
    Release {
        architecture,
        libraries,
        headers: coverage.collect(),
        api,
        ..Release::default()
    }
}

fn is_inline_copy(symbol: &Symbol) -> bool {
    symbol.weak && symbol.name.starts_with("_Z")
}

/// Whether a development link leads to a library that the tree lacks.
fn lacks_a_library(root: &Path) -> bool {
    let entries = WalkDir::new(root.join("usr/lib"))
        .max_depth(2)
        .into_iter()
        .flatten();
    let mut links = entries.filter(|it| it.path().extension() == Some("so".as_ref()));
    links.any(|it| !it.path().exists())
}

/// The headers that declare functions, of which the tree's libraries export none.
fn unrelated_headers(headers: &Headers) -> BTreeSet<String> {
    let (mut all, mut related) = (BTreeSet::new(), BTreeSet::new());
    for (symbol, declaration) in &headers.api.declarations {
        all.insert(declaration.origin.header.clone());
        related.extend(
            headers
                .declared
                .get(symbol)
                .map(|_| declaration.origin.header.clone()),
        );
    }
    &all - &related
}

/// What the linker or the standard library's templates leave in any library.
fn is_by_product(symbol: &Symbol) -> bool {
    let is_standard = || {
        matches!(
            qualified_name(&symbol.name)[0].as_str(),
            "std" | "__gnu_cxx"
        )
    };
    LINKER_MARKERS.contains(&symbol.name.as_str()) || symbol.weak && is_standard()
}
