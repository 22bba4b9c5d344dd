//! debflavor: Debian packages for accelerated libraries. ARCHITECTURE.md maps the modules.

mod abi;
mod audit;
mod build;
mod commands;
mod debian;
mod error;
mod gpu;
mod host;
mod inventory;
mod plan;
mod profile;
mod render;
mod sys;
mod testing;
mod text;
mod ui;
mod upstream;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let cli = commands::Cli::parse();
    let outcome = host::signals::watch().and_then(|()| cli.run());
    host::signals::die_if_signalled();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui::error(&error);
            ExitCode::from(error.kind as u8)
        }
    }
}
