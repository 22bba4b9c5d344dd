//! Reads a release from .debs, an installed tree or a baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::dependencies::Reader;
pub use super::dependencies::Suite;
use super::headers::{self, Headers, Options};
use super::libraries::{find_libraries, is_library_name, lacks_a_library, not_elf};
use super::standing::{assemble, unrelated_headers};
use super::widths;
use crate::abi::baseline;
use crate::abi::names::is_internal;
use crate::abi::release::{Coverage, Release};
use crate::abi::rules::Rule;
use crate::debian::deb::{Deb, Entry};
use crate::debian::{elf, target};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};

/// `path` is a folder of .debs, one .deb, an installed tree, one library or a baseline.
pub fn load(path: &Path, options: &Options) -> Result<Release> {
    if std::fs::metadata(path).doing("read", path)?.is_dir() {
        return match Deb::open_all(path)? {
            debs if debs.is_empty() => from_tree(path, path, &[], Suite::Unknown, options),
            debs => from_debs(path, &Vec::from_iter(&debs), Suite::Unknown, options),
        };
    }
    let name = path.file_name().unwrap_or_default().display().to_string();
    if name.ends_with(".deb") {
        from_debs(path, &[&Deb::open(path)?], Suite::Unknown, options)
    } else if is_library_name(&name) {
        let file = elf::read(path)?.ok_or_else(|| not_elf(path))?;
        let key = file.soname.clone().unwrap_or(name);
        let architecture = file.architecture.clone();
        assemble(architecture, vec![(key, file)], Headers::default())
    } else {
        read_baseline(path)
    }
}

pub fn is_baseline(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().display().to_string();
    path.is_file() && !name.ends_with(".deb") && !is_library_name(&name)
}

pub fn read_baseline(path: &Path) -> Result<Release> {
    let mut release = baseline::from_text(path, &files::read_text(path, baseline::MAX_BYTES)?)?;
    release.is_32_bit = target::is_32_bit(&release.architecture)?;
    Ok(release)
}

/// `shown` names the packages in errors.
pub fn from_debs(shown: &Path, debs: &[&Deb], suite: Suite, options: &Options) -> Result<Release> {
    architecture_of(shown, debs)?;
    let mut versions = BTreeMap::new();
    for deb in debs {
        let (shown, name, version) = (shown.display(), &deb.name, &deb.version);
        if let Some(other) = versions.insert(name, version).filter(|it| *it != version) {
            let message = format!("{shown} holds {name} twice, as {other} and {version}");
            return Err(Error::input(message).hint("keep one release in each folder"));
        }
    }
    let tree = files::temporary_dir()?;
    let mut contents = Vec::new();
    for deb in debs.iter().filter(|deb| !deb.name.ends_with("-dbgsym")) {
        let is_wanted = |it: &Entry| {
            !it.path.starts_with("usr/share/doc") && it.path.extension() != Some("a".as_ref())
        };
        let entries = deb.unpack_only(tree.path(), is_wanted)?;
        let paths = Vec::from_iter(entries.into_iter().map(|it| it.path));
        contents.push((deb.name.as_str(), paths));
    }
    let runtime = contents.iter().filter(|it| !it.0.ends_with("-dev"));
    let packages = runtime.map(|(name, paths)| {
        let names = paths.iter().filter_map(|it| it.file_name()?.to_str());
        let libraries = names.filter(|it| is_library_name(it)).map(str::to_owned);
        ((*name).to_owned(), libraries.collect())
    });
    headers::link_copies(tree.path(), &contents)?;
    let release = from_tree(shown, tree.path(), debs, suite, options);
    let (folder, inside) = (tree.path().display(), format!("{}: ", shown.display()));
    let mut release = release.map_err(|it| it.replace(&format!("{folder}/"), &inside))?;
    release.packages = packages.collect();
    Ok(release)
}

fn from_tree(
    shown: &Path,
    root: &Path,
    debs: &[&Deb],
    suite: Suite,
    options: &Options,
) -> Result<Release> {
    let libraries = find_libraries(root)?;
    let found = libraries.iter().map(|(key, it)| (key, &it.architecture));
    let Some(found) = one_architecture(shown, found)? else {
        return Err(Error::input(format!("{} holds no shared library", shown.display()))
            .hint("give a folder of .debs, an installed tree with usr/lib and usr/include, or a baseline file"));
    };
    let architecture = architecture_of(shown, debs)?.unwrap_or(found);
    let symbols = libraries.values().flat_map(|file| &file.exports);
    let exports = symbols.clone().map(|it| it.name.clone()).collect();
    let imports = Vec::from_iter(libraries.values().flat_map(|it| &it.imports));
    // x32 has always had the wide ones.
    let is_fixed =
        options.default_widths || !target::is_32_bit(&architecture)? || architecture == "x32";
    let wide = match is_fixed {
        true => BTreeSet::new(),
        false => widths::of(&architecture, &imports, debs, suite),
    };
    let mut options = options.clone();
    let definitions = wide.iter().map(|it| format!("-D{it}=64"));
    options.flags.splice(..0, definitions);
    options.flags.extend(headers::toolchain_flags(debs));
    // A choice of public headers stands.
    options.has_other_libraries = options.public.is_empty() && lacks_a_library(root, &libraries);
    if !options.public.is_empty() {
        options.keep("*", &[Rule::PrivateHeader]);
    }
    let incidental = symbols.filter(|it| it.weak || it.version.as_deref().is_some_and(is_internal));
    options.incidental = incidental.map(|it| it.name.clone()).collect();
    let options = &options;
    let headers = Reader {
        root,
        architecture: &architecture,
        debs,
        exports,
        options,
        sandbox: None,
    }
    .read(suite)?;
    let unrelated = options
        .has_other_libraries
        .then(|| Vec::from_iter(unrelated_headers(&headers).into_iter().cloned()));
    let holds_library = |it: &&&Deb| !it.name.ends_with("-dev");
    let main = debs.iter().find(holds_library).or(debs.first());
    let version = main.map(|it| it.version.clone());
    let version = version.or_else(|| headers::stated_version(root, &architecture));
    let mut release = assemble(architecture, libraries.into_iter().collect(), headers)?;
    (release.version, release.wide) = (version.unwrap_or_default(), wide);
    for name in unrelated.into_iter().flatten() {
        if let Some(coverage @ Coverage::Parsed) = release.headers.get_mut(&name) {
            *coverage = Coverage::Unrelated;
        }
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
    let examples = BTreeMap::from_iter(named.map(|(name, architecture)| (architecture, name)));
    if examples.len() > 1 {
        let example = |(architecture, name)| format!("{name} is for {architecture}");
        let list = Vec::from_iter(examples.iter().map(example)).join(", ");
        let message = format!("{} mixes architectures: {list}", shown.display());
        return Err(Error::input(message).hint("compare one architecture at a time"));
    }
    Ok(examples.into_keys().next().cloned())
}
