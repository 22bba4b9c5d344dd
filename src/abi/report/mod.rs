//! The result of comparing two releases.

mod text;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::api::Origin;
use super::release::Release;
use super::rules::{Override, Rule, overriding};
use crate::sys::error::{Error, Result};
use crate::sys::text::some_of;

/// The version of the JSON reports.
pub const FORMAT: u32 = 1;

/// How the reason begins when only the old release's header could not be read.
pub const IN_OLD_RELEASE: &str = "in the old release";

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// There was no baseline to compare with.
    NotChecked,
    /// Everything was compared, and nothing differs.
    #[default]
    Same,
    /// No break was found, and every public header was read.
    Compatible,
    /// No break was found, but a public header could not be read.
    Incomplete,
    /// Old programs may fail. `Report::broken_sonames` says whether the soname is still theirs.
    Break,
}

/// How two releases differ. It displays as `abi diff` prints it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// That of the worst change, or of what could not be read.
    pub verdict: Verdict,
    /// The libraries of both releases, in pairs.
    pub libraries: Vec<Sonames>,
    /// Certain breaks first, then the other breaks.
    pub changes: Vec<Change>,
    /// What was not compared.
    pub not_checked: Vec<NotChecked>,
    /// The public headers that could not be read, in either release.
    pub unread: BTreeSet<String>,
    /// The differences that rules cover.
    pub set_aside: BTreeSet<SetAside>,
    /// How many of those each rule has.
    pub ignored: BTreeMap<String, usize>,
    /// The reverse dependencies that were given.
    pub importers: Vec<Importer>,
}

/// One library in both releases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Sonames {
    /// None if it is new.
    pub old: Option<String>,
    /// None if it is gone.
    pub new: Option<String>,
}

/// One cause.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `compatible` or `break`.
    pub verdict: Verdict,
    /// Of a break: false where the harm depends on behaviour that headers cannot show.
    pub certain: Option<bool>,
    /// What kind of thing it is.
    pub subject: Subject,
    /// What became of it.
    pub action: Action,
    /// As source code spells it.
    pub name: String,
    /// Where it is declared, as programs include that.
    pub header: Option<String>,
    /// In that header.
    pub line: Option<u32>,
    /// Its old declaration or value.
    pub old: Option<String>,
    /// Its new declaration or value.
    pub new: Option<String>,
    /// What differs, and what followed from it, in words.
    pub details: Vec<String>,
    /// The exported functions and variables that lead to it.
    pub reaches: BTreeSet<String>,
    /// The old sonames that it breaks and that the new release keeps.
    pub sonames: BTreeSet<String>,
    /// The feature, or else the macro, that turns it on.
    pub feature: Option<String>,
    /// That feature is experimental.
    pub experimental: bool,
    /// `reaches` as the linker names them.
    #[serde(skip)]
    pub(crate) symbols: BTreeSet<String>,
}

/// What a change is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants' names say it")]
pub enum Subject {
    Library,
    /// A line of a symbols file, which does not tell a function from a variable.
    Symbol,
    SymbolVersion,
    Function,
    Variable,
    Type,
    Enum,
    Enumerator,
    Constant,
    Inline,
    Macro,
    /// A default argument, or the initialiser of a field.
    Default,
    Field,
    Header,
}

/// What became of a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the variants' names say it")]
pub enum Action {
    Changed,
    Removed,
    Added,
}

/// A difference that a rule has set aside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct SetAside {
    /// Its `name()` is that of the manual.
    pub rule: Rule,
    /// As an override names it.
    pub name: String,
    /// What kind of thing it is.
    pub subject: Subject,
    /// The difference, in words.
    pub what: String,
    /// That of the override which applied the rule.
    pub reason: Option<String>,
}

/// Something that was not compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct NotChecked {
    /// A header, or a part of the ABI in words.
    pub what: String,
    /// What stood in the way.
    pub why: String,
}

/// A reverse dependency.
#[derive(Clone, Debug, Serialize)]
pub struct Importer {
    /// Its name.
    pub package: String,
    /// Whether any of its files needs one of the old libraries.
    pub links: bool,
    /// The symbols that it imports and that a break reaches.
    pub imports: BTreeSet<String>,
}

impl Verdict {
    /// That of a single change.
    pub(crate) fn of(is_break: bool) -> Self {
        match is_break {
            true => Self::Break,
            false => Self::Compatible,
        }
    }
}

impl Change {
    pub(crate) fn new(verdict: Verdict, subject: Subject, action: Action, name: &str) -> Self {
        Self {
            verdict,
            certain: (verdict == Verdict::Break).then_some(true),
            subject,
            action,
            name: name.to_owned(),
            header: None,
            line: None,
            old: None,
            new: None,
            details: Vec::new(),
            reaches: BTreeSet::new(),
            sonames: BTreeSet::new(),
            feature: None,
            experimental: false,
            symbols: BTreeSet::new(),
        }
    }

    /// A break, by something that both releases have.
    pub(crate) fn broken(subject: Subject, name: &str) -> Self {
        Self::new(Verdict::Break, subject, Action::Changed, name)
    }

    /// The same, where the harm is not certain.
    pub(crate) fn doubtful(subject: Subject, name: &str, origin: &Origin) -> Self {
        Self::broken(subject, name).at(origin).certain(false)
    }

    /// A break, by something that is gone.
    pub(crate) fn lost(subject: Subject, name: &str) -> Self {
        Self::new(Verdict::Break, subject, Action::Removed, name)
    }

    pub(crate) fn compatible(subject: Subject, action: Action, name: &str) -> Self {
        Self::new(Verdict::Compatible, subject, action, name)
    }

    pub(crate) fn at(mut self, origin: &Origin) -> Self {
        self.header = Some(origin.header.clone()).filter(|header| !header.is_empty());
        self.line = Some(origin.line).filter(|line| *line > 0);
        self.feature = self.feature.or(origin.feature.clone());
        self
    }

    pub(crate) fn between(mut self, old: impl ToString, new: impl ToString) -> Self {
        (self.old, self.new) = (Some(old.to_string()), Some(new.to_string()));
        self
    }

    pub(crate) fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub(crate) fn reaching(mut self, symbols: impl IntoIterator<Item = String>) -> Self {
        self.symbols.extend(symbols);
        self
    }

    pub(crate) fn certain(mut self, is_certain: bool) -> Self {
        self.certain = self.is_break().then_some(is_certain);
        self
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.certain == Some(true)
    }

    /// Its place in a report.
    pub(crate) fn rank(&self) -> (bool, bool, Action, Subject) {
        let (is_harmless, is_in_doubt) = (!self.is_break(), !self.is_certain());
        (is_harmless, is_in_doubt, self.action, self.subject)
    }

    /// What became of its subject, on one line.
    pub(crate) fn summary(&self) -> String {
        super::shorten(&match (&self.old, &self.new) {
            (Some(old), Some(new)) => format!("it went from {old} to {new}"),
            _ => format!("it was {}", self.action),
        })
    }

    /// Whether old programs may fail through it.
    pub fn is_break(&self) -> bool {
        self.verdict == Verdict::Break
    }

    /// Such as "function `foo` removed".
    pub fn title(&self) -> String {
        format!("{} `{}` {}", self.subject, self.name, self.action)
    }
}

impl Report {
    /// For a release that has no earlier one. Its headers must still be readable.
    pub(crate) fn without_baseline(release: &Release, overrides: &[Override]) -> Self {
        let mut report = Self::nothing_checked();
        for (name, why) in release.unread() {
            report.add_unread(name, why.clone(), overrides);
        }
        report.count_set_aside();
        report
    }

    pub(crate) fn nothing_checked() -> Self {
        Self {
            verdict: Verdict::NotChecked,
            ..Self::default()
        }
    }

    pub(crate) fn add_not_checked(&mut self, what: impl Into<String>, why: impl Into<String>) {
        let (what, why) = (what.into(), why.into());
        self.not_checked.push(NotChecked { what, why });
    }

    /// Enters a header that could not be read, unless an override sets it aside.
    pub(crate) fn add_unread(&mut self, header: &str, why: String, overrides: &[Override]) {
        let given = |rule: &Rule| overriding(overrides, *rule, header).filter(|it| it.sets_aside);
        if let Some(given) = Rule::OF_HEADERS.iter().find_map(given) {
            self.set_aside.insert(SetAside {
                rule: given.rule,
                name: header.to_owned(),
                subject: Subject::Header,
                what: "it could not be read".to_owned(),
                reason: Some(given.reason.clone()),
            });
            return;
        }
        self.unread.insert(header.to_owned());
        self.add_not_checked(header, why);
        self.verdict = self.verdict.max(Verdict::Incomplete);
    }

    pub(crate) fn count_set_aside(&mut self) {
        self.ignored.clear();
        for entry in &self.set_aside {
            *self.ignored.entry(entry.rule.counted_as()).or_default() += 1;
        }
    }

    /// The sonames that would ship a break.
    pub fn broken_sonames(&self) -> BTreeSet<&str> {
        let sonames = self.changes.iter().flat_map(|change| &change.sonames);
        sonames.map(String::as_str).collect()
    }

    /// Fails for a break under a kept soname.
    pub fn require_no_break(&self) -> Result<()> {
        let broken = self.broken_sonames();
        if broken.is_empty() {
            return Ok(());
        }
        let mut breaks = self.changes.iter().filter(|it| !it.sonames.is_empty());
        let doubt = match breaks.any(Change::is_certain) {
            true => "",
            false => ", though not for certain",
        };
        let broken = some_of(broken);
        Err(Error::judged(format!("the ABI of {broken} breaks{doubt}")))
    }

    /// Why each header could not be read.
    fn unread_reasons(&self) -> impl Iterator<Item = &NotChecked> {
        let entries = self.not_checked.iter();
        entries.filter(|it| self.unread.contains(&it.what))
    }

    /// Whether the new release's headers were all read, whatever became of the old one's.
    pub(crate) fn has_read_new_release(&self) -> bool {
        self.unread_reasons()
            .all(|it| it.why.starts_with(IN_OLD_RELEASE))
    }

    /// Fails if a public header could not be read.
    pub fn require_all_read(&self) -> Result<()> {
        let Some(first) = self.unread_reasons().next() else {
            return Ok(());
        };
        let unread = some_of(&self.unread);
        let message = format!("the ABI is not wholly checked: {unread} could not be read");
        Err(Error::host(message).note(&first.why))
    }

    /// Takes in another flavor's report. A cause that both have stays one.
    pub(crate) fn merge(&mut self, other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        self.libraries.extend(other.libraries);
        let key = |it: &Change| {
            let texts = [&it.old, &it.new].map(Option::clone);
            (it.rank(), it.name.clone(), texts, it.details.clone())
        };
        let mut changes: BTreeMap<_, Change> = BTreeMap::new();
        for change in self.changes.drain(..).chain(other.changes) {
            match changes.get_mut(&key(&change)) {
                Some(known) => {
                    known.reaches.extend(change.reaches);
                    known.symbols.extend(change.symbols);
                    known.sonames.extend(change.sonames);
                }
                None => drop(changes.insert(key(&change), change)),
            }
        }
        self.changes = changes.into_values().collect();
        self.not_checked.extend(other.not_checked);
        self.not_checked.sort();
        self.not_checked.dedup();
        self.unread.extend(other.unread);
        self.set_aside.extend(other.set_aside);
        self.count_set_aside();
        for importer in other.importers {
            let mut known = self.importers.iter_mut();
            match known.find(|it| it.package == importer.package) {
                Some(known) => {
                    known.links |= importer.links;
                    known.imports.extend(importer.imports);
                }
                None => self.importers.push(importer),
            }
        }
    }
}
