//! Finds an order in which each header compiles.
//!
//! Headers are compiled together, outermost first. Those that fail are dropped, then tried after
//! the ones that worked, then as if from inside their umbrella, and then alone.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::collect::{self, Findings};
use super::omissions::{self, Inclusions};
use super::unit::{C_PRELUDE, Compiler, Language, Source, Unit};
use super::{Include, Request, probes, switches};
use crate::abi::rules::Rule;

/// Bounds the time that a package full of broken headers can take. Work is counted in `#include`
/// lines, so that all machines give the same answer; this much is some seconds.
const MAX_WORK: usize = 400_000;
/// Past this much, a header that has failed is not tried again.
const MAX_WORK_FOR_RETRIES: usize = 60_000;

pub struct Rounds<'a> {
    pub compiler: &'a Compiler<'a>,
    pub request: &'a Request,
    pub findings: Findings,
    pub parsed: BTreeSet<usize>,
    pub omitted: BTreeMap<usize, Rule>,
    pub inclusions: Inclusions,
    /// The first error of each header that failed.
    pub errors: BTreeMap<usize, String>,
    pub includes: BTreeMap<usize, Vec<Include>>,
    /// Ranges of lines that conditions left out, by header.
    pub skipped: BTreeSet<(usize, u32, u32)>,
    /// How each header was compiled: the language, and the headers that were included.
    pub homes: BTreeMap<usize, (Language, Rc<[usize]>)>,
    pub missing: BTreeSet<String>,
    /// The last of the languages in which each header failed.
    failed_as: BTreeMap<usize, Language>,
    work: usize,
}

impl<'a> Rounds<'a> {
    pub fn new(compiler: &'a Compiler<'a>, omitted: BTreeMap<usize, Rule>) -> Self {
        Self {
            compiler,
            request: compiler.request,
            findings: Findings::default(),
            parsed: BTreeSet::new(),
            omitted,
            inclusions: Inclusions::new(compiler.sources),
            errors: BTreeMap::new(),
            includes: BTreeMap::new(),
            skipped: BTreeSet::new(),
            homes: BTreeMap::new(),
            missing: BTreeSet::new(),
            failed_as: BTreeMap::new(),
            work: 0,
        }
    }

    pub fn is_cut_short(&self) -> bool {
        self.work > MAX_WORK
            || self.request.options.stops_at_missing_file && !self.missing.is_empty()
    }

    pub fn may_retry(&self) -> bool {
        !self.is_cut_short() && self.work < MAX_WORK_FOR_RETRIES
    }

    pub fn count_work(&mut self, language: Language, unit: &Unit) {
        self.work += (unit.size() + 50) * if language == Language::C { 1 } else { 4 };
    }

    /// Those of the headers that are not yet parsed and pass the test.
    pub fn left_of(
        &self,
        headers: &BTreeSet<usize>,
        test: impl Fn(&Source) -> bool,
    ) -> BTreeSet<usize> {
        let left = headers.difference(&self.parsed).copied();
        left.filter(|it| test(&self.compiler.sources[*it]))
            .collect()
    }

    pub fn compile(&mut self, language: Language, headers: &BTreeSet<usize>) {
        let sources = self.compiler.sources;
        // No order brings a missing file, nor makes C of C++.
        let may_compile = |rounds: &Self| {
            let lacks_file = |it: &usize| {
                let name = rounds.errors.get(it).and_then(|it| super::missing_file(it));
                name.is_some_and(|it| {
                    rounds.missing.contains(it)
                        || omissions::is_foreign_file(it)
                        || language == Language::C
                })
            };
            let is_new = |it: &usize| {
                let failed_as = rounds.failed_as.get(it);
                failed_as.is_none_or(|was| *was == Language::C && language != *was)
            };
            let left = headers.difference(&rounds.parsed).copied();
            Vec::from_iter(left.filter(|it| !lacks_file(it) && (rounds.may_retry() || is_new(it))))
        };
        let is_private = |header: usize| self.omitted.get(&header) == Some(&Rule::PrivateHeader);
        // `<QString>` only includes `qstring.h`, and `<QtCore>` much more than this library needs.
        let (hollow, solid): (Vec<_>, Vec<_>) = may_compile(self)
            .into_iter()
            .partition(|it| sources[*it].is_hollow() && !self.inclusions.of(*it).any(is_private));
        let mut good = self.outermost_first(language, BTreeSet::from_iter(solid.clone()));
        if solid.iter().all(|it| self.parsed.contains(it)) {
            self.parsed.extend(hollow);
            return;
        }
        let may_recover = |rounds: &Self| {
            let headers = may_compile(rounds).into_iter();
            Vec::from_iter(headers.filter(|it| !hollow.contains(it)))
        };
        if !may_recover(self).is_empty() && !hollow.is_empty() {
            let mut umbrellas = hollow.clone();
            umbrellas.retain(|it| self.inclusions.of(*it).nth(1).is_some());
            good.extend(self.attempt(language, ["", ""], &[], umbrellas));
        }
        loop {
            let recovered = self.attempt(language, [C_PRELUDE, ""], &good, may_recover(self));
            if recovered.is_empty() {
                break;
            }
            good.extend(recovered);
        }
        let opening = switches::of_umbrellas(sources);
        if !opening.is_empty() {
            self.keeping_errors(language, &opening, &good, may_recover(self));
        }
        for header in may_recover(self) {
            if !self.parsed.contains(&header) && self.may_retry() {
                self.keeping_errors(language, "", &[], vec![header]);
            }
        }
        self.parsed.extend(hollow);
    }

    /// The error after the other headers is the one that no order mends.
    fn keeping_errors(
        &mut self,
        language: Language,
        between: &str,
        context: &[usize],
        roots: Vec<usize>,
    ) {
        let errors = self.errors.clone();
        self.attempt(language, [C_PRELUDE, between], context, roots);
        self.errors.extend(errors);
    }

    /// Compiles the headers that no other includes, and then those that this left out. Returns the
    /// ones that worked.
    fn outermost_first(&mut self, language: Language, mut pending: BTreeSet<usize>) -> Vec<usize> {
        let mut good = Vec::new();
        while !pending.is_empty() {
            let inner = BTreeSet::from_iter(pending.iter().flat_map(|it| self.inclusions.of(*it)));
            let outer = Vec::from_iter(pending.difference(&inner).copied());
            // Peeling a deep tree layer by layer would take a compilation for each.
            let is_late = outer.is_empty() || self.work > MAX_WORK_FOR_RETRIES / 4;
            let batch = match is_late {
                true => Vec::from_iter(outer.iter().chain(pending.intersection(&inner)).copied()),
                false => outer,
            };
            pending.retain(|header| !batch.contains(header));
            good.extend(self.attempt(language, ["", ""], &[], batch));
            pending.retain(|header| !self.parsed.contains(header));
        }
        good
    }

    /// Compiles `prelude`, `context`, `between` and `roots`, dropping the headers that fail. Returns
    /// the roots that work.
    fn attempt(
        &mut self,
        language: Language,
        [prelude, between]: [&str; 2],
        context: &[usize],
        mut roots: Vec<usize>,
    ) -> Vec<usize> {
        let (sources, exports) = (self.compiler.sources, &self.request.exports);
        let mut fresh = Vec::from_iter(0..sources.len());
        fresh.retain(|it| sources[*it].is_public && !self.parsed.contains(it));
        let mut probes = probes::plan(fresh.iter().flat_map(|it| &sources[*it].text.macros));
        let mut context = context.to_vec();
        while !roots.is_empty() && !self.is_cut_short() {
            let all = [&context[..], &roots[..]].concat();
            let included = String::from_iter(context.iter().map(|it| self.compiler.inclusion(*it)));
            let prelude = &format!("{prelude}{included}{between}");
            let compiled = match self.compiler.run(language, prelude, &roots, &probes) {
                Ok(compiled) => compiled,
                Err(cause) => {
                    self.errors
                        .extend(roots.iter().map(|root| (*root, cause.clone())));
                    break;
                }
            };
            let unit = Unit::new(self.compiler, &compiled);
            self.count_work(language, &unit);
            for (holder, include) in unit.includes() {
                let known = self.includes.entry(holder).or_default();
                if !known.iter().any(|it| it.line == include.line) {
                    known.push(include);
                }
            }
            let mut blamed = unit.implicated(&all);
            match collect::first_derailed_probe(&unit, probes.len()) {
                // A header that leaves a brace open swallows all that follows it.
                Some(0)
                    if blamed.is_empty() && !self.swallows_nothing(language, prelude, &roots) =>
                {
                    let cause = "it ends inside a declaration".to_owned();
                    blamed.extend(roots.iter().map(|root| (*root, cause.clone())));
                }
                Some(index) if blamed.is_empty() => {
                    probes.remove(index);
                    continue;
                }
                _ => {}
            }
            if blamed.is_empty() {
                collect::collect(&unit, &probes, &self.parsed, exports, &mut self.findings);
                let skipped = unit.skipped_lines().into_iter();
                self.skipped
                    .extend(skipped.filter(|it| !self.parsed.contains(&it.0)));
                let home = (language, Rc::from(all));
                for header in unit.covered() {
                    self.parsed.insert(header);
                    self.homes.entry(header).or_insert_with(|| home.clone());
                }
                return roots;
            }
            // C++ that is tried as C lacks `<vector>`.
            let is_needed = |it: &String| {
                !omissions::is_foreign_file(it) && (language != Language::C || it.contains('.'))
            };
            self.missing.extend(unit.missing_files().filter(is_needed));
            context.retain(|header| !blamed.contains_key(header));
            roots.retain(|header| !blamed.contains_key(header));
            for (header, error) in blamed {
                // The error that tells is the one in the header's own language.
                let source = &sources[header];
                let known = self.errors.get(&header);
                let lacked = known.and_then(|it| super::missing_file(it));
                let lacks_cxx_file = lacked.is_some_and(|it| !it.contains('.'));
                if language == Language::Cxx && (lacks_cxx_file || source.text.looks_like_cxx()) {
                    self.errors.remove(&header);
                }
                self.errors.entry(header).or_insert(error);
                let last = self.failed_as.entry(header).or_insert(language);
                *last = language.max(*last);
            }
        }
        Vec::new()
    }

    fn swallows_nothing(&self, language: Language, prelude: &str, roots: &[usize]) -> bool {
        let compiler = self.compiler;
        let compiled = compiler.run(language, prelude, roots, &[]);
        compiled.is_ok_and(|it| Unit::new(compiler, &it).failed_probe_lines().is_empty())
    }
}
