//! Names the code that is above the baseline, and the way to it.

use std::collections::BTreeSet;

use super::{RULE, Subject};
use crate::audit::code::checks::Node;
use crate::audit::code::instruction::Extensions;
use crate::audit::finding::Finding;
use crate::debian::cpu_baseline;
use crate::debian::symbol::demangle;
use crate::sys::text::{distinct, some_of};

/// With more culprits than this, the finding is of the whole file.
const MAX_SEPARATE: usize = 4;

/// How a program comes to run a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Constructor,
    Destructor,
    Main,
    Declared,
    /// It is declared, and named after an older instruction set.
    Misnamed,
    /// The library's headers were not given.
    Exported,
    /// It was compiled for the baseline.
    Baseline,
    /// It is an inline function that other libraries may have too.
    Shared,
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub way: Way,
    pub entry: Node,
    pub culprit: Node,
    pub sign: Option<&'static str>,
}

pub fn findings(subject: &Subject, mut faults: Vec<Fault>) -> Vec<Finding> {
    faults.sort_by_key(|it| (it.sign, it.way, it.entry != it.culprit));
    let mut seen = BTreeSet::new();
    faults.retain(|it| seen.insert(it.culprit));
    let has_errors = faults.first().is_some_and(|it| it.sign.is_none());
    faults.retain(|it| !has_errors || it.way != Way::Shared);
    let mut findings = Vec::new();
    for alike in faults.chunk_by(|a, b| a.sign == b.sign) {
        let size = if alike.len() > MAX_SEPARATE {
            alike.len()
        } else {
            1
        };
        findings.extend(alike.chunks(size).map(|it| subject.finding(it)));
    }
    findings
}

impl Subject<'_> {
    fn name(&self, node: Node) -> String {
        let address = || {
            format!(
                "{}+{:#x}",
                self.binaries[node.0].name(),
                self.program.function(node).range.start
            )
        };
        self.symbol(node).map_or_else(address, |it| demangle(it))
    }

    fn source(&self, node: Node) -> Option<&str> {
        let source = self
            .debug(node.0)
            .source_of(self.program.function(node).range.start)?;
        Some(source.short_name())
    }

    fn way(&self, fault: &Fault) -> String {
        let (entry, is_itself) = (self.name(fault.entry), fault.entry == fault.culprit);
        let what = match fault.way {
            Way::Constructor => "runs as the file is loaded",
            Way::Destructor => "runs as the process ends",
            Way::Main => "runs as the program starts",
            Way::Declared => "a public header declares",
            Way::Misnamed => "is named after an older instruction set",
            Way::Exported => "the file exports",
            Way::Baseline => "was compiled for the baseline",
            Way::Shared => "the file exports as an inline function",
        };
        match is_itself {
            true => format!("`{entry}`, which {what},"),
            false => format!(
                "`{entry}`, which {what}, reaches `{}`, and that",
                self.name(fault.culprit)
            ),
        }
    }

    /// Of one culprit, or of many that have one cause.
    fn finding(&self, faults: &[Fault]) -> Finding {
        let (binary, first) = (self.loaded.binary, &faults[0]);
        let used = faults.iter().fold(Extensions::default(), |all, it| {
            all.and(self.program.excess(it.culprit))
        });
        let mut message = format!(
            "/{}: {} uses {} with no check of the CPU, which {} does not promise",
            binary.path.display(),
            self.way(first),
            some_of(self.program.excess(first.culprit).names()),
            self.baseline.name
        );
        if faults.len() > 1 {
            let others = some_of(
                faults[1..]
                    .iter()
                    .map(|it| crate::abi::shorten(&self.name(it.culprit))),
            );
            message += &format!(
                "\nso do {others}; in all they use {}",
                some_of(used.names())
            );
        }
        let sources = distinct(faults.iter().filter_map(|it| self.source(it.culprit)));
        message += &match sources.is_empty() {
            true => "\nwith the -dbgsym package, this names the source file".to_owned(),
            false => format!("\ncompiled from {}", some_of(sources)),
        };
        let is_leak = faults.iter().all(|it| {
            it.way == Way::Shared || it.entry != it.culprit && self.is_inline(it.culprit)
        });
        let fits = |it: &&'static cpu_baseline::CpuBaseline| {
            it.package.is_some() && used.names().all(|name| it.has(name))
        };
        let declare = cpu_baseline::all()
            .find(fits)
            .map(|it| match self.set.plan {
                Some(_) => format!(
                    "; or declare `cpu-baseline = \"{}\"` in the flavor",
                    it.name
                ),
                None => format!(
                    "; or depend on {}",
                    it.package.as_deref().unwrap_or_default()
                ),
            });
        let fix = match first.way {
            _ if is_leak => "the linker took an inline function from a file with higher flags: make it static there or put it in an unnamed namespace, or give that file's own functions a `target` attribute in place of the flags".to_owned(),
            Way::Constructor | Way::Destructor if faults.len() == 1 => "move the constructor, or the global object, to a file with no such flags, or fill it on first use".to_owned(),
            _ => format!("turn off upstream's option for it or take out the flag (`drop-flags`), or check the CPU first{}", declare.unwrap_or_default()),
        };
        let name = match faults {
            [only] => self.name(only.culprit),
            _ if first.sign.is_some() => format!("{} and others", self.name(first.culprit)),
            _ => binary.name().to_owned(),
        };
        RULE.error(self.loaded.package.name(), name, message)
            .fix(fix)
            .warning_if(first.sign)
    }
}
