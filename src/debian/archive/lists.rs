//! apt with the host's settings and keys, and with lists of its own in the cache.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd, tool};
use crate::sys::text::sha256;

const SOURCES: &str = "suite.sources";
const FRESH_FOR: Duration = Duration::from_secs(24 * 3600);

/// The host's hooks would act on the host. Contents are what apt-file reads.
const CONFIGURATION: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::Contents-deb;
APT::Get::List-Cleanup "false";
Acquire::Languages "none";
Acquire::Retries "2";
Debug::NoLocking "true";
APT::Sandbox::User "root";
"#;

const CONTENTS: [&str; 4] = [
    "MetaKey=$(COMPONENT)/Contents-$(ARCHITECTURE)",
    "ShortDescription=Contents-$(ARCHITECTURE)",
    "Description=$(RELEASE)/$(COMPONENT) $(ARCHITECTURE) Contents",
    "KeepCompressed=true",
];

pub struct Lists {
    pub folder: PathBuf,
    /// apt's `-o` options, which choose the sources.
    options: Vec<String>,
}

/// Whether a file was written within the last day.
pub fn is_fresh(path: &Path) -> bool {
    let written = path.metadata().and_then(|it| it.modified());
    written.is_ok_and(|it| it.elapsed().is_ok_and(|age| age < FRESH_FOR))
}

impl Lists {
    pub fn new(folder: PathBuf, options: Vec<String>) -> Self {
        Self { folder, options }
    }

    /// Lists that know no sources but those given to `update`, and no installed package.
    pub fn apart(folder: PathBuf, architecture: &str) -> Self {
        let options = [
            format!("Dir::Etc::SourceList={}", folder.join(SOURCES).display()),
            format!("APT::Architecture={architecture}"),
            format!("APT::Architectures={architecture}"),
            "Dir::Cache::pkgcache=pkgcache.bin".to_owned(),
            "Dir::Etc::SourceParts=/dev/null".to_owned(),
            "Dir::Etc::Preferences=/dev/null".to_owned(),
            "Dir::Etc::PreferencesParts=/dev/null".to_owned(),
            "Dir::State::status=/dev/null".to_owned(),
            "APT::Update::Error-Mode=any".to_owned(),
        ];
        Self::new(folder, options.into())
    }

    /// Packages come from this suite where it has newer ones.
    pub fn prefer(&mut self, suite: &str) {
        self.options.push(format!("APT::Default-Release={suite}"));
    }

    /// Fetches the lists of these sources, given as deb822. The caller holds the lock.
    pub fn update(&self, sources: &str, title: &str) -> Result<()> {
        files::write(&self.folder.join(SOURCES), sources)?;
        self.apt("apt-get")
            .arg("update")
            .run_logged(title, &self.log())
    }

    /// The arguments that give another apt just these lists.
    pub fn arguments(&self) -> Vec<String> {
        let lists = format!("Dir::State::Lists={}/lists", self.folder.display());
        let is_of_lists = |it: &&String| {
            ["Dir::Etc::Source", "APT::Default"]
                .iter()
                .any(|start| it.starts_with(start))
        };
        let options = self.options.iter().filter(is_of_lists).chain([&lists]);
        options.map(|it| format!("-o{it}")).collect()
    }

    /// Keeps other runs from updating the lists.
    pub fn lock(&self) -> Result<File> {
        files::create_dir(&self.folder.join("lists/partial"))?;
        let lock = files::lock(&self.folder)?;
        files::write(&self.folder.join("apt.conf"), CONFIGURATION)?;
        Ok(lock)
    }

    pub fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    pub fn apt(&self, program: &str) -> Command {
        let (mut command, folder) = (tool(program), self.folder.display());
        command.arg("-c").arg(self.folder.join("apt.conf"));
        command.arg(format!("-oDir::State::Lists={folder}/lists"));
        command.arg(format!("-oDir::Cache={folder}"));
        command.args(self.options.iter().map(|it| format!("-o{it}")));
        command
    }

    fn apt_with_contents(&self) -> Command {
        let mut command = self.apt("apt-get");
        command
            .args(CONTENTS.map(|it| format!("-oAcquire::IndexTargets::deb::Contents-deb::{it}")));
        command
    }

    /// Fetches the lists with Contents, unless they are fresh. The caller holds the lock.
    pub fn update_contents(&self, title: &str) -> Result<()> {
        let stamp = self.folder.join("updated");
        if is_fresh(&stamp) {
            return Ok(());
        }
        let mut update = self.apt_with_contents();
        update.arg("update").run_logged(title, &self.log())?;
        files::remove(&self.folder.join("found"))?;
        files::write(&stamp, "")
    }

    /// Each path in Contents that holds one of the marks, in any letter case, with a package that
    /// ships it. The caller holds the lock.
    pub fn search(&self, marks: &[String]) -> Result<Vec<(String, String)>> {
        let marks = marks.join("\n");
        let known = self.folder.join("found").join(sha256(&marks));
        if !known.exists() {
            let mut targets = self.apt_with_contents();
            targets.args(["indextargets", "--format", "$(FILENAME)"]);
            let lists = targets.arg("Identifier: Contents-deb").read()?;
            let script = r#"set -o pipefail; marks=$1; shift
                [ $# = 0 ] || /usr/lib/apt/apt-helper cat-file "$@" | { grep -iF -e "$marks" || [ $? = 1 ]; }"#;
            let lists = lists.lines();
            let mut search = cmd!("bash -c {script} bash {marks} {lists...}");
            files::write(&known, search.env("LC_ALL", "C").read()?)?;
        }
        Ok(rows(&files::read_lossy(&known, u64::MAX)?))
    }
}

/// Each path in some lines of Contents, with each package that ships it.
pub fn rows(lines: &str) -> Vec<(String, String)> {
    let rows = lines.lines().filter_map(|it| it.rsplit_once([' ', '\t']));
    let pairs = rows.flat_map(|(path, packages)| {
        let names = packages.split(',').filter_map(|it| it.rsplit('/').next());
        names.map(|name| (path.trim_end().to_owned(), name.to_owned()))
    });
    pairs.collect()
}
