//! From what the stage has compiled to the packages of the last build.

use std::path::Path;

use super::log::BuildLog;
use super::stage::Stage;
use super::{inventory, toolchain};
use crate::audit::compiler_notes::RECORDS_FOLDER;
use crate::debian::installed::Installed;
use crate::plan::{Build, Plan, Plans};
use crate::sys::error::Result;
use crate::sys::{files, ui};
use crate::workspace::inventory::Change;
use crate::workspace::record::{self, Record};
use crate::workspace::{Workspace, generated, inputs};

fn builds<'a>(plan: &'a Plan, record: &Record) -> Result<Vec<&'a Build>> {
    record.builds.iter().map(|it| plan.named(it)).collect()
}

/// Why this host cannot pack a build again from what it has compiled.
pub fn obstacle(
    workspace: &Workspace,
    plan: &Plan,
    record: &Record,
) -> Result<Option<&'static str>> {
    let Some(local) = &record.local else {
        return Ok(Some("the chroot of a clean build is not kept"));
    };
    if workspace.stage()? != local.stage || !Stage::is_compiled(workspace)? {
        return Ok(Some("what it compiled is gone"));
    }
    let installed = Installed::of(&workspace.target)?;
    let now = toolchain::checksum(
        &installed,
        &local.build_depends,
        plan,
        &builds(plan, record)?,
    )?;
    Ok((now != local.toolchain).then_some("the toolchain has changed"))
}

/// Makes the packages anew, with the current symbols files and overrides, from what has been compiled.
pub fn pack_again(
    workspace: &Workspace,
    plans: &Plans,
    plan: &Plan,
    record: &mut Record,
) -> Result<Vec<Change>> {
    ui::progress("Packing the last build again");
    let stage = Stage::open(workspace)?;
    let packed = |root: &Path| -> Result<Vec<_>> {
        let names = files::list(&root.join("debian"))?.into_iter();
        let paths = names.map(|it| Path::new("debian").join(it.file_name().unwrap_or_default()));
        Ok(paths
            .filter(|it| inputs::is_packed(it, plan) && root.join(it).is_file())
            .collect())
    };
    let source = stage.source();
    packed(&source)?
        .iter()
        .try_for_each(|it| files::remove(&source.join(it)))?;
    packed(Path::new("."))?
        .iter()
        .try_for_each(|it| files::copy(it, &source.join(it)))?;
    generated::apply(&source, &generated::changes(&source, plans)?)?;
    if let Some(local) = &record.local {
        stage.pack(
            workspace,
            local,
            &toolchain::search_path(plan, &builds(plan, record)?),
            BuildLog::new(plan, false),
        )?;
    }
    collect(workspace, plans, plan, stage, record)
}

/// Makes the stage's packages those of the last build.
pub fn collect(
    workspace: &Workspace,
    plans: &Plans,
    plan: &Plan,
    stage: Stage,
    record: &mut Record,
) -> Result<Vec<Change>> {
    let fresh = workspace.work("debs.new")?;
    files::remove(&fresh)?;
    for product in stage.products()? {
        files::copy(
            &product,
            &fresh.join(product.file_name().unwrap_or_default()),
        )?;
    }
    let builds = builds(plan, record)?;
    for build in &builds {
        let lines = plan
            .system()
            .command_lines(
                &plan.request(build),
                &workspace.build_folder(plan, &build.name)?,
            )
            .or_else(|| files::read_lossy(&stage.compile_log(&build.name), u64::MAX).ok());
        lines
            .iter()
            .try_for_each(|it| files::write(&fresh.join(RECORDS_FOLDER).join(&build.name), it))?;
    }
    let options = inventory::options(workspace, plan, &builds)?;
    let changes = install(workspace, plan, &fresh, options, record)?;
    drop(stage);
    let now = workspace.plans(&plan.suite)?;
    if now.breaks != plans.breaks {
        generated::refresh(workspace)?;
        record.inputs.update_control(&now)?;
        pack_again(workspace, &now, plan, record)?;
    }
    Ok(changes)
}

/// Enters a folder of packages in the inventory, and puts it in the last build's place.
pub fn install(
    workspace: &Workspace,
    plan: &Plan,
    fresh: &Path,
    options: inventory::Options,
    record: &mut Record,
) -> Result<Vec<Change>> {
    let changes = inventory::record(plan, fresh, options)?;
    record.inputs.update_inventory()?;
    record.products = record::checksums_of_packages(fresh)?;
    record.pass = None;
    record.write(fresh)?;
    files::replace_folder(fresh, &workspace.work("debs")?)?;
    Ok(changes)
}
