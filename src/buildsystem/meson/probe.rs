//! Probes a Meson upstream for `init`.

use std::path::Path;

use serde_json::Value;

use super::{BuildOption, build_options};
use crate::buildsystem::probe::about::{About, Surroundings, debian_version};
use crate::buildsystem::probe::remedies::needs;
use crate::buildsystem::probe::switches::{Choice, spelled};
use crate::buildsystem::probe::trial::{Outcome, Trial};
use crate::buildsystem::probe::watched::{self, Driver};
use crate::buildsystem::probe::{Conventions, Probe, Standing, TestedProgram, is_among, text_of};
use crate::buildsystem::{Options, Step};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::{distinct, some_of};

/// The longest list of tests that a profile is given.
const MAX_NAMED_TESTS: usize = 200;

impl Probe for super::Meson {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            build_files: &["meson.build"],
            command: r"(?i)\bmeson\b",
            built_mark: "meson-info",
            key: "meson",
            lister: "meson configure",
            packages: &["meson"],
            remedies: &["any", "c", "watched"],
        }
    }

    fn standing(&self, build_file: &Path) -> Standing {
        match text_of(build_file).replace(' ', "").contains("project(") {
            true => Standing::Usual,
            false => Standing::Doubtful,
        }
    }

    fn probe(&self, trial: &mut Trial, around: &Surroundings) -> Result<()> {
        watched::probe(self, &mut MesonBuild, trial, around)
    }

    fn declared_version(&self, trial: &mut Trial) -> Result<Option<String>> {
        let project: Value =
            serde_json::from_str(&introspect(trial, "--projectinfo")?).unwrap_or_default();
        Ok(project["version"].as_str().and_then(debian_version))
    }

    fn tested_programs(
        &self,
        trial: &mut Trial,
        options: &Options,
        depends: &[String],
    ) -> Result<Vec<TestedProgram>> {
        watched::tested_programs(self, &mut MesonBuild, trial, options, depends)
    }
}

/// What Meson tells of the source before it is configured. It tells nothing of one that it cannot read.
fn introspect(trial: &mut Trial, question: &str) -> Result<String> {
    trial.sysroot.satisfy(&["meson".to_owned()])?;
    let file = trial
        .path("source")
        .join(trial.directory())
        .join("meson.build");
    let output = trial
        .sysroot
        .enter(cmd!("meson introspect {question} {file}"))
        .capture()?;
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.lines().last().unwrap_or_default().to_owned())
}

fn choice(option: BuildOption) -> Option<Choice> {
    let is_own = option.section == "user" && !option.name.contains(':');
    let is_feature =
        option.choices.contains(&"enabled".into()) && option.choices.contains(&"disabled".into());
    let (value, state) = match &option.value {
        Value::Bool(on) => (spelled(*on).to_owned(), Some(*on)),
        Value::String(text) => (text.clone(), is_feature.then(|| text != "disabled")),
        _ => return None,
    };
    (is_own || is_among(&option.name, "werror default_library")).then_some(Choice {
        name: option.name,
        help: option.description,
        words: is_feature.then_some(["disabled", "enabled"]),
        is_advanced: !is_own,
        value,
        state,
    })
}

struct MesonBuild;

impl Driver for MesonBuild {
    fn configure(&mut self, trial: &mut Trial) -> Result<Outcome> {
        if trial.found.choices.is_empty() {
            let project: Value =
                serde_json::from_str(&introspect(trial, "--projectinfo")?).unwrap_or_default();
            trial.found.about.name = project["descriptive_name"]
                .as_str()
                .unwrap_or_default()
                .to_owned();
            let options = build_options(&introspect(trial, "--buildoptions")?);
            trial.found.choices = options.into_iter().filter_map(choice).collect();
        }
        trial.found.apply_policy();
        files::remove(&trial.path("build"))?;
        let options = trial.found.settings.lower_case_options();
        let words = Vec::from_iter(options.map(|(name, value)| format!("-D{name}={value}")));
        trial.debhelper(Step::Configure, &words)
    }

    fn build(&mut self, trial: &mut Trial) -> Result<Outcome> {
        trial.debhelper(Step::Build, &["-k0".to_owned()])
    }

    fn install(&mut self, trial: &mut Trial) -> Result<Outcome> {
        trial.debhelper(Step::Install, &[])
    }

    fn test(&mut self, trial: &mut Trial) -> Result<()> {
        let mut outcome = trial.debhelper(Step::Test, &[])?;
        while !outcome.is_success && !outcome.is_late && trial.supply(&needs(&outcome.log), true)? {
            outcome = trial.debhelper(Step::Test, &[])?;
        }
        if outcome.is_success {
            return Ok(());
        }
        let (mut passed, mut failed) = (Vec::new(), Vec::new());
        for line in text_of(trial.path("build/meson-logs/testlog.json")).lines() {
            let test: Value = serde_json::from_str(line).unwrap_or_default();
            let name = test["name"].as_str().and_then(|it| it.rsplit(" / ").next());
            let is_harmless = is_among(
                test["result"].as_str().unwrap_or_default(),
                "OK SKIP EXPECTEDFAIL",
            );
            if is_harmless {
                &mut passed
            } else {
                &mut failed
            }
            .extend(name.map(str::to_owned));
        }
        passed.retain(|it| !failed.contains(it));
        // Meson can pick tests by name, and leave out none.
        let picks = distinct(passed);
        if (1..=MAX_NAMED_TESTS).contains(&picks.len())
            && trial.debhelper(Step::Test, &picks)?.is_success
        {
            trial.found.note(format!("upstream's tests {} fail or take too long, so `check-args` names the others: find out why", some_of(&failed)));
            trial.found.settings.check_args = picks;
        } else {
            trial.found.skip_tests("they failed in the trial build");
        }
        Ok(())
    }

    fn ask_for_shared(&mut self, trial: &mut Trial) -> bool {
        trial.found.ask_for_shared("default_library", "shared")
    }

    fn about(&self, trial: &Trial) -> About {
        let project: Value = serde_json::from_str(&text_of(
            trial.path("build/meson-info/intro-projectinfo.json"),
        ))
        .unwrap_or_default();
        About {
            version: project["version"].as_str().map(str::to_owned),
            ..About::default()
        }
    }
}
