//! What came of each test, and whether the run as a whole is good.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::control::{is_gpu_test, is_gpu_test_of};
use crate::error::{Error, Result};
use crate::ui;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Skipped,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub name: String,
    pub status: Status,
    /// Why it skipped or failed.
    pub reason: Option<String>,
    /// The GPU and driver that it ran on.
    pub gpu: Option<String>,
    pub seconds: f64,
    #[serde(skip)]
    pub output: String,
}

impl Outcome {
    /// Reads a test's fate from autopkgtest's summary and from what the test printed.
    pub fn read(name: &str, summary: &str, output: String, seconds: f64) -> Option<Self> {
        let mut lines = summary.lines();
        let verdict = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
        let (word, detail) = verdict
            .trim()
            .split_once(' ')
            .unwrap_or((verdict.trim(), ""));
        let said = |prefix| {
            let rest = output.lines().find_map(|line| line.strip_prefix(prefix));
            rest.map(|rest| rest.trim().to_owned())
        };
        let gpu = said("GPU:").filter(|gpu| !gpu.is_empty());
        let (status, reason) = match (word, detail) {
            ("PASS", _) if is_gpu_test(name) && gpu.is_none() => {
                (Status::Failed, "it exited 0 but named no GPU".to_owned())
            }
            ("PASS", _) => (Status::Passed, String::new()),
            ("SKIP", _) => (Status::Skipped, said("SKIP:").unwrap_or(detail.to_owned())),
            ("FLAKY", _) => (Status::Skipped, format!("flaky: {detail}")),
            (_, "timed out") => (Status::Failed, detail.to_owned()),
            (_, "badpkg") => {
                let why = "its dependencies cannot be installed";
                (Status::Failed, why.to_owned())
            }
            _ => (Status::Failed, said("FAIL:").unwrap_or(detail.to_owned())),
        };
        Some(Self {
            name: name.to_owned(),
            status,
            reason: Some(reason).filter(|reason| !reason.is_empty()),
            gpu,
            seconds,
            output,
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    format: u32,
    pub testbed: String,
    pub logs: PathBuf,
    pub passed: usize,
    pub skipped: usize,
    pub failed: usize,
    pub tests: Vec<Outcome>,
}

impl Report {
    pub fn new(testbed: String, logs: PathBuf, tests: Vec<Outcome>) -> Self {
        let count = |status| tests.iter().filter(|it| it.status == status).count();
        Self {
            format: 1,
            testbed,
            logs,
            passed: count(Status::Passed),
            skipped: count(Status::Skipped),
            failed: count(Status::Failed),
            tests,
        }
    }

    /// Fails if a test did.
    pub fn judge(&self) -> Result<()> {
        if self.failed == 0 {
            return Ok(());
        }
        let (failed, all) = (self.failed, self.tests.len());
        Err(Error::judged(format!("{failed} of {all} tests failed"))
            .hint(format!("their logs are in {}", self.logs.display())))
    }

    /// Fails unless a GPU test passed. With a back end, all of its GPU tests must have passed.
    pub fn require_gpu(&self, backend: Option<&str>) -> Result<()> {
        let counts = |test: &&Outcome| match backend {
            Some(backend) => is_gpu_test_of(&test.name, backend),
            None => is_gpu_test(&test.name),
        };
        let gpu_tests = self.tests.iter().filter(counts);
        let (passed, others): (Vec<_>, Vec<_>) =
            gpu_tests.partition(|test| test.status == Status::Passed);
        let message = match (backend, passed.is_empty(), others.first()) {
            (None, false, _) | (_, false, None) => return Ok(()),
            (None, true, _) => "no GPU test passed".to_owned(),
            (Some(backend), true, _) => format!("no GPU test of `{backend}` passed"),
            (Some(_), false, Some(test)) => format!("`{}` did not run on a GPU", test.name),
        };
        let mut error = Error::judged(format!("a GPU is required, but {message}"));
        for test in others {
            let reason = test.reason.as_deref().unwrap_or_default();
            error = error.note(format!("{}: {reason}", test.name));
        }
        Err(error.hint("`debflavor doctor` shows this host's GPUs, drivers and permissions"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |test: &Outcome| {
            let status = match test.status {
                Status::Passed => "passed",
                Status::Skipped => "skipped",
                Status::Failed => "FAILED",
            };
            let on_gpu = test.gpu.as_ref().map(|gpu| format!("on {gpu}"));
            let detail = test.reason.clone().or(on_gpu).unwrap_or_default();
            [test.name.clone(), status.to_owned(), detail]
        };
        f.write_str(&ui::table(&self.tests.iter().map(row).collect::<Vec<_>>()))?;
        let (passed, skipped, failed) = (self.passed, self.skipped, self.failed);
        writeln!(f, "{passed} passed, {skipped} skipped, {failed} failed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SKIPPED: (&str, &str) = ("SKIP exit status 77", "SKIP: no driver");
    const ON_GPU: (&str, &str) = ("PASS", "GPU: Arc (NEO 23)");

    fn outcome(name: &str, (verdict, output): (&str, &str)) -> Outcome {
        let summary = format!("{name}-other FAIL\n{name:20} {verdict}\n");
        Outcome::read(name, &summary, output.to_owned(), 0.0).unwrap()
    }

    #[test]
    fn a_gpu_test_passes_only_by_naming_its_gpu() {
        assert_eq!(outcome("a-x-gpu", ON_GPU).status, Status::Passed);
        assert_eq!(outcome("a-x-gpu", ("PASS", "ok")).status, Status::Failed);
        assert_eq!(outcome("a-x-gpu", SKIPPED).reason.unwrap(), "no driver");
    }

    #[test]
    fn a_required_back_end_may_not_skip() {
        let tests = vec![
            outcome("a-opencl-gpu", ON_GPU),
            outcome("a-level-zero-gpu", ON_GPU),
            outcome("opencl-level-zero-gpu", SKIPPED),
        ];
        let report = Report::new(String::new(), PathBuf::new(), tests);
        assert!(report.require_gpu(None).is_ok());
        assert!(report.require_gpu(Some("opencl")).is_ok());
        assert!(report.require_gpu(Some("level-zero")).is_err());
        assert!(report.require_gpu(Some("cuda")).is_err());
    }
}
