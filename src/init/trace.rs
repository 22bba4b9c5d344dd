//! What a configure run looked for, from CMake's own trace of the commands that it ran.

use serde::Deserialize;

use super::cmake::Cache;
use crate::debian::contents::Need;

/// One command, with its variables expanded.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Call {
    pub cmd: String,
    pub args: Vec<String>,
    pub file: String,
    /// Its depth among all files and functions.
    pub global_frame: u32,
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

const FINDERS: [&str; 7] = [
    "find_package",
    "find_path",
    "find_file",
    "find_library",
    "find_program",
    "pkg_check_modules",
    "pkg_search_module",
];

impl Trace {
    /// Keeps a line of `--trace-format=json-v1` if it may matter.
    pub fn add(&mut self, line: &str, source: &str) {
        let Ok(mut call) = serde_json::from_str::<Call>(line) else {
            return;
        };
        call.cmd.make_ascii_lowercase();
        let own = call.file.strip_prefix(source).map(str::to_owned);
        if own.is_some() || FINDERS.contains(&call.cmd.as_str()) {
            call.file = own.unwrap_or_default();
            call.args = call
                .args
                .iter()
                .flat_map(|it| it.split(';'))
                .map(str::to_owned)
                .collect();
            self.0.push(call);
        }
    }

    fn own(&self, command: &str) -> impl Iterator<Item = &Call> {
        self.0
            .iter()
            .filter(move |it| it.cmd == command && !it.file.is_empty())
    }

    /// What upstream first set a variable to.
    pub fn variable(&self, name: &str) -> Option<String> {
        let call = self.own("set").find(|it| {
            it.args
                .first()
                .is_some_and(|first| first.eq_ignore_ascii_case(name))
        })?;
        call.args.get(1).filter(|it| !it.is_empty()).cloned()
    }

    /// The projects that upstream would download.
    pub fn downloads(&self) -> impl Iterator<Item = &String> {
        self.own("fetchcontent_declare")
            .filter_map(|it| it.args.first())
    }

    /// The arguments of each `add_test`: its name, then its command.
    pub fn tests(&self) -> impl Iterator<Item = Vec<&str>> {
        const AFTER: [&str; 3] = [
            "WORKING_DIRECTORY",
            "CONFIGURATIONS",
            "COMMAND_EXPAND_LISTS",
        ];
        self.own("add_test")
            .chain(self.own("_add_test"))
            .map(|call| {
                let words: Vec<&str> = call
                    .args
                    .iter()
                    .map(String::as_str)
                    .filter(|it| !it.is_empty())
                    .collect();
                match (words.first(), words.iter().position(|it| *it == "COMMAND")) {
                    (Some(&"NAME"), Some(at)) => [words[1]]
                        .into_iter()
                        .chain(
                            words[at + 1..]
                                .iter()
                                .copied()
                                .take_while(|it| !AFTER.contains(it)),
                        )
                        .collect(),
                    _ => words,
                }
            })
    }

    /// Upstream's searches in their order, each with all that CMake's modules did for it.
    pub fn lookups(&self, cache: &Cache) -> Vec<Lookup> {
        let mut lookups: Vec<Lookup> = Vec::new();
        let mut outer = None;
        for call in &self.0 {
            outer = outer.filter(|depth| call.global_frame > *depth);
            if !FINDERS.contains(&call.cmd.as_str()) || call.args.is_empty() {
                continue;
            }
            if outer.is_none() {
                // CMake's own searches, for the toolchain and the dashboard, are not upstream's.
                if call.file.is_empty()
                    && !call
                        .args
                        .iter()
                        .any(|it| it == "PkgConfig" || it == "PKG_CONFIG_EXECUTABLE")
                {
                    continue;
                }
                outer = Some(call.global_frame).filter(|_| !call.file.is_empty());
                let is_package = call.cmd == "find_package";
                let name = if is_package {
                    None
                } else {
                    names(call).first().map(|it| (*it).to_owned())
                };
                lookups.push(Lookup {
                    name: name.unwrap_or(call.args[0].clone()),
                    is_package,
                    is_required: call.args.iter().any(|it| it == "REQUIRED"),
                    is_for_tests: call
                        .file
                        .to_lowercase()
                        .split('/')
                        .any(|it| it.contains("test")),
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
        let variable = if call.cmd == "find_package" {
            format!("{variable}_DIR")
        } else {
            variable.clone()
        };
        let Some(value) = cache.get(&variable) else {
            return;
        };
        let names = names(call).into_iter().map(str::to_owned);
        match (call.cmd.as_str(), value.ends_with("NOTFOUND")) {
            ("find_package", true) => self.missing.push(Need::Config(call.args[0].clone())),
            ("find_library", true) => self.missing.extend(names.map(Need::Library)),
            ("find_program", true) => self.missing.extend(names.map(Need::Program)),
            (_, true) => self.missing.extend(names.map(Need::Header)),
            ("find_path", false) => self.found.extend(names.map(|it| format!("{value}/{it}"))),
            ("find_package", false) => {
                let name = &call.args[0];
                self.found.extend([
                    format!("{value}/{name}Config.cmake"),
                    format!("{value}/{}-config.cmake", name.to_lowercase()),
                ]);
            }
            (_, false) => self.found.push(value.to_owned()),
        }
    }

    /// It found no more than the means to search.
    pub fn is_unmet(&self) -> bool {
        let is_means = |path: &String| path.ends_with("/pkg-config") || path.ends_with("/pkgconf");
        !self.missing.is_empty() && self.found.iter().all(is_means)
    }
}

/// The names that a search is for.
fn names(call: &Call) -> Vec<&str> {
    let is_keyword =
        |word: &&str| word.len() > 2 && word.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    let words: Vec<&str> = call
        .args
        .iter()
        .skip(1)
        .map(String::as_str)
        .filter(|it| !it.is_empty())
        .collect();
    if call.cmd.starts_with("pkg_") {
        return words
            .into_iter()
            .filter(|it| !is_keyword(it) && it.starts_with(char::is_alphabetic))
            .collect();
    }
    const ENDS: [&str; 6] = [
        "HINTS",
        "PATHS",
        "PATH_SUFFIXES",
        "DOC",
        "REQUIRED",
        "NAMES_PER_DIR",
    ];
    match words.iter().position(|it| *it == "NAMES") {
        Some(at) => words[at + 1..]
            .iter()
            .copied()
            .take_while(|it| !ENDS.contains(it) && !it.starts_with("NO_"))
            .collect(),
        None => words.into_iter().take(1).collect(),
    }
}
