//! Architectures, as dpkg knows them.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use crate::sys::error::Result;
use crate::sys::process::{Run, cmd};

/// The two architectures of a build, in dpkg's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// That of this machine, where tools, roots and testbeds run.
    pub build: String,
    /// That which the packages are for.
    pub host: String,
}

impl Target {
    /// Packages for this machine.
    pub fn native() -> Result<Self> {
        static OWN: OnceLock<Result<String>> = OnceLock::new();
        let own = OWN.get_or_init(|| cmd!("dpkg --print-architecture").read());
        let build = own.clone()?.trim().to_owned();
        let host = build.clone();
        Ok(Self { build, host })
    }

    pub fn is_cross(&self) -> bool {
        self.build != self.host
    }

    /// Packages for the named architecture, if one is named.
    pub fn for_host(host: Option<&str>) -> Result<Self> {
        let mut target = Self::native()?;
        target.host = host.map_or(target.host, str::to_owned);
        Ok(target)
    }
}

/// What dpkg-architecture says of an architecture, unless it fails. Each question is asked once.
fn ask(architecture: &str, question: &str) -> Result<Option<String>> {
    static ANSWERS: Mutex<BTreeMap<[String; 2], Option<String>>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().unwrap_or_else(|it| it.into_inner());
    let key = [architecture, question].map(str::to_owned);
    if !answers.contains_key(&key) {
        let output =
            cmd!("dpkg-architecture --force --host-arch {architecture} {question}").capture()?;
        let answer = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        answers.insert(key.clone(), output.status.success().then_some(answer));
    }
    Ok(answers[&key].clone())
}

/// The variables that dpkg-buildpackage sets for debian/rules.
pub fn variables(build: &str, host: &str) -> Result<Vec<(String, String)>> {
    let mut all = Vec::new();
    for (side, architecture) in [("BUILD", build), ("HOST", host), ("TARGET", host)] {
        let listing = ask(architecture, "--list")?.unwrap_or_default();
        let own = listing
            .lines()
            .filter_map(|it| it.strip_prefix("DEB_HOST_")?.split_once('='));
        all.extend(own.map(|(name, value)| (format!("DEB_{side}_{name}"), value.to_owned())));
    }
    Ok(all)
}

/// One of its `DEB_HOST_` variables. `all` has none.
fn variable(architecture: &str, name: &str) -> Result<Option<String>> {
    let (all, start) = (ask(architecture, "--list")?, format!("DEB_HOST_{name}="));
    let mut lines = all.as_deref().unwrap_or_default().lines();
    Ok(lines.find_map(|it| Some(it.strip_prefix(&start)?.to_owned())))
}

/// The name of its multiarch folders, which clang also takes as a target.
pub fn multiarch(architecture: &str) -> Result<Option<String>> {
    variable(architecture, "MULTIARCH")
}

/// What its compilers' names begin with.
pub fn gnu_type(architecture: &str) -> Result<Option<String>> {
    variable(architecture, "GNU_TYPE")
}

/// Whether its pointers are.
pub fn is_32_bit(architecture: &str) -> Result<bool> {
    Ok(variable(architecture, "ARCH_BITS")?.is_some_and(|it| it == "32"))
}

pub fn is_big_endian(architecture: &str) -> Result<bool> {
    Ok(variable(architecture, "ARCH_ENDIAN")?.is_some_and(|it| it == "big"))
}

/// Whether a list such as `amd64 any-arm` or `!i386` takes it in. An empty one does.
pub fn is_among(architecture: &str, list: &[impl AsRef<str>]) -> Result<bool> {
    let mut is_named = false;
    for name in list.iter().map(|it| it.as_ref().trim_start_matches('!')) {
        is_named |= name == architecture
            || name.contains("any") && ask(architecture, &format!("-i{name}"))?.is_some();
    }
    let is_negated = list.iter().any(|it| it.as_ref().starts_with('!'));
    Ok(list.is_empty() || is_named != is_negated)
}
