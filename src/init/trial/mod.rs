//! Trial builds of an upstream in a scratch folder. They change neither the tree nor the host.

mod archive;
pub mod cargo;
pub mod cmake;
mod ctest;
mod evidence;
mod harvest;
mod headers;
pub mod packaging;
mod sysroot;
pub mod tree;

use std::path::{Path, PathBuf};
use std::process::Command;

use super::diagnosis;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::Run;
use crate::sys::ui;
use sysroot::Sysroot;

/// A copy of the source with its patches applied, and the packages borrowed for it.
pub struct Trial {
    scratch: tempfile::TempDir,
    /// The source's files, relative to it.
    sources: Vec<String>,
    sysroot: Sysroot,
}

/// What a child printed, and whether it succeeded.
struct Outcome {
    is_success: bool,
    log: String,
}

impl Trial {
    pub fn new() -> Result<Self> {
        let scratch = files::plain_temporary_dir()?;
        let sources = tree::copy_patched(&scratch.path().join("source"))?;
        let sysroot = Sysroot::new(scratch.path().join("root"))?;
        Ok(Self {
            scratch,
            sources,
            sysroot,
        })
    }

    /// Makes these packages or relations available to the builds, if the host lacks them.
    pub fn borrow(&mut self, relations: &[String]) -> Result<bool> {
        self.sysroot.borrow(relations)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn run(&self, title: &str, command: &mut Command) -> Result<Outcome> {
        let (activity, mut log) = (ui::Activity::start(title), String::new());
        let status = command.stream(&self.path("log"), &mut |line| {
            activity.line(line);
            log.extend([line, "\n"]);
        })?;
        Ok(Outcome {
            is_success: status.success(),
            log,
        })
    }

    /// The error for a build that nothing mends. Its log outlives the scratch folder.
    fn failure(&self, what: &str, log: &str) -> Error {
        let own = format!("{}/", self.path("source").display());
        let lines: String = diagnosis::telling_lines(log)
            .iter()
            .map(|it| format!("\n  | {}", it.replace(&own, "")))
            .collect();
        let error = Error::host(format!(
            "upstream's source does not {what}, and no package or flag that was tried mends it{lines}"
        ));
        let kept = crate::sys::system::cache_dir()
            .map(|it| it.join("init.log"))
            .and_then(|it| files::write(&it, log).map(|()| it));
        let error = kept.iter().fold(error, |error, path| {
            error.note(format!("the whole log is {}", path.display()))
        });
        error.hint("give it options with `-D NAME=VALUE`, or a patch in debian/patches, and run `init` again")
    }
}

fn read_lossy(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&std::fs::read(path).doing("read", path)?).into_owned())
}
