//! Where a build's dependencies come from: a suite, with further components and repositories.

use std::path::PathBuf;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::Serialize;

use crate::sys::error::Place;

/// For an error that says that a dependency cannot be installed.
pub const ADVICE: &str =
    "for what the suite's main lacks, name `apt-components` or an `apt-repository` in the profile";

#[derive(Clone, Debug, Default)]
pub struct Supply {
    pub suite: String,
    pub components: Vec<String>,
    pub repositories: Vec<Repository>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Repository {
    pub name: String,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    /// The file of its public key.
    pub key: PathBuf,
    #[serde(skip)]
    pub place: Place,
}

impl Supply {
    /// A suite as every root has it.
    pub fn of(suite: &str) -> Self {
        Self {
            suite: suite.to_owned(),
            ..Self::default()
        }
    }

    pub fn is_suite_alone(&self) -> bool {
        self.components.is_empty() && self.repositories.is_empty()
    }
}

impl Repository {
    /// Its folder, if it is on this host.
    pub fn folder(&self) -> Option<PathBuf> {
        match self.uri.strip_prefix("file:") {
            Some(path) => Some(percent_decode_str(path).decode_utf8_lossy().as_ref().into()),
            None => self
                .uri
                .starts_with(['/', '.'])
                .then(|| self.uri.clone().into()),
        }
    }
}

/// Whether a component's packages are as free as those of Debian's main.
pub fn is_free(component: &str) -> bool {
    ["main", "universe"].contains(&component)
}

pub fn file_url(path: &std::path::Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~')
        .remove(b'+');
    format!(
        "file:{}",
        percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED)
    )
}
