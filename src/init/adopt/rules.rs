//! Carries the old debian/rules into settings. What the profiles cannot say stays as its own text.

use std::path::Path;

use indexmap::IndexMap;

use super::dry_run::{self, CONFIGURE, DryRun, Runs};
use super::makefile::Makefile;
use crate::buildsystem::makefiles::configure_option;
use crate::buildsystem::probe::findings::{BUILD_FLAGS, Findings, List, Settings};
use crate::buildsystem::probe::switches::switch;
use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{is_among, matches, pattern, text_of};
use crate::debian::changelog::upstream_version;
use crate::profile::resolve::check_text;
use crate::profile::schema::BuildSystem;
use crate::sys::error::Result;
use crate::sys::text::some_of;

const MAINT_OPTIONS: &str = "DEB_BUILD_MAINT_OPTIONS";

/// The named options of the configure step, and its other arguments.
type Configured = (IndexMap<String, String>, Vec<String>);

struct Carrier<'a> {
    rules: Makefile,
    runs: Vec<Runs>,
    found: &'a mut Findings,
    /// A value that holds one of these is true of this copy or this release alone.
    passing: Vec<String>,
}

/// The words of a command, unless the shell would do more than split it.
fn plain_words(command: &str) -> Option<Vec<String>> {
    let bare = pattern(r"\\.|'[^']*'").replace_all(command, "");
    let unquoted = pattern(r#""[^"]*""#).replace_all(&bare, "");
    shlex::split(command).filter(|_| {
        !bare.contains(['$', '`']) && !unquoted.contains([';', '&', '|', '<', '>', '*', '#'])
    })
}

/// The arguments of `dh`, each option in one word and under its long name.
fn dh_arguments(run: &DryRun) -> Option<Vec<String>> {
    let mut words = plain_words(run.commands.first()?)?.into_iter();
    words.next().filter(|it| it == "dh")?;
    let (mut words, mut arguments) = (words.filter(|it| it != "binary"), Vec::new());
    let long = [
        ("-S", "--buildsystem"),
        ("-B", "--builddirectory"),
        ("-D", "--sourcedirectory"),
        ("--builddir=", "--builddirectory"),
        ("--sourcedir=", "--sourcedirectory"),
    ];
    while let Some(mut word) = words.next() {
        if is_among(
            &word,
            "-S -D --with --without --buildsystem --sourcedirectory --max-parallel",
        ) {
            word += &format!("{}{}", if word.len() > 2 { "=" } else { "" }, words.next()?);
        }
        let spelt = long
            .iter()
            .find_map(|(short, long)| Some(format!("{long}={}", word.strip_prefix(short)?)));
        arguments.push(spelt.unwrap_or(word));
    }
    let is_whole = |it: &String| {
        it.starts_with('-')
            && !it.ends_with('=')
            && it != "--builddirectory"
            && check_text("flag", it).is_ok()
    };
    arguments.iter().all(is_whole).then_some(arguments)
}

/// The one that debhelper takes. Any that we do not know is left to it, as a Makefile is.
fn build_system(all_commands: &str, top: &Path) -> BuildSystem {
    let named = matches(all_commands, r"(?:--buildsystem[= ]|\s-S ?)([a-z]+)");
    let has = |names: &str| names.split(' ').any(|it| top.join(it).is_file());
    match named.first().map(String::as_str) {
        Some("cmake") => BuildSystem::Cmake,
        Some("meson") => BuildSystem::Meson,
        Some("cargo") => BuildSystem::Cargo,
        Some("autoconf") => BuildSystem::Autotools,
        Some(_) => BuildSystem::Make,
        None if has("configure.ac configure.in") => BuildSystem::Autotools,
        None if has("configure Makefile makefile GNUmakefile") => BuildSystem::Make,
        None if has("CMakeLists.txt") => BuildSystem::Cmake,
        None if has("meson.build") => BuildSystem::Meson,
        None if has("Cargo.toml") => BuildSystem::Cargo,
        None => BuildSystem::Make,
    }
}

impl Carrier<'_> {
    fn lasts(&self, value: &str) -> bool {
        !self.passing.iter().any(|it| value.contains(it)) && check_text("line", value).is_ok()
    }

    /// Each architecture's answer, if it has one and no build profile changes that.
    fn by_architecture<T: PartialEq>(
        &self,
        answer: impl Fn(&DryRun) -> Option<T>,
    ) -> Option<Vec<T>> {
        let of_one = |runs: &Runs| {
            answer(&runs.usual).filter(|usual| {
                runs.varied
                    .iter()
                    .all(|it| answer(&it.1).as_ref() == Some(usual))
            })
        };
        self.runs.iter().map(of_one).collect()
    }

    /// The answer, if it is the same everywhere.
    fn constant<T: PartialEq>(&self, answer: impl Fn(&DryRun) -> Option<T>) -> Option<T> {
        let mut all = self.by_architecture(answer)?;
        all.pop().filter(|last| all.iter().all(|it| it == last))
    }

    fn of_architecture(&mut self, index: usize) -> &mut Settings {
        self.found
            .by_architecture
            .entry(self.runs[index].architecture)
            .or_default()
    }

    fn carry_dh(&mut self) {
        let is_sole = self.rules.commands("%").is_some_and(|it| it.len() == 1);
        let arguments = self
            .constant(dh_arguments)
            .filter(|it| is_sole && it.iter().all(|it| self.lasts(it)));
        if arguments.is_some() {
            self.rules.remove_rule("%", |_| true);
        }
        let mut arguments = arguments.unwrap_or_default();
        let folder = |it: &String| {
            Some(
                it.strip_prefix("--sourcedirectory=")?
                    .trim_end_matches('/')
                    .to_owned(),
            )
            .filter(|it| check_text("path", it).is_ok())
        };
        self.found.directory = arguments.iter().find_map(folder);
        arguments.retain(|it| folder(it).is_none());
        self.found.dh_args = Some(arguments);
    }

    fn carry_flags(&mut self) {
        let value = |run: &DryRun, name: &str| run.exported.get(name).cloned().unwrap_or_default();
        let options = self
            .constant(|it| Some(value(it, MAINT_OPTIONS)))
            .filter(|it| check_text("words", it).is_ok());
        let options =
            options.filter(|it| !it.is_empty() && self.rules.remove_variable(MAINT_OPTIONS));
        self.found.maint_options =
            Some(options.unwrap_or_default()).filter(|it| it != "hardening=+all");

        for (list, name) in BUILD_FLAGS {
            let name = format!("DEB_{name}_MAINT_APPEND");
            let flags = |run: &DryRun| {
                let flags = Vec::from_iter(value(run, &name).split_whitespace().map(str::to_owned));
                flags
                    .iter()
                    .all(|it| check_text("flag", it).is_ok() && self.lasts(it))
                    .then_some(flags)
            };
            let all = self
                .by_architecture(flags)
                .filter(|it| it.iter().any(|it| !it.is_empty()));
            let Some(all) = all.filter(|_| self.rules.remove_variable(&name)) else {
                continue;
            };
            let is_shared = |at: &usize| all.iter().all(|it| it.get(*at) == Some(&all[0][*at]));
            let shared = (0..all[0].len()).take_while(is_shared).count();
            self.found
                .settings
                .lists
                .insert(list, all[0][..shared].to_vec());
            for (index, own) in all.iter().enumerate().filter(|it| it.1.len() > shared) {
                self.of_architecture(index)
                    .lists
                    .insert(list, own[shared..].to_vec());
            }
        }
    }

    fn configured(&self, run: &DryRun) -> Option<Configured> {
        let [command] = Vec::from_iter(
            run.commands
                .iter()
                .filter(|it| it.contains("dh_auto_configure")),
        )[..] else {
            return None;
        };
        let words = plain_words(&command.replace(" -D ", " -D"))?;
        let words = match &words[..] {
            [program] if program == "dh_auto_configure" => &[],
            [program, dashes, rest @ ..] if program == "dh_auto_configure" && dashes == "--" => {
                rest
            }
            _ => return None,
        };
        let (mut options, mut others) = Configured::default();
        for word in words {
            let define = || {
                let (name, value) = word.strip_prefix("-D")?.split_once('=')?;
                Some((
                    name.trim_end_matches(":BOOL")
                        .trim_end_matches(":STRING")
                        .to_owned(),
                    value,
                ))
            };
            let option = match self.found.build_system {
                BuildSystem::Cmake | BuildSystem::Meson => {
                    Some(define().filter(|it| check_text("word", &it.0).is_ok())?)
                }
                BuildSystem::Autotools => {
                    configure_option(word).filter(|it| check_text("word", &it.0).is_ok())
                }
                _ => return None,
            };
            match option.filter(|_| others.is_empty()) {
                Some((name, value)) => drop(options.insert(name, value.to_owned())),
                None => others.push(word.clone()),
            }
        }
        words
            .iter()
            .all(|it| self.lasts(it))
            .then_some((options, others))
    }

    fn carry_configure(&mut self) -> Option<()> {
        let is_main = |command: &str| command.contains("dh_auto_configure");
        let commands = self.rules.commands(CONFIGURE)?;
        let has_hook = self
            .rules
            .targets()
            .iter()
            .any(|it| it.starts_with("execute_") && it.contains("dh_auto_configure"));
        let can_part = self.rules.is_unconditional(CONFIGURE)
            && !has_hook
            && commands.iter().any(|it| is_main(it));
        (commands.iter().all(|it| is_main(it)) || can_part).then_some(())?;

        // The switches that `nocheck` turns off, and nothing else does.
        let usual = self.configured(&self.runs[0].usual)?.0;
        let unchecked = self.runs[0]
            .varied
            .iter()
            .find(|it| it.0 == "nocheck")
            .and_then(|it| self.configured(&it.1));
        let flips = |name: &&String| {
            unchecked
                .iter()
                .any(|it| it.0.get(*name).and_then(|it| switch(it)) == Some(false))
                && switch(&usual[*name]) == Some(true)
        };
        let checks = Vec::from_iter(usual.keys().filter(flips).cloned());
        let follows_nocheck = |run: &DryRun, word: &str| {
            let state = |name| self.configured(run).and_then(|it| switch(it.0.get(name)?));
            checks.iter().all(|it| state(it) == Some(word != "nocheck"))
        };
        let all_follow = |it: &Runs| {
            follows_nocheck(&it.usual, "")
                && it
                    .varied
                    .iter()
                    .all(|(word, run)| follows_nocheck(run, word))
        };
        self.runs.iter().all(all_follow).then_some(())?;
        let all = self.by_architecture(|run| {
            let (mut options, others) = self.configured(run)?;
            options.retain(|name, _| !checks.contains(name));
            Some((options, others))
        })?;

        self.rules.remove_rule(CONFIGURE, is_main);
        self.found.settings.check_options = checks;
        for name in all[0]
            .0
            .keys()
            .filter(|name| all.iter().all(|it| it.0.contains_key(*name)))
        {
            let holders = |value: &&String| all.iter().filter(|it| it.0[name] == **value).count();
            let commonest = all.iter().map(|it| &it.0[name]).max_by_key(holders)?;
            self.found.settings.define(name, commonest);
        }
        let is_shared = all.iter().all(|it| it.1 == all[0].1);
        self.found
            .settings
            .lists
            .extend(is_shared.then(|| (List::ConfigureArgs, all[0].1.clone())));
        for (index, (options, others)) in all.into_iter().enumerate() {
            for (name, value) in options {
                if self
                    .found
                    .settings
                    .options
                    .get(&name)
                    .is_none_or(|it| it.value != value)
                {
                    self.of_architecture(index).define(&name, &value);
                }
            }
            if !is_shared && !others.is_empty() {
                self.of_architecture(index)
                    .lists
                    .insert(List::ConfigureArgs, others);
            }
        }
        Some(())
    }
}

/// Notes the build system, and all that takes the place of the old rules.
pub fn carry(trial: &mut Trial, version: &str) -> Result<()> {
    let text = text_of("debian/rules").replace("\r\n", "\n");
    let rules = Makefile::parse(&text);
    let runs = dry_run::all(trial, &text, rules.targets().contains(&CONFIGURE))?;
    let (source, commands) = (trial.path("source"), runs[0].usual.commands.join("\n"));
    let calls_dh = rules.targets().contains(&"%") && pattern(r"\bdh ").is_match(&commands);
    let passing = vec![
        source.display().to_string(),
        upstream_version(version).to_owned(),
    ];
    let mut carrier = Carrier {
        rules,
        runs,
        passing,
        found: &mut trial.found,
    };
    carrier.carry_dh();
    carrier.found.build_system = build_system(
        &commands,
        &source.join(carrier.found.directory.as_deref().unwrap_or(".")),
    );
    if carrier.found.build_system == BuildSystem::Cargo {
        (carrier.found.dh_args, carrier.found.directory) = (None, None);
        carrier.found.note(
            "the old debian/rules is not carried over, since the add-on builds a Cargo source",
        );
        return Ok(());
    }
    if !calls_dh || check_text("prose", &text).is_err() {
        carrier.found.hand_written.push("rules".to_owned());
        carrier.found.note("debian/rules does not go through dh, and so stays yours: options and flavors need generated rules");
        return Ok(());
    }
    carrier.carry_flags();
    carrier.carry_configure();
    if carrier
        .rules
        .commands("override_dh_auto_test")
        .is_some_and(|it| it.is_empty())
    {
        carrier.rules.remove_rule("override_dh_auto_test", |_| true);
        carrier.found.settings.unchecked = Some("the old rules ran none".to_owned());
    }
    let targets = some_of(
        carrier
            .rules
            .targets()
            .into_iter()
            .filter(|it| !it.starts_with('.')),
    );
    if !targets.is_empty() {
        carrier.found.note(format!(
            "`rules` under [source] keeps {targets} of the old debian/rules"
        ));
    }
    trial.found.rules = Some(carrier.rules.text()).filter(|it| !it.is_empty());
    Ok(())
}
