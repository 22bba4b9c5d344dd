//! What CMake tells of a build: its cache, the targets of its file API, and ctest's summary.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde::Deserialize;

use crate::profile::resolve::check_text;
use crate::sys::text::distinct;

#[derive(Debug, Default)]
pub struct Cache {
    entries: Vec<CacheEntry>,
}

#[derive(Clone, Debug, Default)]
pub struct CacheEntry {
    pub name: String,
    pub kind: String,
    pub value: String,
    pub help: String,
}

impl Cache {
    /// Reads CMakeCache.txt, which a failed run leaves too, unlike the file API's reply.
    pub fn parse(text: &str) -> Self {
        let (mut entries, mut help) = (Vec::new(), String::new());
        for line in text.lines().filter(|it| !it.starts_with('#')) {
            if let Some(more) = line.strip_prefix("//") {
                help += &more.replace("\\n", " ");
            } else if let Some((key, value)) = line.split_once('=') {
                let (name, kind) = key.rsplit_once(':').unwrap_or((key, ""));
                let [name, kind, value] = [name, kind, value].map(str::to_owned);
                entries.push(CacheEntry {
                    name,
                    kind,
                    value,
                    help: std::mem::take(&mut help),
                });
            }
        }
        Self { entries }
    }

    /// CMake hides it from ordinary users.
    pub fn is_advanced(&self, name: &str) -> bool {
        self.get(&format!("{name}-ADVANCED")) == Some("1")
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let entry = self.entries.iter().find(|it| it.name == name)?;
        Some(entry.value.as_str()).filter(|it| !it.is_empty())
    }

    /// The options that upstream itself declares.
    pub fn options(&self) -> impl Iterator<Item = &CacheEntry> {
        const OTHERS: [&str; 5] = ["CMAKE_", "CPACK_", "CTEST_", "FETCHCONTENT_", "_"];
        self.entries.iter().filter(|it| {
            let is_plain = it
                .name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            ["BOOL", "STRING"].contains(&it.kind.as_str())
                && is_plain
                && !OTHERS.iter().any(|other| it.name.starts_with(other))
        })
    }
}

impl CacheEntry {
    /// The state of a switch. Any other option has none.
    pub fn state(&self) -> Option<bool> {
        switch(&self.value)
            .or((self.kind == "BOOL").then_some(false))
            .filter(|_| self.kind == "BOOL" || self.value.len() > 1)
    }
}

/// The meaning of one of CMake's words for true and false.
pub fn switch(value: &str) -> Option<bool> {
    match value.to_uppercase().as_str() {
        "ON" | "YES" | "TRUE" | "Y" | "1" => Some(true),
        "OFF" | "NO" | "FALSE" | "N" | "0" => Some(false),
        _ => None,
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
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

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Located {
    pub path: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Folders {
    pub source: String,
    pub build: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Dependency {
    pub id: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link {
    pub command_fragments: Vec<Fragment>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompileGroup {
    pub compile_command_fragments: Vec<Fragment>,
    pub includes: Vec<Located>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Fragment {
    pub fragment: String,
}

impl Target {
    pub fn is_shared(&self) -> bool {
        self.kind == "SHARED_LIBRARY"
    }

    pub fn is_static(&self) -> bool {
        self.kind == "STATIC_LIBRARY"
    }

    pub fn link_words(&self) -> impl Iterator<Item = &str> {
        self.link
            .command_fragments
            .iter()
            .flat_map(|it| it.fragment.split_whitespace())
    }

    pub fn compile_words(&self) -> impl Iterator<Item = &str> {
        let fragments = self
            .compile_groups
            .iter()
            .flat_map(|it| &it.compile_command_fragments);
        fragments.flat_map(|it| it.fragment.split_whitespace())
    }

    /// It is a test, an example or bundled code, to judge by its name and its folder.
    pub fn is_incidental(&self) -> bool {
        let place = format!(
            "{}/{}",
            self.paths.source,
            self.name.replace("gtest", "test")
        );
        has_word(&place, INCIDENTAL)
    }
}

const INCIDENTAL: &str =
    "test unittest gmock example bench demo fuzz third 3rd extern vendor deps contrib";
const ACCESSORY: &str = "doc man tool app util program sample python binding cli perf gui";

fn has_word(place: &str, words: &str) -> bool {
    let place = place.to_lowercase();
    place
        .split(['/', '_', '-'])
        .any(|part| words.split(' ').any(|word| part.starts_with(word)))
}

pub fn is_benchmark(test: &str) -> bool {
    has_word(test, "bench speed") || test.starts_with("bm_")
}

/// The outermost folder of a path that a library does without, to judge by its name.
fn spare_folder(path: &str) -> Option<String> {
    let ends = path
        .match_indices('/')
        .map(|(at, _)| at)
        .chain([path.len()]);
    let mut folders = ends.map(|at| &path[..at]);
    folders
        .find(|it| has_word(it, INCIDENTAL) || has_word(it, ACCESSORY))
        .map(str::to_owned)
}

/// The folders and targets that a log blames, if a library does without them.
pub fn spare_culprits(log: &str, targets: &[Target]) -> Vec<String> {
    let pattern = |text| Regex::new(text).expect("the pattern is valid");
    let errors = log.find("CMake Error").map_or("", |at| &log[at..]);
    let errors = errors
        .split("\nCMake ")
        .filter(|it| it.trim_start_matches("CMake ").starts_with("Error"));
    let absent = pattern(
        r#"at (\S*)CMakeLists\.txt:\d+ \(_?add_subdirectory\):\s+add_subdirectory\s+given\s+source\s+"(.+?)""#,
    );
    let list = pattern(r"(?m)(?:Error at|^ ) (\S+)/CMakeLists\.txt:\d+");
    let in_configure = errors.filter_map(|error| match absent.captures(error) {
        Some(parts) => Some(format!("{}{}", &parts[1], &parts[2])),
        None => list
            .captures_iter(error)
            .find_map(|it| spare_folder(&it[1])),
    });
    let rule = pattern(r"CMakeFiles/([^/]+)\.dir/all\] Error");
    let needed = closure(targets, |it| it.is_shared() && !it.is_incidental());
    let in_build = rule.captures_iter(log).filter_map(|parts| {
        let target = targets.iter().find(|it| it.name == parts[1])?;
        match target.install {
            _ if needed.iter().any(|it| it.id == target.id) => None,
            Some(_) => spare_folder(&target.paths.source),
            None => Some(target.name.clone()),
        }
    });
    distinct(
        in_configure
            .chain(in_build)
            .filter(|it| check_text("path", it).is_ok()),
    )
}

/// These targets, and all that they depend on.
pub fn closure(targets: &[Target], is_root: impl Fn(&Target) -> bool) -> Vec<&Target> {
    let mut found: Vec<&Target> = targets.iter().filter(|it| is_root(it)).collect();
    let mut next = 0;
    while let Some(target) = found.get(next).copied() {
        for dependency in &target.dependencies {
            if !found.iter().any(|it| it.id == dependency.id) {
                found.extend(targets.iter().find(|it| it.id == dependency.id));
            }
        }
        next += 1;
    }
    found
}

/// The tests that ctest's log shows to have passed, or to be off by upstream's own choice.
pub fn harmless_tests(log: &str) -> Vec<String> {
    let result = r"^ *\d+/\d+ Test +#\d+: (.+?) \.* *(?:Passed|\*\*\*Skipped|\*\*\*Not Run \(Disabled\)) +[\d.]+ sec$";
    let result = Regex::new(result).expect("the pattern is valid");
    let lines = log.lines().filter(|it| it.ends_with(" sec"));
    lines
        .filter_map(|it| Some(result.captures(it)?[1].to_owned()))
        .collect()
}

/// The tests that `ctest --show-only` lists.
pub fn listed_tests(listing: &str) -> Vec<String> {
    let names = listing.lines().filter_map(|line| {
        let (number, name) = line
            .trim()
            .strip_prefix("Test")?
            .trim()
            .strip_prefix('#')?
            .split_once(": ")?;
        number.parse::<u32>().ok()?;
        Some(name.trim_end_matches(" (Disabled)").to_owned())
    });
    names.collect()
}

/// A regular expression of ctest's that matches just these names.
pub fn name_pattern(names: &[String]) -> String {
    let literal = |c: char| match c {
        _ if "^$.[]()|?+*\\".contains(c) => format!("\\{c}"),
        // It would begin a placeholder of ours, or end an argument in CMake.
        '{' | ';' => ".".to_owned(),
        _ => c.to_string(),
    };
    let names = names
        .iter()
        .map(|it| it.chars().map(literal).collect::<String>());
    format!("^({})$", names.collect::<Vec<_>>().join("|"))
}

/// The libraries that the targets of an installed config hand on to their users, by path or by file name.
pub fn linked_libraries(config: &str) -> BTreeSet<String> {
    let lists = config.lines().filter_map(|line| {
        let (property, value) = line.trim().split_once(' ')?;
        [
            "INTERFACE_LINK_LIBRARIES",
            "IMPORTED_LINK_INTERFACE_LIBRARIES",
        ]
        .iter()
        .any(|it| property.starts_with(it))
        .then_some(value)
    });
    let items = lists.flat_map(|it| it.trim_matches('"').split(';'));
    let items = items.map(|it| {
        it.trim_start_matches("\\$<LINK_ONLY:")
            .trim_end_matches('>')
    });
    let files = items.filter_map(|item| match item.strip_prefix("-l").unwrap_or(item) {
        path if path.starts_with('/') => Some(path.to_owned()),
        name => check_text("word", name)
            .is_ok()
            .then(|| format!("lib{name}.so")),
    });
    files.collect()
}

/// The options that CMake says nothing read.
pub fn ignored_options(log: &str) -> Vec<String> {
    let heading = "Manually-specified variables were not used by the project:";
    let list = log
        .split_once(heading)
        .map_or("", |(_, rest)| rest.trim_start_matches('\n'));
    list.lines()
        .take_while(|line| line.starts_with(' '))
        .map(|line| line.trim().to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_whole_names() {
        let listing = "  Test  #9: a (b).py\n  Test #10: off (Disabled)\nTotal Tests: 2";
        assert_eq!(name_pattern(&listed_tests(listing)), r"^(a \(b\)\.py|off)$");
        let log = " 1/12 Test  #1: a b ....   Passed    0.00 sec\n 2/12 Test  #2: bad ....***Failed    0.00 sec\n\
                   10/12 Test #10: off ...***Not Run (Disabled)   0.00 sec";
        assert_eq!(harmless_tests(log), ["a b", "off"]);
    }

    #[test]
    fn only_what_a_library_does_without_is_blamed() {
        let log = "CMake Error at cmake/Find.cmake:3 (message):\n  no\nCall Stack (most recent call first):\n  lib/tests/unit/CMakeLists.txt:2 (include)\n\n\
                   CMake Warning at tools/CMakeLists.txt:1 (message):\n  hm\n\n\
                   CMake Error at src/CMakeLists.txt:9 (message):\n  no\n\n\
                   CMake Error at src/CMakeLists.txt:7 (add_subdirectory):\n  add_subdirectory given source \"gone\" which is not an existing directory.\n";
        assert_eq!(spare_culprits(log, &[]), ["lib/tests", "src/gone"]);
    }

    #[test]
    fn what_a_config_links_is_read() {
        let config =
            r#"  INTERFACE_LINK_LIBRARIES "/usr/lib/liba.so;b;-lc;D::d;\$<LINK_ONLY:e>;-pthread""#;
        assert_eq!(
            Vec::from_iter(linked_libraries(config)),
            ["/usr/lib/liba.so", "libb.so", "libc.so", "libe.so"]
        );
    }

    #[test]
    fn ignored_options_are_read() {
        let log = "CMake Warning:\n  Manually-specified variables were not used by the project:\n\n    A\n    B\n\n\n-- Done";
        assert_eq!(ignored_options(log), ["A", "B"]);
    }
}
