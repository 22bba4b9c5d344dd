//! Builds on this host, unless the last build's packages are still the right ones.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::selection::Selection;
use super::{Built, stocktaking};
use crate::error::Result;
use crate::host::files::{self, IoContext};
use crate::host::installed::Installed;
use crate::host::stage::{self, Stage, Toolchain};
use crate::host::workspace::Workspace;
use crate::host::{apt, export, vendor};
use crate::plan::{Plan, Plans};
use crate::profile::schema::BuildSystem;
use crate::text::sha256;
use crate::{inventory, ui};

/// Stands among the packages, and tells what they were built from.
const INPUTS_STAMP: &str = ".inputs";

pub struct Job<'a> {
    pub workspace: &'a Workspace,
    pub plans: &'a Plans,
    pub plan: &'a Plan,
    pub selection: Selection<'a>,
}

impl Job<'_> {
    /// `tools` are the packages that the rest of the command needs, so that one message names all.
    pub fn run(mut self, tools: &[&str], install: bool) -> Result<Built> {
        let toolchain = self.prepare_host(tools, install)?;
        let folder = self.workspace.work("debs")?;
        let sources = export::source_files(self.plans)?;
        let inputs = self.inputs(Path::new("."), &sources, &toolchain)?;
        if fs::read_to_string(folder.join(INPUTS_STAMP))
            .is_ok_and(|it| it == stamp(&inputs, &folder))
        {
            ui::progress("Nothing has changed since the last build");
            return Ok(Built {
                folder,
                reused: true,
                ..Built::default()
            });
        }

        let stage = Stage::open(self.workspace)?;
        let tree = self.workspace.work("export")?;
        export::copy(&sources, &tree)?;
        // Of the copy, since the user may be editing.
        let inputs = self.inputs(&tree, &sources, &toolchain)?;
        export::prepare(&tree, self.plans)?;
        let crates = vendor::vendor(self.workspace, self.plan, &tree)?;
        stage.fill(&tree, crates.as_deref(), &toolchain)?;
        files::remove(&tree)?;
        let path = stage::search_path(self.plan, &self.selection.builds);
        let reviews = stage.build(
            &self.selection.profiles,
            &path,
            &self.workspace.work("build.log")?,
        )?;

        let fresh = self.workspace.work("debs.new")?;
        files::remove(&fresh)?;
        for product in stage.products()? {
            files::copy(
                &product,
                &fresh.join(product.file_name().unwrap_or_default()),
            )?;
        }
        super::audit::keep_records(self.workspace, &self.selection.builds, &fresh)?;
        let options = stocktaking::options(self.workspace, self.plan, &self.selection.builds)?;
        let changes = stocktaking::record(self.plan, &fresh, options)?;
        files::write(&fresh.join(INPUTS_STAMP), stamp(&inputs, &fresh))?;
        files::replace_folder(&fresh, &folder)?;
        Ok(Built {
            folder,
            reused: false,
            changes,
            reviews,
        })
    }

    fn prepare_host(&mut self, tools: &[&str], install: bool) -> Result<Toolchain> {
        let (plan, architecture) = (self.plan, &self.plan.architecture);
        if plan.source.build_system == BuildSystem::Cargo && stage::has_own_rust() {
            let profile = plan.rustup_profile();
            ui::progress(format!(
                "Using the Rust in PATH: the build profile {profile} waives Debian's rustc and cargo"
            ));
            self.selection.profiles.push(profile);
        }
        let relations = self.selection.build_depends(self.plans, architecture)?;
        let mut all = relations.clone();
        all.extend(tools.iter().map(|it| (*it).to_owned()));
        let mut installed = Installed::read(architecture)?;
        let unmet = installed.unmet(&all);
        if !unmet.is_empty() {
            apt::satisfy(&crate::text::distinct(unmet), install)?;
            installed = Installed::read(architecture)?;
        }
        let mut toolchain = installed.closure(&relations);
        toolchain.extend(stage::tools(plan, &self.selection.builds)?);
        Ok(toolchain)
    }

    /// A checksum of all that the packages follow from.
    fn inputs(
        &self,
        root: &Path,
        sources: &BTreeSet<PathBuf>,
        toolchain: &Toolchain,
    ) -> Result<String> {
        // Profiles count through the debian/ that they give, and baselines only through being there.
        let is_apart = |path: &&PathBuf| {
            ["debian/profiles", "debian/abi", inventory::PATH]
                .iter()
                .any(|it| path.starts_with(it))
        };
        let source = export::fingerprint(root, sources.iter().filter(|it| !is_apart(it)))?;
        let mut environment = stage::environment();
        environment.retain(|(name, _)| name.starts_with(['D', 'S']));
        environment.sort();
        let debian = crate::render::debian(self.plans, "");
        let all = (
            source,
            debian,
            toolchain,
            environment,
            &self.selection.profiles,
            root.join("debian/abi").exists(),
        );
        Ok(sha256(format!("{all:?}")))
    }
}

/// The inputs, with what the build itself writes: a package or an inventory that has changed since is not reused.
fn stamp(inputs: &str, folder: &Path) -> String {
    let debs = files::list_with_extension(folder, "deb").unwrap_or_default();
    let sizes = debs.iter().map(|it| {
        (
            it.file_name(),
            it.metadata().doing("read", it).ok().map(|it| it.len()),
        )
    });
    let inventory = sha256(fs::read(inventory::PATH).unwrap_or_default());
    format!(
        "{inputs} {inventory} {}\n",
        sha256(format!("{:?}", sizes.collect::<Vec<_>>()))
    )
}
