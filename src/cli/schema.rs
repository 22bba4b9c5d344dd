//! `schema`: describes profiles to editors and to people.

use crate::profile::{Profiles, reference};
use crate::sys::error::{Faults, Result};
use crate::sys::ui;
use crate::workspace::Workspace;

/// Print the JSON Schema of profiles, or the reference of their keys
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor schema flavor > flavor.schema.json")]
pub struct Args {
    #[arg(value_enum, default_value = "project")]
    subject: Subject,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Subject {
    /// The JSON Schema of project.toml
    Project,
    /// The JSON Schema of a flavor, with this tree's axes and features
    Flavor,
    /// Every key, as Markdown
    Reference,
}

pub fn run(args: Args) -> Result<()> {
    let schema = match args.subject {
        Subject::Reference => return ui::print(&reference::markdown()),
        Subject::Project => reference::project_schema(),
        Subject::Flavor => {
            // An editor needs the schema most while a profile is faulty.
            let load = |it: Workspace| {
                Profiles::load(&it.profile_folder, &it.profiles, &mut Faults::default())
            };
            let profiles = Workspace::open().ok().and_then(load);
            reference::flavor_schema(profiles.as_ref().map(|it| &it.project))
        }
    };
    ui::print(&(ui::json(&schema)? + "\n"))
}
