//! A scratch folder to run debflavor in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use xshell::{Shell, cmd};

pub const FROZEN: &str = "target/debflavor/dpkg";

const PROGRAM: &str = env!("CARGO_BIN_EXE_debflavor");

pub struct Scratch(tempfile::TempDir);

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn shell() -> Shell {
    let shell = Shell::new().unwrap();
    shell.set_var("DEBFULLNAME", "Test Maintainer");
    shell.set_var("DEBEMAIL", "maintainer@example.org");
    shell
}

pub fn debflavor() -> Command {
    let shell = shell();
    cmd!(shell, "{PROGRAM}").into()
}

pub fn outcome(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    Outcome {
        code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// From now on debflavor sees the packages that are installed now, whatever other suites install.
    pub fn freeze_packages(&self) -> &Self {
        self.sh(&format!(
            "mkdir -p {FROZEN}; cd {FROZEN}; cp /var/lib/dpkg/status .; ln -s /var/lib/dpkg/info ."
        ));
        self
    }

    pub fn debflavor(&self) -> Command {
        let (mut command, frozen) = (debflavor(), self.path(FROZEN));
        command.envs(frozen.exists().then_some(("DPKG_ADMINDIR", frozen)));
        command
    }

    /// Runs debflavor in the folder.
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        outcome(self.debflavor().current_dir(self.path("")).args(arguments))
    }

    /// Runs a shell script in the folder, which must succeed, and returns its stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let shell = Shell::new().unwrap();
        shell.change_dir(self.path(""));
        outcome(&mut cmd!(shell, "sh -ec {script}").into())
            .exits(0)
            .stdout
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let both = format!("{}\n{}", self.stdout, self.stderr);
        assert!(both.contains(text), "no {text:?} in:\n{both}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
