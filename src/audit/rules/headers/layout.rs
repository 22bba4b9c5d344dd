//! Programs lay out a public type as the library does, though they lack the macros that it was built with.

use std::collections::{BTreeMap, BTreeSet};

use super::owner;
use crate::abi::api::Record;
use crate::abi::names::{has_any, is_include_guard, is_internal, parts};
use crate::abi::read::headers::Headers;
use crate::abi::release::Coverage;
use crate::abi::words;
use crate::audit::debug_info;
use crate::audit::finding::{Finding, Rule, Severity};
use crate::audit::package::Binary;
use crate::audit::rules::builder::config_files;
use crate::audit::set::Set;
use crate::audit::view::{View, is_pkg_config};
use crate::sys::text::{distinct, some_of};

/// The system's headers test these.
const OF_SYSTEM: [&str; 4] = [
    "_FILE_OFFSET_BITS",
    "_TIME_BITS",
    "_GLIBCXX_USE_CXX11_ABI",
    "_GLIBCXX_DEBUG",
];
const OF_BUILD_TYPES: [&str; 2] = ["NDEBUG", "QT_NO_DEBUG"];
/// Each costs a reading of the headers.
const MAX_TRIED_ALONE: usize = 12;

pub struct Layouts<'a> {
    pub view: &'a View<'a>,
    /// As a program with the flags of the .pc files sees them.
    pub headers: &'a Headers,
    /// Reads them again with further flags.
    pub read_with: &'a dyn Fn(&[String]) -> Option<Headers>,
}

/// The macros that a header's conditions test.
fn tested<'a>(lines: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let directives = lines.filter_map(|it| Some(it.trim_start().strip_prefix('#')?.trim_start()));
    let conditions = directives.filter(|it| it.starts_with("if") || it.starts_with("elif"));
    let names = conditions.flat_map(|it| words(it.split('/').next().unwrap_or_default()).skip(1));
    names.filter(|it| *it != "defined" && !it.starts_with(|c: char| c.is_ascii_digit()))
}

fn name_of(definition: &str) -> &str {
    definition.split('=').next().unwrap_or_default()
}

impl Layouts<'_> {
    /// `defined` are the library's `-D` options, as `NAME` or `NAME=VALUE`, if its build is known.
    pub fn check(&self, set: &Set, defined: &[String]) -> Vec<Finding> {
        let text = |it: &crate::abi::read::headers::Header| {
            owner(self.view, it).text(&it.path).replace("\\\n", " ")
        };
        let public = self
            .headers
            .files
            .values()
            .filter(|it| it.coverage != Coverage::Private && !defined.is_empty());
        let texts = Vec::from_iter(public.map(text));
        let tested = BTreeSet::from_iter(
            texts
                .iter()
                .flat_map(|it| tested(it.lines()))
                .chain(OF_SYSTEM),
        );
        let is_build_known = !defined.is_empty();
        let defined = Vec::from_iter(defined.iter().filter(|it| tested.contains(name_of(it))));
        let findings = self.against_commands(&defined);
        let libraries = self
            .view
            .closure
            .ours
            .iter()
            .flat_map(|it| it.public_libraries());
        let (described, stripped): (Vec<_>, Vec<_>) =
            libraries.partition(|it| debug_info::is_given(set, it));
        match () {
            () if !findings.is_empty() => findings,
            () if !described.is_empty() => self.against_debug_information(set, &described),
            () if !stripped.is_empty() && !is_build_known => self.in_doubt(),
            () => findings,
        }
    }

    fn against_commands(&self, defined: &[&String]) -> Vec<Finding> {
        let configs = self.view.closure.ours.iter().flat_map(|package| {
            config_files(package)
                .into_iter()
                .map(|it| (is_pkg_config(it), package.text(it)))
        });
        let (modules, configs): (Vec<_>, Vec<_>) = configs.partition(|it| it.0);
        let gives = |files: &[(bool, String)], name: &str| {
            let is_it = |word: &str| {
                word.strip_prefix("-D").unwrap_or(word) == name || word == "pkg_check_modules"
            };
            let lines = files.iter().flat_map(|it| it.1.lines()).filter(|it| {
                !it.trim_start().starts_with('#') && !it.starts_with("Cflags.private")
            });
            lines
                .flat_map(|it| it.split(|c: char| c != '-' && !crate::sys::text::is_word_char(c)))
                .any(is_it)
        };
        let flag = |definition: &&String| {
            let name = name_of(definition);
            match (gives(&modules, name), gives(&configs, name)) {
                (true, false) if !configs.is_empty() => Some(format!("-U{name}")),
                (false, is_given) if !is_given || !modules.is_empty() => {
                    Some(format!("-D{definition}"))
                }
                _ => None,
            }
        };
        let flags = distinct(defined.iter().filter_map(flag));
        let of = |flags: &[String]| {
            let other = (self.read_with)(flags)?;
            let (name, who) = (
                Vec::from_iter(flags.iter().map(|it| &it[2..])).join(", "),
                &flags[0][..2],
            );
            Some(match who {
                "-U" => self.findings(
                    &name,
                    &other,
                    self.headers,
                    "those who use its CMake config",
                ),
                _ => self.findings(&name, self.headers, &other, "its users"),
            })
        };
        // A macro of the library's own may keep a header from compiling, and so hide what another does.
        if flags.len() > MAX_TRIED_ALONE {
            let together = of(&flags).unwrap_or_default();
            if together.is_empty() {
                return together;
            }
        }
        flags.chunks(1).filter_map(of).flatten().collect()
    }

    /// The types that have conditions among their members, each with the macros that those test.
    fn switches(&self) -> BTreeMap<&str, Vec<String>> {
        let mut by_header: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for it in self
            .headers
            .api
            .records
            .iter()
            .filter(|it| it.1.size.is_some())
        {
            by_header.entry(&it.1.origin.header).or_default().push(it);
        }
        let mut switches = BTreeMap::new();
        for (name, records) in by_header {
            let Some(header) = self.headers.files.get(name) else {
                continue;
            };
            let text = owner(self.view, header).text(&header.path);
            let lines = Vec::from_iter(text.lines());
            for (type_name, record) in records {
                let (mut depth, mut has_begun) = (0, false);
                let body = lines
                    .iter()
                    .skip((record.origin.line as usize).saturating_sub(1))
                    .take_while(|line| {
                        let goes_on = !has_begun || depth > 0;
                        has_begun |= line.contains('{');
                        depth +=
                            line.matches('{').count() as i64 - line.matches('}').count() as i64;
                        goes_on
                    });
                let macros = distinct(
                    tested(body.copied())
                        .filter(|it| !is_include_guard(it))
                        .map(str::to_owned),
                );
                switches.extend((!macros.is_empty()).then_some((type_name.as_str(), macros)));
            }
        }
        switches
    }

    /// A build type sets `NDEBUG` and its kin unasked, so a layout that follows one is in doubt until the build is known.
    fn in_doubt(&self) -> Vec<Finding> {
        let texts = self
            .view
            .closure
            .ours
            .iter()
            .flat_map(|package| config_files(package).into_iter().map(|it| package.text(it)));
        let configs = String::from_iter(texts);
        let switches = self.switches();
        let of = |name: &&str| {
            let is_tested = switches.values().flatten().any(|it| it == name);
            let is_given = configs.contains(&format!("-D{name}"));
            let built =
                (is_tested && !is_given).then(|| (self.read_with)(&[format!("-D{name}")]))??;
            let findings = self.findings(name, self.headers, &built, "its users");
            let why = "a public layout depends on it, and stripped files do not tell whether the library had it; give the -dbgsym packages too";
            let is_fault = findings.iter().any(|it| it.severity == Severity::Error);
            is_fault.then(|| {
                Rule::LayoutDependsOnMacro.not_checked(self.view.package.name(), name, why)
            })
        };
        OF_BUILD_TYPES.iter().filter_map(of).collect()
    }

    /// For types that have a condition among their members, and another size in the library.
    fn against_debug_information(&self, set: &Set, libraries: &[&Binary]) -> Vec<Finding> {
        let switches = self.switches();
        let names = BTreeSet::from_iter(switches.keys().copied());
        let sizes = libraries
            .iter()
            .filter(|_| !names.is_empty())
            .flat_map(|it| debug_info::record_sizes(set, it, &names));
        let size_in = |headers: &Headers, name: &str| headers.api.records.get(name)?.size;
        let unlike = Vec::from_iter(sizes.filter(|it| size_in(self.headers, &it.0) != Some(it.1)));
        let macros = distinct(unlike.iter().flat_map(|it| &switches[it.0.as_str()]));
        let of = |name: &&String| {
            let built = (self.read_with)(&[format!("-D{name}")])?;
            let explains = unlike.iter().any(|it| size_in(&built, &it.0) == Some(it.1));
            explains.then(|| self.findings(name, self.headers, &built, "its users"))
        };
        macros
            .iter()
            .take(MAX_TRIED_ALONE)
            .filter_map(of)
            .flatten()
            .collect()
    }

    /// At most an error and a warning.
    fn findings(
        &self,
        definition: &str,
        seen: &Headers,
        built: &Headers,
        who: &str,
    ) -> Vec<Finding> {
        let name = name_of(definition);
        let is_of_library = is_internal(name)
            || has_any(
                &parts(name),
                "exports compilation build compiling source impl",
            );
        let mut changed: BTreeMap<Option<&str>, Vec<_>> = BTreeMap::new();
        for (type_name, theirs) in seen
            .api
            .records
            .iter()
            .filter(|it| !it.1.origin.header.is_empty())
        {
            let ours = built
                .api
                .records
                .get(type_name)
                .filter(|it| it.size.is_some() && theirs.size.is_some());
            if let Some(ours) =
                ours.filter(|it| it.size != theirs.size || !keeps_members(theirs, it))
            {
                let is_tail = keeps_members(theirs, ours) && (is_of_library || theirs.is_sealed);
                let sign = is_tail.then_some(
                    "it only adds members at the end, which seem to be the library's own",
                );
                changed
                    .entry(sign)
                    .or_default()
                    .push((type_name, theirs, ours));
            }
        }
        let finding = |(sign, types): (Option<&str>, Vec<(&String, &Record, &Record)>)| {
            let (type_name, theirs, ours) = types[0];
            let how = match (theirs.size.unwrap_or(0), ours.size.unwrap_or(0)) {
                (a, b) if a == b => {
                    "has its members in other places for programs than in the library".to_owned()
                }
                (a, b) => format!("has {a} bytes in programs and {b} in the library"),
            };
            let mut message = format!(
                "the library was built with -D{definition}, and {who} are not given it, so `{type_name}` ({}) {how}",
                theirs.origin
            );
            message.extend(
                types
                    .get(1)
                    .map(|_| format!("\nlikewise {}", some_of(types[1..].iter().map(|it| it.0)))),
            );
            let fix = "write the macro into an installed header, or hand it on in the .pc file and the CMake config (`public-flags` if those are generated), or build without it";
            Rule::LayoutDependsOnMacro
                .error(self.view.package.name(), name, message)
                .fix(fix)
                .warning_if(sign)
        };
        changed.into_iter().map(finding).collect()
    }
}

/// Whether each field and virtual method that programs see is where the library has it.
fn keeps_members(seen: &Record, built: &Record) -> bool {
    let place = |record: &Record, name: &str| {
        record
            .fields
            .iter()
            .find(|it| it.name == name)
            .map(|it| (it.bit, it.width))
    };
    let mut slots = seen.virtuals.iter().zip(&built.virtuals);
    seen.fields
        .iter()
        .all(|it| place(built, &it.name).is_none_or(|built| Some(built) == place(seen, &it.name)))
        && slots.all(|it| it.0.name.split('(').next() == it.1.name.split('(').next())
}
