//! The crates that a Cargo source depends on, as a folder that builds without a network.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::buildsystem::cargo::VENDOR_FOLDER;
use crate::debian::copyright;
use crate::plan::Plan;
use crate::profile::schema::Crates;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, rust_tool};
use crate::sys::{tree, ui};
use crate::workspace::orig::{self, Orig};
use crate::workspace::source::Source;
use crate::workspace::{MAX_DEBIAN_FILE_BYTES, Workspace, generated, patches};

/// Rust's names of Debian's release architectures.
const TARGETS: [&str; 8] = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "armv7-unknown-linux-gnueabihf",
    "i686-unknown-linux-gnu",
    "loongarch64-unknown-linux-gnu",
    "powerpc64le-unknown-linux-gnu",
    "riscv64gc-unknown-linux-gnu",
    "s390x-unknown-linux-gnu",
];

pub fn is_asked_for(plan: &Plan) -> bool {
    plan.system().uses_rust() && plan.source.declared.crates == Crates::Vendored
}

/// Vendors the crates of an exported tree, if its plan asks for that, and adds them to its copyright file.
/// The result is a folder to put in the tree as `VENDOR_FOLDER`; it is reused while the manifests stay the same.
pub fn vendor(workspace: &Workspace, plan: &Plan, tree: &Path) -> Result<Option<PathBuf>> {
    let source = &plan.source.declared;
    if !is_asked_for(plan) {
        return Ok(None);
    }
    let mut manifests = tree::walk(tree, &|path| path.starts_with(VENDOR_FOLDER))?;
    manifests.retain(|it| it.ends_with("Cargo.toml") || it.ends_with("Cargo.lock"));
    let cache = workspace.work("crates")?;
    let folder = cache.join(&tree::fingerprint(tree, &manifests)?[..16]);
    if !folder.exists() {
        let _activity = ui::Activity::start("Vendoring crates");
        let manifest = Path::new(source.directory.as_deref().unwrap_or(".")).join("Cargo.toml");
        // Cargo may rewrite the lock file, and the tree must stay as it was exported.
        let scratch = cache.join("scratch");
        files::remove(&cache)?;
        tree::synchronize(tree, &scratch, &[VENDOR_FOLDER])?;
        fetch(&scratch, &manifest)?;
        fs::rename(scratch.join(VENDOR_FOLDER), &folder).doing("write", &folder)?;
        files::remove(&scratch)?;
    }
    let path = tree.join("debian/copyright");
    let own = files::read_text(&path, MAX_DEBIAN_FILE_BYTES)?;
    let works: Result<Vec<_>> = crate_folders(&folder)?.iter().map(|it| work(it)).collect();
    files::write(&path, copyright::extended(&own, VENDOR_FOLDER, &works?))?;
    Ok(Some(folder))
}

/// What `vendor` has written.
#[derive(serde::Serialize)]
pub struct Report {
    format: u32,
    crates: usize,
    folder: &'static str,
    tarball: PathBuf,
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (crates, folder, tarball) = (self.crates, self.folder, self.tarball.display());
        writeln!(
            f,
            "{crates} crates are in {folder}/ and in {tarball}, and debian/copyright covers them"
        )
    }
}

/// Gives the current folder what a source package has, so that dpkg-buildpackage alone builds it.
pub fn prepare_checkout() -> Result<Report> {
    let (workspace, _lock) = Workspace::open_locked()?;
    let plans = workspace.plans(&workspace.recorded_suite())?;
    let (plan, copy) = (plans.common(), workspace.work("export")?);
    generated::refresh(&workspace)?;
    tree::copy(&Source::list(&plans)?.files, &copy)?;
    patches::prepare(&copy, &plans)?;
    let Some(crates) = vendor(&workspace, plan, &copy)? else {
        return Err(Error::input("this source vendors no crates")
            .hint("dpkg-buildpackage builds it as it is"));
    };
    tree::synchronize(&crates, Path::new(VENDOR_FOLDER), &[])?;
    let tarball = Path::new("..").join(Orig(&plan.source).made_name(Some(VENDOR_FOLDER)));
    let packed = copy.join("crates.tar.gz");
    orig::pack(Path::new("."), VENDOR_FOLDER, &packed)?;
    files::copy(&packed, &tarball)?;
    files::copy(
        &copy.join(generated::COPYRIGHT),
        Path::new(generated::COPYRIGHT),
    )?;
    files::remove(&copy)?;
    Ok(Report {
        format: 1,
        crates: crate_folders(&crates)?.len(),
        folder: VENDOR_FOLDER,
        tarball,
    })
}

fn crate_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(files::list(folder)?
        .into_iter()
        .filter(|it| it.is_dir())
        .collect())
}

fn fetch(tree: &Path, manifest: &Path) -> Result<()> {
    let cargo = |verb: &str| {
        let mut cargo = rust_tool("cargo");
        cargo
            .current_dir(tree)
            .arg(verb)
            .arg("--manifest-path")
            .arg(manifest);
        cargo
    };
    let flags = ["--respect-source-config", "--versioned-dirs", VENDOR_FOLDER];
    let config = cargo("vendor").args(flags).read()?;
    let folder = tree.join(VENDOR_FOLDER);
    files::write(&folder.join("config.toml"), config)?;
    // In a checkout, git-buildpackage would stop at them.
    files::write(&folder.join(".gitignore"), "*\n")?;

    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        version: String,
    }
    let mut metadata = cargo("metadata");
    metadata.args([
        "--format-version=1",
        "--all-features",
        "--offline",
        "--config",
    ]);
    metadata.arg(Path::new(VENDOR_FOLDER).join("config.toml"));
    let json = metadata
        .args(TARGETS.map(|it| format!("--filter-platform={it}")))
        .read()?;
    let metadata: Metadata = serde_json::from_str(&json)
        .map_err(|cause| Error::host(format!("cannot read cargo's metadata: {cause}")))?;
    let used: BTreeSet<PathBuf> = (metadata.packages.iter())
        .map(|it| folder.join(format!("{}-{}", it.name, it.version)))
        .collect();
    let mut unused = crate_folders(&folder)?
        .into_iter()
        .filter(|it| !used.contains(it));
    unused.try_for_each(|it| hollow_out(&it))
}

/// Cargo insists on the crates of other systems, which are large and hold prebuilt binaries.
fn hollow_out(folder: &Path) -> Result<()> {
    let checksums = folder.join(".cargo-checksum.json");
    let text = files::read_text(&checksums, MAX_DEBIAN_FILE_BYTES)?;
    let listed: serde_json::Value = serde_json::from_str(&text).doing("read", &checksums)?;
    let others = files::list(folder)?
        .into_iter()
        .filter(|it| !it.ends_with("Cargo.toml"));
    for path in others.filter(|it| !copyright::survey::is_license_file(it)) {
        files::remove(&path)?;
    }
    files::write(&folder.join("src/lib.rs"), "")?;
    let emptied = serde_json::json!({"files": {}, "package": listed["package"]});
    files::write(&checksums, emptied.to_string())
}

fn work(folder: &Path) -> Result<copyright::Work> {
    #[derive(Deserialize)]
    struct Manifest {
        package: Package,
    }
    #[derive(Deserialize)]
    struct Package {
        license: Option<String>,
        #[serde(default)]
        authors: Vec<String>,
    }
    let path = folder.join("Cargo.toml");
    let manifest: Manifest =
        toml_edit::de::from_str(&files::read_text(&path, MAX_DEBIAN_FILE_BYTES)?)
            .map_err(|cause| Error::host(format!("cannot read {}: {cause}", path.display())))?;
    Ok(copyright::Work {
        files: format!(
            "{VENDOR_FOLDER}/{}/*",
            folder.file_name().unwrap_or_default().display()
        ),
        license: manifest.package.license,
        authors: manifest.package.authors,
        texts: copyright::survey::license_texts(folder)?,
    })
}
