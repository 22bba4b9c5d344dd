//! The command line, one file a command: arguments and printing only.

mod abi;
mod build;
mod bundle;
mod check;
mod doctor;
mod examples;
mod generate;
mod init;
mod manual;
mod plan;
mod publish;
mod schema;
mod set;
mod test;
mod vendor;
mod waive;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::build::Packages;
use crate::sys::error::{Error, Result};
use crate::sys::files::IoContext;
use crate::sys::{signals, ui};

/// Debian packages for accelerated libraries, from short TOML profiles.
#[derive(Debug, Parser)]
#[command(name = "debflavor", version, after_help = EXAMPLE)]
pub struct Cli {
    /// Work in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Also print each child command and its output
    #[arg(short, long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLE: &str = "\
Example:
  debflavor init && debflavor build --install-deps --test

Exit status:
  0  success
  1  the thing judged is bad: an ABI break, an audit error, a failed test, a stale build or debian/
  2  bad usage, profile or input
  3  the host lacks something, or a child tool failed";

#[derive(Debug, Subcommand)]
enum Command {
    Init(init::Args),
    Examples(examples::Args),
    Plan(plan::Args),
    Set(set::Args),
    Generate(generate::Args),
    Vendor(vendor::Args),
    Build(build::Args),
    Abi(abi::Args),
    Test(test::Args),
    Check(check::Args),
    Waive(waive::Args),
    Bundle(bundle::Args),
    Publish(publish::Args),
    Doctor(doctor::Args),
    Schema(schema::Args),
    Manual(manual::Args),
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    crate::api::serve_children();
    let cli = Cli::parse();
    ui::exit_status(signals::watch().and_then(|()| cli.run())).into()
}

impl Cli {
    /// Enters the `-C` folder, so every command takes paths from the current one.
    fn run(self) -> Result<()> {
        ui::configure(ui::Options {
            json: self.json,
            quiet: self.quiet,
            verbose: self.verbose,
        });
        if let Some(directory) = &self.directory {
            let entered = std::env::set_current_dir(directory).doing("enter", directory);
            entered.map_err(Error::blame_input)?;
        }
        match self.command {
            Command::Init(args) => init::run(args),
            Command::Examples(args) => examples::run(args),
            Command::Plan(args) => plan::run(args),
            Command::Set(args) => set::run(args),
            Command::Generate(args) => generate::run(args),
            Command::Vendor(args) => vendor::run(args),
            Command::Schema(args) => schema::run(args),
            Command::Manual(args) => manual::run(args),
            Command::Build(args) => build::run(args),
            Command::Abi(args) => abi::run(args),
            Command::Test(args) => test::run(args),
            Command::Check(args) => check::run(args),
            Command::Waive(args) => waive::run(args),
            Command::Bundle(args) => bundle::run(args),
            Command::Publish(args) => publish::run(args),
            Command::Doctor(args) => doctor::run(args),
        }
    }
}

#[derive(Debug, clap::Args)]
struct DebsArg {
    /// The folder of .debs [default: those of the last build, if it is of the current source]
    #[arg(long, value_name = "DIR")]
    debs: Option<PathBuf>,
}

impl DebsArg {
    fn open(&self, own: &[PathBuf]) -> Result<Packages> {
        Packages::open(self.debs.as_deref(), own)
    }
}
