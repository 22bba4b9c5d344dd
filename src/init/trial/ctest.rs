//! Runs a CMake upstream's tests in a trial, and leaves out those that would stop a build.

use std::time::{SystemTime, UNIX_EPOCH};

use super::Outcome;
use super::cmake::Build;
use crate::init::cmake;
use crate::sys::error::Result;
use crate::sys::text::some_of;

const SECONDS_PER_TEST: u64 = 90;
const SECONDS_IN_ALL: u64 = 300;
/// ctest refuses a much longer regular expression.
const MAX_PATTERN_BYTES: usize = 16_000;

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
    let benchmarks: Vec<String> = tests.filter(|it| cmake::is_benchmark(it)).collect();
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
    let mut candidates = cmake::listed_tests(&ctest(build, &["--show-only"])?.log);
    let is_late = |it: &Outcome| it.log.contains("The stop time has been passed");
    let mut outcome = ctest(build, &["--parallel", jobs])?;
    let mut passed = cmake::harmless_tests(&outcome.log);
    while !outcome.is_success && !is_late(&outcome) && build.supply_named(&outcome.log, true)? {
        outcome = ctest(build, &["--parallel", jobs, "--rerun-failed"])?;
        passed.extend(cmake::harmless_tests(&outcome.log));
    }
    if outcome.is_success && !is_late(&outcome) {
        return Ok(());
    }
    // Tests that share files fail at random when they run side by side.
    if !is_late(&outcome) && !outcome.log.contains("***Timeout") {
        passed.extend(cmake::harmless_tests(
            &ctest(build, &["--rerun-failed"])?.log,
        ));
    }
    let fault = match is_late(&outcome) {
        true => format!("fail, or did not end within {SECONDS_IN_ALL} s"),
        false => format!("fail or take over {SECONDS_PER_TEST} s"),
    };
    candidates.retain(|it| !passed.contains(it));
    let (failed, left_out) = (&candidates, [&benchmarks[..], &candidates].concat());
    let picks = [
        without(&left_out),
        vec!["--tests-regex".to_owned(), cmake::name_pattern(&passed)],
    ];
    let (settings, review) = (&mut build.survey.settings, &mut build.survey.review);
    match picks
        .into_iter()
        .find(|it| it[1].len() <= MAX_PATTERN_BYTES)
    {
        Some(pick) if !passed.is_empty() => {
            settings.check_args = if left_out.is_empty() {
                Vec::new()
            } else {
                pick
            };
            settings.check_args.push("-j1".to_owned());
            review.extend((!failed.is_empty()).then(|| {
                format!(
                    "upstream's tests {} {fault}, so `check-args` leaves them out: find out why",
                    some_of(failed)
                )
            }));
        }
        _ => {
            let how_many = if passed.is_empty() {
                "all"
            } else {
                "too many to name"
            };
            settings.unchecked = Some(format!("{how_many} {fault}"));
            settings.check_args.clear();
            // Switching them off now might change what is built.
            settings.check_options.clear();
            review.push(format!(
                "of upstream's tests, {how_many} {fault}, so `check = false` skips them"
            ));
        }
    }
    Ok(())
}
