//! Tries a build until it works, with the remedies of profiles/data/remedies.toml.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;

use super::findings::List;
use super::switches::Purpose;
use super::trial::Trial;
use super::{Conventions, read_pattern};
use crate::buildsystem::Step;
use crate::debian::contents::Need;
use crate::sys::error::{Error, Result};
use crate::sys::text::{distinct, some_of};

const TEXT: &str = include_str!("../../../profiles/data/remedies.toml");
static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml_edit::de::from_str(TEXT).expect("remedies.toml is valid"));

pub enum Attempt {
    Worked,
    /// The settings were changed before anything failed.
    Changed,
    /// With its log.
    Failed(Step, String),
}

/// One build system's trial in progress.
pub trait Build {
    fn trial(&mut self) -> &mut Trial;

    fn attempt(&mut self) -> Result<Attempt>;

    /// Unpacks a package that holds what the log says is missing.
    fn supply(&mut self, _: Step, log: &str) -> Result<bool> {
        self.trial().supply(&needs(log), false)
    }

    /// Unpacks the packages of what upstream would download, if there are any.
    fn supply_downloads(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// What a failed configure step missed, by the files that it has written beside its log.
    fn missed(&self) -> Vec<Need> {
        Vec::new()
    }

    /// The folders and targets that the log blames, if a library does without them.
    fn culprits(&self, _log: &str) -> Vec<String> {
        Vec::new()
    }
}

/// The table's heading explains each field.
#[derive(Deserialize)]
struct Table {
    marks: Vec<String>,
    errors: Vec<String>,
    lack: Vec<Lack>,
    sought: Vec<Lack>,
    named: Vec<Named>,
    remedy: Vec<Remedy>,
    resort: Vec<Remedy>,
}

#[derive(Deserialize)]
struct Lack {
    #[serde(deserialize_with = "read_pattern")]
    line: Option<Regex>,
    need: Need,
    #[cfg(test)]
    test: (String, String),
}

#[derive(Deserialize)]
struct Named {
    #[serde(deserialize_with = "read_pattern")]
    line: Option<Regex>,
    #[cfg(test)]
    test: (String, String),
}

#[derive(Deserialize)]
struct Remedy {
    family: String,
    step: Option<Step>,
    #[serde(default, deserialize_with = "read_pattern")]
    line: Option<Regex>,
    #[serde(default, deserialize_with = "read_pattern")]
    errors: Option<Regex>,
    #[serde(default, deserialize_with = "read_pattern")]
    log: Option<Regex>,
    action: Action,
    #[serde(default)]
    reason: String,
    review: Option<String>,
    #[cfg(test)]
    test: (String, String),
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Add(List, String),
    Flag(String),
    Set(String, String),
    Append(Vec<String>, String),
    Variable(String, String),
    Turn(Purpose, bool),
    Supply,
    SupplyDownloads(String, String),
    LeaveOut,
}

/// It ends, since every try has settings or packages that no earlier one had, and a remedy adds each just once.
pub fn until_it_works(build: &mut dyn Build, conventions: &Conventions) -> Result<()> {
    let (mut tried, mut version) = (Vec::new(), super::version::Supply::default());
    loop {
        let trial = build.trial();
        let packages = trial.sysroot.asked.len();
        let state = (
            trial.found.settings.clone(),
            trial.forced.clone(),
            packages,
            trial.guesses.len(),
        );
        if tried.contains(&state) {
            return Err(Error::host("upstream's build undoes each remedy")
                .hint("`init --verbose` shows the options that were tried"));
        }
        tried.push(state);
        match build.attempt()? {
            Attempt::Worked
                if !super::hidden::export(build.trial())? && !version.mend(build.trial())? =>
            {
                return Ok(());
            }
            // It worked before it was given a version.
            Attempt::Failed(..) if version.undo(build.trial()) => tried.clear(),
            Attempt::Failed(step, log) if !mend(build, conventions.remedies, step, &log)? => {
                let (error, missed) = (build.trial().failure(step, &log), build.missed());
                return Err(match step == Step::Configure && !missed.is_empty() {
                    true => error.note(format!(
                        "its last checks missed {}",
                        some_of(missed.iter().map(Need::name))
                    )),
                    false => error,
                });
            }
            _ => {}
        }
    }
}

/// Applies every remedy that fits, or else the first resort that changes something.
fn mend(build: &mut dyn Build, families: &[&str], step: Step, log: &str) -> Result<bool> {
    let (errors, lines) = (telling_lines(log).join("\n"), marked_lines(log));
    let fits = |it: &&Remedy| {
        families.contains(&it.family.as_str())
            && it.step.is_none_or(|it| it == step)
            && it.errors.as_ref().is_none_or(|it| it.is_match(&errors))
            && it.log.as_ref().is_none_or(|it| it.is_match(log))
    };
    let remedies = Vec::from_iter(TABLE.remedy.iter().filter(fits));
    let mut is_mended = false;
    for line in &lines {
        for remedy in &remedies {
            is_mended |= remedy.apply(build, step, log, line)?;
        }
    }
    for resort in TABLE.resort.iter().filter(fits) {
        for line in lines
            .iter()
            .filter(|it| it.is_empty() == resort.line.is_none())
        {
            is_mended = is_mended || resort.apply(build, step, log, line)?;
        }
    }
    Ok(is_mended)
}

impl Remedy {
    fn apply(&self, build: &mut dyn Build, step: Step, log: &str, line: &str) -> Result<bool> {
        let named = match self.line.as_ref().map(|it| it.captures(line)) {
            Some(Some(parts)) => parts.get(1).map_or("", |it| it.as_str()),
            None if line.is_empty() => "",
            _ => return Ok(false),
        };
        let reason = &self.reason.replace("{step}", &step.verb());
        let culprits = matches!(self.action, Action::LeaveOut).then(|| build.culprits(log));
        let found = &mut build.trial().found;
        let settings = &mut found.settings;
        let only = |is_new: bool, word: &str| Vec::from_iter(is_new.then(|| word.to_owned()));
        let changes = match &self.action {
            Action::Add(list, word) => settings.add(*list, [word.replace("$1", named)]),
            Action::Flag(flag) => settings.add(language(line, log), [flag.replace("$1", named)]),
            Action::LeaveOut => settings.add(List::LeaveOut, culprits.unwrap_or_default()),
            Action::Set(name, value) => only(settings.propose(name, value, reason), name),
            Action::Variable(name, value) => {
                only(settings.propose_variable(name, value, reason), name)
            }
            Action::Append(names, word) => {
                let before = settings.clone();
                for name in names {
                    settings.propose(name, "", reason);
                    let value = &mut settings.options[name].value;
                    if !super::is_among(word, value) {
                        *value = format!("{value} {word}").trim().to_owned();
                    }
                }
                only(*settings != before, word)
            }
            Action::Turn(Purpose::Tests, false) => only(found.drop_tests(reason), ""),
            Action::Turn(purpose, on) => only(found.turn(*purpose, *on, reason), ""),
            Action::Supply => only(build.supply(step, log)?, ""),
            Action::SupplyDownloads(name, value) => {
                let is_new = !settings.has(name) && build.supply_downloads()?;
                let settings = &mut build.trial().found.settings;
                only(is_new && settings.propose(name, value, reason), name)
            }
        };
        let usual = format!("upstream's build fails as it is, since {reason}: `{{it}}` mends that");
        let review = self.review.as_ref().unwrap_or(&usual);
        if !changes.is_empty() && !review.is_empty() {
            let review = review.replace("{step}", &step.verb());
            let found = &mut build.trial().found;
            found.note(review.replace("{it}", &some_of(&changes)));
        }
        Ok(!changes.is_empty())
    }
}

/// The flags of the file that a compiler's message is about.
fn language(line: &str, log: &str) -> List {
    let file = line.split(':').next().unwrap_or_default();
    let is_c = file.ends_with(".c")
        || (file.ends_with(".h")
            && !log.contains("cc1plus")
            && (log.contains(".c.o] Error") || log.contains(".c:")));
    if is_c { List::Cflags } else { List::Cxxflags }
}

/// The lines that are worth a pattern's time, and last an empty one, for entries that ask for none.
fn marked_lines(log: &str) -> Vec<&str> {
    let has_errors = log.contains("error: ");
    let lines = log.lines().filter(|line| {
        TABLE.marks.iter().any(|it| line.contains(it)) && (has_errors || !line.contains("note: "))
    });
    distinct(lines.chain([""]))
}

fn read_needs<'a>(table: &[Lack], lines: impl Iterator<Item = &'a str>) -> Vec<Need> {
    let read = |lack: &Lack, line: &str| {
        let parts = lack.line.as_ref()?.captures(line)?;
        let named = parts.get(1).map_or("", |it| it.as_str());
        Some(lack.need.clone().naming(named))
    };
    distinct(lines.flat_map(|line| table.iter().filter_map(move |it| read(it, line))))
}

/// The files that a log says are missing.
pub fn needs(log: &str) -> Vec<Need> {
    read_needs(&TABLE.lack, marked_lines(log).into_iter())
}

/// What a failed configure step looked for in vain around its error, the last first, and then what the error names.
pub fn sought(log: &str) -> Vec<Need> {
    const LINES: usize = 8;
    // Meson marks the lines of a subproject.
    fn unmarked(line: &str) -> &str {
        line.rsplit_once("| ").map_or(line, |it| it.1)
    }
    let errors = telling_lines(log);
    let before = log[..first_error(log)]
        .lines()
        .rev()
        .filter(|it| !it.is_empty())
        .take(LINES);
    let mut all = read_needs(
        &TABLE.sought,
        errors.iter().rev().copied().chain(before).map(unmarked),
    );
    let patterns = TABLE.named.iter().filter_map(|it| it.line.as_ref());
    for parts in patterns.flat_map(|it| errors.iter().flat_map(|line| it.captures_iter(line))) {
        let name = parts[1].to_lowercase();
        let bare = name.trim_start_matches("lib").to_owned();
        all.extend(match name.ends_with(".h") {
            true => vec![Need::Header(parts[1].to_owned())],
            false => vec![
                Need::Module(name.clone()),
                Need::Module(bare.clone()),
                Need::Library(bare),
                Need::Program(name),
            ],
        });
    }
    distinct(all)
}

/// Where the line of a log's first error begins. With none, its last lines must tell.
pub fn first_error(log: &str) -> usize {
    let mut places = telling_lines(log)
        .into_iter()
        .map(|it| it.as_ptr() as usize - log.as_ptr() as usize);
    places.next().unwrap_or_default()
}

/// The lines that tell why a build failed.
pub fn telling_lines(log: &str) -> Vec<&str> {
    const SHOWN: usize = 12;
    let lines = Vec::from_iter(log.lines().filter(|it| !it.trim().is_empty()));
    let is_error = |line: &&str| TABLE.errors.iter().any(|it| line.contains(it));
    // The linker's own lines come before the compiler's word that it failed.
    let first = lines.iter().position(is_error).map(|at| {
        let of_linker = lines[..at]
            .iter()
            .rev()
            .take_while(|it| it.contains("ld: ") || it.contains("ld.gold: "));
        at - of_linker.take(SHOWN / 2).count()
    });
    let first = first.unwrap_or(lines.len().saturating_sub(SHOWN));
    lines[first..].iter().copied().take(SHOWN).collect()
}

#[cfg(test)]
mod tests {
    use super::super::switches::Choice;
    use super::*;

    /// An upstream with a switch for each part, which blames the folders after a `@`.
    struct Imitation(Trial);

    impl Build for Imitation {
        fn trial(&mut self) -> &mut Trial {
            &mut self.0
        }
        fn attempt(&mut self) -> Result<Attempt> {
            Ok(Attempt::Changed)
        }
        fn supply(&mut self, _: Step, log: &str) -> Result<bool> {
            let marks = needs(log).into_iter().map(|it| it.mark());
            Ok(marks.fold(false, |_, it| {
                self.0.found.settings.build_depends.insert(it)
            }))
        }
        fn supply_downloads(&mut self) -> Result<bool> {
            Ok(true)
        }
        fn culprits(&self, log: &str) -> Vec<String> {
            super::super::matches(log, r"@(\w+)")
        }
    }

    #[test]
    fn each_lack_is_read() {
        for Lack { test, .. } in &TABLE.lack {
            let marks = Vec::from_iter(needs(&test.0).iter().map(Need::mark));
            assert_eq!(marks, [test.1.as_str()]);
        }
        for test in TABLE
            .sought
            .iter()
            .map(|it| &it.test)
            .chain(TABLE.named.iter().map(|it| &it.test))
        {
            assert!(
                sought(&test.0).iter().any(|it| it.mark() == test.1),
                "{}",
                test.0
            );
        }
    }

    #[test]
    fn each_remedy_is_chosen_for_its_log_and_applies_once() {
        let mut build = Imitation(Trial::new().unwrap());
        for remedy in TABLE.remedy.iter().chain(&TABLE.resort) {
            let ((log, expected), step) = (&remedy.test, remedy.step.unwrap_or(Step::Build));
            build.0.found = Default::default();
            for name in ["TESTS", "DOCS", "PYTHON", "TOOLS", "BUNDLED"] {
                build.0.found.choices.push(Choice::switch(name, true));
            }
            let mut history = Vec::new();
            while mend(&mut build, &["any", "c", &remedy.family], step, log).unwrap() {
                let now = &build.0.found.settings;
                let mut words = Vec::from_iter(now.build_depends.iter().cloned());
                words.extend(
                    now.lists
                        .iter()
                        .map(|it| format!("{:?}={}", it.0, it.1.join(" "))),
                );
                words.extend(
                    now.options
                        .iter()
                        .chain(&now.variables)
                        .map(|it| format!("{}={}", it.0, it.1.value)),
                );
                let new = words.into_iter().filter(|it| !history.contains(it));
                let new = Vec::from_iter(new);
                assert!(!new.is_empty(), "{log}");
                history.extend(new);
            }
            let history = history.join(", ") + ", ";
            assert!(
                history.starts_with(&format!("{expected}, ")),
                "{log}: {history}"
            );
        }
    }

    #[test]
    fn a_try_that_changes_nothing_is_the_last() {
        let conventions = super::super::all_conventions()[0];
        let error = until_it_works(&mut Imitation(Trial::new().unwrap()), conventions);
        assert!(
            error
                .unwrap_err()
                .to_string()
                .contains("undoes each remedy")
        );
    }
}
