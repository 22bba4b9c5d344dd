//! Asking apt what another machine would have to install, without touching this one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::archive::{self, Archive};
use super::deb::Deb;
use super::suite;
use super::supply::Supply;
use super::target::Target;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};

/// Package names and versions.
pub type Selection = BTreeMap<String, String>;

/// apt with a suite's lists, our packages beside them, and another machine's state.
pub struct Solver {
    folder: tempfile::TempDir,
    status: PathBuf,
    /// The arguments that choose them. With none, they are the host's.
    lists: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Solution {
    pub new: Selection,
    /// Packages that the machine has, and of which apt wants another version.
    pub replaced: Selection,
}

/// apt's preferences for these packages, since the archive may have their names in higher versions.
pub fn pins<'a>(debs: impl IntoIterator<Item = &'a Deb>) -> String {
    let pin = |Deb { name, version, .. }: &Deb| {
        format!("Package: {name}\nPin: version {version}\nPin-Priority: 1001\n\n")
    };
    debs.into_iter().map(pin).collect()
}

impl Solver {
    /// With no `status`, the machine has nothing installed.
    pub fn new(status: Option<&Path>, ours: &[Deb], supply: &Supply) -> Result<Self> {
        let architecture = Target::native()?.host;
        let lists = match suite::named(&supply.suite).is_of_this_machine() {
            true if supply.is_suite_alone() => Vec::new(),
            true => archive::host_lists(supply, &architecture)?.arguments(),
            false => Archive::of_supply(supply, &architecture)?.lists.arguments(),
        };
        let folder = files::temporary_dir()?;
        let stanzas = ours.iter().map(|it| it.control_files["control"].trim_end());
        let index =
            String::from_iter(stanzas.map(|it| format!("{it}\nFilename: ours.deb\nSize: 1\n\n")));
        files::write(&folder.path().join("Packages"), index)?;
        files::write(&folder.path().join("preferences"), pins(ours))?;
        let status = std::path::absolute(status.unwrap_or(Path::new("/dev/null")));
        let status = status.doing("find", Path::new("."))?;
        Ok(Self {
            folder,
            status,
            lists,
        })
    }

    fn options(&self) -> Vec<String> {
        let here = self.folder.path().display();
        let own = [
            format!("Dir::State::status={}", self.status.display()),
            format!("Dir::State::extended_states={here}/extended_states"),
            format!("Dir::Etc::preferences={here}/preferences"),
            format!("Dir::Cache::srcpkgcache={here}/sources.bin"),
            format!("Dir::Cache::pkgcache={here}/packages.bin"),
            format!("Dir::Log={here}"),
            "APT::Install-Recommends=false".to_owned(),
            "APT::Sandbox::User=root".to_owned(),
        ];
        [&own.map(|it| format!("-o{it}"))[..], &self.lists].concat()
    }

    /// What it takes to satisfy a `Depends` field.
    pub fn solve(&self, depends: &str) -> Result<Solution> {
        let (options, index) = (self.options(), self.folder.path().join("Packages"));
        let mut command =
            cmd!("apt-get {options...} --with-source {index} --simulate satisfy -- {depends}");
        let output = command.capture()?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let is_preamble = |line: &&str| !line.contains("unmet dependencies");
            let unmet = stdout.lines().skip_while(is_preamble);
            let lines: Vec<&str> = unmet.chain(stderr.lines()).take(15).collect();
            return Err(crate::sys::process::failed(&command, output.status, &lines)
                .note(format!("the target must be able to install: {depends}"))
                .hint(format!("run `apt-get update`; {}", super::supply::ADVICE)));
        }
        let mut solution = Solution::default();
        for line in stdout.lines().filter_map(|line| line.strip_prefix("Inst ")) {
            // `NAME (VERSION ...)`, or `NAME [OLD] (VERSION ...)`.
            let (before, after) = line.split_once(" (").unwrap_or_default();
            let first_word = |text: &str| text.split(' ').next().unwrap_or_default().to_owned();
            let list = match before.contains('[') {
                true => &mut solution.replaced,
                false => &mut solution.new,
            };
            list.insert(first_word(before), first_word(after));
        }
        Ok(solution)
    }

    /// Fetches the .debs. An empty version stands for the one that apt prefers.
    pub fn download(&self, packages: &Selection, folder: &Path) -> Result<()> {
        files::create_dir(folder)?;
        if packages.is_empty() {
            return Ok(());
        }
        let named = packages.iter().map(|(name, version)| match &version[..] {
            "" => name.clone(),
            _ => format!("{name}={version}"),
        });
        let options = self.options();
        let mut download = cmd!("apt-get {options...} download -- {named...}");
        let fetched = download.current_dir(folder).run();
        fetched.map_err(|error| error.hint("if files are gone, run `apt-get update`"))
    }
}
