//! What came of each test, and whether the run as a whole is good.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::control::{Kind, Test};
use crate::gpu;
use crate::sys::error::{Error, Result};
use crate::sys::{text, ui};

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
    #[serde(skip)]
    kind: Kind,
}

impl Status {
    /// As tables spell it.
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Skipped => "skipped",
            Self::Failed => "FAILED",
        }
    }
}

impl Outcome {
    /// As the build's record has it. A pass on this host's processor does not make up for a failure on an older one.
    pub fn recorded_name(&self) -> String {
        let how = if self.kind == Kind::Emulated {
            " with --cpu-baseline"
        } else {
            ""
        };
        format!("{}{how}", self.name)
    }

    /// Of a test that could not be run.
    pub(super) fn prevented(test: &Test, why: &str) -> Self {
        Self {
            name: test.name.clone(),
            status: Status::Failed,
            reason: Some(why.to_owned()),
            gpu: None,
            seconds: 0.0,
            output: String::new(),
            kind: test.kind.clone(),
        }
    }

    /// Reads a test's fate from autopkgtest's summary and from what the test printed.
    pub fn read(test: &Test, summary: &str, output: String, seconds: f64) -> Option<Self> {
        let name = test.name.as_str();
        let mut lines = summary.lines();
        let verdict = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
        let (word, detail) = verdict
            .trim()
            .split_once(' ')
            .unwrap_or((verdict.trim(), ""));
        let all_said = |prefix| {
            let rests = output
                .lines()
                .filter_map(move |line| line.strip_prefix(prefix));
            rests.map(str::trim).filter(|rest| !rest.is_empty())
        };
        let said = |prefix| all_said(prefix).next().map(str::to_owned);
        let (software, real): (Vec<_>, Vec<_>) =
            all_said("GPU:").partition(|it| gpu::is_software(it));
        let needs_gpu = test.kind.needs_gpu(None);
        let gpu = Some(text::distinct(real).join(", ")).filter(|it| needs_gpu && !it.is_empty());
        let uninstallable = || {
            (
                Status::Failed,
                "its dependencies cannot be installed".to_owned(),
            )
        };
        let (status, reason) = match (word, detail) {
            ("PASS", _) if needs_gpu && gpu.is_none() => match software.first() {
                Some(device) => (
                    Status::Failed,
                    format!("it ran on a software device: {device}"),
                ),
                None => (Status::Failed, "it exited 0 but named no GPU".to_owned()),
            },
            ("PASS", _) if test.kind == Kind::Emulated && said("CPU:").is_none() => {
                match said("SKIP:") {
                    Some(why) => (Status::Skipped, why),
                    None => (
                        Status::Failed,
                        "it exited 0 but started nothing on an emulated processor".to_owned(),
                    ),
                }
            }
            ("PASS", _) => (Status::Passed, String::new()),
            // That restriction is for packages which were not built, and these were.
            ("SKIP", _) if detail.contains("skip-not-installable") => uninstallable(),
            ("SKIP", _) => (Status::Skipped, said("SKIP:").unwrap_or(detail.to_owned())),
            ("FLAKY", _) => (Status::Skipped, format!("flaky: {detail}")),
            (_, "timed out") => (Status::Failed, detail.to_owned()),
            (_, "badpkg") => uninstallable(),
            _ => (Status::Failed, said("FAIL:").unwrap_or(detail.to_owned())),
        };
        Some(Self {
            name: name.to_owned(),
            status,
            reason: Some(reason).filter(|reason| !reason.is_empty()),
            gpu,
            seconds,
            output,
            kind: test.kind.clone(),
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

    /// Fails unless a GPU test passed. With a back end, all of its GPU tests must have run and passed.
    pub fn require_gpu(&self, backend: Option<&str>, not_run: &[Test]) -> Result<()> {
        let missed = not_run.iter().filter(|it| it.kind.needs_gpu(backend));
        let missed: Vec<&str> = missed.map(|it| it.name.as_str()).collect();
        if let Some(backend) = backend.filter(|_| !missed.is_empty()) {
            return Err(Error::judged(format!(
                "every GPU test of `{backend}` is required, but --only leaves out {}",
                missed.join(", ")
            ))
            .hint("widen --only, or ask for any one GPU test with a plain --require-gpu"));
        }
        let gpu_tests = self.tests.iter().filter(|it| it.kind.needs_gpu(backend));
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
            let on_gpu = test.gpu.as_ref().map(|gpu| format!("on {gpu}"));
            let detail = test.reason.clone().or(on_gpu).unwrap_or_default();
            [test.name.clone(), test.status.word().to_owned(), detail]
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

    fn test(backend: &str) -> Test {
        Test {
            name: format!("of-{backend}"),
            kind: Kind::Gpu(vec![backend.to_owned()]),
            depends: String::new(),
            own_packages: Default::default(),
            has_further_depends: false,
        }
    }

    fn outcome(backend: &str, (verdict, output): (&str, &str)) -> Outcome {
        let summary = format!("of-{backend}-other FAIL\nof-{backend:20} {verdict}\n");
        Outcome::read(&test(backend), &summary, output.to_owned(), 0.0).unwrap()
    }

    #[test]
    fn a_gpu_test_passes_only_by_naming_a_real_gpu() {
        assert_eq!(outcome("x", ON_GPU).status, Status::Passed);
        assert_eq!(outcome("x", SKIPPED).reason.unwrap(), "no driver");
        for fate in [
            ("PASS", "ok"),
            ("PASS", "GPU: LLVMpipe (LLVM 15)"),
            ("SKIP installation fails and skip-not-installable set", ""),
        ] {
            assert_eq!(outcome("x", fate).status, Status::Failed);
        }
    }

    #[test]
    fn a_required_back_end_may_neither_skip_nor_be_left_out() {
        let tests = vec![
            outcome("opencl", ON_GPU),
            outcome("level-zero", ON_GPU),
            outcome("level-zero", SKIPPED),
        ];
        let report = Report::new(String::new(), PathBuf::new(), tests);
        assert!(report.require_gpu(None, &[test("opencl")]).is_ok());
        assert!(report.require_gpu(Some("opencl"), &[test("cuda")]).is_ok());
        assert!(
            report
                .require_gpu(Some("opencl"), &[test("opencl")])
                .is_err()
        );
        assert!(report.require_gpu(Some("level-zero"), &[]).is_err());
        assert!(report.require_gpu(Some("cuda"), &[]).is_err());
    }
}
