//! Sorts the files that upstream installs into packages.

use std::collections::BTreeMap;

use super::file_name;
use crate::debian::MULTIARCH;
use crate::sys::text::distinct;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// The generated packages take it without being told.
    Taken,
    /// A further file of the library package, such as a module.
    Runtime,
    Dev,
    Tools,
    Doc,
    Data,
    /// Debian has its own place for it, or no use.
    Redundant,
    /// Left out, for a person to look at.
    Doubtful,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Other,
    Elf,
    Link,
    /// With the name of its interpreter.
    Script(String),
}

/// Where Debian keeps a file that upstream installs at `path`. debian/helpers/arrange moves it there.
pub fn debian_path(path: &str, multiarch: &str) -> String {
    let path = path.replace(&format!("/{multiarch}/"), &format!("/{MULTIARCH}/"));
    let path = path
        .strip_prefix("usr/local/")
        .map_or(path.clone(), |rest| format!("usr/{rest}"));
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

pub fn is_cmake_config(path: &str) -> bool {
    (path.ends_with("Config.cmake") || path.ends_with("-config.cmake"))
        && !path.starts_with("usr/share/doc/")
}

/// The package that an interpreter needs: none for those that are always there.
pub fn interpreter_package(interpreter: &str) -> Option<&'static str> {
    match interpreter {
        "sh" | "bash" => Some(""),
        "perl" => Some("perl:any"),
        "python3" => Some("python3:any"),
        _ => None,
    }
}

/// `libraries` are the names that follow `lib` in the declared libraries' files.
pub fn classify(
    files: &BTreeMap<String, Content>,
    libraries: &[String],
) -> BTreeMap<String, Class> {
    let configs: Vec<&str> = files
        .keys()
        .filter(|it| is_cmake_config(it))
        .filter_map(|it| Some(it.rsplit_once('/')?.0))
        .collect();
    let of = |path: &str, content: &Content| {
        let name = file_name(path);
        let is_library = libraries.iter().any(|it| {
            name.trim_start_matches("lib")
                .strip_prefix(it.trim_start_matches("lib"))
                .is_some_and(|rest| rest == ".so" || rest.starts_with(".so."))
        });
        let in_config = |folder: &&str| {
            path.starts_with(&format!("{folder}/"))
                && (name.ends_with(".cmake") || folder.contains("/cmake/"))
        };
        if is_library || configs.iter().any(in_config) || name.ends_with(".la") {
            Class::Taken
        } else {
            class(path, content)
        }
    };
    files
        .iter()
        .map(|(path, content)| (path.clone(), of(path, content)))
        .collect()
}

fn class(path: &str, content: &Content) -> Class {
    let name = file_name(path);
    let upper = name.to_uppercase();
    let ends = |list: &str| list.split(' ').any(|it| name.ends_with(it));
    let libdir = format!("usr/lib/{MULTIARCH}/");
    let is_runnable = match content {
        Content::Script(interpreter) => interpreter_package(interpreter).is_some(),
        other => *other != Content::Other,
    };
    let is_notice = [
        "LICEN",
        "COPYING",
        "COPYRIGHT",
        "INSTALL",
        "README",
        "AUTHORS",
        "CHANGE",
        "NEWS",
        "NOTICE",
        "THANKS",
    ]
    .iter()
    .any(|it| upper.starts_with(it));
    let has_part = |list: &str| {
        path.split('/')
            .any(|part| list.split(' ').any(|it| it == part))
    };
    if let Some(rest) = path.strip_prefix(&libdir) {
        match rest.split_once('/') {
            Some(("pkgconfig" | "cmake", _)) => return Class::Taken,
            None if name.starts_with("libgtest") || name.starts_with("libgmock") => {
                return Class::Redundant;
            }
            None if ends(".a") || (ends(".so") && *content == Content::Link) => {
                return Class::Taken;
            }
            None if name.contains(".so.") && *content == Content::Link => return Class::Runtime,
            None => return Class::Doubtful,
            Some(_) => {}
        }
    }
    let parts: Vec<&str> = path.split('/').collect();
    match parts[..] {
        ["usr", "include", "gtest" | "gmock", ..] => Class::Redundant,
        ["usr", "include", _, ..] => Class::Taken,
        ["usr", "bin", _] if name.ends_with("-config") && *content != Content::Elf => {
            Class::Doubtful
        }
        ["usr", "bin" | "sbin" | "games", _] if is_runnable => Class::Tools,
        ["usr", "bin" | "sbin", ..] => Class::Doubtful,
        ["usr", "share", "man", "man3", _] => Class::Dev,
        ["usr", "share", "man", "man1" | "man5" | "man6" | "man8", _] => Class::Tools,
        ["usr", "share", "man", section, _] if section.starts_with("man") => Class::Doc,
        ["usr", "share", "man", ..] | ["usr", "share", "info", "dir"] => Class::Doubtful,
        ["usr", "share", "licenses", ..] => Class::Redundant,
        _ if is_notice && parts.len() <= 5 && !ends(".html .h .cmake") => Class::Redundant,
        _ if has_part("site-packages dist-packages node_modules tests test") || ends(".pyc") => {
            Class::Doubtful
        }
        ["usr", "share", ..] if *content == Content::Elf => Class::Doubtful,
        ["usr", "share", "doc" | "info" | "gtk-doc", _, ..] => Class::Doc,
        ["usr", "share", ..] if has_part("doc docs html examples") => Class::Doc,
        ["usr", "share" | "lib", _, ..] if ends(".cmake .m4 .gir .vapi .h .hpp .a .mod") => {
            Class::Dev
        }
        [
            "usr",
            "share",
            "bash-completion" | "zsh" | "fish" | "applications" | "icons" | "pixmaps" | "metainfo",
            ..,
        ] => Class::Tools,
        ["usr", "libexec", ..] => Class::Tools,
        ["usr", "lib", _, _, ..] if *content == Content::Elf && !name.contains(".so") => {
            Class::Tools
        }
        ["usr", "lib", _, _, ..] if path.starts_with(&libdir) => Class::Runtime,
        ["usr", "share" | "lib", _, _, ..] | ["etc", _, ..] => Class::Data,
        _ => Class::Doubtful,
    }
}

/// The fewest patterns that name just the files of one group: whole folders where they hold no others.
pub fn patterns<G: PartialEq>(files: &BTreeMap<String, G>, group: &G) -> Vec<String> {
    let libdir = format!("usr/lib/{MULTIARCH}");
    // The generated packages put their own files here, and later versions will add theirs.
    let common = [
        "usr",
        "usr/lib",
        &libdir,
        "usr/include",
        "usr/share",
        "usr/share/doc",
        "usr/share/man",
    ];
    let mut mixed = std::collections::BTreeSet::from(common);
    let folders = |path: &str| {
        path.match_indices('/')
            .map(|(at, _)| at)
            .collect::<Vec<_>>()
    };
    for (path, _) in files.iter().filter(|(_, it)| *it != group) {
        mixed.extend(folders(path).into_iter().map(|at| &path[..at]));
    }
    let widest = files
        .iter()
        .filter(|(_, it)| *it == group)
        .map(|(path, _)| {
            let end = folders(path)
                .into_iter()
                .find(|at| !mixed.contains(&path[..*at]) && path[..*at].contains('/'));
            as_pattern(&path[..end.unwrap_or(path.len())])
        });
    distinct(widest)
}

/// A wildcard stands for what a profile's paths cannot hold.
fn as_pattern(path: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_.+@-/".contains(c);
    let parts: Vec<String> = path
        .split(MULTIARCH)
        .map(|part| part.replace(|c| !is_plain(c), "?"))
        .collect();
    parts.join(MULTIARCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_has_its_place() {
        let script = |name: &str| Content::Script(name.to_owned());
        let cases = [
            ("usr/lib64/libfoo.so.1", Content::Elf, Class::Taken),
            (
                "usr/share/foo/cmake/FooConfig.cmake",
                Content::Other,
                Class::Taken,
            ),
            ("usr/share/pkgconfig/foo.pc", Content::Other, Class::Taken),
            ("usr/lib/m-a/foo/codec.so", Content::Elf, Class::Runtime),
            (
                "usr/share/cmake/Modules/FindFoo.cmake",
                Content::Other,
                Class::Dev,
            ),
            ("usr/man/man3/foo.3", Content::Other, Class::Dev),
            ("usr/bin/foo", Content::Elf, Class::Tools),
            ("usr/bin/plot.py", script("python"), Class::Doubtful),
            ("usr/bin/examples/one", Content::Elf, Class::Doubtful),
            (
                "usr/share/doc/foo/LICENSE",
                Content::Other,
                Class::Redundant,
            ),
            (
                "usr/share/doc/foo/html/index.html",
                Content::Other,
                Class::Doc,
            ),
            ("usr/share/foo/table.dat", Content::Other, Class::Data),
            ("usr/local/include/foo.h", Content::Other, Class::Taken),
            ("opt/foo/bar", Content::Other, Class::Doubtful),
        ];
        let files = cases
            .iter()
            .map(|(path, content, _)| (debian_path(path, "m-a"), content.clone()))
            .collect();
        let classes = classify(&files, &["foo".to_owned()]);
        for (path, _, class) in cases {
            assert_eq!(classes[&debian_path(path, "m-a")], class, "{path}");
        }
        assert_eq!(
            patterns(&classes, &Class::Doubtful),
            ["opt/foo", "usr/bin/examples", "usr/bin/plot.py"]
        );
        assert_eq!(patterns(&classes, &Class::Doc), ["usr/share/doc/foo/html"]);
    }
}
