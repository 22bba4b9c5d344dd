//! The targets of CMake's file API, and which of them a library does without.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::buildsystem::probe::incidental::{is_incidental, spare_folder};
use crate::buildsystem::probe::{file_name, matches, pattern, text_of};
use crate::profile::resolve::check_text;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::distinct;

pub fn read(reply_folder: &Path) -> Result<Vec<Target>> {
    let mut replies = files::list(reply_folder).unwrap_or_default();
    replies.retain(|it| file_name(&it.to_string_lossy()).starts_with("target-"));
    let read = |path: &PathBuf| {
        let fault = |cause| format!("cannot read CMake's reply {}: {cause}", path.display());
        serde_json::from_str(&text_of(path)).map_err(|it| Error::host(fault(it)))
    };
    replies.iter().map(read).collect()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    pub name: String,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub name_on_disk: String,
    pub artifacts: Vec<Located>,
    pub paths: Folders,
    pub install: Option<serde_json::Value>,
    pub dependencies: Vec<Dependency>,
    pub sources: Vec<Located>,
    pub link: Link,
    pub compile_groups: Vec<CompileGroup>,
}

#[derive(Default, Deserialize)]
pub struct Located {
    pub path: String,
}

#[derive(Default, Deserialize)]
pub struct Folders {
    pub source: String,
    pub build: String,
}

#[derive(Default, Deserialize)]
pub struct Dependency {
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link {
    pub command_fragments: Vec<Fragment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompileGroup {
    pub compile_command_fragments: Vec<Fragment>,
    pub includes: Vec<Located>,
}

#[derive(Default, Deserialize)]
pub struct Fragment {
    pub fragment: String,
}

impl Target {
    pub fn is_shared(&self) -> bool {
        self.kind == "SHARED_LIBRARY"
    }

    pub fn is_library(&self) -> bool {
        self.is_shared() || self.kind == "STATIC_LIBRARY"
    }

    /// The flags of each group of its sources.
    pub fn commands(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        self.compile_groups.iter().map(|group| {
            let fragments = group.compile_command_fragments.iter();
            fragments.flat_map(|it| it.fragment.split_whitespace())
        })
    }

    pub fn compile_words(&self) -> impl Iterator<Item = &str> {
        self.commands().flatten()
    }

    pub fn is_incidental(&self) -> bool {
        is_incidental(&self.paths.source, &self.name)
    }
}

/// The folders and targets that a log blames, if a library does without them.
pub fn spare_culprits(log: &str, targets: &[Target]) -> Vec<String> {
    let errors = log.find("CMake Error").map_or("", |at| &log[at..]);
    let is_error = |it: &&str| it.trim_start_matches("CMake ").starts_with("Error");
    let errors = errors.split("\nCMake ").filter(is_error);
    let absent = pattern(
        r#"at (\S*)CMakeLists\.txt:\d+ \(_?add_subdirectory\):\s+add_subdirectory\s+given\s+source\s+"(.+?)""#,
    );
    let list = r"(?m)(?:Error at|^ ) (\S+)/CMakeLists\.txt:\d+";
    let in_configure = errors.filter_map(|error| match absent.captures(error) {
        Some(parts) => Some(format!("{}{}", &parts[1], &parts[2])),
        None => matches(error, list).iter().find_map(|it| spare_folder(it)),
    });
    let failed = matches(log, r"CMakeFiles/([^/]+)\.dir/all\] Error");
    let needed = closure(targets, |it| it.is_shared() && !it.is_incidental());
    let in_build = failed.into_iter().filter_map(|name| {
        let target = targets.iter().find(|it| it.name == name)?;
        match target.install {
            _ if needed.contains(&target.id) => None,
            Some(_) => spare_folder(&target.paths.source),
            None => Some(name),
        }
    });
    let culprits = in_configure.chain(in_build);
    distinct(culprits.filter(|it| check_text("path", it).is_ok()))
}

/// The ids of these targets, and of all that they depend on.
pub fn closure(targets: &[Target], is_root: impl Fn(&&Target) -> bool) -> BTreeSet<&String> {
    let mut pending = Vec::from_iter(targets.iter().filter(is_root));
    let mut found = BTreeSet::from_iter(pending.iter().map(|it| &it.id));
    while let Some(target) = pending.pop() {
        for next in target.dependencies.iter().filter(|it| found.insert(&it.id)) {
            pending.extend(targets.iter().find(|it| it.id == next.id));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_library_does_without_is_blamed() {
        let log = "CMake Error at cmake/Find.cmake:3 (message):\n  no\nCall Stack (most recent call first):\n  lib/tests/unit/CMakeLists.txt:2 (include)\n\n\
                   CMake Warning at tools/CMakeLists.txt:1 (message):\n  hm\n\n\
                   CMake Error at src/CMakeLists.txt:9 (message):\n  no\n\n\
                   CMake Error at src/CMakeLists.txt:7 (add_subdirectory):\n  add_subdirectory given source \"gone\" which is not an existing directory.\n";
        assert_eq!(spare_culprits(log, &[]), ["lib/tests", "src/gone"]);
    }
}
