//! `manual`: writes the man pages and shell completions, for packagers.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};

/// Write the man pages and shell completions
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor manual ~/.local/share")]
pub struct Args {
    /// A folder laid out like /usr/share
    share: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    let completions = [
        (Shell::Bash, "bash-completion/completions/debflavor"),
        (Shell::Zsh, "zsh/vendor-completions/_debflavor"),
        (Shell::Fish, "fish/vendor_completions.d/debflavor.fish"),
    ];
    for (shell, path) in completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "debflavor", &mut script);
        files::write(&args.share.join(path), script)?;
    }
    write_pages(&command, &args.share.join("man/man1"))
}

fn write_pages(command: &clap::Command, folder: &Path) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone())
        .source(concat!("debflavor ", env!("CARGO_PKG_VERSION")));
    let (path, mut text) = (folder.join(page.get_filename()), Vec::new());
    page.render(&mut text).doing("write", &path)?;
    files::write(&path, text)?;
    let mut visible = command.get_subcommands().filter(|it| !it.is_hide_set());
    visible.try_for_each(|it| write_pages(it, folder))
}
