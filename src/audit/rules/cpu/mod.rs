//! No program reaches code above the oldest supported processor with no check of the CPU.

mod offers;
mod plugins;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use self::offers::{is_covered_by, names_a_set, ruled_out_by};
use self::wording::{Fault, Way};
use crate::audit::code::checks::{Node, Program};
use crate::audit::code::instruction::Extensions;
use crate::audit::code::{self, Code};
use crate::audit::debug_info::DebugInfo;
use crate::audit::finding::{Finding, Rule};
use crate::audit::interface::Interface;
use crate::audit::loaded::Loaded;
use crate::audit::package::Binary;
use crate::audit::set::Set;
use crate::debian::cpu_baseline::{self, CpuBaseline};

const RULE: Rule = Rule::CpuAboveBaseline;

/// A file under examination, with its libraries.
struct Subject<'a> {
    set: &'a Set<'a>,
    loaded: &'a Loaded<'a>,
    binaries: Vec<&'a Binary>,
    program: Program<'a>,
    baseline: &'static CpuBaseline,
}

pub fn check<'a>(set: &'a Set<'a>, all: &'a [Loaded<'a>], interface: &Interface) -> Vec<Finding> {
    let mut findings = Vec::new();
    for loaded in all
        .iter()
        .filter(|it| it.binary.elf.is_shared_object || it.binary.is_command())
    {
        let (binary, package) = (loaded.binary, loaded.package.name());
        let is_linked = plugins::is_linked(all, binary);
        if !is_linked && plugins::is_chosen_by_cpu(all, loaded) {
            findings.extend(plugins::check_constructors(set, loaded));
            continue;
        }
        match (binary.code(), baseline(set, loaded)) {
            (Ok(code), Some(baseline)) => {
                let subject = Subject::new(set, loaded, code, baseline);
                findings.extend(
                    subject
                        .iter()
                        .flat_map(|it| it.findings(interface, is_linked)),
                );
            }
            (Err(why), _) if code::can_read(&binary.elf.architecture) => {
                findings.push(RULE.not_checked(package, binary.name(), why))
            }
            _ => findings.push(RULE.not_checked(
                loaded.package.deb.source(),
                "machine code",
                "only that of amd64 and arm64 is read",
            )),
        }
    }
    findings
}

/// The latest that the packages depend on, or that their flavor declares. Of `a | b`, the first is what is meant.
fn baseline(set: &Set, loaded: &Loaded) -> Option<&'static CpuBaseline> {
    let architecture = &loaded.binary.elf.architecture;
    let of_package =
        |name: &String| cpu_baseline::all().find(|it| it.package.as_ref() == Some(name));
    let clauses = loaded.closure.ours.iter().flat_map(|it| it.deb.depends());
    let asked = clauses.filter_map(|it| of_package(&it[0].name));
    let is_installed = |it: &&CpuBaseline| {
        it.package
            .iter()
            .any(|name| loaded.closure.has_dependency(name))
    };
    let builds = set.plan.iter().flat_map(|it| it.builds());
    let own = builds.filter(|build| {
        loaded
            .closure
            .ours
            .iter()
            .any(|it| build.packages.contains(&it.deb.name))
    });
    let asked = asked
        .chain(own.filter_map(|it| cpu_baseline::named(it.cpu_baseline?)))
        .chain(cpu_baseline::all().filter(is_installed))
        .filter(|it| it.architecture == *architecture);
    asked
        .max_by_key(|it| it.lineage().count())
        .or(cpu_baseline::named(architecture))
}

impl<'a> Subject<'a> {
    fn new(
        set: &'a Set<'a>,
        loaded: &'a Loaded<'a>,
        code: &'a Code,
        baseline: &'static CpuBaseline,
    ) -> Option<Self> {
        let libraries = loaded
            .scope
            .ours
            .values()
            .filter_map(|it| Some((*it, it.code().ok()?)));
        let (binaries, files): (Vec<_>, Vec<_>) =
            [(loaded.binary, code)].into_iter().chain(libraries).unzip();
        Some(Self {
            set,
            loaded,
            program: Program::new(files, Extensions::such_that(|it| baseline.has(it)))?,
            binaries,
            baseline,
        })
    }

    fn debug(&self, file: usize) -> &DebugInfo {
        DebugInfo::of(self.set, self.binaries[file])
    }

    fn symbol(&self, node: Node) -> Option<&String> {
        self.debug(node.0)
            .functions
            .get(&self.program.function(node).range.start)
    }

    /// A hidden one is told only by its name: one of C++ that other files can see.
    fn is_inline(&self, node: Node) -> bool {
        self.symbol(node)
            .filter(|it| !names_a_set(it))
            .is_some_and(
                |name| match self.program.files[node.0].image.exports.get(name) {
                    Some(export) => export.is_weak,
                    None => {
                        name.starts_with("_Z")
                            && !name.starts_with("_ZL")
                            && !name.contains("_GLOBAL__N")
                            && !name.contains('.')
                    }
                },
            )
    }

    /// Where programs enter it, with the name that they use.
    fn entries(
        &self,
        interface: &Interface,
        is_linked: bool,
    ) -> Vec<(Way, Option<&'a String>, usize)> {
        let (binary, code) = (self.loaded.binary, self.program.files[0]);
        let unnamed = |way, addresses: &[u64]| {
            Vec::from_iter(
                addresses
                    .iter()
                    .filter_map(|it| Some((way, None, code.function_at(*it)?))),
            )
        };
        let mut entries = unnamed(Way::Constructor, &code.image.constructors);
        entries.extend(unnamed(Way::Destructor, &code.image.destructors));
        if !binary.elf.is_shared_object {
            entries.extend(code.main().into_iter().map(|it| (Way::Main, None, it)));
            return entries;
        }
        let is_covered = interface.covers(binary);
        let mut exports = Vec::from_iter(&code.image.exports);
        exports.sort_by_key(|it| it.0);
        for (name, export) in exports {
            let is_declared = interface.declarations.contains_key(name);
            let way = match () {
                () if is_declared || interface.exports.contains(name) && !export.is_weak => {
                    Way::Declared
                }
                () if export.is_weak && (interface.exports.contains(name) || is_standard(name)) => {
                    Way::Shared
                }
                // A private library is entered by way of the others.
                () if is_covered || export.is_weak || is_linked && !binary.is_public => continue,
                () => Way::Exported,
            };
            entries.extend(
                code.function_at(export.address)
                    .map(|it| (way, Some(name), it)),
            );
        }
        entries
    }

    /// The declared functions that are named after one instruction set, and reach a later one unchecked.
    fn wider_than_named(&self, entries: &[(Way, Option<&String>, usize)]) -> Vec<Fault> {
        let mut by_limit: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (_, name, entry) in entries.iter().filter(|it| it.0 == Way::Declared) {
            if let Some(limit) = name.map(|it| ruled_out_by(it)).filter(|it| !it.is_empty()) {
                by_limit.entry(limit).or_default().push(*entry);
            }
        }
        let mut faults = Vec::new();
        for (ruled_out, entries) in by_limit {
            let allowed =
                Extensions::such_that(|it| self.baseline.has(it) || !ruled_out.contains(&it));
            let Some(program) = Program::new(self.program.files.clone(), allowed) else {
                continue;
            };
            let reached = program.unchecked(&entries, &|node| self.is_inline(node));
            let direct = entries
                .iter()
                .zip(reached)
                .filter_map(|(entry, reach)| Some((*entry, reach.filter(|it| !it.is_indirect)?)));
            faults.extend(direct.map(|(entry, reach)| Fault {
                way: Way::Misnamed,
                entry: (0, entry),
                culprit: reach.culprit,
                sign: None,
            }));
        }
        faults
    }

    fn findings(&self, interface: &Interface, is_linked: bool) -> Vec<Finding> {
        let (binary, is_inline) = (self.loaded.binary, |node| self.is_inline(node));
        let entries = self.entries(interface, is_linked);
        let reached = self
            .program
            .unchecked(&Vec::from_iter(entries.iter().map(|it| it.2)), &is_inline);
        let mut checks = Vec::from_iter(
            interface
                .declarations
                .keys()
                .filter(|_| self.program.can_check),
        );
        checks.retain(|it| is_covered_by(it, it));
        let (mut faults, mut unknown) = (self.wider_than_named(&entries), 0);
        for ((way, name, entry), reach) in entries.into_iter().zip(reached) {
            let (Some(reach), declared) =
                (reach, name.and_then(|it| interface.declarations.get(it)))
            else {
                continue;
            };
            if name.is_some_and(|it| names_a_set(it))
                || declared.is_some_and(|it| it.is_for_one_set())
            {
                continue;
            }
            if way == Way::Exported && self.program.can_check && binary.is_public {
                unknown += 1;
                continue;
            }
            let is_chosen =
                reach.is_indirect && self.symbol(reach.culprit).is_some_and(|it| names_a_set(it));
            let sign = match way {
                Way::Shared => Some(
                    "nothing here calls it unchecked, but another library with the same inline function may get this copy",
                ),
                Way::Exported if !binary.is_public && !plugins::is_module_of_python(binary) => {
                    Some("it is a plugin, which its loader may choose by the CPU")
                }
                _ if self.set.plan.is_none() && names_a_set(binary.name()) => {
                    Some("the library's name says which processors it is for")
                }
                _ if is_chosen => {
                    Some("it is reached through a pointer, which the program may choose")
                }
                _ if name.is_some_and(|name| checks.iter().any(|it| is_covered_by(name, it))) => {
                    Some("the library has a function that tells whether it may be used")
                }
                _ => declared.and_then(|it| it.sign()),
            };
            faults.push(Fault {
                way,
                entry: (0, entry),
                culprit: reach.culprit,
                sign,
            });
        }
        let known = BTreeSet::from_iter(
            faults
                .iter()
                .filter(|it| it.sign.is_none())
                .map(|it| it.culprit),
        );
        let leaked = self.program.leaked(&is_inline).into_iter();
        let leaked = leaked.filter(|it| {
            !known.contains(&it.0) && !self.symbol(it.1).is_some_and(|it| names_a_set(it))
        });
        faults.extend(leaked.map(|(culprit, entry)| Fault {
            way: Way::Baseline,
            entry,
            culprit,
            sign: None,
        }));
        let mut findings = wording::findings(self, faults);
        if unknown > 0 {
            let why = format!(
                "{unknown} of its exports need a later processor, and only its headers tell whether they are public; give its -dev package too"
            );
            findings.push(RULE.not_checked(
                self.loaded.package.name(),
                format!("exports of {}", binary.name()),
                why,
            ));
        }
        findings
    }
}

/// Whether it is an instance of a template of C++'s own library, with no type of another.
fn is_standard(symbol: &str) -> bool {
    let name = crate::debian::symbol::demangle(symbol);
    let scoped = name.split(|c: char| !crate::sys::text::is_word_char(c) && c != ':');
    let mut scoped = scoped.filter(|it| it.contains("::") && !it.starts_with(':'));
    name.contains("std::")
        && scoped.all(|it| it.starts_with("std::") || it.starts_with("__gnu_cxx::"))
}
