//! Enters a build's files and upstream's options in debian/inventory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::debian::copyright::survey::Survey;
use crate::debian::deb::Deb;
use crate::plan::{Build, Plan};
use crate::sys::error::Result;
use crate::sys::{signals, ui};
use crate::workspace::Workspace;
use crate::workspace::inventory::{Change, Contents, Inventory};

pub type Options = BTreeMap<String, BTreeSet<String>>;

/// The options that upstream offered each build.
pub fn options(workspace: &Workspace, plan: &Plan, builds: &[&Build]) -> Result<Options> {
    let mut options = Options::new();
    for build in builds {
        let names = plan.system().offered_options(
            &plan.request(build),
            &workspace.build_folder(plan, &build.name)?,
        )?;
        options.insert(build.name.clone(), names);
    }
    Ok(options)
}

/// Those of the source's files, once for each upstream version.
fn licences(plan: &Plan) -> Result<Option<(String, BTreeSet<String>)>> {
    let (version, known) = (&plan.source.upstream_version, Inventory::read()?.licences);
    if known.as_ref().is_some_and(|it| it.0 == *version) {
        return Ok(None);
    }
    let mut survey = Survey::of(Path::new("."), None)?;
    if let Err(error) = survey.identify(Ok) {
        ui::detail(&error);
        known.inspect(|_| {
            ui::warn("licensecheck could not be run, so nothing tells which licences came or went")
        });
        return signals::check().map(|()| None);
    }
    Ok(Some((version.clone(), survey.names())))
}

/// Records the packages in a folder, and returns what came and went.
pub fn record(plan: &Plan, folder: &Path, options: Options) -> Result<Vec<Change>> {
    let mut built = Inventory {
        options,
        ..Inventory::default()
    };
    for deb in Deb::open_all(folder)?
        .iter()
        .filter(|it| plan.package(&it.name).is_some())
    {
        built.packages.insert(deb.name.clone(), Contents::of(deb)?);
    }
    let conflicts = |name: &str| {
        plan.package(name)
            .and_then(|it| it.relations.get("Conflicts"))
    };
    let are_rivals = |a: &str, b: &str| {
        conflicts(a)
            .zip(conflicts(b))
            .is_some_and(|(a, b)| a.iter().any(|it| b.contains(it)))
    };
    built.licences = licences(plan)?;
    Inventory::edit(|inventory| {
        inventory.options.retain(|name, _| plan.named(name).is_ok());
        inventory.update(
            built,
            &plan.source.version,
            |it| plan.package(it).is_some(),
            are_rivals,
        )
    })
}
