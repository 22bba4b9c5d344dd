//! Packages that a trial build needs and the host lacks, unpacked into a private folder.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{File, read_link};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::{file_name, is_among, text_of};
use crate::debian::archive::lists::Lists;
use crate::debian::contents::Need;
use crate::debian::installed::Installed;
use crate::debian::target::{self, Target};
use crate::debian::{apt, suite};
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, SYSTEM_PATH, cmd, tool};
use crate::sys::system;

pub struct Sysroot {
    root: PathBuf,
    pub multiarch: String,
    /// Those of the host's own sources, with their lock.
    lists: OnceCell<(Lists, File)>,
    installed: Installed,
    pub(super) asked: BTreeSet<String>,
    unpacked: BTreeSet<PathBuf>,
    /// The package of each unpacked file, by its path on a host that has it.
    owners: BTreeMap<String, String>,
}

impl Sysroot {
    pub fn new(root: PathBuf) -> Result<Self> {
        let architecture = Target::native()?.build;
        Ok(Self {
            root,
            multiarch: target::multiarch(&architecture)?.unwrap_or_default(),
            lists: OnceCell::new(),
            installed: Installed::read(&architecture)?,
            asked: BTreeSet::new(),
            unpacked: BTreeSet::new(),
            owners: BTreeMap::new(),
        })
    }

    /// Fetches the lists on first use, unless they are fresh.
    fn lists(&self) -> Result<&Lists> {
        if let Some((lists, _)) = self.lists.get() {
            return Ok(lists);
        }
        let cache = system::cache_dir()?.join("apt");
        let lists = Lists::new(cache.join(suite::of_this_machine()), Vec::new());
        let lock = lists.lock()?;
        // One source that cannot be reached must not stop us; a real lack shows later.
        let title = "Fetching apt's lists into the cache";
        // With Contents that do not match, apt keeps none of a source's lists.
        if lists.update_contents(title).is_err() {
            let _ = lists
                .apt("apt-get")
                .arg("update")
                .run_logged(title, &lists.log());
        }
        Ok(&self.lists.get_or_init(|| (lists, lock)).0)
    }

    /// Unpacks what apt would install for the relations. Tells whether any was new, and unmet by the host.
    pub fn satisfy(&mut self, relations: &[String]) -> Result<bool> {
        let mut unmet = self.installed.unmet(relations);
        unmet.retain(|it| self.asked.insert((*it).to_owned()));
        if unmet.is_empty() {
            return Ok(false);
        }
        let (wanted, debs) = (unmet.join(", "), self.root.with_extension("debs"));
        files::create_dir(&debs.join("partial"))?;
        let mut get = self.lists()?.apt("apt-get");
        get.arg(format!("-oDir::Cache::archives={}", debs.display()));
        get.args(["satisfy", "--download-only", "--yes"]);
        get.args(["--no-install-recommends", "--", &wanted]);
        let title = format!("Unpacking {wanted} for the trial; nothing is installed");
        let hint = format!("install it instead: {}", apt::install_command(&unmet));
        let fetched = get.run_logged(&title, &self.lists()?.log());
        fetched.map_err(|error| error.hint(hint))?;

        let [on_host, here] = self.library_folders();
        files::create_dir(&here)?;
        for deb in files::list_with_extension(&debs, "deb")? {
            if self.unpacked.insert(deb.clone()) {
                self.unpack(&deb)?;
            }
        }
        // Unpacked links and CMake configs name libraries that the host may have already.
        for library in files::list(&on_host)? {
            let name = library.file_name().unwrap_or_default();
            if name.to_string_lossy().contains(".so.") {
                let _ = symlink(&library, here.join(name));
            }
        }
        Ok(true)
    }

    fn unpack(&mut self, deb: &Path) -> Result<()> {
        let (name, root) = (deb.to_string_lossy(), &self.root);
        let package = file_name(&name).split('_').next().unwrap_or_default();
        // An upgrade of these would have the host's programs load half of another C library.
        if is_among(package, "libc6 libc6-dev libc-dev-bin libc-bin") {
            return Ok(());
        }
        let listing = cmd!("dpkg-deb --vextract {deb} {root}").read()?;
        let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
        for path in listing.lines().filter(|it| !it.ends_with('/')) {
            let path = path.trim_start_matches('.');
            let here = inside(Path::new(path));
            match read_link(&here) {
                Ok(target) if target.is_absolute() && !target.exists() => {
                    files::remove(&here)?;
                    symlink(inside(&target), &here).doing("link", &here)?;
                }
                Err(_) if path.ends_with(".pc") => {
                    let prefix = format!("={}/usr", root.display());
                    files::write(&here, text_of(&here).replace("=/usr", &prefix))?;
                }
                _ => {}
            }
            self.owners.insert(path.to_owned(), package.to_owned());
        }
        Ok(())
    }

    /// The needs that some package meets, each with the likeliest one.
    pub fn suppliers(&self, needs: &[Need]) -> Result<Vec<(Need, String)>> {
        if needs.is_empty() {
            return Ok(Vec::new());
        }
        let marks = Vec::from_iter(needs.iter().map(Need::mark));
        let lists = self.lists()?;
        let found = lists.search(&marks)?;
        // A part, such as valac-bin, may not work without the package that depends on it.
        let whole = |part: &str| {
            let whole = part.strip_suffix("-bin")?;
            let listing = lists
                .apt("apt-cache")
                .args(["depends", "--important", whole])
                .read()
                .ok()?;
            listing
                .split_whitespace()
                .any(|it| it == part)
                .then(|| whole.to_owned())
        };
        let best = |need: &Need| {
            let placed = found.iter().filter_map(|(path, package)| {
                Some((need.distance(path, &self.multiarch)?, package.as_str()))
            });
            let (_, package) = need.best(&Vec::from_iter(placed))?;
            Some((need.clone(), whole(package).unwrap_or(package.to_owned())))
        };
        Ok(needs.iter().filter_map(best).collect())
    }

    /// The paths under which dpkg may know a file. A bare name is a .pc file's or a library's.
    fn spellings(&self, path: &str) -> Vec<String> {
        if !path.starts_with('/') {
            let inner = path.ends_with(".pc").then_some("pkgconfig/");
            let name = format!("{}{path}", inner.unwrap_or_default());
            let folders = [&format!("lib/{}", self.multiarch), "lib", "share"];
            return folders.map(|it| format!("/usr/{it}/{name}")).into();
        }
        // Programs are built against a library through its link, which another package holds.
        let link = path.split_once(".so.").map(|it| format!("{}.so", it.0));
        let path = link
            .as_deref()
            .filter(|it| Path::new(it).exists())
            .unwrap_or(path);
        // An alternative belongs to no package, but the next link on its way does.
        let next = |link: &PathBuf| read_link(link).ok().filter(|it| it.is_absolute());
        let links = std::iter::successors(Some(PathBuf::from(path)), next).take(4);
        let (root, mut spellings) = (self.root.to_string_lossy(), Vec::new());
        for link in links.chain(Path::new(path).canonicalize()) {
            let link = Path::new("/").join(crate::debian::deb::resolve(Path::new(""), &link));
            let link = link.to_string_lossy();
            let plain = link.trim_start_matches(root.as_ref());
            let unmerged = plain.strip_prefix("/usr").map(str::to_owned);
            spellings.extend([plain.to_owned(), unmerged.unwrap_or(format!("/usr{plain}"))]);
        }
        crate::sys::text::distinct(spellings)
    }

    /// The package of each of these files, on the host or in here.
    pub fn owners(&self, paths: &BTreeSet<String>) -> Result<BTreeMap<String, String>> {
        let mut on_host = Vec::from_iter(paths.iter().flat_map(|it| self.spellings(it)));
        on_host.retain(|it| Path::new(it).is_file());
        let mut known = BTreeMap::new();
        for batch in on_host.chunks(1000) {
            let listing = cmd!("dpkg-query --search -- {batch...}").capture()?.stdout;
            let listing = String::from_utf8_lossy(&listing);
            let lines = listing.lines().filter(|it| !it.starts_with("diversion"));
            for (packages, path) in lines.filter_map(|it| it.split_once(": ")) {
                let first = packages.split([':', ',']).next().unwrap_or_default();
                known.insert(path.to_owned(), first.to_owned());
            }
        }
        let owner = |path: &String| known.get(path).or(self.owners.get(path)).cloned();
        let owned = |it: &String| Some((it.clone(), self.spellings(it).iter().find_map(owner)?));
        Ok(paths.iter().filter_map(owned).collect())
    }

    /// Gives a command a build daemon's environment, in which the unpacked packages are found.
    pub fn enter(&self, command: Command) -> Command {
        match self.owners.is_empty() {
            true => self.with_environment(command),
            false => self.enter_confined(command),
        }
    }

    /// The same. Where namespaces allow, /usr holds those packages too, and cannot be written to.
    pub fn enter_confined(&self, command: Command) -> Command {
        static CAN_MOUNT: OnceLock<bool> = OnceLock::new();
        let confined = |words: Vec<&OsStr>| {
            let mut confined = tool("unshare");
            confined.args((!system::is_root()).then_some("--map-root-user"));
            confined.args([
                "--mount",
                "sh",
                "-ec",
                include_str!("confine.sh"),
                "confine",
            ]);
            let (user, group) = (rustix::process::getuid(), rustix::process::getgid());
            confined
                .arg(&self.root)
                .args([user.as_raw(), group.as_raw()].map(|it| it.to_string()));
            confined.args(words);
            confined
        };
        let works = || confined(vec!["true".as_ref()]).run().is_ok();
        self.with_environment(match CAN_MOUNT.get_or_init(works) {
            true => confined(
                std::iter::once(command.get_program())
                    .chain(command.get_args())
                    .collect(),
            ),
            false => command,
        })
    }

    fn with_environment(&self, mut command: Command) -> Command {
        command.env_clear().env("LC_ALL", "C.UTF-8");
        command.env("HOME", self.root.with_extension("home"));
        self.show_to(&mut command, SYSTEM_PATH);
        command
    }

    /// These packages, and those of the host's that they bring.
    pub fn with_dependencies(&self, packages: &[String]) -> BTreeSet<String> {
        self.installed.forced_closure(packages)
    }

    /// That field of a package on the host or in here.
    pub fn multi_arch(&self, package: &str) -> Option<String> {
        let deb = self
            .unpacked
            .iter()
            .find(|it| file_name(&it.to_string_lossy()).starts_with(&format!("{package}_")));
        let field = match deb {
            Some(deb) => tool("dpkg-deb")
                .arg("--field")
                .arg(deb)
                .arg("Multi-Arch")
                .read(),
            None => tool("dpkg-query")
                .args(["-W", "-f${Multi-Arch}\n", "--", package])
                .read(),
        };
        Some(field.ok()?.lines().next().unwrap_or_default().to_owned())
    }

    /// Whether a package is here only because it was unpacked.
    pub fn has_unpacked(&self, package: &str) -> bool {
        self.owners.values().any(|it| it == package)
    }

    /// Has a command find the unpacked packages, with their programs after those in `path`.
    pub fn show_to(&self, command: &mut Command, path: &str) {
        command.env("PATH", path);
        if self.owners.is_empty() {
            return;
        }
        let (root, arch) = (self.root.display(), &self.multiarch);
        let libraries = format!(
            "{root}/usr/lib/{arch}:{root}/lib/{arch}:{root}/usr/lib:{root}/usr/lib/{arch}/blas:{root}/usr/lib/{arch}/lapack"
        );
        let headers = format!("{root}/usr/include:{root}/usr/include/{arch}");
        // Perl's compiled modules lie in a folder that is named after its version.
        let compiled = files::list(&self.library_folders()[1].join("perl5")).unwrap_or_default();
        let compiled = String::from_iter(compiled.iter().map(|it| format!(":{}", it.display())));
        command.envs([
            ("PATH", format!("{path}:{root}/usr/bin:{root}/bin")),
            ("ACLOCAL_PATH", format!("{root}/usr/share/aclocal")),
            ("CMAKE_PREFIX_PATH", format!("{root}/usr")),
            ("CMAKE_LIBRARY_PATH", libraries.clone()),
            ("PKG_CONFIG_PATH", format!("{root}/usr/lib/{arch}/pkgconfig:{root}/usr/share/pkgconfig:{root}/usr/lib/pkgconfig")),
            ("C_INCLUDE_PATH", headers.clone()),
            ("CPLUS_INCLUDE_PATH", headers),
            ("LIBRARY_PATH", libraries.clone()),
            ("LD_LIBRARY_PATH", libraries),
            ("PYTHONPATH", format!("{root}/usr/lib/python3/dist-packages")),
            ("PERL5LIB", format!("{root}/usr/share/perl5:{root}/usr/share/licensecheck{compiled}")),
        ]);
        for (name, path) in [("BISON_PKGDATADIR", "share/bison"), ("M4", "bin/m4")] {
            let path = self.root.join("usr").join(path);
            command.envs(path.exists().then_some((name, path)));
        }
    }

    /// The folders that the linker searches: the host's, and ours.
    pub fn library_folders(&self) -> [PathBuf; 2] {
        [Path::new("/"), &self.root].map(|it| it.join("usr/lib").join(&self.multiarch))
    }
}
