//! Whether an upstream's own source decides a library's soversion.

use std::fs;

use crate::buildsystem::{Lack, Library};
use crate::plan::{Build, Plan, Plans};
use crate::profile::schema::LibraryKind;
use crate::sys::error::Result;
use crate::sys::tree;
use crate::workspace::Workspace;
use crate::workspace::inventory::Inventory;
use crate::workspace::source::Source;

/// What upstream's source asked for when it was last built: empty if it sets no soversion.
fn recorded(
    workspace: &Workspace,
    plan: &Plan,
    build: &Build,
    library: &Library,
) -> Result<Option<String>> {
    let folder = workspace.build_folder(plan, &build.name)?;
    if let Ok(text) = fs::read_to_string(folder.join("libraries.txt")) {
        let mut lines = text.lines().map(|it| Vec::from_iter(it.split(' ')));
        let line = lines.find(|it| it[0] == library.declared.name);
        return Ok(line.and_then(|it| Some(it.get(2)?.strip_prefix('=')?.to_owned())));
    }
    // Without the add-on nothing is renamed, so the file that the development link leads to tells.
    let lacks = Inventory::read()?.lacks.unwrap_or_default();
    let made = tree::walk(&folder, &|_| false).unwrap_or_default();
    let Some(link) = made.iter().find(|it| it.ends_with(&library.link)) else {
        return Ok(None);
    };
    let soname = fs::read_link(folder.join(link)).unwrap_or_default();
    let soname = soname.to_string_lossy();
    let theirs = soname.split_once(".so.").map(|it| it.1);
    let theirs = theirs.filter(|it| !lacks.contains(&Lack::Soversion) || *it != library.soversion);
    Ok(Some(theirs.unwrap_or_default().to_owned()))
}

/// Upstream's soversion, if it has gone past the profile's.
pub fn moved(workspace: &Workspace, build: &Build, library: &Library) -> Result<Option<String>> {
    let is_later = |it: &String| crate::debian::version_satisfies(it, ">>", &library.soversion);
    Ok(recorded(workspace, &workspace.plan()?, build, library)?.filter(is_later))
}

/// If the source must be patched for the new soversion, the places that may set it.
pub fn obstacle(
    workspace: &Workspace,
    plans: &Plans,
    (old, new): (&Build, &Build),
    (from, to): (&Library, &Library),
) -> Result<Option<Vec<String>>> {
    let is_passed_as_option = old.options.cmake.iter().any(|(name, value)| {
        value.contains(&from.soversion) && new.options.cmake.get(name) == Some(&to.soversion)
    });
    let has_moved = from.soversion != to.soversion && to.kind != LibraryKind::Plugin;
    if !has_moved || to.forces_soversion || is_passed_as_option {
        return Ok(None);
    }
    let mut places = Vec::new();
    for path in Source::list(plans)?.files {
        if plans.common().system().is_build_file(&path) && !path.starts_with("debian") {
            let text = fs::read_to_string(&path).unwrap_or_default();
            let lines = text.lines().zip(1..);
            let lines = lines.filter(|it| it.0.contains("SOVERSION"));
            places.extend(lines.map(|it| format!("{}:{}", path.display(), it.1)));
        }
    }
    let is_fixed = match recorded(workspace, &plans.on(&workspace.target.host)?, old, from)? {
        Some(theirs) => !theirs.is_empty() && theirs != to.soversion,
        None => !places.is_empty(),
    };
    Ok(is_fixed.then_some(places))
}
