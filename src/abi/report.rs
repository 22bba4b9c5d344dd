//! The result of comparing two releases, as JSON and as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::api::Origin;
use super::shorten;
use crate::error::{Error, Result};

/// The version of the JSON reports.
pub const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// There was no baseline to compare with.
    NotChecked,
    #[default]
    Same,
    Compatible,
    Break,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub libraries: Vec<Sonames>,
    /// Breaks first.
    pub changes: Vec<Change>,
    pub not_checked: Vec<Gap>,
    /// How many differences of each kind were no part of the ABI.
    pub ignored: BTreeMap<&'static str, usize>,
    pub importers: Vec<Importer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Sonames {
    pub old: Option<String>,
    pub new: Option<String>,
}

/// One cause.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// `compatible` or `break`.
    pub verdict: Verdict,
    pub subject: Subject,
    pub action: Action,
    pub name: String,
    pub header: Option<String>,
    pub line: Option<u32>,
    pub old: Option<String>,
    pub new: Option<String>,
    pub details: Vec<String>,
    /// The exported functions and variables that lead to it.
    pub reaches: BTreeSet<String>,
    /// The old sonames that it breaks and that the new release keeps.
    pub sonames: BTreeSet<String>,
    pub feature: Option<String>,
    pub experimental: bool,
    /// `reaches` as the linker names them.
    #[serde(skip)]
    pub symbols: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Changed,
    Removed,
    Added,
}

/// Something that was not compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Gap {
    pub what: String,
    pub why: String,
}

/// A reverse dependency.
#[derive(Clone, Debug, Serialize)]
pub struct Importer {
    pub package: String,
    /// Whether any of its files needs one of the old libraries.
    pub links: bool,
    /// The symbols that it imports and that a break reaches.
    pub imports: BTreeSet<String>,
}

impl Change {
    pub fn new(verdict: Verdict, subject: Subject, action: Action, name: &str) -> Self {
        Self {
            verdict,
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

    pub fn at(mut self, origin: &Origin) -> Self {
        self.header = Some(origin.header.clone()).filter(|header| !header.is_empty());
        self.line = Some(origin.line).filter(|line| *line > 0);
        self.feature = self.feature.or(origin.feature.clone());
        self
    }

    pub fn between(mut self, old: impl ToString, new: impl ToString) -> Self {
        (self.old, self.new) = (Some(old.to_string()), Some(new.to_string()));
        self
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub fn reaching(mut self, symbols: impl IntoIterator<Item = String>) -> Self {
        self.symbols.extend(symbols);
        self
    }

    pub fn is_break(&self) -> bool {
        self.verdict == Verdict::Break
    }

    pub fn title(&self) -> String {
        format!("{} `{}` {}", self.subject, self.name, self.action)
    }
}

impl Report {
    pub fn without_baseline() -> Self {
        Self {
            verdict: Verdict::NotChecked,
            ..Self::default()
        }
    }

    /// The sonames that would ship a break.
    pub fn broken_sonames(&self) -> BTreeSet<&str> {
        let sonames = self.changes.iter().flat_map(|change| &change.sonames);
        sonames.map(String::as_str).collect()
    }

    pub fn judge(&self) -> Result<()> {
        match self.broken_sonames() {
            broken if broken.is_empty() => Ok(()),
            broken => Err(
                Error::judged(format!("the ABI of {} breaks", some_of(broken)))
                    .hint("undo the change, or give the library a new soname"),
            ),
        }
    }

    /// Takes in another flavor's report. A cause that both have stays one.
    pub fn merge(&mut self, other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        self.libraries.extend(other.libraries);
        let key = |it: &Change| {
            let texts = [&it.old, &it.new].map(Option::clone);
            (
                !it.is_break(),
                it.action,
                it.subject,
                it.name.clone(),
                texts,
                it.details.clone(),
            )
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
        let gaps: BTreeSet<Gap> = self
            .not_checked
            .drain(..)
            .chain(other.not_checked)
            .collect();
        self.not_checked = gaps.into_iter().collect();
        for (kind, count) in other.ignored {
            let known = self.ignored.entry(kind).or_default();
            *known = count.max(*known);
        }
        for importer in other.importers {
            match self
                .importers
                .iter_mut()
                .find(|it| it.package == importer.package)
            {
                Some(known) => {
                    known.links |= importer.links;
                    known.imports.extend(importer.imports);
                }
                None => self.importers.push(importer),
            }
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotChecked => "not checked",
            Self::Same => "same",
            Self::Compatible => "compatible",
            Self::Break => "break",
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Library => "library",
            Self::Symbol => "symbol",
            Self::SymbolVersion => "symbol version",
            Self::Function => "function",
            Self::Variable => "variable",
            Self::Type => "type",
            Self::Enum => "enum",
            Self::Enumerator => "enumerator",
            Self::Constant => "constant",
            Self::Inline => "inline function",
            Self::Macro => "macro",
        })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Changed => "changed",
            Self::Removed => "removed",
            Self::Added => "added",
        })
    }
}

/// The first few of some names, and how many more there are.
pub fn some_of<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 8;
    let names: Vec<S> = names.into_iter().collect();
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_DETAILS: usize = 12;
        write!(f, "  {}", self.title())?;
        match (&self.header, self.line) {
            (Some(header), Some(line)) => write!(f, " ({header}:{line})")?,
            (Some(header), None) => write!(f, " ({header})")?,
            _ => {}
        }
        if let Some(feature) = &self.feature {
            write!(f, " [{feature}]")?;
        }
        writeln!(f)?;
        if self.action == Action::Added && !self.is_break() {
            return Ok(());
        }
        for (label, text) in [("old", &self.old), ("new", &self.new)] {
            if let Some(text) = text {
                writeln!(f, "    {label}: {text}")?;
            }
        }
        for detail in self.details.iter().take(SHOWN_DETAILS) {
            writeln!(f, "    {}", shorten(detail))?;
        }
        if self.details.len() > SHOWN_DETAILS {
            let more = self.details.len() - SHOWN_DETAILS;
            writeln!(f, "    and {more} more, which --json lists")?;
        }
        if self.reaches.iter().any(|name| *name != self.name) {
            writeln!(f, "    reaches: {}", some_of(&self.reaches))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, is_break, experimental) in [
            ("Breaks", true, false),
            ("Breaks in experimental API that has shipped", true, true),
            ("Compatible changes", false, false),
            ("Compatible changes in experimental API", false, true),
        ] {
            let belongs =
                |it: &&Change| (it.is_break(), it.experimental) == (is_break, experimental);
            let changes = self.changes.iter().filter(belongs);
            section(f, heading, changes.map(Change::to_string))?;
        }
        let gaps = self.not_checked.iter();
        section(
            f,
            "Not checked",
            gaps.map(|gap| format!("  {}: {}\n", gap.what, gap.why)),
        )?;
        let unreached = self
            .changes
            .iter()
            .any(|it| it.is_break() && it.symbols.is_empty());
        let importers = self.importers.iter().map(|importer| {
            let state = match importer {
                Importer { links: false, .. } => "does not link the library".to_owned(),
                Importer { imports, .. } if !imports.is_empty() => {
                    format!("imports {}", some_of(imports))
                }
                _ if unreached => {
                    "imports nothing that broke, but may have the old values or code compiled in"
                        .to_owned()
                }
                _ => "imports nothing that broke".to_owned(),
            };
            format!("  {}: {state}\n", importer.package)
        });
        section(f, "Reverse dependencies", importers)?;
        if !self.ignored.is_empty() {
            let counts = self
                .ignored
                .iter()
                .map(|(what, count)| format!("{} ({count})", what.replace('_', " ")));
            writeln!(f, "Ignored: {}", counts.collect::<Vec<_>>().join(", "))?;
        }
        write!(f, "Verdict: {}", self.verdict)?;
        let broken = self.broken_sonames();
        if !broken.is_empty() {
            write!(f, ", under the old soname {}", some_of(broken))?;
        } else if self.verdict == Verdict::Break {
            write!(f, ", under a new soname")?;
        } else if !self.not_checked.is_empty() && self.verdict != Verdict::NotChecked {
            write!(f, ", as far as it was checked")?;
        }
        writeln!(f)
    }
}

fn section(
    f: &mut fmt::Formatter<'_>,
    heading: &str,
    entries: impl Iterator<Item = String>,
) -> fmt::Result {
    match entries.collect::<String>() {
        text if text.is_empty() => Ok(()),
        text => writeln!(f, "{heading}:\n{text}"),
    }
}
