//! A suite of the archive, seen through the cache. Nothing is installed.

mod index;
pub mod lists;
mod sources;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

pub use self::index::{Index, Package};
use self::lists::Lists;
use self::sources::Sources;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::Run;
use crate::sys::{signals, system};

const CONTENTS_FAILURE: &str = "contents-failure";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Archive {
    pub suite: String,
    pub architecture: String,
    pub index: Index,
    lists: Lists,
}

pub fn is_suite_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_allowed)
}

/// The line of apt's that tells most, or else the message.
pub fn cause(error: &Error) -> String {
    let mut lines = error.message().lines();
    let line = lines.clone().find_map(|it| Some(it.split_once("| E: ")?.1));
    line.or(lines.next()).unwrap_or_default().to_owned()
}

impl Archive {
    /// Fetches the suite's list of packages, unless it is fresh.
    pub fn open(suite: &str, architecture: &str) -> Result<Self> {
        if !is_suite_name(suite) {
            return Err(Error::input(format!("`{suite}` is no name of a suite")));
        }
        let sources = Sources::of_host()?;
        let name = format!("{suite}.{architecture}.{}", sources.fingerprint()?);
        let folder = system::cache_dir()?.join("archive").join(name);
        let (source, index) = (folder.join("suite.sources"), folder.join("index"));
        let options = [
            format!("Dir::Etc::SourceList={}", source.display()),
            format!("APT::Architecture={architecture}"),
            format!("APT::Architectures={architecture}"),
            "Dir::Cache::pkgcache=pkgcache.bin".to_owned(),
            "Dir::Etc::SourceParts=/dev/null".to_owned(),
            "Dir::Etc::Preferences=/dev/null".to_owned(),
            "Dir::Etc::PreferencesParts=/dev/null".to_owned(),
            "Dir::State::status=/dev/null".to_owned(),
            "APT::Update::Error-Mode=any".to_owned(),
        ];
        let lists = Lists::new(folder, options.into());
        if !lists::is_fresh(&index) {
            let _lock = lists.lock()?;
            if !lists::is_fresh(&index) {
                files::write(&source, sources.of_suite(suite)?)?;
                let title = format!("Fetching the lists of {suite} into the cache");
                let mut update = lists.apt("apt-get");
                update.arg("update").run_logged(&title, &lists.log())?;
                files::remove(&lists.folder.join(CONTENTS_FAILURE))?;
                let available = lists.apt("apt-cache").arg("dumpavail").read()?;
                files::write(&index, Index::condense(&available).0)?;
            }
        }
        Ok(Self {
            suite: suite.to_owned(),
            architecture: architecture.to_owned(),
            index: Index(std::fs::read_to_string(&index).doing("read", &index)?),
            lists,
        })
    }

    /// Where something that is made from this suite is kept. Each use keeps it for another month.
    pub fn place(&self, kind: &str, name: &str) -> Result<PathBuf> {
        let folder = self.lists.folder.join(kind);
        let path = folder.join(name);
        if let Ok(known) = std::fs::File::open(&path) {
            let _ = known.set_modified(SystemTime::now());
            return Ok(path);
        }
        files::create_dir(&folder)?;
        for other in files::list(&folder)? {
            let used = other.metadata().and_then(|it| it.modified());
            if used.is_ok_and(|it| it.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                files::remove(&other)?;
            }
        }
        Ok(path)
    }

    /// The packages' .debs, which apt has checked against the signed lists.
    pub fn download(&self, packages: &[Package]) -> Result<Vec<PathBuf>> {
        let place = |it: &Package| self.place("debs", &format!("{}.deb", it.file_stem()));
        let paths = packages.iter().map(place).collect::<Result<Vec<_>>>()?;
        if paths.iter().all(|it| it.exists()) {
            return Ok(paths);
        }
        let _lock = self.lists.lock()?;
        let lacking = Vec::from_iter(packages.iter().zip(&paths).filter(|it| !it.1.exists()));
        if lacking.is_empty() {
            return Ok(paths);
        }
        let scratch = self.lists.folder.join("download");
        files::remove(&scratch)?;
        files::create_dir(&scratch)?;
        let mut get = self.lists.apt("apt-get");
        get.current_dir(&scratch).args(["download", "--"]);
        for (package, _) in &lacking {
            get.arg(format!("{}={}", package.name, package.version));
        }
        let names = crate::sys::text::some_of(lacking.iter().map(|it| it.0.name));
        let title = format!("Fetching {names} of {} into the cache", self.suite);
        get.run_logged(&title, &self.lists.log())?;
        for file in files::list(&scratch)? {
            let name = file.file_name().unwrap_or_default().display().to_string();
            let own = name.split('_').next();
            if let Some((_, path)) = lacking.iter().find(|it| own == Some(it.0.name)) {
                std::fs::rename(&file, path).doing("write", path)?;
            }
        }
        Ok(paths)
    }

    /// The packages that ship a file with one of these ends to its path, each after that path.
    pub fn holders(&self, ends: &[String]) -> Result<Vec<(PathBuf, String)>> {
        let _lock = self.lists.lock()?;
        // They are large, so ones that do not match the Release file are not fetched again before it is.
        let failure = self.lists.folder.join(CONTENTS_FAILURE);
        if let Ok(message) = std::fs::read_to_string(&failure) {
            return Err(Error::host(message));
        }
        let title = format!("Fetching the Contents of {} into the cache", self.suite);
        if let Err(error) = self.lists.update_contents(&title) {
            signals::check()?;
            if error.message().contains("Mirror sync in progress") {
                files::write(&failure, error.message())?;
            }
            return Err(error);
        }
        let marks = Vec::from_iter(ends.iter().map(|it| format!("/{it}")));
        let rows = self.lists.search(&marks)?.into_iter();
        let mut rows = Vec::from_iter(rows.map(|(path, name)| (PathBuf::from(path), name)));
        rows.retain(|(path, _)| ends.iter().any(|it| path.ends_with(it)));
        Ok(rows)
    }
}
