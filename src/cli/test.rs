//! `test`: the packages' autopkgtests, in a throwaway testbed or on another machine.

use std::path::{Path, PathBuf};

use super::DebsArg;
use crate::debian::{apt, archive};
use crate::sys::error::Result;
use crate::sys::{files, ui};
use crate::testbed::run::{self, DEFAULT_TIMEOUT, Options};
use crate::testbed::test_tree::TestTree;
use crate::testbed::{Outcome, fleet, hosts, oldest_cpu};

const EXAMPLES: &str = "\
Examples:
  debflavor test --install-deps
  debflavor test --cpu-baseline
  debflavor test --require-gpu=opencl --junit report.xml -- ssh -H gpu-host -l root
  debflavor test --hosts gpu-hosts.toml --junit report.xml";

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
    /// Run the tests of the CPU under qemu, on the oldest processor that each flavor is for
    #[arg(long, conflicts_with = "require_gpu")]
    cpu_baseline: bool,
    /// The testbed's suite [default: the one that the packages were built for]
    #[arg(long, conflicts_with = "server")]
    suite: Option<String>,
    /// Also write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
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
    /// Run the tests on all the ssh hosts of this file at once
    #[arg(long, value_name = "FILE", conflicts_with_all = ["server", "suite"])]
    hosts: Option<PathBuf>,
    /// Use this autopkgtest server, with its arguments: ssh, qemu, lxc, podman and so on
    #[arg(last = true, value_name = "SERVER")]
    server: Vec<String>,
}

fn assignment(text: &str) -> Result<String, &'static str> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match text.split_once('=') {
        Some((name, _)) if !name.is_empty() && is_name(name) => Ok(text.to_owned()),
        _ => Err("write it as NAME=VALUE"),
    }
}

pub fn run(args: Args) -> Result<()> {
    if let Some(name) = &args.suite {
        archive::require_suite(name, args.install_deps)?;
    }
    let mut hosts = args.hosts.as_deref().map_or(Ok(Vec::new()), hosts::read)?;
    let own = Vec::from_iter(args.junit.iter().chain(&args.hosts).cloned());
    let mut packages = args.debs.open(&own)?;
    packages.recognise_last_build()?;
    let mut tree = TestTree::load(Path::new("debian"), &packages.debs)?;
    let backend = args.require_gpu.clone().flatten();
    let backend = backend
        .map(|name| run::known_backend(&name, &tree))
        .transpose()?;
    for name in hosts.iter_mut().flat_map(|it| &mut it.require_gpu) {
        *name = run::known_backend(name, &tree)?;
    }
    let mut not_run = run::select(&mut tree, &args.only)?;
    let mut options = Options {
        timeout: args.timeout,
        env: args.env,
        server: args.hosts.map_or(args.server, |_| vec!["ssh".to_owned()]),
    };
    apt::require(options.tools(), args.install_deps)?;
    if options.server.is_empty() {
        not_run.extend(run::prepare_emulation(&mut tree, args.install_deps)?);
    }
    if args.cpu_baseline {
        not_run.extend(oldest_cpu::prepare(&mut tree, &mut options)?);
    }

    let supply = packages.supply(args.suite.as_ref().unwrap_or(&packages.suite));
    let mut enter = |outcomes: &[Outcome]| {
        packages
            .last
            .iter_mut()
            .try_for_each(|it| it.enter_tests(outcomes))
    };
    let write_junit = |text: String| args.junit.iter().try_for_each(|it| files::write(it, &text));
    if !hosts.is_empty() {
        let fleet = fleet::tests(&hosts, &tree, &packages.debs, &supply, &options)?;
        enter(&fleet.verdicts())?;
        ui::report(&fleet)?;
        write_junit(fleet.junit())?;
        return fleet.judge(args.require_gpu.map(|_| backend.as_deref()), &not_run);
    }
    let report = run::tests(&tree, &packages.debs, &supply, &options, &mut enter)?;
    ui::report(&report)?;
    write_junit(report.junit())?;
    report.judge()?;
    match args.require_gpu {
        Some(_) => report.require_gpu(backend.as_deref(), &not_run),
        None => Ok(()),
    }
}
