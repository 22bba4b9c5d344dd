//! Errors as users read them: a cause, a place, notes and a hint, and an exit code.

use std::fmt;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault it is. The values are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The thing judged is bad: an ABI break, an audit error, a failed test.
    Judged = 1,
    /// Bad usage, profile or input.
    Input = 2,
    /// The host lacks something, a child tool failed, or a public header could not be read.
    Host = 3,
}

/// A position in a file. Lines and columns count from one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
}

impl Place {
    /// The position of a byte offset in the file's text.
    pub fn at_offset(file: &Path, text: &str, offset: usize) -> Self {
        let before = text.get(..offset).unwrap_or(text);
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self {
            file: file.to_owned(),
            line: before.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fault {
    pub message: String,
    pub place: Option<Place>,
    pub notes: Vec<String>,
    pub hint: Option<String>,
}

/// What kept a command from a result. It displays as `debflavor` prints it, with notes and a hint.
#[derive(Clone, Debug)]
pub struct Error {
    /// Whose fault it is.
    pub kind: Kind,
    pub(crate) faults: Vec<Fault>,
}

impl Error {
    fn new(kind: Kind, message: impl Into<String>) -> Self {
        let faults = vec![Fault::default()];
        Self { kind, faults }.edit_last(|fault| fault.message = message.into())
    }

    /// The first cause, without place, notes and hint.
    pub fn message(&self) -> &str {
        &self.faults[0].message
    }

    pub(crate) fn judged(message: impl Into<String>) -> Self {
        Self::new(Kind::Judged, message)
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::Input, message)
    }

    pub(crate) fn host(message: impl Into<String>) -> Self {
        Self::new(Kind::Host, message)
    }

    pub(crate) fn at(self, place: &Place) -> Self {
        self.edit_last(|fault| fault.place = Some(place.clone()))
    }

    pub(crate) fn note(self, note: impl Into<String>) -> Self {
        self.edit_last(|fault| fault.notes.push(note.into()))
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        self.edit_last(|fault| fault.hint = Some(hint.into()))
    }

    /// Both errors, under this one's exit code.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.faults.extend(other.faults);
        self
    }

    /// Blames the input instead, as when a child tool rejects the user's file.
    pub(crate) fn blame_input(mut self) -> Self {
        self.kind = Kind::Input;
        self
    }

    /// Rewords its messages, as to name a package in place of the folder that it is unpacked in.
    pub(crate) fn replace(mut self, old: &str, new: &str) -> Self {
        for fault in &mut self.faults {
            fault.message = fault.message.replace(old, new);
        }
        self
    }

    fn edit_last(mut self, edit: impl FnOnce(&mut Fault)) -> Self {
        if let Some(fault) = self.faults.last_mut() {
            edit(fault);
        }
        self
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `{:#}` adds colours.
        let style = |color: anstyle::AnsiColor| match f.alternate() {
            true => color.on_default().bold(),
            false => anstyle::Style::new(),
        };
        let red = style(anstyle::AnsiColor::Red);
        let cyan = style(anstyle::AnsiColor::Cyan);
        for (index, fault) in self.faults.iter().enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            writeln!(f, "{red}error:{red:#} {}", fault.message)?;
            if let Some(place) = &fault.place {
                writeln!(f, "  --> {place}:{}", place.column)?;
            }
            for note in &fault.notes {
                writeln!(f, "{cyan}note:{cyan:#} {note}")?;
            }
            if let Some(hint) = &fault.hint {
                writeln!(f, "{cyan}hint:{cyan:#} {hint}")?;
            }
        }
        Ok(())
    }
}

/// Gathers faults of the input, so that one run reports them all, each once.
#[derive(Debug, Default)]
pub struct Faults(Vec<Fault>);

impl Faults {
    pub fn add(&mut self, error: Error) {
        for fault in error.faults {
            let same = |seen: &Fault| seen.message == fault.message && seen.place == fault.place;
            if !self.0.iter().any(same) {
                self.0.push(fault);
            }
        }
    }

    /// The value, or nothing after noting why.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    pub fn finish<T>(mut self, value: T) -> Result<T> {
        if self.0.is_empty() {
            return Ok(value);
        }
        self.0.sort_by(|a, b| a.place.cmp(&b.place));
        let (kind, faults) = (Kind::Input, self.0);
        Err(Error { kind, faults })
    }
}

/// A hint for a misspelt name: the nearest known one, or else all of them.
pub fn suggest<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|s| s.as_ref().to_owned()).collect();
    let plain = |name: &str| name.to_lowercase().replace('_', "-");
    let distance = |name: &&String| strsim::damerau_levenshtein(&plain(wrong), &plain(name));
    let nearest = known.iter().min_by_key(distance);
    match nearest {
        None => "none is declared".to_owned(),
        Some(name) if distance(&name) <= (wrong.len() / 3).max(1) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => format!("choose from `{}`", known.join("`, `")),
    }
}
