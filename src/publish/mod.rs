//! Adds packages to a signed apt repository in a folder.

mod repository;
pub mod signing;

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use self::repository::{COMPONENT, KEY_FILE, Repository};
use self::signing::Signer;
use crate::build::Packages;
use crate::debian::deb::Deb;
use crate::debian::supply::file_url;
use crate::debian::{apt, suite};
use crate::sys::error::{Error, Result};
use crate::sys::files::IoContext;
use crate::sys::ui;
use crate::workspace::record::Sections;

pub const PACKAGES: &[&str] = &["apt-utils", "gpg", "gpg-agent"];

pub struct Request {
    /// With none, the packages are the last build's.
    pub debs: Option<PathBuf>,
    pub out: PathBuf,
    pub suite: Option<String>,
    pub key: Option<String>,
    pub passphrase_file: Option<PathBuf>,
    pub url: Option<String>,
    pub install_deps: bool,
}

#[derive(Serialize)]
pub struct Report {
    format: u32,
    repository: PathBuf,
    suite: String,
    key: String,
    added: Vec<String>,
    unchanged: Vec<String>,
    /// A deb822 sources entry that holds the public key.
    sources: String,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sources)
    }
}

pub fn run(request: Request) -> Result<Report> {
    let mut own = Vec::from(repository::TOP_LEVEL.map(|it| request.out.join(it)));
    own.extend(request.passphrase_file.clone());
    let mut packages = Packages::open(request.debs.as_deref(), &own)?;
    if let Some(last) = &mut packages.last {
        last.require_no_failed_test()?;
        let mut sections = Sections::default();
        let verdict = last.judge(last.record.lintian, &mut sections);
        verdict.inspect_err(|_| ui::progress(&sections.text))?;
    }
    // The repository takes the lock on its own folder.
    if request.out.canonicalize().ok() == std::env::current_dir().ok() {
        packages.lock = None;
    }
    let debs = &packages.debs;
    let suite = request.suite.unwrap_or(packages.suite.clone());
    suite::check_name(&suite)?;
    let root = std::path::absolute(&request.out).doing("find", &request.out)?;
    let url = request.url.unwrap_or_else(|| file_url(&root));
    if !url.contains(':') || url.contains(char::is_whitespace) {
        return Err(Error::input(format!("`{url}` is not a URL"))
            .hint("write it as https://example.org/apt, with %20 for a space"));
    }
    apt::require(PACKAGES, request.install_deps)?;

    let mut key = request.key;
    if key.is_none() && root.join(KEY_FILE).exists() {
        let current = signing::keys_in(&root.join(KEY_FILE))?;
        key = current.into_iter().next().map(|key| key.fingerprint);
    }
    let signer = Signer::new(key.as_deref(), request.passphrase_file)?;
    let mut repository = Repository::open(&root, &suite)?;
    let are_new = repository.add(debs)?;
    let origin = repository.origin.clone();
    let origin = origin.unwrap_or_else(|| debs[0].source().to_owned());
    repository.commit(&signer, &origin)?;

    let select = |new: bool| {
        let chosen = debs.iter().zip(&are_new).filter(|it| *it.1 == new);
        let label = |deb: &Deb| format!("{}_{}_{}", deb.name, deb.version, deb.architecture);
        chosen.map(|(deb, _)| label(deb)).collect::<Vec<_>>()
    };
    let (added, unchanged) = (select(true), select(false));
    ui::progress(format!(
        "Published to {}: {} added, {} unchanged.\nUsers save this as /etc/apt/sources.list.d/{origin}.sources:",
        root.display(),
        added.len(),
        unchanged.len()
    ));
    Ok(Report {
        format: 1,
        sources: sources_entry(&url, &suite, &signer.public_key()?),
        repository: root,
        suite,
        key: signer.key.fingerprint,
        added,
        unchanged,
    })
}

fn sources_entry(url: &str, suite: &str, public_key: &str) -> String {
    let folded = |line: &str| format!(" {}\n", if line.is_empty() { "." } else { line });
    let key: String = public_key.lines().map(folded).collect();
    format!("Types: deb\nURIs: {url}\nSuites: {suite}\nComponents: {COMPONENT}\nSigned-By:\n{key}")
}
