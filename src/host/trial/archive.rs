//! A private view of the apt archive: which package holds a file, and that package's .deb.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::error::Result;
use crate::host::process::{Run, tool};
use crate::host::{files, system};
use crate::upstream::diagnosis::Need;

const FRESH_FOR: Duration = Duration::from_secs(24 * 3600);

/// The host's hooks would act on the host. Contents are what apt-file reads.
const CONFIGURATION: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
APT::Sandbox::User "root";
Acquire::IndexTargets::deb::Contents-deb {
  MetaKey "$(COMPONENT)/Contents-$(ARCHITECTURE)";
  ShortDescription "Contents-$(ARCHITECTURE)";
  Description "$(RELEASE)/$(COMPONENT) $(ARCHITECTURE) Contents";
  KeepCompressed "true";
};
"#;

#[derive(Default)]
pub struct Archive(OnceCell<(PathBuf, File)>);

impl Archive {
    /// Fetches the lists on first use, unless they are fresh.
    fn folder(&self) -> Result<&Path> {
        if self.0.get().is_none() {
            let folder = system::cache_dir()?.join("apt").join(system::suite());
            files::create_dir(&folder.join("lists/partial"))?;
            let lock = files::lock(&folder)?;
            let stamp = folder.join("updated");
            let age = stamp
                .metadata()
                .and_then(|it| it.modified())
                .ok()
                .and_then(|it| it.elapsed().ok());
            files::write(&folder.join("apt.conf"), CONFIGURATION)?;
            if age.is_none_or(|it| it > FRESH_FOR) {
                // One source that cannot be reached must not stop us; a real lack shows later.
                let updated = apt("apt-get", &folder)
                    .arg("update")
                    .run_logged("Fetching apt's lists into the cache", &folder.join("log"));
                updated.map_or(Ok(()), |()| files::write(&stamp, ""))?;
            }
            let _ = self.0.set((folder, lock));
        }
        Ok(self.0.get().map_or(Path::new(""), |it| &it.0))
    }

    /// The .debs that apt would install to meet the relations on this host.
    pub fn download(&self, relations: &[String], into: &Path) -> Result<Vec<PathBuf>> {
        files::create_dir(&into.join("partial"))?;
        let wanted = relations.join(", ");
        let mut get = apt("apt-get", self.folder()?);
        get.arg(format!("-oDir::Cache::archives={}", into.display()));
        get.args([
            "satisfy",
            "--download-only",
            "--yes",
            "--no-install-recommends",
            "--",
            &wanted,
        ]);
        get.run_logged(
            &format!("Borrowing {wanted} for the trial; nothing is installed"),
            &self.folder()?.join("log"),
        )?;
        files::list_with_extension(into, "deb")
    }

    /// For each need, the packages that meet it, each with its distance from the usual place.
    pub fn holders(&self, needs: &[Need], multiarch: &str) -> Result<Vec<Vec<(usize, String)>>> {
        if needs.is_empty() {
            return Ok(Vec::new());
        }
        let mut targets = apt("apt-get", self.folder()?);
        let lists = targets
            .args([
                "indextargets",
                "--format",
                "$(FILENAME)",
                "Identifier: Contents-deb",
            ])
            .read()?;
        let marks: Vec<String> = needs.iter().map(Need::mark).collect();
        let script =
            r#"marks=$1; shift; /usr/lib/apt/apt-helper cat-file "$@" | grep -iF -e "$marks""#;
        let mut search = tool("sh");
        search
            .env("LC_ALL", "C")
            .args(["-c", script, "sh", &marks.join("\n")])
            .args(lists.lines());
        let found = search.capture()?.stdout;
        let mut holders = vec![Vec::new(); needs.len()];
        for (path, packages) in String::from_utf8_lossy(&found)
            .lines()
            .filter_map(|it| it.rsplit_once(' '))
        {
            for (need, holders) in needs.iter().zip(&mut holders) {
                let Some(distance) = need.distance(path.trim_end(), multiarch) else {
                    continue;
                };
                holders.extend(
                    packages
                        .split(',')
                        .map(|it| (distance, crate::upstream::file_name(it).to_owned())),
                );
            }
        }
        Ok(holders)
    }
}

fn apt(program: &str, folder: &Path) -> Command {
    let mut command = tool(program);
    command.arg("-c").arg(folder.join("apt.conf"));
    command.arg(format!(
        "-oDir::State::Lists={}",
        folder.join("lists").display()
    ));
    command.arg(format!("-oDir::Cache={}", folder.display()));
    command
}
