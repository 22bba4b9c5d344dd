//! `bundle`: one archive that tests the packages on an offline GPU host.

use std::path::PathBuf;

use super::DebsArg;
use crate::sys::error::Result;
use crate::sys::ui;
use crate::testbed::bundle;

const EXAMPLE: &str = "\
Example:
  scp gpu-host:/var/lib/dpkg/status . && debflavor bundle --status status --out kit.tar.gz
  and there: tar xf kit.tar.gz && */run --require-gpu";

/// Write one archive that runs the tests on an offline GPU host
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(flatten)]
    debs: DebsArg,
    /// A copy of the host's /var/lib/dpkg/status [default: assume a base system with a compiler]
    #[arg(long, value_name = "FILE")]
    status: Option<PathBuf>,
    /// Take only the tests whose names match, as in `*-gpu`; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only: Vec<glob::Pattern>,
    /// The archive to write
    #[arg(
        long,
        value_name = "FILE",
        default_value = "target/debflavor/bundle.tar.gz"
    )]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    args.status
        .iter()
        .try_for_each(|it| bundle::check_status(it))?;
    let own = Vec::from_iter(args.status.iter().chain([&args.out]).cloned());
    let packages = args.debs.open(&own)?;
    ui::report(&bundle::write(
        &packages.debs,
        &packages.supply(&packages.suite),
        args.status.as_deref(),
        &args.only,
        &args.out,
    )?)
}
