//! The orig tarball: the one that was released wherever there is one, and else one made from the tree.

use std::path::{Path, PathBuf};

use super::source::Source;
use super::{CHANGELOG, MAX_DEBIAN_FILE_BYTES, patches};
use crate::buildsystem::cargo::VENDOR_FOLDER;
use crate::debian::{apt, changelog};
use crate::plan;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd, find_program, tool};
use crate::sys::tree;

const COMPRESSIONS: [&str; 4] = ["gz", "xz", "bz2", "lzma"];

pub struct Orig<'a>(pub &'a plan::Source);

impl Orig<'_> {
    fn stem(&self) -> String {
        format!("{}_{}.orig", self.0.name, self.0.upstream_version)
    }

    /// The name of a tarball that we make: the main one, or a component.
    pub fn made_name(&self, component: Option<&str>) -> String {
        let component = component.map(|it| format!("-{it}")).unwrap_or_default();
        format!("{}{component}.tar.gz", self.stem())
    }

    pub fn is_main(&self, name: &str) -> bool {
        let compression = name.strip_prefix(&format!("{}.tar.", self.stem()));
        compression.is_some_and(|it| COMPRESSIONS.contains(&it))
    }

    /// Whether it is one of upstream's tarballs for this release, or the signature of one.
    fn is_part(&self, name: &str) -> bool {
        let rest = name.trim_end_matches(".asc").strip_prefix(&self.stem());
        rest.and_then(|it| it.split_once(".tar."))
            .is_some_and(|(component, compression)| {
                let is_upstreams = component
                    .strip_prefix('-')
                    .is_some_and(|it| it != VENDOR_FOLDER);
                (component.is_empty() || is_upstreams) && COMPRESSIONS.contains(&compression)
            })
    }

    /// The release's tarballs and signatures in a folder, if the main one is among them.
    pub fn in_folder(&self, folder: &Path) -> Vec<PathBuf> {
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        let mut paths = files::list(folder).unwrap_or_default();
        paths.retain(|it| self.is_part(&name(it)));
        if !paths.iter().any(|it| self.is_main(&name(it))) {
            paths.clear();
        }
        paths
    }

    /// Puts the released tarballs into `folder`, from pristine-tar or from a download beside the tree.
    /// Tells where they came from.
    pub fn recover(&self, folder: &Path) -> Result<Option<String>> {
        let stored = self.in_pristine_tar();
        if !stored.is_empty() && find_program("pristine-tar").is_some() {
            for name in stored {
                let path = folder.join(name);
                cmd!("pristine-tar checkout {path}").run()?;
            }
            return Ok(Some("pristine-tar".to_owned()));
        }
        let here = std::env::current_dir().doing("find", Path::new("."))?;
        let own = here.file_name().unwrap_or_default().display().to_string();
        let stems = [own, format!("{}-{}", self.0.name, self.0.upstream_version)];
        // Only a tree that has just been unpacked is known to be of the download that it is named after.
        let is_fresh = !Path::new(".git").exists() && !Path::new(CHANGELOG).exists();
        let stems = stems
            .iter()
            .filter(|it| is_fresh || it.ends_with(&format!("-{}", self.0.upstream_version)));
        let endings = COMPRESSIONS.map(|it| (format!("tar.{it}"), it));
        let endings = [
            &endings[..],
            &["tgz", "crate"].map(|it| (it.to_owned(), "gz")),
        ]
        .concat();
        for stem in stems.filter(|_| stored.is_empty()) {
            for (ending, compression) in &endings {
                let download = PathBuf::from(format!("../{stem}.{ending}"));
                if download.is_file() {
                    files::copy(
                        &download,
                        &folder.join(format!("{}.tar.{compression}", self.stem())),
                    )?;
                    return Ok(Some(download.display().to_string()));
                }
            }
        }
        Ok(None)
    }

    /// The release's tarballs on a pristine-tar branch, here or at a remote.
    fn in_pristine_tar(&self) -> Vec<String> {
        let branches = git(&[
            "for-each-ref",
            "--format=%(refname)",
            "refs/heads/pristine-tar",
            "refs/remotes/*/pristine-tar",
        ]);
        let listings = branches
            .lines()
            .map(|it| git(&["ls-tree", "--full-tree", "--name-only", it]));
        let listing: String = listings.collect();
        let names = listing.lines().filter_map(|it| it.strip_suffix(".id"));
        crate::sys::text::distinct(names.filter(|it| self.is_part(it)).map(str::to_owned))
    }

    /// Fails, saying where to get it, if this release has an orig tarball somewhere else.
    /// `is_ours` says that the changelog's newest entry is the one being prepared, and no past upload.
    pub fn require_unreleased(&self, is_ours: bool) -> Result<()> {
        let (name, version) = (&self.0.name, &self.0.upstream_version);
        let history = files::read_lossy(Path::new(CHANGELOG), MAX_DEBIAN_FILE_BYTES);
        let mut earlier = changelog::entries(&history.unwrap_or_default());
        earlier.retain(|it| {
            !(is_ours && it.version == self.0.version) && it.distribution != "UNRELEASED"
        });
        let is_same = |it: &str| changelog::upstream_version(it) == version;
        let in_archive = || {
            let known = tool("apt-cache")
                .args(["showsrc", "--only-source", name])
                .read();
            let known = known.unwrap_or_default();
            known
                .lines()
                .filter_map(|it| it.strip_prefix("Version: "))
                .any(is_same)
        };
        let (sign, remedy) = if !self.in_pristine_tar().is_empty() {
            let install = apt::install_command(&["pristine-tar"]);
            (
                "the pristine-tar branch holds it".to_owned(),
                format!("run `{install}`, and this again"),
            )
        } else if let Some(entry) = earlier.iter().find(|it| is_same(&it.version)) {
            let remedy = "take it from that upload, as `origtargz` or `apt-get source --download-only` do, and put it in ..";
            (
                format!("{} was released with it", entry.version),
                remedy.to_owned(),
            )
        } else if let Some(tag) = git(&["tag", "--list", &format!("upstream/{version}")])
            .lines()
            .next()
        {
            (
                format!("it was imported as the tag {tag}"),
                "fetch it with `origtargz` or `uscan`, and put it in ..".to_owned(),
            )
        } else if in_archive() {
            let remedy = format!("in .., run `apt-get source --download-only {name}`");
            ("the archive holds it".to_owned(), remedy)
        } else if Path::new("debian/watch").exists() {
            let remedy = "run `uscan --download-current-version`; for a snapshot, make it with `git archive`";
            (
                "debian/watch says that upstream releases tarballs".to_owned(),
                remedy.to_owned(),
            )
        } else {
            return Ok(());
        };
        Err(Error::input(format!(
            "there is no ../{}.tar.*, and none is made, since {sign}",
            self.stem()
        ))
        .hint(remedy))
    }

    /// Packs the released files as they were before Debian's patches, and without debian/.
    pub fn make(&self, source: &Source, tarball: &Path) -> Result<()> {
        if source.is_upstream_untracked() {
            return Err(Error::input(format!(
                "there is no ../{}.tar.*, and git tracks no file of upstream's to make it from",
                self.stem()
            ))
            .hint("put upstream's tarball there, or `git add` the source"));
        }
        let scratch = files::temporary_dir()?;
        let top = format!("{}-{}", self.0.name, self.0.upstream_version);
        let copy = scratch.path().join(&top);
        tree::copy(&source.released(), &copy)?;
        let applied = std::fs::read_to_string(".pc/applied-patches").unwrap_or_default();
        for patch in applied.lines().rev() {
            patches::run_patch(&copy, patch, "--reverse")?;
        }
        ["debian", ".pc"]
            .iter()
            .try_for_each(|it| files::remove(&copy.join(it)))?;
        pack(scratch.path(), &top, tarball)
    }
}

/// The same files give the same bytes, since an archive refuses a second tarball of one name.
pub fn pack(parent: &Path, name: &str, tarball: &Path) -> Result<()> {
    let mut tar = cmd!("tar --create '--use-compress-program=gzip -n' --format=gnu --sort=name --mtime=@946684800 --owner=0 --group=0
         --numeric-owner --mode=u=rwX,go=rX,a-s --force-local --file {tarball} -- {name}");
    tar.env_remove("TAR_OPTIONS").env_remove("GZIP");
    tar.current_dir(parent).run()
}

/// Outside a checkout, it answers nothing.
fn git(arguments: &[&str]) -> String {
    tool("git").args(arguments).read().unwrap_or_default()
}
