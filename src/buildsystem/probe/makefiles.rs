//! What the probes of Autotools and Make share: a script's options, and the runs of make.

use std::path::Path;

use super::findings::List;
use super::remedies::needs;
use super::switches::Choice;
use super::trial::{Outcome, TEST_SECONDS, Trial};
use super::{matches, pattern};
use crate::buildsystem::Step;
use crate::buildsystem::makefiles::configure_word;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::{distinct, one_line, some_of};

/// Makes a folder of the trial a new copy of another, with its dates.
pub fn copy(trial: &Trial, from: &str, to: &str) -> Result<()> {
    let (from, to) = (trial.path(from), trial.path(to));
    files::remove(&to)?;
    cmd!("cp --archive --reflink=auto -- {from} {to}").run()
}

/// The switches in the `--help` of a script.
pub fn choices(help: &str) -> Vec<Choice> {
    const OF_THE_TOOLS: &str = "FEATURE PACKAGE option-checking dependency-tracking silent-rules libtool-lock fast-install \
                                maintainer-mode pic aix-soname gnu-ld sysroot";
    let entry =
        pattern(r"(?m)^\s*--(enable|disable|with|without)-([\w.+-]+)(=?)(.*(?:\n {10,}[^-\s].*)*)");
    let default =
        pattern(r"(?i)default(?: is|[=:]) *(?:(yes|on|enabled|true)|no|off|disabled|false)\b");
    let mut choices: Vec<Choice> = Vec::new();
    for parts in entry.captures_iter(help) {
        let (verb, subject, text) = (&parts[1], &parts[2], one_line(&parts[4]));
        let name = format!(
            "{}-{subject}",
            if verb.starts_with("with") {
                "with"
            } else {
                "enable"
            }
        );
        if super::is_among(subject, OF_THE_TOOLS)
            || !parts[3].is_empty()
            || choices.iter().any(|it| it.name == name)
        {
            continue;
        }
        let told = default.captures(&text).map(|it| it.get(1).is_some());
        let told = told.or((verb == "disable" || verb == "without").then_some(true));
        choices.push(Choice {
            value: super::switches::spelled(told == Some(true)).to_owned(),
            // With no word of its default, it may be found by itself. Tests are not taken for on.
            state: Some(told.unwrap_or(!subject.contains("test"))),
            help: text
                .trim_start_matches(|c: char| !c.is_whitespace() && text.starts_with('['))
                .trim()
                .to_owned(),
            name,
            ..Choice::default()
        });
    }
    choices
}

pub fn configure_words(trial: &Trial) -> Vec<String> {
    let settings = &trial.found.settings;
    let named = settings
        .lower_case_options()
        .filter_map(|(name, value)| configure_word(name, value));
    named
        .chain(settings.list(List::ConfigureArgs).iter().cloned())
        .collect()
}

/// As the add-on does, once the source is configured.
pub fn skip_folders(trial: &Trial) -> Result<()> {
    let (top, mut folders) = (
        trial.built_directory(),
        trial.found.settings.list(List::LeaveOut).iter(),
    );
    folders.try_for_each(|it| files::write(&top.join(it).join("Makefile"), "all:\n%:\n\t@:\n"))
}

/// The arguments of make: the variables, and then these.
pub fn make_words(trial: &Trial, further: &[String]) -> Vec<String> {
    let variables = trial.found.settings.variables.iter();
    let variables = variables.map(|(name, it)| format!("{name}={}", it.value));
    variables.chain(further.iter().cloned()).collect()
}

pub fn build(trial: &mut Trial) -> Result<Outcome> {
    let further = [
        &["-k".to_owned()],
        trial.found.settings.list(List::BuildArgs),
    ]
    .concat();
    trial.debhelper(Step::Build, &make_words(trial, &further))
}

pub fn install(trial: &mut Trial) -> Result<Outcome> {
    trial.debhelper(
        Step::Install,
        &make_words(trial, trial.found.settings.list(List::InstallArgs)),
    )
}

/// The targets that a Makefile names.
pub fn targets(makefile: &Path) -> Vec<String> {
    let heads = matches(
        &super::text_of(makefile),
        r"(?m)^([\w.-][^:=#\n]*):(?:[^=]|$)",
    );
    distinct(
        heads
            .iter()
            .flat_map(|it| it.split_whitespace().map(str::to_owned)),
    )
}

/// Runs upstream's tests by the first of these targets that passes, with `None` for debhelper's choice.
pub fn test(trial: &mut Trial, targets: &[Option<&str>]) -> Result<()> {
    let mut fault = "upstream has none".to_owned();
    for target in targets {
        let run = |trial: &mut Trial, args: &[String]| {
            let further = ["-k"].into_iter().chain(*target).map(str::to_owned);
            let words = make_words(trial, &Vec::from_iter(args.iter().cloned().chain(further)));
            trial.debhelper_as(
                Step::Test,
                target.map_or(Step::Test, |_| Step::Build),
                &words,
            )
        };
        let (mut args, mut outcome) = (Vec::new(), run(trial, &[])?);
        while !outcome.is_success && !outcome.is_late && trial.supply(&needs(&outcome.log), true)? {
            outcome = run(trial, &args)?;
        }
        // Tests that share files fail at random when they run side by side.
        if !outcome.is_success && !outcome.is_late {
            args.push("-j1".to_owned());
            outcome = run(trial, &args)?;
        }
        let results = |kind: &str| {
            distinct(matches(
                &outcome.log,
                &format!(r"(?m)^{kind}: ([\w./+-]+)$"),
            ))
        };
        let (failed, expected) = (results("FAIL"), results("X?FAIL"));
        if !outcome.is_success
            && !outcome.is_late
            && !failed.is_empty()
            && !results("PASS").is_empty()
        {
            // Automake prints a name without the extension that it wants here.
            let is_named =
                |path: &&String, name: &str| format!("/{path}").contains(&format!("/{name}."));
            let files = expected.iter().flat_map(|name| {
                let own = trial.sources.iter().filter(move |it| is_named(it, name));
                own.filter_map(move |it| Some(format!("{name}.{}", it.rsplit_once('.')?.1)))
            });
            let scripts =
                Vec::from_iter(files.filter(|it| !pattern(r"\.(c|cc|cpp|h|in)$").is_match(it)));
            args.push(format!(
                "XFAIL_TESTS={}",
                distinct(expected.iter().chain(&scripts).cloned()).join(" ")
            ));
            outcome = run(trial, &args)?;
            if outcome.is_success {
                trial.found.note(format!(
                    "upstream's tests {} fail, so `check-args` expects that: find out why",
                    some_of(&failed)
                ));
            }
        }
        if outcome.is_success {
            (
                trial.found.settings.check_args,
                trial.found.settings.check_target,
            ) = (args, target.map(str::to_owned));
            return Ok(());
        }
        fault = match outcome.is_late {
            true => format!("they did not end within {TEST_SECONDS} s"),
            false => "they failed in the trial build".to_owned(),
        };
    }
    trial.found.skip_tests(&fault);
    Ok(())
}

#[test]
fn switches_are_read_from_the_help() {
    let help = "  --disable-FEATURE  do not\n  --enable-shared[=PKGS]  build shared [default=no]\n  --disable-tests\n                    skip them\n\
                  --with-zlib=DIR  there\n  --enable-slow-tests  more\n  --enable-docs  manuals\n";
    let states = choices(help)
        .into_iter()
        .map(|it| format!("{} {}", it.name, it.state.unwrap()));
    assert_eq!(
        Vec::from_iter(states),
        [
            "enable-shared false",
            "enable-tests true",
            "enable-slow-tests false",
            "enable-docs true"
        ]
    );
}
