//! Sorts the files that upstream installs by the kind of package that takes them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;

use super::findings::Findings;
use super::{file_name, read_pattern};
use crate::debian::MULTIARCH;
use crate::sys::text::distinct;

/// By their Debian paths.
pub type Files = BTreeMap<String, Content>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// The generated packages take it without being told.
    Taken,
    /// A further file of the library package, such as a module.
    Runtime,
    Dev,
    Tools,
    Doc,
    Data,
    Python,
    /// Debian has its own place for it, or no use.
    Redundant,
    /// Left out, for a person to look at.
    Doubtful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Other,
    Elf,
    Link,
    /// With the package of its interpreter, unless that is always there.
    Script(Option<&'static str>),
}

#[derive(Deserialize)]
struct Rule {
    class: Class,
    #[serde(deserialize_with = "read_pattern")]
    path: Option<Regex>,
    #[serde(default, deserialize_with = "read_pattern")]
    unless: Option<Regex>,
    content: Option<Vec<String>>,
}

static TABLE: LazyLock<BTreeMap<String, Vec<Rule>>> = LazyLock::new(|| {
    let text = include_str!("../../../profiles/data/installed-files.toml");
    toml_edit::de::from_str(text).expect("installed-files.toml is valid")
});

/// Where Debian keeps a file that upstream installs at `path`. The build moves it there.
pub fn debian_path(path: &str, multiarch: &str) -> String {
    let path = path.replace(&format!("/{multiarch}/"), &format!("/{MULTIARCH}/"));
    let local = path.strip_prefix("usr/local/");
    let path = local.map_or(path.clone(), |rest| format!("usr/{rest}"));
    let libdir = format!("usr/lib/{MULTIARCH}");
    let parts: Vec<&str> = path.splitn(3, '/').collect();
    match parts[..] {
        ["usr", folder @ ("doc" | "man" | "info"), rest] => format!("usr/share/{folder}/{rest}"),
        ["usr", "etc", rest] => format!("etc/{rest}"),
        ["usr", "lib" | "share", rest] if rest.starts_with("pkgconfig/") => {
            format!("{libdir}/{rest}")
        }
        ["usr", "lib32" | "lib64", rest] => format!("{libdir}/{rest}"),
        ["usr", "lib", rest]
            if !rest.contains('/') && (rest.ends_with(".a") || rest.contains(".so")) =>
        {
            format!("{libdir}/{rest}")
        }
        _ => path,
    }
}

fn is_cmake_config(path: &str) -> bool {
    (path.ends_with("Config.cmake") || path.ends_with("-config.cmake"))
        && !path.starts_with("usr/share/doc/")
}

impl Findings {
    pub fn classes(&self) -> BTreeMap<String, Class> {
        let names = Vec::from_iter(self.libraries.iter().map(|it| it.name.as_str()));
        let mut classes = classify(&self.installed, &names);
        // A manual or a completion is of no use without its program.
        let tools = Vec::from_iter(classes.iter_mut().filter(|it| *it.1 == Class::Tools));
        if tools.iter().all(|it| it.0.starts_with("usr/share/")) {
            tools.into_iter().for_each(|it| *it.1 = Class::Redundant);
        }
        classes
    }
}

/// `libraries` are the names that follow `lib` in the declared libraries' files.
fn classify(files: &Files, libraries: &[&str]) -> BTreeMap<String, Class> {
    let configs = files.keys().filter(|it| is_cmake_config(it));
    let configs = Vec::from_iter(configs.filter_map(|it| Some(it.rsplit_once('/')?.0)));
    let of = |(path, content): (&String, &Content)| {
        let name = file_name(path).trim_start_matches("lib");
        let is_library = |library: &&str| {
            let rest = name.strip_prefix(library.trim_start_matches("lib"));
            rest.is_some_and(|it| it == ".so" || it.starts_with(".so."))
        };
        let in_config = |folder: &&str| {
            path.starts_with(&format!("{folder}/"))
                && (name.ends_with(".cmake") || folder.contains("/cmake/"))
        };
        match libraries.iter().any(is_library) || configs.iter().any(in_config) {
            true => (path.clone(), Class::Taken),
            false => (path.clone(), class(path, content)),
        }
    };
    files.iter().map(of).collect()
}

fn class(path: &str, content: &Content) -> Class {
    let content = format!("{content:?}").to_lowercase();
    let is_held = |kinds: &Vec<String>| kinds.iter().any(|it| content.starts_with(it));
    let shows = |pattern: &Option<Regex>| pattern.as_ref().is_some_and(|it| it.is_match(path));
    let fits = |it: &&Rule| {
        it.content.as_ref().is_none_or(is_held) && shows(&it.path) && !shows(&it.unless)
    };
    let rule = TABLE["rule"].iter().find(fits);
    rule.map_or(Class::Doubtful, |it| it.class)
}

/// The fewest patterns that name just the files of one group: whole folders where they hold no others.
pub fn patterns<G: PartialEq>(files: &BTreeMap<String, G>, group: &G) -> Vec<String> {
    fn folders(path: &str) -> impl Iterator<Item = &str> {
        path.match_indices('/').map(|(at, _)| &path[..at])
    }
    // The generated packages put their own files here, and later versions will add theirs.
    let common = format!("usr/lib/{MULTIARCH}/ usr/include/ usr/share/doc/ usr/share/man/");
    let (own, others): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.1 == group);
    let others = others.iter().map(|it| it.0.as_str());
    let mixed = BTreeSet::from_iter(others.chain(common.split(' ')).flat_map(folders));
    distinct(own.iter().map(|(path, _)| {
        let widest = folders(path).find(|it| !mixed.contains(it) && it.contains('/'));
        as_pattern(widest.unwrap_or(path))
    }))
}

/// A wildcard stands for what a profile's paths cannot hold.
fn as_pattern(path: &str) -> String {
    let is_foreign = |c: char| !c.is_alphanumeric() && !"_.+@-/".contains(c);
    let parts = path.split(MULTIARCH).map(|it| it.replace(is_foreign, "?"));
    Vec::from_iter(parts).join(MULTIARCH)
}

#[cfg(test)]
mod tests {
    use super::{Class::*, Content::*, *};

    #[test]
    fn every_file_has_its_place() {
        let cases = [
            ("usr/lib64/libfoo.so.1", Elf, Taken),
            ("usr/share/foo/cmake/FooConfig.cmake", Other, Taken),
            ("usr/share/pkgconfig/foo.pc", Other, Taken),
            ("usr/lib/m-a/foo/codec.so", Elf, Runtime),
            ("usr/share/cmake/Modules/FindFoo.cmake", Other, Dev),
            ("usr/man/man3/foo.3", Other, Dev),
            ("usr/bin/foo", Elf, Tools),
            ("usr/bin/foo.sh", Script(None), Tools),
            ("usr/bin/plot.py", Other, Doubtful),
            ("usr/bin/examples/one", Elf, Doubtful),
            ("usr/share/doc/foo/LICENSE", Other, Redundant),
            ("usr/share/doc/foo/html/index.html", Other, Doc),
            ("usr/share/foo/table.dat", Other, Data),
            ("usr/local/include/foo.h", Other, Taken),
            ("opt/foo/bar", Other, Doubtful),
        ];
        let placed = |(path, content, _): (_, _, _)| (debian_path(path, "m-a"), content);
        let classes = classify(&cases.map(placed).into(), &["foo"]);
        for (path, _, class) in cases {
            assert_eq!(classes[&debian_path(path, "m-a")], class, "{path}");
        }
        let doubtful = ["opt/foo", "usr/bin/examples", "usr/bin/plot.py"];
        assert_eq!(patterns(&classes, &Doubtful), doubtful);
        assert_eq!(patterns(&classes, &Doc), ["usr/share/doc/foo/html"]);
    }
}
