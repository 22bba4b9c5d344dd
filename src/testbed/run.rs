//! Runs the packages' autopkgtests, in a throwaway testbed or on another machine.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Report;
use super::autopkgtest::{Session, Testbed};
use super::control::{self, Group, Test};
use super::test_tree::TestTree;
use super::throwaway::Throwaway;
use crate::debian::archive::kit::{self, Kit};
use crate::debian::deb::Deb;
use crate::debian::supply::Supply;
use crate::debian::target::Target;
use crate::gpu::drivers::{Drivers, VENDORS};
use crate::sys::error::{Error, Result, suggest};
use crate::sys::files::{self, IoContext};
use crate::sys::text::{distinct, shell_word};
use crate::sys::ui;

/// What the host needs to run tests in a throwaway testbed.
pub const PACKAGES: &[&str] = &["autopkgtest", "mmdebstrap", "uidmap"];

pub const DEFAULT_TIMEOUT: u32 = 900;
const LOGS: &str = "target/debflavor/tests";

pub struct Options {
    /// For each test, in seconds.
    pub timeout: u32,
    /// Each as `NAME=VALUE`.
    pub env: Vec<String>,
    /// An autopkgtest server with its arguments. Without one, the testbed is ours.
    pub server: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: DEFAULT_TIMEOUT,
            env: Vec::new(),
            server: Vec::new(),
        }
    }
}

impl Options {
    fn flags(&self) -> Vec<String> {
        let env = self.env.iter().map(|it| format!("--env={it}"));
        env.chain([format!("--timeout-test={}", self.timeout)])
            .collect()
    }

    /// The packages that this host needs.
    pub fn tools(&self) -> &'static [&'static str] {
        match self.server.first().map(String::as_str) {
            None => PACKAGES,
            Some("ssh") => &["autopkgtest", "openssh-client"],
            Some(_) => &["autopkgtest"],
        }
    }
}

/// `on_progress` gets the outcomes so far, each time that there are more.
pub fn tests(
    tree: &TestTree,
    debs: &[Deb],
    supply: &Supply,
    options: &Options,
    on_progress: &mut dyn FnMut(&[super::Outcome]) -> Result<()>,
) -> Result<Report> {
    let (suite, tests) = (supply.suite.as_str(), &tree.runnable);
    let kit = kit_for(debs, supply)?;
    let (session, title, groups) = match options.server.first() {
        None => {
            let testbed = Testbed::Throwaway(Box::new(Throwaway::new(
                suite,
                &tree.target.host,
                kit.as_ref(),
                &tree.backends(),
            )?));
            let session = Session::new(testbed, tree, debs, options.flags())?;
            (session, suite, control::group_by_depends(tests))
        }
        // A server resets its testbed between tests by itself, if it can.
        Some(name) => {
            let session = on_server(tree, debs, kit.as_ref(), options)?;
            (session, name.as_str(), vec![Group(tests.clone())])
        }
    };
    let (logs, _lock) = empty_logs()?;
    let mut outcomes = Vec::new();
    for group in &groups {
        let names = Vec::from_iter(group.test_names()).join(", ");
        outcomes.extend(session.run(
            group,
            &logs,
            &ui::Activity::start(format!("Testing {names}")),
        )?);
        on_progress(&outcomes)?;
    }
    let report = Report::new(title.to_owned(), logs.clone(), outcomes);
    files::write(&logs.join("report.json"), ui::json(&report)? + "\n")?;
    files::write(&logs.join("junit.xml"), report.junit())?;
    Ok(report)
}

/// Has a testbed of ours run another architecture's packages. An emulator reaches no GPU, so only the CPU's tests stay.
pub fn prepare_emulation(tree: &mut TestTree, install: bool) -> Result<Vec<Test>> {
    if !tree.target.is_cross() {
        return Ok(Vec::new());
    }
    crate::debian::roots::require_emulation(&tree.target.host, install)?;
    let left_out = Vec::from_iter(
        tree.runnable
            .extract_if(.., |it| it.kind != control::Kind::Plain),
    );
    if !left_out.is_empty() {
        let names = Vec::from_iter(left_out.iter().map(|it| it.name.as_str())).join(", ");
        ui::progress(format!(
            "Left out, since they need a driver of {}: {names}",
            tree.target.host
        ));
    }
    match tree.runnable.is_empty() {
        true => Err(Error::input("none of these tests runs under emulation")
            .hint("run them on a host of that architecture, with --hosts")),
        false => Ok(left_out),
    }
}

/// What a testbed needs to draw on further repositories.
pub(super) fn kit_for(debs: &[Deb], supply: &Supply) -> Result<Option<Kit>> {
    crate::debian::deb_fields::require_one_of_each(debs)?;
    let architecture = debs
        .iter()
        .map(|it| it.architecture.as_str())
        .find(|it| *it != "all");
    Kit::new(supply, &Target::for_host(architecture)?.host)
}

pub(super) fn on_server(
    tree: &TestTree,
    debs: &[Deb],
    kit: Option<&Kit>,
    options: &Options,
) -> Result<Session> {
    let mut flags = options.flags();
    flags.extend(kit.into_iter().flat_map(server_flags));
    flags.extend(driver_flag(&Drivers::installable(&tree.backends())));
    let server = Testbed::Server(options.server.clone());
    Session::new(server, tree, debs, flags)
}

/// autopkgtest's flag with which a server's testbed installs the drivers for the GPUs that it has.
fn driver_flag(drivers: &Drivers) -> Option<String> {
    let words = drivers.0.iter().filter_map(|(vendor, driver)| {
        let (_, id) = VENDORS.iter().find(|it| it.0 == *vendor)?;
        Some(format!("0x{id}={}", driver.package))
    });
    let (script, words) = (
        include_str!("install-drivers.sh"),
        distinct(words).join(" "),
    );
    (!words.is_empty()).then(|| format!("--setup-commands=sh -c {} sh {words}", shell_word(script)))
}

/// The folder for a run's logs and reports, and the lock on it.
pub(super) fn empty_logs() -> Result<(PathBuf, File)> {
    let logs = std::path::absolute(LOGS).doing("find", Path::new(LOGS))?;
    files::create_dir(&logs)?;
    let lock = files::lock(&logs)?;
    (files::list(&logs)?.iter()).try_for_each(|old| files::remove(old))?;
    Ok((logs, lock))
}

/// autopkgtest's flags that carry a kit to a server's testbed. A copy follows no link, so each gets its own.
fn server_flags(kit: &Kit) -> Vec<String> {
    let (folder, inside) = (kit.folder.path(), kit::IN_ROOT);
    let mut parts = files::list(folder).unwrap_or_default();
    parts.retain(|it| it.is_file());
    parts.extend(files::list(&folder.join("local")).unwrap_or_default());
    let copies = parts.iter().filter_map(|it| {
        let name = it.strip_prefix(folder).ok()?.display();
        Some(format!("--copy={}:{inside}/{name}", it.display()))
    });
    let enable = format!(
        "--setup-commands=chmod -R a+rX {inside} && sh {inside}/enable prefer && {{ apt-get -qq update || true; }}"
    );
    copies.chain([enable]).collect()
}

/// Takes out the tests that match no pattern, and returns them.
pub fn select(tree: &mut TestTree, patterns: &[glob::Pattern]) -> Result<Vec<Test>> {
    let names = || tree.runnable.iter().map(|test| &test.name);
    if let Some(idle) = patterns
        .iter()
        .find(|it| !names().any(|name| it.matches(name)))
    {
        return Err(
            Error::input(format!("no test matches `{idle}`")).hint(suggest(idle.as_str(), names()))
        );
    }
    let is_wanted = |name: &str| patterns.is_empty() || patterns.iter().any(|it| it.matches(name));
    Ok(tree
        .runnable
        .extract_if(.., |it| !is_wanted(&it.name))
        .collect())
}

/// Catches a misspelt back end before the tests take their minutes.
pub fn known_backend(name: &str, tree: &TestTree) -> Result<String> {
    let backend = name.to_lowercase().replace('_', "-");
    let built_in = crate::gpu::built_in();
    let mut tests = tree.runnable.iter().chain(&tree.left_out);
    if built_in.contains(&backend.as_str()) || tests.any(|test| test.kind.needs_gpu(Some(&backend)))
    {
        return Ok(backend);
    }
    Err(Error::input(format!("no test uses a back end `{name}`")).hint(suggest(name, built_in)))
}
