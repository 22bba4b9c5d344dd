//! What a configure run looked for, from CMake's own trace of the commands that it ran.

use std::path::Path;

use serde::Deserialize;

use super::cache::Cache;
use crate::buildsystem::probe::{file_name, is_among};
use crate::debian::contents::Need;

/// One command, with its variables expanded.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Call {
    cmd: String,
    args: Vec<String>,
    file: String,
    /// Its depth among all files and functions.
    global_frame: u32,
}

/// One thing that upstream asked for.
#[derive(Clone, Debug, Default)]
pub struct Lookup {
    /// As upstream calls it.
    pub name: String,
    /// It is a `find_package`, which an option can switch off.
    pub is_package: bool,
    pub is_required: bool,
    /// It stands in a folder of tests.
    pub is_for_tests: bool,
    pub found: Vec<String>,
    /// Any of these would be it. It is empty once the thing was found.
    pub missing: Vec<Need>,
}

#[derive(Debug, Default)]
pub struct Trace(Vec<Call>);

const FINDERS: &str = "find_package find_path find_file find_library find_program pkg_check_modules pkg_search_module";

impl Trace {
    /// Keeps the lines of `--trace-format=json-v1` that may matter.
    pub fn parse(text: &str, source: &Path) -> Self {
        let source = format!("{}/", source.display());
        let calls = text.lines().filter_map(|line| {
            let mut call: Call = serde_json::from_str(line).ok()?;
            call.cmd.make_ascii_lowercase();
            call.file = call.file.strip_prefix(&source).unwrap_or_default().into();
            let items = call.args.iter().flat_map(|it| it.split(';'));
            call.args = items.map(str::to_owned).collect();
            (!call.file.is_empty() || is_among(&call.cmd, FINDERS)).then_some(call)
        });
        Self(calls.collect())
    }

    fn own(&self, commands: &str) -> impl Iterator<Item = &Call> {
        (self.0.iter()).filter(move |it| is_among(&it.cmd, commands) && !it.file.is_empty())
    }

    /// What upstream first set a variable to.
    pub fn variable(&self, name: &str) -> Option<String> {
        let mut assignments = self.own("set").filter_map(|it| it.args.split_first());
        let (_, values) = assignments.find(|it| it.0.eq_ignore_ascii_case(name))?;
        values.first().filter(|it| !it.is_empty()).cloned()
    }

    /// The projects that upstream would download.
    pub fn downloads(&self) -> impl Iterator<Item = &String> {
        self.own("fetchcontent_declare")
            .filter_map(|it| it.args.first())
    }

    /// The arguments of each `add_test`: its name, then its command.
    pub fn tests(&self) -> impl Iterator<Item = Vec<&str>> {
        const AFTER: &str = "WORKING_DIRECTORY CONFIGURATIONS COMMAND_EXPAND_LISTS";
        let calls = self.own("add_test").chain(self.own("_add_test"));
        calls.map(|call| match words(&call.args)[..] {
            ["NAME", name, ref rest @ ..] if rest.contains(&"COMMAND") => {
                let command = rest.iter().skip_while(|it| **it != "COMMAND").skip(1);
                let command = command.take_while(|it| !is_among(it, AFTER));
                [name].into_iter().chain(command.copied()).collect()
            }
            ref all => all.to_vec(),
        })
    }

    /// Upstream's searches in their order, each with all that CMake's modules did for it.
    pub fn lookups(&self, cache: &Cache) -> Vec<Lookup> {
        let mut lookups: Vec<Lookup> = Vec::new();
        let mut outer = None;
        for call in &self.0 {
            outer = outer.filter(|depth| call.global_frame > *depth);
            if !is_among(&call.cmd, FINDERS) || call.args.is_empty() {
                continue;
            }
            if outer.is_none() {
                // CMake's own searches, for the toolchain and the dashboard, are not upstream's.
                let has = |list| call.args.iter().any(|it| is_among(it, list));
                if call.file.is_empty() && !has("PkgConfig PKG_CONFIG_EXECUTABLE") {
                    continue;
                }
                outer = Some(call.global_frame).filter(|_| !call.file.is_empty());
                let is_package = call.cmd == "find_package";
                let name = names(call).first().copied().filter(|_| !is_package);
                lookups.push(Lookup {
                    name: name.unwrap_or(&call.args[0]).to_owned(),
                    is_package,
                    is_required: has("REQUIRED"),
                    is_for_tests: call.file.to_lowercase().contains("test"),
                    ..Lookup::default()
                });
            }
            if let Some(lookup) = lookups.last_mut() {
                lookup.note(call, cache);
            }
        }
        lookups
    }
}

impl Lookup {
    fn note(&mut self, call: &Call, cache: &Cache) {
        let variable = &call.args[0];
        if call.cmd.starts_with("pkg_") {
            let is_found = cache.get(&format!("{variable}_FOUND")).is_some();
            for module in names(call) {
                let module = module.split(['<', '>', '=', ' ']).next().unwrap_or(module);
                match is_found {
                    true => self.found.push(format!("{module}.pc")),
                    false => self.missing.push(Need::Module(module.to_owned())),
                }
            }
            return;
        }
        let is_package = call.cmd == "find_package";
        let suffix = if is_package { "_DIR" } else { "" };
        let Some(value) = cache.get(&format!("{variable}{suffix}")) else {
            return;
        };
        let names = names(call).into_iter().map(str::to_owned);
        match (call.cmd.as_str(), value.ends_with("NOTFOUND")) {
            ("find_package", true) => self.missing.push(Need::Config(variable.clone())),
            ("find_library", true) => self.missing.extend(names.map(Need::Library)),
            ("find_program", true) => self.missing.extend(names.map(Need::Program)),
            (_, true) => self.missing.extend(names.map(Need::Header)),
            ("find_path", false) => self.found.extend(names.map(|it| format!("{value}/{it}"))),
            ("find_package", false) => self.found.extend([
                format!("{value}/{variable}Config.cmake"),
                format!("{value}/{}-config.cmake", variable.to_lowercase()),
            ]),
            (_, false) => self.found.push(value.to_owned()),
        }
    }

    /// It found no more than the means to search.
    pub fn is_unmet(&self) -> bool {
        let is_means = |path: &String| is_among(file_name(path), "pkg-config pkgconf");
        !self.missing.is_empty() && self.found.iter().all(is_means)
    }
}

fn words(args: &[String]) -> Vec<&str> {
    Vec::from_iter(args.iter().map(String::as_str).filter(|it| !it.is_empty()))
}

/// The names that a search is for.
fn names(call: &Call) -> Vec<&str> {
    const ENDS: &str = "HINTS PATHS PATH_SUFFIXES DOC REQUIRED NAMES_PER_DIR";
    let is_keyword =
        |word: &str| word.len() > 2 && word.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let mut words = words(&call.args[1..]);
    if call.cmd.starts_with("pkg_") {
        words.retain(|it| !is_keyword(it) && it.starts_with(char::is_alphabetic));
    } else if let Some(at) = words.iter().position(|it| *it == "NAMES") {
        let is_name = |it: &&str| !is_among(it, ENDS) && !it.starts_with("NO_");
        return words.drain(at + 1..).take_while(is_name).collect();
    } else {
        words.truncate(1);
    }
    words
}
