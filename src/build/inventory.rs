//! Enters a build's files and upstream's options in debian/inventory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::debian::MULTIARCH;
use crate::debian::deb::{Deb, EntryKind};
use crate::plan::{Build, Plan};
use crate::profile::schema::BuildSystem;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, rust_tool, tool};
use crate::workspace::inventory::{self, Change, Contents, Inventory};
use crate::workspace::{MAX_DEBIAN_FILE_BYTES, Workspace};

pub type Options = BTreeMap<String, BTreeSet<String>>;

/// The CMake options or Cargo features that upstream offered each build.
pub fn options(workspace: &Workspace, plan: &Plan, builds: &[&Build]) -> Result<Options> {
    let mut options = Options::new();
    for build in builds {
        let names = match plan.source.build_system {
            BuildSystem::Cmake => cmake_options(&workspace.build_folder(&build.name)?)?,
            BuildSystem::Cargo => cargo_features(plan, build)?,
        };
        options.insert(build.name.clone(), names);
    }
    Ok(options)
}

fn cmake_options(folder: &Path) -> Result<BTreeSet<String>> {
    let listing = tool("cmake").args(["-N", "-L"]).arg(folder).read()?;
    let entries = listing
        .lines()
        .filter_map(|line| line.split_once('=')?.0.split_once(':'));
    let options = entries.filter(|(name, kind)| {
        ["BOOL", "STRING"].contains(kind) && !name.starts_with("CMAKE_") && !name.contains(' ')
    });
    Ok(options.map(|(name, _)| name.to_owned()).collect())
}

fn cargo_features(plan: &Plan, build: &Build) -> Result<BTreeSet<String>> {
    let mut cargo = rust_tool("cargo");
    cargo.current_dir(plan.source.declared.directory.as_deref().unwrap_or("."));
    let json = cargo
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .capture()?
        .stdout;
    let metadata: serde_json::Value = serde_json::from_slice(&json).unwrap_or_default();
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let is_built = |package: &&serde_json::Value| {
        let mut crates = build.libraries.iter().map(|it| &it.declared.krate);
        crates.any(|it| it.as_ref().is_none_or(|name| package["name"] == *name))
    };
    let features = packages
        .filter(is_built)
        .filter_map(|it| it["features"].as_object());
    Ok(features.flat_map(|it| it.keys().cloned()).collect())
}

/// Records the packages in a folder, and returns what came and went.
pub fn record(plan: &Plan, folder: &Path, options: Options) -> Result<Vec<Change>> {
    let path = Path::new(inventory::PATH);
    let old = match path.exists() {
        true => files::read_text(path, MAX_DEBIAN_FILE_BYTES)?,
        false => String::new(),
    };
    let triplet = tool("dpkg-architecture")
        .arg("-qDEB_HOST_MULTIARCH")
        .read()?;
    let mut built = Inventory {
        options,
        ..Inventory::default()
    };
    for deb in Deb::open_all(folder)?
        .iter()
        .filter(|it| plan.package(&it.name).is_some())
    {
        let entries = deb
            .entries()?
            .into_iter()
            .filter(|it| it.kind != EntryKind::Folder);
        let paths = entries.map(|it| it.path.to_string_lossy().replace(triplet.trim(), MULTIARCH));
        let files = paths.filter(|it| !it.contains('\n')).collect();
        built.packages.insert(
            deb.name.clone(),
            Contents {
                version: deb.version.clone(),
                files,
            },
        );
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
    let mut inventory = Inventory::parse(&old)?;
    inventory.options.retain(|name, _| plan.named(name).is_ok());
    let changes = inventory.update(
        built,
        &plan.source.version,
        |it| plan.package(it).is_some(),
        are_rivals,
    );
    if inventory.to_string() != old {
        files::write(path, inventory.to_string())?;
    }
    Ok(changes)
}
