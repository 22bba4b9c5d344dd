//! Compares two releases, from the side of a program that was built against the old one.

mod constants;
mod declarations;
mod defaults;
mod enums;
mod fields;
mod inlines;
mod macros;
mod not_checked;
mod reach;
mod records;
mod rulings;
mod shapes;
mod symbols;
mod templates;
mod typedefs;
mod vtables;

use std::collections::{BTreeMap, BTreeSet};

use self::constants::{Fate, Values};
use self::reach::Reach;
use self::rulings::Ruling;
use super::api::Origin;
use super::names;
use super::release::{self, Coverage, Export, Release};
use super::report::{Action, Change, Report, Sonames, Subject, Verdict};
use super::rules::labels::Labels;
use super::rules::{Override, Rule, Support};
use crate::debian::symbol::demangle;

/// The state of one comparison. Each file of this module adds the methods for one kind of thing.
struct Diff<'a> {
    old: &'a Release,
    new: &'a Release,
    old_values: &'a Values,
    new_values: &'a Values,
    overrides: &'a [Override],
    labels: Labels,
    /// The keys of the libraries that both have.
    pairs: Vec<(&'a str, &'a str)>,
    reach: Reach<'a>,
    /// Records and enums that have a new name, by the old one.
    renamed_types: BTreeMap<&'a str, &'a str>,
    /// Pairs of names that mean the same in inline code.
    synonyms: BTreeSet<(&'a str, &'a str)>,
    /// Symbols whose old version stays beside a newer one, so that their types are free to change.
    preserved: BTreeSet<&'a str>,
    /// The names in the old release's inline code and macros.
    inline_words: BTreeSet<&'a str>,
    /// What became of each constant and enumerator that has another value.
    moved_values: BTreeMap<String, Fate>,
    /// For each typedef that broke, without its scopes, the index of its change in the report.
    broken_typedefs: BTreeMap<&'a str, usize>,
    report: Report,
}

pub fn compare(old: &Release, new: &Release, overrides: &[Override]) -> Report {
    let mut diff = Diff {
        old,
        new,
        old_values: &constants::values(&old.api),
        new_values: &constants::values(&new.api),
        overrides,
        labels: Labels::new(old, new),
        pairs: pair_libraries(old, new),
        reach: Reach::new(old),
        renamed_types: BTreeMap::new(),
        synonyms: BTreeSet::new(),
        preserved: BTreeSet::new(),
        inline_words: (old.api.inlines.values().chain(old.api.macros.values()))
            .flat_map(|it| super::words(&it.body))
            .collect(),
        moved_values: BTreeMap::new(),
        broken_typedefs: BTreeMap::new(),
        report: Report::default(),
    };
    // Later steps fold their findings into the causes that earlier ones found.
    diff.find_preserved();
    diff.enums();
    diff.constants();
    diff.typedefs();
    diff.declarations();
    diff.records();
    diff.templates();
    diff.defaults();
    diff.libraries();
    diff.macros();
    diff.inlines();
    diff.list_not_checked();
    diff.finish()
}

/// Pairs libraries by soname, then without folders, then without versions; and a last two left over.
fn pair_libraries<'a>(old: &'a Release, new: &'a Release) -> Vec<(&'a str, &'a str)> {
    let mut old: Vec<&str> = old.libraries.keys().map(String::as_str).collect();
    let mut new: Vec<&str> = new.libraries.keys().map(String::as_str).collect();
    let is_lone = old.len() == 1 && new.len() == 1;
    let identities: [fn(&str) -> &str; 4] = [
        |key| key,
        release::stem,
        release::soname,
        |key| release::stem(release::soname(key)),
    ];
    let mut pairs = Vec::new();
    for identity in identities {
        old.retain(|key| {
            let found = new.iter().position(|it| identity(it) == identity(key));
            pairs.extend(found.map(|index| (*key, new.remove(index))));
            found.is_none()
        });
    }
    if is_lone {
        pairs.extend(old.into_iter().zip(new));
    }
    pairs
}

impl Diff<'_> {
    fn add(&mut self, change: Change) {
        self.report.changes.push(change);
    }

    /// Reports that something came or went, unless the release without it could not see its header.
    fn add_if_visible(&mut self, origin: &Origin, change: Change) {
        let is_added = change.action == Action::Added;
        let other = if is_added { self.old } else { self.new };
        let is_visible = match other.headers.get(&origin.header) {
            Some(coverage) => matches!(coverage, Coverage::Parsed | Coverage::Unrelated),
            None => !other.headers.is_empty() && !origin.header.is_empty(),
        };
        if is_visible {
            self.add(change.at(origin));
        }
    }

    /// The same, for what came or went with no more to say.
    fn add_presence(&mut self, subject: Subject, action: Action, name: &str, origin: &Origin) {
        self.add_if_visible(origin, Change::compatible(subject, action, name));
    }

    fn as_label(&self, name: &str, old: &str, new: &str) -> (Rule, Support) {
        (Rule::ReleaseLabel, self.labels.support(name, old, new))
    }

    /// Whether a break is still one after the rules that any break may fall under.
    fn remains(&mut self, change: &mut Change) -> bool {
        let is_of_type = matches!(change.subject, Subject::Type | Subject::Enum);
        if is_of_type && change.symbols.is_empty() {
            change.certain = Some(false);
            let why = "no exported function or variable leads to it";
            change.details.push(why.to_owned());
        }
        let header = change.header.as_ref();
        let coverage = header.and_then(|it| self.old.headers.get(it).or(self.new.headers.get(it)));
        let is_unrelated = matches!(
            coverage,
            Some(Coverage::Unrelated | Coverage::Omitted(Rule::OtherLibrary))
        ) && change.symbols.is_empty();
        let rules = [
            (Rule::OtherLibrary, Support::when(is_unrelated)),
            (Rule::NoHarm, Support::None),
        ];
        let rules = if change.is_certain() { &[] } else { &rules[..] };
        match self.rule_on(change.subject, &change.name, &change.summary(), rules) {
            Ruling::SetAside(_) => return false,
            Ruling::Doubtful(why) => change.details.push(why),
            Ruling::Stands => {}
        }
        true
    }

    /// The sonames of the old libraries that a change affects.
    fn affected(&self, change: &Change) -> BTreeSet<&str> {
        let exporting = |test: &dyn Fn(&release::Library) -> bool| -> BTreeSet<&str> {
            let libraries = self.old.libraries.iter().filter(|it| test(it.1));
            libraries.map(|(key, _)| key.as_str()).collect()
        };
        let reached = exporting(&|it| change.symbols.iter().any(|name| !it.named(name).is_empty()));
        if !reached.is_empty() {
            return reached;
        }
        let is_beside = |export: &Export| {
            let declaration = self.old.api.declarations.get(&export.name);
            declaration.is_some_and(|it| Some(&it.origin.header) == change.header.as_ref())
        };
        let beside = exporting(&|library| library.symbols.iter().any(is_beside));
        match beside.is_empty() {
            true => exporting(&|library| library.symbols.iter().any(Export::counts)),
            false => beside,
        }
    }

    fn finish(mut self) -> Report {
        let mut changes = std::mem::take(&mut self.report.changes);
        changes.retain_mut(|change| !change.is_break() || self.remains(change));
        let features: BTreeMap<&str, &String> = (self.new.exports().chain(self.old.exports()))
            .filter_map(|export| Some((export.name.as_str(), export.feature.as_ref()?)))
            .collect();
        for change in &mut changes {
            let is_preserved = |name: &String| self.preserved.contains(name.as_str());
            let is_of_type = !matches!(
                change.subject,
                Subject::Function | Subject::Variable | Subject::SymbolVersion
            );
            if change.is_break()
                && is_of_type
                && !change.symbols.is_empty()
                && change.symbols.iter().all(is_preserved)
            {
                (change.verdict, change.certain) = (Verdict::Compatible, None);
                let why = "everything that it reaches keeps its old symbol version";
                change.details.push(why.to_owned());
            }
            if change.is_break() && change.sonames.is_empty() {
                let affected = self.affected(change).into_iter();
                let kept = affected.filter(|key| !self.has_moved(key));
                change.sonames = kept.map(|key| release::soname(key).to_owned()).collect();
            }
            // What only one feature's symbols reach belongs to that feature.
            let mut owners = change.symbols.iter().map(|it| features.get(it.as_str()));
            if let Some(Some(first)) = owners.next().filter(|first| owners.all(|it| it == *first)) {
                change.feature = Some((*first).clone());
            }
            change.experimental = change.feature.as_ref().is_some_and(|feature| {
                let mut declared = self.old.experimental.iter().chain(&self.new.experimental);
                names::is_experimental(feature) || declared.any(|it| it == feature)
            });
            change.reaches = change.symbols.iter().map(|name| demangle(name)).collect();
        }
        changes.sort_by(|a, b| (a.rank(), &a.name).cmp(&(b.rank(), &b.name)));
        let name = |key: &str| Some(release::soname(key).to_owned());
        for (old, new) in &self.pairs {
            let (old, new) = (name(old), name(new));
            self.report.libraries.push(Sonames { old, new });
        }
        let mut report = self.report;
        report.count_set_aside();
        let mut set_aside = report.set_aside.iter();
        let differs = set_aside.any(|it| !it.rule.is_outside_the_abi() || it.reason.is_some());
        let floor = (differs || !report.not_checked.is_empty()).then_some(Verdict::Compatible);
        let verdicts = changes.iter().map(|change| change.verdict);
        report.verdict = verdicts.chain(floor).fold(report.verdict, Verdict::max);
        Report { changes, ..report }
    }
}
