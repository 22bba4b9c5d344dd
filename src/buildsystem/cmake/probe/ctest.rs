//! Runs a CMake upstream's tests in a trial, and leaves out those that would stop a build.

use std::time::UNIX_EPOCH;

use super::trace::Trace;
use crate::buildsystem::probe::incidental::has_word;
use crate::buildsystem::probe::matches;
use crate::buildsystem::probe::remedies::needs;
use crate::buildsystem::probe::trial::{Outcome, TEST_SECONDS, Trial};
use crate::debian::build_options;
use crate::sys::error::Result;
use crate::sys::process::cmd;
use crate::sys::text::some_of;

const SECONDS_PER_TEST: u64 = 90;
/// ctest refuses a much longer regular expression.
const MAX_PATTERN_BYTES: usize = 16_000;

/// Not through dh_auto_test, which would take any target called `check` for the tests.
/// It tells whether it could judge: the time that unoptimised programs take proves nothing.
pub fn run(trial: &mut Trial, trace: &Trace, is_optimised: bool) -> Result<bool> {
    let has_tests = trial.path("build/CTestTestfile.cmake").exists();
    if trial.found.settings.unchecked.is_some() || !trial.runs_tests() || !has_tests {
        return Ok(true);
    }
    let end = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + TEST_SECONDS;
    let (hour, minute, second) = (end / 3600 % 24, end / 60 % 60, end % 60);
    let end = &format!("{hour:02}:{minute:02}:{second:02}");
    let tests = trace.tests().filter_map(|it| Some(it.first()?.to_string()));
    let is_benchmark = |it: &String| has_word(it, "bench speed") || it.starts_with("bm_");
    let benchmarks = Vec::from_iter(tests.filter(is_benchmark));
    let without = |names: &[String]| match names {
        [] => Vec::new(),
        _ => vec!["--exclude-regex".to_owned(), name_pattern(names)],
    };
    trial.found.settings.check_args = without(&benchmarks);
    let ctest = |trial: &Trial, further: &[&str]| -> Result<Outcome> {
        let (limit, picks) = (SECONDS_PER_TEST.to_string(), without(&benchmarks));
        let mut ctest = trial.sysroot.enter(cmd!(
            "ctest --output-on-failure --stop-time {end} --timeout {limit} {picks...} {further...}"
        ));
        // Python mirrors each module that it imports under this folder.
        ctest.env("PYTHONPYCACHEPREFIX", trial.path("imports"));
        ctest.env("TZ", "UTC").current_dir(trial.path("build"));
        trial.run("Running upstream's tests", &mut ctest)
    };
    let mut failed = listed_tests(&ctest(trial, &["--show-only"])?.log);
    let is_late = |it: &Outcome| it.log.contains("The stop time has been passed");
    let jobs = &format!("-j{}", build_options::jobs());
    let mut outcome = ctest(trial, &[jobs])?;
    let mut passed = harmless_tests(&outcome.log);
    while !outcome.is_success && !is_late(&outcome) && trial.supply(&needs(&outcome.log), true)? {
        outcome = ctest(trial, &[jobs, "--rerun-failed"])?;
        passed.extend(harmless_tests(&outcome.log));
    }
    if outcome.is_success && !is_late(&outcome) {
        return Ok(true);
    }
    if !is_optimised && (is_late(&outcome) || outcome.log.contains("***Timeout")) {
        return Ok(false);
    }
    // Tests that share files fail at random when they run side by side.
    if !is_late(&outcome) && !outcome.log.contains("***Timeout") {
        passed.extend(harmless_tests(&ctest(trial, &["--rerun-failed"])?.log));
    }
    let fault = match is_late(&outcome) {
        true => format!("fail, or did not end within {TEST_SECONDS} s"),
        false => format!("fail or take over {SECONDS_PER_TEST} s"),
    };
    failed.retain(|it| !passed.contains(it));
    let only_passed = vec!["--tests-regex".to_owned(), name_pattern(&passed)];
    let picks = [without(&[&benchmarks[..], &failed].concat()), only_passed];
    let is_short = |pick: &&Vec<String>| pick.iter().all(|it| it.len() <= MAX_PATTERN_BYTES);
    let (found, names) = (&mut trial.found, some_of(&failed));
    let how_many = match picks.iter().find(is_short) {
        _ if passed.is_empty() => "all",
        None => "too many to name",
        Some(pick) => {
            found.settings.check_args = [&pick[..], &["-j1".to_owned()]].concat();
            if !failed.is_empty() {
                found.note(format!("upstream's tests {names} {fault}, so `check-args` leaves them out: find out why"));
            }
            return Ok(true);
        }
    };
    found.skip_tests(&format!("{how_many} {fault}"));
    Ok(true)
}

/// The tests that ctest's log shows to have passed, or to be off by upstream's own choice.
fn harmless_tests(log: &str) -> Vec<String> {
    let result = r"(?m)^ *\d+/\d+ Test +#\d+: (.+?) \.* *(?:Passed|\*\*\*Skipped|\*\*\*Not Run \(Disabled\)) +[\d.]+ sec$";
    let lines = Vec::from_iter(log.lines().filter(|it| it.ends_with(" sec")));
    matches(&lines.join("\n"), result)
}

/// The tests that `ctest --show-only` lists.
fn listed_tests(listing: &str) -> Vec<String> {
    matches(listing, r"(?m)^ *Test +#\d+: (.+?)(?: \(Disabled\))? *$")
}

/// A regular expression of ctest's that matches just these names.
fn name_pattern(names: &[String]) -> String {
    let literal = |c: char| match c {
        _ if "^$.[]()|?+*\\".contains(c) => format!("\\{c}"),
        // It would begin a placeholder of ours, or end an argument in CMake.
        '{' | ';' => ".".to_owned(),
        _ => c.to_string(),
    };
    let escaped = |name: &String| String::from_iter(name.chars().map(literal));
    format!(
        "^({})$",
        Vec::from_iter(names.iter().map(escaped)).join("|")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_whole_names() {
        let listing = "  Test  #9: a (b).py\n  Test #10: off (Disabled)\nTotal Tests: 2";
        assert_eq!(name_pattern(&listed_tests(listing)), r"^(a \(b\)\.py|off)$");
        let log = " 1/12 Test  #1: a b ....   Passed    0.00 sec\n 2/12 Test  #2: bad ....***Failed    0.00 sec\n\
                   10/12 Test #10: off ...***Not Run (Disabled)   0.00 sec";
        assert_eq!(harmless_tests(log), ["a b", "off"]);
    }
}
