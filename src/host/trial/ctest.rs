//! Runs a CMake upstream's tests in a trial, and leaves out those that would stop a build.

use std::time::{SystemTime, UNIX_EPOCH};

use super::Outcome;
use super::cmake::Build;
use crate::error::Result;
use crate::upstream::{cmake, some_of};

const SECONDS_PER_TEST: u64 = 90;
const SECONDS_IN_ALL: u64 = 300;
const MOST_LEFT_OUT: usize = 20;

pub fn run(build: &mut Build, jobs: &str) -> Result<()> {
    if build.survey.settings.unchecked.is_some()
        || !build.trial.path("build/CTestTestfile.cmake").exists()
    {
        return Ok(());
    }
    let end = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
        + SECONDS_IN_ALL;
    let end = format!(
        "{:02}:{:02}:{:02}",
        end / 3600 % 24,
        end / 60 % 60,
        end % 60
    );
    let tests = build
        .last
        .trace
        .tests()
        .filter_map(|it| Some((*it.first()?).to_owned()));
    let benchmarks: Vec<String> = tests
        .filter(|it| cmake::is_benchmark(it))
        .take(MOST_LEFT_OUT)
        .collect();
    let without = |names: &[String]| vec!["--exclude-regex".to_owned(), cmake::name_pattern(names)];
    if !benchmarks.is_empty() {
        build.survey.settings.check_args = without(&benchmarks);
    }
    let ctest = |build: &Build, further: &[&str]| -> Result<Outcome> {
        let trial = &build.trial;
        let mut ctest = trial.sysroot.command("ctest");
        // Python mirrors each module that it imports under this folder.
        ctest
            .current_dir(trial.path("build"))
            .env("PYTHONPYCACHEPREFIX", trial.path("imports"))
            .env("TZ", "UTC");
        ctest.args([
            "--output-on-failure",
            "--stop-time",
            &end,
            "--timeout",
            &SECONDS_PER_TEST.to_string(),
        ]);
        trial.run(
            "Running upstream's tests",
            ctest.args(&build.survey.settings.check_args).args(further),
        )
    };
    let is_late = |it: &Outcome| it.log.contains("The stop time has been passed");
    let mut outcome = ctest(build, &["--parallel", jobs])?;
    let has_passes = outcome.log.contains("   Passed ");
    while !outcome.is_success && !is_late(&outcome) && build.supply_named(&outcome.log, true)? {
        outcome = ctest(build, &["--parallel", jobs, "--rerun-failed"])?;
    }
    let failed = cmake::failed_tests(&outcome.log);
    let (settings, review) = (&mut build.survey.settings, &mut build.survey.review);
    if outcome.is_success && !is_late(&outcome) {
        return Ok(());
    }
    if is_late(&outcome) || !has_passes || failed.is_empty() || failed.len() > MOST_LEFT_OUT {
        let fault = if is_late(&outcome) {
            format!("take over {SECONDS_IN_ALL} s")
        } else {
            "fail".to_owned()
        };
        settings.unchecked = Some(format!("they {fault}"));
        // Switching them off now might change what is built.
        settings.check_options.clear();
        review.push(format!(
            "upstream's tests {fault}, so `check = false` skips them"
        ));
    } else {
        // Tests that share files fail at random when they run side by side.
        settings.check_args = without(&[benchmarks, failed.clone()].concat());
        settings.check_args.push("-j1".to_owned());
        review.push(format!("upstream's tests {} fail or take over {SECONDS_PER_TEST} s, so `check-args` leaves them out: find out why", some_of(&failed)));
    }
    Ok(())
}
