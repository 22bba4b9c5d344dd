//! Running the real autopkgtest, in a testbed of ours or through one of its own servers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use super::Outcome;
use super::control::Group;
use super::test_tree::TestTree;
use crate::debian::deb::Deb;
use crate::debian::roots;
use crate::gpu::host::{self, Passthrough};
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{self, Run, tool};
use crate::sys::{system, ui};

/// How much of a test's output the reports keep. The logs have all of it.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub enum Testbed {
    /// A root in memory, new for each group of tests.
    Throwaway {
        tarball: PathBuf,
        downloads: PathBuf,
        gpu: Passthrough,
    },
    /// An autopkgtest virtualisation server and its arguments.
    Server(Vec<String>),
}

impl Testbed {
    pub fn throwaway(suite: &str) -> Result<Self> {
        let tarball = roots::tarball(suite)?;
        let downloads = system::cache_dir()?.join("downloads").join(suite);
        files::create_dir(&downloads)?;
        Ok(Self::Throwaway {
            tarball,
            downloads,
            gpu: host::passthrough()?,
        })
    }

    /// autopkgtest with these arguments. A throwaway root is mounted at `root`.
    fn command(&self, arguments: &[OsString], root: &Path) -> Command {
        match self {
            Self::Server(server) => {
                let mut command = tool("autopkgtest");
                command.args(arguments).arg("--").args(server);
                command
            }
            Self::Throwaway {
                tarball,
                downloads,
                gpu,
            } => {
                let words = |paths: &[PathBuf]| {
                    let words: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                    words.join(" ")
                };
                let mut command = roots::isolated();
                // The chroot server hands our environment to the tests.
                command.env_clear().envs([
                    ("PATH", process::SYSTEM_PATH),
                    ("HOME", "/root"),
                    ("LC_ALL", "C.UTF-8"),
                    ("DEBIAN_FRONTEND", "noninteractive"),
                ]);
                command.envs(std::env::vars_os().filter(|(name, _)| {
                    ["http_proxy", "https_proxy", "no_proxy"]
                        .iter()
                        .any(|it| name == it)
                }));
                command
                    .args(["sh", "-c", include_str!("testbed.sh"), "testbed"])
                    .args([tarball, root, downloads])
                    .args([words(&gpu.devices), words(&gpu.libraries)])
                    .args([&gpu.driver_packages.join(" "), "autopkgtest"])
                    .args(arguments)
                    .args(["--", "chroot"])
                    .arg(root);
                command
            }
        }
    }
}

/// The tests and packages, copied to where autopkgtest may link and read them.
pub struct Session {
    testbed: Testbed,
    folder: tempfile::TempDir,
    arguments: Vec<OsString>,
}

impl Session {
    /// `options` go to autopkgtest as they are.
    pub fn new(
        testbed: Testbed,
        tree: &TestTree,
        debs: &[Deb],
        options: Vec<String>,
    ) -> Result<Self> {
        // Not `TMPDIR`: autopkgtest splits the testbed's path at spaces.
        let folder = tempfile::Builder::new()
            .prefix("debflavor-")
            .tempdir_in("/tmp");
        let folder = folder.doing("create a folder in", Path::new("/tmp"))?;
        let mut arguments: Vec<OsString> = options.into_iter().map(OsString::from).collect();
        let debs = debs.iter().filter(|deb| !deb.name.ends_with("-dbgsym"));
        for (index, deb) in debs.enumerate() {
            let copy = folder.path().join(format!("{index}.deb"));
            std::fs::copy(&deb.path, &copy).doing("copy", &deb.path)?;
            arguments.push(copy.into());
        }
        tree.write(&folder.path().join("tree"))?;
        arguments.push(folder.path().join("tree").into());
        files::create_dir(&folder.path().join("root"))?;
        Ok(Self {
            testbed,
            folder,
            arguments,
        })
    }

    /// Runs a group's tests. `logs` gets `GROUP.log` and the output of each test.
    pub fn run(&self, group: &Group, logs: &Path) -> Result<Vec<Outcome>> {
        let results = self.folder.path().join("results");
        files::remove(&results)?;
        let mut arguments = vec!["--output-dir".into(), results.clone().into()];
        arguments.extend(
            group
                .test_names()
                .map(|it| format!("--test-name={it}").into()),
        );
        arguments.extend_from_slice(&self.arguments);
        let mut command = self
            .testbed
            .command(&arguments, &self.folder.path().join("root"));

        let log = logs.join(format!("{}.log", group.name()));
        let names: Vec<&str> = group.test_names().collect();
        let activity = ui::Activity::start(format!("Testing {}", names.join(", ")));
        let (mut started, mut seconds) = (Instant::now(), BTreeMap::new());
        let status = command.stream(&log, &mut |line| {
            activity.line(line);
            let event = line.split_once("]: test ");
            match event.and_then(|(_, event)| event.split_once(": ")) {
                Some((_, event)) if event.starts_with("[---") => started = Instant::now(),
                Some((name, event)) if event.ends_with("---]") => {
                    seconds.insert(name.to_owned(), started.elapsed().as_secs_f64());
                }
                _ => {}
            }
        })?;

        let summary = beginning(&results.join("summary"));
        let mut outcomes = Vec::new();
        for test in &group.0 {
            let name = &test.name;
            let mut output = String::new();
            for stream in ["stdout", "stderr"].map(|stream| format!("{name}-{stream}")) {
                if results.join(&stream).exists() {
                    output += &beginning(&results.join(&stream));
                    files::copy(&results.join(&stream), &logs.join(&stream))?;
                }
            }
            let seconds = seconds.get(name).copied().unwrap_or_default();
            outcomes.push(Outcome::read(test, &summary, output, seconds));
        }
        // A test without a verdict means that the testbed failed, and not the packages.
        let outcomes: Option<Vec<Outcome>> = outcomes.into_iter().collect();
        outcomes.ok_or_else(|| {
            let text = std::fs::read_to_string(&log).unwrap_or_default();
            let lines: Vec<&str> = text.lines().collect();
            let last = &lines[lines.len().saturating_sub(12)..];
            process::failed(&tool("autopkgtest"), status, last)
                .hint(format!("the whole log is {}", log.display()))
        })
    }
}

fn beginning(path: &Path) -> String {
    let mut bytes = Vec::new();
    // A file that is not there holds no verdict, which the caller reports.
    let _ = File::open(path).and_then(|file| file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
