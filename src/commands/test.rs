//! `debflavor test`: the packages' autopkgtests, in a throwaway testbed or on another machine.

use std::path::{Path, PathBuf};

use super::build::LastBuild;
use super::debs::{self, DebsArg};
use crate::error::{Error, Result, suggest};
use crate::host::apt;
use crate::host::autopkgtest::{Session, Testbed};
use crate::host::deb::Deb;
use crate::host::files::{self, IoContext};
use crate::host::test_tree::TestTree;
use crate::testing::Report;
use crate::testing::control::{self, Group, Test};
use crate::ui;

/// What the host needs to run tests in a throwaway testbed.
pub const PACKAGES: &[&str] = &["autopkgtest", "mmdebstrap", "uidmap"];

const DEFAULT_TIMEOUT: u32 = 900;
const LOGS: &str = "target/debflavor/tests";

const EXAMPLES: &str = "\
Examples:
  debflavor test --install-deps
  debflavor test --require-gpu=opencl --junit report.xml -- ssh -H gpu-host -l root";

/// Run the autopkgtests of the built packages in a throwaway testbed
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    debs: DebsArg,
    /// Install the tools that this command needs
    #[arg(long)]
    install_deps: bool,
    /// Fail unless a GPU test passed; with BACKEND, unless all of its GPU tests ran and passed
    #[arg(long, value_name = "BACKEND", require_equals = true)]
    require_gpu: Option<Option<String>>,
    /// The testbed's Debian release [default: the one that the packages were built for]
    #[arg(long, conflicts_with = "server")]
    suite: Option<String>,
    /// Also write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Args)]
struct Options {
    /// Run only the tests whose names match, as in `tbb-*`; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only: Vec<glob::Pattern>,
    /// End a test after this long, and count it as failed
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    timeout: u32,
    /// Set a variable for the tests; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    env: Vec<String>,
    /// Use this autopkgtest server, with its arguments: ssh, qemu, lxc, podman and so on
    #[arg(last = true, value_name = "SERVER")]
    server: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            only: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            env: Vec::new(),
            server: Vec::new(),
        }
    }
}

fn assignment(text: &str) -> Result<String, &'static str> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match text.split_once('=') {
        Some((name, _)) if !name.is_empty() && is_name(name) => Ok(text.to_owned()),
        _ => Err("write it as NAME=VALUE"),
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut packages = args.debs.open(args.junit.as_slice())?;
    packages.recognise_last_build()?;
    let mut tree = TestTree::load(Path::new("debian"), &packages.debs)?;
    let backend = args.require_gpu.clone().flatten();
    let backend = backend
        .map(|name| known_backend(&name, &tree))
        .transpose()?;
    let not_run = select(&mut tree, &args.options.only)?;
    let needed = match args.options.server.first().map(String::as_str) {
        None => PACKAGES,
        Some("ssh") => &["autopkgtest", "openssh-client"],
        Some(_) => &["autopkgtest"],
    };
    apt::require(needed, args.install_deps)?;

    let suite = args.suite.unwrap_or(packages.suite.clone());
    let report = run_tree(
        &tree,
        &packages.debs,
        &suite,
        &args.options,
        packages.last.as_mut(),
    )?;
    ui::report(&report)?;
    if let Some(path) = &args.junit {
        files::write(path, report.junit())?;
    }
    report.judge()?;
    match args.require_gpu {
        Some(_) => report.require_gpu(backend.as_deref(), &not_run),
        None => Ok(()),
    }
}

/// Runs every test that the packages of a build allow.
pub fn run_all(last: &mut LastBuild) -> Result<Report> {
    let (debs, suite) = (last.debs()?, last.record.suite.clone());
    let tree = TestTree::load(Path::new("debian"), &debs)?;
    run_tree(&tree, &debs, &suite, &Options::default(), Some(last))
}

/// If the packages are those of the `last` build, its record gets the results.
fn run_tree(
    tree: &TestTree,
    debs: &[Deb],
    suite: &str,
    options: &Options,
    mut last: Option<&mut LastBuild>,
) -> Result<Report> {
    debs::require_one_of_each(debs)?;
    let tests = tree.runnable.clone();
    let (testbed, title, groups) = match options.server.first() {
        None => (Testbed::throwaway(suite)?, suite, control::group(tests)),
        // A server resets its testbed between tests by itself, if it can.
        Some(name) => {
            let server = Testbed::Server(options.server.clone());
            (server, name.as_str(), vec![Group(tests)])
        }
    };
    let mut flags = vec![format!("--timeout-test={}", options.timeout)];
    flags.extend(options.env.iter().map(|it| format!("--env={it}")));

    let logs = std::path::absolute(LOGS).doing("find", Path::new(LOGS))?;
    files::create_dir(&logs)?;
    let _lock = files::lock(&logs)?;
    files::list(&logs)?
        .iter()
        .try_for_each(|old| files::remove(old))?;
    let session = Session::new(testbed, tree, debs, flags)?;
    let mut outcomes = Vec::new();
    for group in &groups {
        outcomes.extend(session.run(group, &logs)?);
        if let Some(last) = &mut last {
            last.enter_tests(&outcomes)?;
        }
    }
    let report = Report::new(title.to_owned(), logs.clone(), outcomes);
    files::write(&logs.join("report.json"), ui::json(&report)? + "\n")?;
    files::write(&logs.join("junit.xml"), report.junit())?;
    Ok(report)
}

/// Takes out the tests that match no pattern, and returns them.
fn select(tree: &mut TestTree, patterns: &[glob::Pattern]) -> Result<Vec<Test>> {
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
fn known_backend(name: &str, tree: &TestTree) -> Result<String> {
    let backend = name.to_lowercase().replace('_', "-");
    let built_in = ["opencl", "level-zero"];
    let mut tests = tree.runnable.iter().chain(&tree.left_out);
    if built_in.contains(&backend.as_str()) || tests.any(|test| test.kind.needs_gpu(Some(&backend)))
    {
        return Ok(backend);
    }
    Err(Error::input(format!("no test uses a back end `{name}`")).hint(suggest(name, built_in)))
}
