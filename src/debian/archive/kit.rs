//! The folder that gives a root's apt what a supply adds to its release: pockets, components, repositories and keys.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::lists::Lists;
use super::{cause, key};
use crate::debian::control::Stanza;
use crate::debian::suite;
use crate::debian::supply::{Repository, Supply, file_url};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::Run;
use crate::sys::text::sha256;
use crate::sys::{signals, system};

/// Where a root has the kit, whose `enable` it then runs.
pub const IN_ROOT: &str = "/var/lib/debflavor-sources";
const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// A repository whose lists this host has fetched, and found signed by its key.
pub struct Verified<'a> {
    pub repository: &'a Repository,
    /// Its folder, if it is on this host.
    local: Option<PathBuf>,
    key: String,
    lists: Lists,
}

pub struct Kit {
    /// Repositories on this host are links in `local/`.
    pub folder: tempfile::TempDir,
    /// It changes with what is asked for.
    pub digest: String,
    /// It changes with what the repositories hold. It is empty if there are none.
    pub contents: String,
}

impl<'a> Verified<'a> {
    pub fn all(supply: &'a Supply, architecture: &str) -> Result<Vec<Self>> {
        let verify =
            |it: &'a Repository| Self::new(it, architecture).map_err(|error| error.at(&it.place));
        supply.repositories.iter().map(verify).collect()
    }

    fn new(repository: &'a Repository, architecture: &str) -> Result<Self> {
        let key = key::armoured(&repository.key)?;
        let local = repository
            .folder()
            .map(|it| it.canonicalize().doing("find", &it))
            .transpose()?;
        let place = (
            &repository.uri,
            &local,
            &repository.suite,
            &repository.components,
        );
        let identity = sha256(format!("{place:?} {key} {architecture}"));
        let folder = system::cache_dir()?
            .join("repositories")
            .join(&identity[..16]);
        let lists = Lists::apart(folder, architecture);
        let verified = Self {
            repository,
            local,
            key,
            lists,
        };
        let _lock = verified.lists.lock()?;
        let title = format!("Fetching the lists of the repository {}", repository.name);
        match verified.lists.update(&verified.on_host(), &title) {
            Ok(()) => Ok(verified),
            Err(error) => signals::check().and(Err(verified.refusal(&error))),
        }
    }

    fn refusal(&self, error: &Error) -> Error {
        let (name, key) = (&self.repository.name, self.repository.key.display());
        let marks = [
            "NO_PUBKEY",
            "Missing key",
            "not signed",
            "no longer signed",
            "signature",
        ];
        let mut lines = error.message().lines();
        match lines.rfind(|line| marks.iter().any(|it| line.contains(it))) {
            Some(line) => Error::input(format!("the repository `{name}` is not signed by {key}"))
                .note(line.trim_start_matches([' ', '|']))
                .hint("get its current public key from its makers, and check the fingerprint"),
            None => Error::host(format!("the repository `{name}` cannot be read"))
                .note(cause(error))
                .hint("check its `uri`, `suite` and `components`"),
        }
    }

    fn stanza(&self, uri: &str, signed_by: &str) -> String {
        let mut stanza = Stanza::default();
        stanza.set("Types", "deb");
        stanza.set("URIs", uri);
        stanza.set("Suites", &self.repository.suite);
        stanza.set("Components", self.repository.components.join(" "));
        stanza.set("Signed-By", signed_by);
        stanza.text() + "\n"
    }

    /// As apt on this host takes it.
    pub fn on_host(&self) -> String {
        let local = self.local.as_deref().map(file_url);
        self.stanza(local.as_ref().unwrap_or(&self.repository.uri), &self.key)
    }

    /// A digest of its Release file.
    pub fn contents(&self) -> Result<String> {
        let mut lists = files::list(&self.lists.folder.join("lists"))?;
        lists.retain(|it| it.to_string_lossy().ends_with("Release"));
        let read = |path: &PathBuf| std::fs::read(path).doing("read", path);
        Ok(sha256(
            lists.iter().map(read).collect::<Result<Vec<_>>>()?.concat(),
        ))
    }

    pub fn package_names(&self) -> Result<Vec<String>> {
        let names = self.lists.apt("apt-cache").arg("pkgnames").read()?;
        Ok(names.lines().map(str::to_owned).collect())
    }
}

impl Kit {
    /// Nothing if a root of the release has all.
    pub fn new(supply: &Supply, architecture: &str) -> Result<Option<Self>> {
        let suite = suite::named(&supply.suite);
        if supply.is_suite_alone() && suite.pockets.is_empty() {
            return Ok(None);
        }
        // Not `TMPDIR`: autopkgtest splits paths at spaces and colons.
        let folder = files::temporary_dir_in(Path::new("/tmp"))?;
        let path = |name: &str| folder.path().join(name);
        let mut description = format!(
            "origin='{}' series='{}' components='{}' pockets='{}'\n",
            suite.vendor.origin.unwrap_or_default(),
            suite.series,
            supply.components.join(" "),
            suite.pockets.join(" ")
        );
        files::write(&path("settings"), &description)?;
        files::write(&path("enable"), include_str!("enable.sh"))?;
        files::create_dir(&path("local"))?;
        let mut contents = String::new();
        for (index, verified) in Verified::all(supply, architecture)?.iter().enumerate() {
            let mut uri = verified.repository.uri.clone();
            if let Some(original) = &verified.local {
                symlink(original, path(&format!("local/{index}"))).doing("link", original)?;
                uri = format!("file:{IN_ROOT}/local/{index}");
            } else if uri.starts_with("https:") {
                files::copy(Path::new(CERTIFICATES), &path("certificates"))?;
            }
            // The apt of older releases takes only a file.
            files::write(&path(&format!("{index}.asc")), verified.key.trim_start())?;
            let stanza = verified.stanza(&uri, &format!("{IN_ROOT}/{index}.asc"));
            files::write(&path(&format!("{index}.sources")), &stanza)?;
            description += &(stanza + &verified.key);
            contents += &verified.contents()?;
        }
        let digest = sha256(description + include_str!("enable.sh"));
        Ok(Some(Self {
            folder,
            digest,
            contents,
        }))
    }
}
