//! `plan`: shows what a build would make.

use crate::debian::archive;
use crate::debian::target::Target;
use crate::sys::error::Result;
use crate::sys::ui;
use crate::workspace::Workspace;

/// Show each flavor's options, sonames, packages and tests
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor plan openmp --arch arm64 --explain")]
pub struct Args {
    /// Show only this flavor
    flavor: Option<String>,
    /// Plan for this architecture, and not this host's
    #[arg(long)]
    arch: Option<String>,
    /// Plan for this suite, and not the one that debian/ records
    #[arg(long)]
    suite: Option<String>,
    /// Say where each value came from, and why each example is in or out
    #[arg(long)]
    explain: bool,
}

pub fn run(args: Args) -> Result<()> {
    let workspace = Workspace::open()?;
    args.suite
        .iter()
        .try_for_each(|it| archive::check_suite(it))?;
    let suite = args.suite.unwrap_or_else(|| workspace.recorded_suite());
    let architecture = Target::for_host(args.arch.as_deref())?.host;
    let plans = workspace.plans(&suite)?;
    archive::warn_of_unknown_suites(&plans.named_suites);
    let mut plan = plans.on(&architecture)?;
    if let Some(name) = &args.flavor {
        plan.named(name)?;
        plan.flavors.retain(|it| it.name == *name);
        plan.standalone.retain(|it| it.name == *name);
        plan.packages
            .retain(|it| it.flavor.as_ref().is_none_or(|it| it == name));
    }
    if !args.explain {
        let builds = plan.flavors.iter_mut().chain(&mut plan.standalone);
        builds.for_each(|build| build.origins.clear());
    }
    ui::report(&plan)
}
