//! A suite of the archive, seen through the cache. Nothing is installed.

mod find;
mod index;
mod key;
pub mod kit;
pub mod lists;
mod paths;
pub mod sources;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

pub use self::index::{Index, Package};
use self::kit::Verified;
use self::lists::Lists;
use self::sources::Sources;
use super::deb::Deb;
use super::suite::{self, Calendar};
use super::supply::Supply;
use crate::sys::error::{Error, Place, Result, suggest};
use crate::sys::files::{self, IoContext};
use crate::sys::process::Run;
use crate::sys::text::sha256;
use crate::sys::{signals, system, ui};

const CONTENTS_FAILURE: &str = "contents-failure";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Archive {
    pub suite: String,
    pub architecture: String,
    pub index: Index,
    pub lists: Lists,
    /// The packages of further repositories.
    further: BTreeSet<String>,
}

/// Refuses a suite that neither distro-info nor this host knows.
pub fn check_suite(name: &str) -> Result<()> {
    let calendar = Calendar::of_host();
    let is_hosts = || {
        name == suite::of_this_machine() || Sources::of_host().is_ok_and(|it| it.has_suite(name))
    };
    if calendar.find(name).is_some() || suite::is_name(name) && is_hosts() {
        return Ok(());
    }
    let (shown, package) = (name.escape_debug(), suite::PACKAGE);
    Err(match calendar.is_empty() && suite::is_name(name) {
        true => Error::host(format!(
            "this host lacks {package}, and so knows no suite `{shown}`"
        ))
        .hint(format!("run: {}", super::apt::install_command(&[package]))),
        false => Error::input(format!("there is no suite `{shown}`"))
            .note(format!(
                "suites come from {package}, which must be upgraded to know a new release"
            ))
            .hint(suggest(name, calendar.names())),
    })
}

/// The same, after installing distro-info if asked. That is read once, so this comes before any plan.
pub fn require_suite(name: &str, install: bool) -> Result<()> {
    if install {
        super::apt::require(&[suite::PACKAGE], true)?;
    }
    check_suite(name)
}

/// It is no error, since a profile may name a release that is newer than this host's distro-info.
pub fn warn_of_unknown_suites(named: &[(String, Place)]) {
    let calendar = Calendar::of_host();
    for (name, place) in named {
        if !calendar.is_empty() && check_suite(name).is_err() {
            ui::warn(format!(
                "{place}: this host knows no suite `{name}`, so this applies to none; {}",
                suggest(name, calendar.names())
            ));
        }
    }
}

/// The lists of all the host's sources, with what a supply adds to them. The host's apt is left as it is.
pub fn host_lists(supply: &Supply, architecture: &str) -> Result<Lists> {
    let (sources, vendor) = (Sources::of_host()?, suite::named(&supply.suite).vendor);
    let mut text = sources.all(&vendor, &supply.components)?;
    for verified in Verified::all(supply, architecture)? {
        if !sources.has(&verified.repository.uri, &verified.repository.suite) {
            text += &verified.on_host();
        }
    }
    let name = format!("host.{architecture}.{:.12}", sha256(&text));
    let lists = Lists::apart(
        system::cache_dir()?.join("archive").join(name),
        architecture,
    );
    let _lock = lists.lock()?;
    super::apt::go_on_after(lists.update(
        &text,
        "Fetching the lists of the host's and the further sources",
    ));
    Ok(lists)
}

/// The line of apt's that tells most, or else the message.
pub fn cause(error: &Error) -> String {
    let mut lines = error.message().lines();
    let line = lines.clone().find_map(|it| Some(it.split_once("| E: ")?.1));
    line.or(lines.next()).unwrap_or_default().to_owned()
}

impl Archive {
    /// One suite by itself. Its list of packages is fetched, unless it is fresh.
    pub fn open(name: &str, architecture: &str) -> Result<Self> {
        Self::of(&Supply::of(name), &[name.to_owned()], architecture)
    }

    /// All that a build draws on.
    pub fn of_supply(supply: &Supply, architecture: &str) -> Result<Self> {
        let suite = suite::named(&supply.suite);
        let names = [suite.base(), suite.pockets.clone()].concat();
        let mut archive = Self::of(supply, &names, architecture)?;
        suite.pockets.last().inspect(|it| archive.lists.prefer(it));
        Ok(archive)
    }

    fn of(supply: &Supply, names: &[String], architecture: &str) -> Result<Self> {
        suite::check_name(&supply.suite)?;
        let (sources, suite) = (Sources::of_host()?, suite::named(&supply.suite));
        let (mut stanzas, mut contents, mut further) =
            (String::new(), String::new(), BTreeSet::new());
        for verified in Verified::all(supply, architecture)? {
            stanzas += &verified.on_host();
            contents += &verified.contents()?;
            further.extend(verified.package_names()?);
        }
        let identity = (
            sources.fingerprint(&suite.vendor)?,
            names,
            &supply.components,
            &stanzas,
        );
        let name = format!(
            "{}.{architecture}.{:.12}",
            names[0],
            sha256(format!("{identity:?}"))
        );
        let lists = Lists::apart(
            system::cache_dir()?.join("archive").join(name),
            architecture,
        );
        let (index, seen) = (lists.folder.join("index"), lists.folder.join("further"));
        let is_current = || {
            lists::is_fresh(&index) && std::fs::read_to_string(&seen).is_ok_and(|it| it == contents)
        };
        if !is_current() {
            let _lock = lists.lock()?;
            if !is_current() {
                let own = names
                    .iter()
                    .map(|it| sources.of_suite(&suite, it, &supply.components));
                let title = format!("Fetching the lists of {} into the cache", supply.suite);
                lists.update(&(own.collect::<Result<String>>()? + &stanzas), &title)?;
                files::remove(&lists.folder.join(CONTENTS_FAILURE))?;
                let mut listing = lists.apt("apt-cache");
                listing.args(
                    suite
                        .pockets
                        .last()
                        .filter(|it| names.contains(it))
                        .map(|it| format!("-t={it}")),
                );
                files::write(&index, Index::condense(&listing.arg("dumpavail").read()?).0)?;
                files::write(&seen, &contents)?;
            }
        }
        Ok(Self {
            suite: supply.suite.clone(),
            architecture: architecture.to_owned(),
            index: Index(std::fs::read_to_string(&index).doing("read", &index)?),
            lists,
            further,
        })
    }

    /// Whether programs are built with it. A vendor's names and sections do not tell, so all of those count.
    pub fn is_for_development(&self, package: &Package) -> bool {
        package.is_for_development() || self.further.contains(package.name)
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

    /// The fields of one of its packages.
    pub fn describe(&self, name: &str) -> Result<Option<Deb>> {
        let mut show = self.lists.apt("apt-cache");
        let shown = self.index.get(name).map(|it| {
            show.args(["show", "--"])
                .arg(format!("{name}={}", it.version))
                .read()
        });
        Ok(shown.transpose()?.and_then(|it| Deb::described(&it)))
    }

    /// Fetches Contents, and returns the lock on them.
    fn lock_contents(&self) -> Result<std::fs::File> {
        let lock = self.lists.lock()?;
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
        Ok(lock)
    }

    /// The packages that ship a file with one of these ends to its path, each after that path.
    pub fn holders(&self, ends: &[String]) -> Result<Vec<(PathBuf, String)>> {
        let _lock = self.lock_contents()?;
        let marks = Vec::from_iter(ends.iter().map(|it| format!("/{it}")));
        let rows = self.lists.search(&marks)?.into_iter();
        let mut rows = Vec::from_iter(rows.map(|(path, name)| (PathBuf::from(path), name)));
        rows.retain(|(path, _)| ends.iter().any(|it| path.ends_with(it)));
        Ok(rows)
    }
}
