//! A signed apt repository in a folder.
//!
//! Packages and indexes are never changed once written: indexes are named by their hash. A suite
//! changes in one step, when its `InRelease` is renamed into place, and that file alone says what
//! is published.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use deb822_fast::{Deb822, Paragraph};
use debversion::Version;

use super::signing::Signer;
use crate::debian::deb::Deb;
use crate::debian::target::Target;
use crate::sys::error::{Error, Faults, Kind, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};

pub const COMPONENT: &str = "main";
pub const KEY_FILE: &str = "archive-key.asc";
/// All that a repository's folder holds.
pub const TOP_LEVEL: [&str; 3] = ["dists", "pool", KEY_FILE];

/// A package's paragraph in a `Packages` index.
struct Listing {
    text: String,
    sha256: String,
}

/// By architecture, name and version.
type Index = BTreeMap<(String, String, Version), Listing>;

pub struct Repository {
    root: PathBuf,
    suite: String,
    /// That which the suite has now. apt asks its users before it accepts another.
    pub origin: Option<String>,
    index: Index,
    /// New files of the pool, and where they come from.
    additions: BTreeMap<PathBuf, PathBuf>,
    staging: tempfile::TempDir,
    _lock: File,
}

impl Repository {
    /// Opens a suite of the repository, which need not exist yet.
    pub fn open(root: &Path, suite: &str) -> Result<Self> {
        files::create_dir(root)?;
        let mut repository = Self {
            _lock: files::lock(root)?,
            root: root.to_owned(),
            suite: suite.to_owned(),
            origin: None,
            index: Index::new(),
            additions: BTreeMap::new(),
            staging: files::temporary_dir()?,
        };
        let release = repository.dist().join("InRelease");
        if !release.exists() {
            return Ok(repository);
        }
        let foreign = || {
            let release = release.display();
            let message = format!("{release} was not written by debflavor, or is damaged");
            Error::input(message).hint("restore it, or publish to another folder")
        };
        let fields = signed_fields(&files::read_text(&release, 1 << 20)?).ok_or_else(foreign)?;
        repository.origin = fields.get("Origin").map(str::to_owned);
        let mut indexes = listed_files(&fields);
        indexes.retain(|(_, path)| path.ends_with("Packages"));
        if indexes.is_empty() || fields.get("Components") != Some(COMPONENT) {
            return Err(foreign());
        }
        for (hash, path) in indexes {
            let text = fs::read_to_string(repository.dist().join(by_hash(&path, hash)));
            let text = text.ok().filter(|text| files::sha256(text) == hash);
            let listings = text.and_then(|text| parse_index(&text));
            repository.index.extend(listings.ok_or_else(foreign)?);
        }
        Ok(repository)
    }

    fn dist(&self) -> PathBuf {
        self.root.join("dists").join(&self.suite)
    }

    /// Notes the packages for `commit`, and says of each whether it is new.
    pub fn add(&mut self, debs: &[Deb]) -> Result<Vec<bool>> {
        let mut faults = Faults::default();
        let mut are_new = Vec::new();
        for (number, deb) in debs.iter().enumerate() {
            // The copy is what we hash and publish, whatever happens to the original meanwhile.
            let folder = self.staging.path().join(number.to_string());
            let path = self.pool_path(deb)?;
            files::create_dir(&folder.join(path.parent().unwrap_or(&path)))?;
            fs::copy(&deb.path, folder.join(&path)).doing("copy", &deb.path)?;
            let mut scan = cmd!("apt-ftparchive packages pool");
            let text = scan.current_dir(&folder).read()?;
            let listed = parse_index(&text).and_then(|mut index| index.pop_first());
            let (key, listing) = listed.ok_or_else(|| {
                Error::input(format!("apt-ftparchive cannot read {}", deb.path.display()))
            })?;
            match self.index.get(&key) {
                Some(known) if known.sha256 == listing.sha256 => are_new.push(false),
                Some(_) => {
                    let package = format!("{} {} for {}", deb.name, deb.version, deb.architecture);
                    let message = format!("{package} is already published with different bytes");
                    let hint = "users who have it would never get this one: raise the version (`dch -i`) and build again";
                    faults.add(Error::judged(message).hint(hint));
                }
                None => {
                    self.additions.insert(path.clone(), folder.join(&path));
                    self.index.insert(key, listing);
                    are_new.push(true);
                }
            }
        }
        let kind = Kind::Judged;
        faults.finish(are_new).map_err(|it| Error { kind, ..it })
    }

    fn pool_path(&self, deb: &Deb) -> Result<PathBuf> {
        deb.check_identity()?;
        // A colon in a file's name troubles URLs; no version holds an underscore.
        let (name, version) = (&deb.name, deb.version.replace(':', "_"));
        let file = format!("{name}_{version}_{}.deb", deb.architecture);
        Ok(["pool", &self.suite, name, &file].iter().collect())
    }

    /// Writes the packages, then the indexes, then the signature that makes them count.
    pub fn commit(&self, signer: &Signer, origin: &str) -> Result<()> {
        let dist = self.staging.path().join("dist");
        let release = self.staging.path().join("Release");
        files::write(&release, self.write_indexes(&dist, origin)?)?;
        let signed = signer.clearsign(&release)?;

        for (path, source) in &self.additions {
            publish_file(source, &self.root.join(path))?;
        }
        let fields =
            signed_fields(&signed).ok_or_else(|| Error::host("gpg gave no signed release file"))?;
        let indexes = listed_files(&fields);
        for (hash, path) in &indexes {
            publish_file(&dist.join(path), &self.dist().join(by_hash(path, hash)))?;
        }
        files::write(&self.root.join(KEY_FILE), signer.public_key()?)?;
        files::write(&self.dist().join("InRelease"), &signed)?;
        // Only for people and for tools other than apt, which asks by hash.
        for (_, path) in &indexes {
            publish_file(&dist.join(path), &self.dist().join(path))?;
        }
        Ok(())
    }

    /// Writes an index for each architecture, and returns the `Release` text.
    fn write_indexes(&self, dist: &Path, origin: &str) -> Result<String> {
        let mut indexes = BTreeMap::from([(Target::native()?.host, String::new())]);
        for ((architecture, ..), listing) in &self.index {
            *indexes.entry(architecture.clone()).or_default() += &listing.text;
        }
        for (architecture, text) in &indexes {
            let path = dist.join(format!("{COMPONENT}/binary-{architecture}/Packages"));
            files::write(&path, text)?;
            cmd!("gzip -9nk -- {path}").run()?;
        }
        let architectures: Vec<String> = indexes.into_keys().collect();
        let fields = [
            ("Origin", origin),
            ("Label", origin),
            ("Suite", &self.suite),
            ("Codename", &self.suite),
            ("Components", COMPONENT),
            ("Architectures", &architectures.join(" ")),
            ("Acquire-By-Hash", "yes"),
        ]
        .map(|(field, value)| format!("-oAPT::FTPArchive::Release::{field}={value}"));
        // apt asks by the strongest hash that is listed, so list only the one that we file by.
        cmd!("apt-ftparchive {fields...} --no-md5 --no-sha1 --no-sha512 release {dist}").read()
    }
}

/// Copies a file so that a web server can read it, whatever its mode was.
fn publish_file(from: &Path, to: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs::set_permissions(from, fs::Permissions::from_mode(0o644)).doing("write", from)?;
    files::copy(from, to)
}

fn by_hash(path: &Path, hash: &str) -> PathBuf {
    path.with_file_name("by-hash/SHA256").join(hash)
}

/// The fields of an `InRelease` file.
fn signed_fields(text: &str) -> Option<Paragraph> {
    let (payload, _) = debian_control::pgp::strip_pgp_signature(text).ok()?;
    payload.parse().ok()
}

/// The hash and path of each index that a release file lists.
fn listed_files(release: &Paragraph) -> Vec<(&str, PathBuf)> {
    let words = Vec::from_iter(release.get("SHA256").unwrap_or_default().split_whitespace());
    Vec::from_iter(words.chunks_exact(3).map(|it| (it[0], it[2].into())))
}

fn parse_index(text: &str) -> Option<Index> {
    let listing = |text: &str| {
        let paragraph: Paragraph = text.parse::<Deb822>().ok()?.into_iter().next()?;
        let field = |name| paragraph.get(name).map(|value| value.trim().to_owned());
        let version = field("Version")?.parse().ok()?;
        let key = (field("Architecture")?, field("Package")?, version);
        let (text, sha256) = (format!("{text}\n\n"), field("SHA256")?);
        Some((key, Listing { text, sha256 }))
    };
    text.split_terminator("\n\n").map(listing).collect()
}
