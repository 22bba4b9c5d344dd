//! Running the real autopkgtest, in a testbed of ours or through one of its own servers.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::Outcome;
use super::control::{Group, Test};
use super::test_tree::TestTree;
use super::throwaway::{self, Ours, Throwaway};
use crate::debian::deb::Deb;
use crate::sys::error::Result;
use crate::sys::process::{self, Run, cmd, tool};
use crate::sys::{files, ui};

/// How much of a test's output the reports keep. The logs have all of it.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub enum Testbed {
    Throwaway(Box<Throwaway>),
    /// An autopkgtest virtualisation server and its arguments.
    Server(Vec<String>),
}

/// The tests and packages, copied to where autopkgtest may link and read them.
pub struct Session {
    testbed: Testbed,
    folder: tempfile::TempDir,
    options: Vec<String>,
    ours: Ours,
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
        let folder = files::temporary_dir_in(Path::new("/tmp"))?;
        tree.write(&folder.path().join("tree"))?;
        files::write(
            &folder.path().join("control"),
            tree.control_without_depends(),
        )?;
        files::create_dir(&folder.path().join("root"))?;
        Ok(Self {
            ours: Ours::copy(debs, folder.path().join("ours"))?,
            testbed,
            folder,
            options,
        })
    }

    /// autopkgtest for a group. In a testbed that `is_prepared`, it has nothing left to install.
    fn command(&self, group: &Group, is_prepared: bool) -> Result<Command> {
        let path = |name| self.folder.path().join(name);
        let (results, tree, root) = (path("results"), path("tree"), path("root"));
        let names = group.test_names().map(|it| format!("--test-name={it}"));
        let packages = match is_prepared {
            true => vec!["--override-control".into(), path("control")],
            false => self.ours.files.clone(),
        };
        let options = &self.options;
        let mut autopkgtest = cmd!(
            "autopkgtest --output-dir {results} {names...} {options...} {packages...} {tree} --"
        );
        match &self.testbed {
            Testbed::Server(server) => {
                autopkgtest.args(server);
                Ok(autopkgtest)
            }
            Testbed::Throwaway(testbed) => {
                let test = group.0.first().filter(|_| is_prepared);
                Ok(testbed.around(
                    autopkgtest.arg("chroot").arg(&root),
                    &root,
                    &self.ours,
                    test,
                ))
            }
        }
    }

    /// Runs a group's tests. `logs` gets `GROUP.log` and the output of each test.
    pub fn run(&self, group: &Group, logs: &Path, activity: &ui::Activity) -> Result<Vec<Outcome>> {
        let results = self.folder.path().join("results");
        files::remove(&results)?;
        let log = logs.join(format!("{}.log", group.name()));
        let (mut started, mut seconds) = (Instant::now(), BTreeMap::new());
        let mut follow = |line: &str| {
            activity.line(line);
            let event = line.split_once("]: test ");
            match event.and_then(|(_, event)| event.split_once(": ")) {
                Some((_, event)) if event.starts_with("[---") => started = Instant::now(),
                Some((name, event)) if event.ends_with("---]") => {
                    seconds.insert(name.to_owned(), started.elapsed().as_secs_f64());
                }
                _ => {}
            }
        };
        let is_known = |it: &Test| !it.has_further_depends && !it.depends.is_empty();
        let is_prepared =
            matches!(self.testbed, Testbed::Throwaway(_)) && group.0.iter().all(is_known);
        let mut status = self
            .command(group, is_prepared)?
            .stream(&log, &mut follow)?;
        // Whatever stood in the way, autopkgtest gets a fresh root, installs by itself, and judges.
        if status.code() == Some(throwaway::NOT_PREPARED) && is_prepared {
            files::copy(&log, &log.with_extension("prepare.log"))?;
            status = self.command(group, false)?.stream(&log, &mut follow)?;
        }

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
            process::failed_at_end(&tool("autopkgtest"), status, &text)
                .hint(format!("the whole log is {}", log.display()))
        })
    }
}

/// A file that is not there holds no verdict, which the caller reports.
fn beginning(path: &Path) -> String {
    files::read_lossy(path, MAX_OUTPUT_BYTES).unwrap_or_default()
}
