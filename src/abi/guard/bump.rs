//! Moves a soname, and all that is named after it.

use std::collections::BTreeSet;
use std::path::Path;

use super::transition::{Move, Transition};
use super::{baselines, check, package_files, upstream_soname};
use crate::abi::release;
use crate::abi::versions::{minimum_version, next_soversion};
use crate::buildsystem::Library;
use crate::debian::deb::Deb;
use crate::plan::names::names;
use crate::plan::{Build, Plan, Role};
use crate::profile::Document;
use crate::profile::edit::Editor;
use crate::sys::error::{Error, Result, suggest};
use crate::workspace::{Workspace, generated};

pub struct Request {
    /// With none, all.
    pub flavors: Vec<String>,
    /// With none, those that the last build broke, or else the first.
    pub library: Vec<String>,
    /// The new soversion.
    pub to: Option<String>,
    pub force_soversion: bool,
}

pub fn run(request: Request) -> Result<Transition> {
    let (workspace, _lock) = Workspace::open_locked()?;
    let (suite, architecture) = (workspace.recorded_suite(), workspace.target.host.clone());
    let old = workspace.plans(&suite)?.on(&architecture)?;
    let targets = request.targets(&workspace, &old)?;
    let mut edited = workspace.clone();
    for (build, library) in targets {
        let soversion = request.soversion(&workspace, &old, build, library)?;
        request.edit(&mut edited, &old, (build, library), &soversion)?;
    }
    let plans = edited.plans(&suite)?;
    let new = plans.on(&architecture)?;
    let pairs = old.builds().zip(new.builds());
    let mut moves = Vec::new();
    for (before, after) in pairs.filter(|it| it.0.exists) {
        let libraries = before.libraries.iter().zip(&after.libraries);
        for (from, to) in libraries.filter(|it| it.0.package != it.1.package) {
            let patch = upstream_soname::obstacle(&workspace, &plans, (before, after), (from, to))?;
            moves.push(Move::new(&before.name, from, to, patch));
        }
    }
    let here = Path::new(".");
    let changes = generated::changes(here, &plans)?;
    generated::check_nothing_is_lost(&changes)?;

    // The profiles go after the files, so that an interrupted run can be repeated.
    let minimum = minimum_version(&new.source.version, None);
    let mut carried = package_files::carry(&old, &moves, &changes, &minimum)?;
    for (before, after) in workspace.profiles.iter().zip(&edited.profiles) {
        if before.text != after.text {
            crate::workspace::edit::write(after)?;
            carried.written.push(after.path.clone());
        }
    }
    generated::apply(here, &changes)?;
    Ok(Transition::new(&old, &new, moves, carried))
}

impl Request {
    /// Each library to move, in each build that has it.
    fn targets<'a>(
        &self,
        workspace: &Workspace,
        plan: &'a Plan,
    ) -> Result<Vec<(&'a Build, &'a Library)>> {
        let of_build = |build: &'a Build| build.public_libraries().map(move |it| (build, it));
        let mut targets: Vec<_> = plan.builds().flat_map(of_build).collect();
        let mut indices = BTreeSet::new();
        for name in &self.library {
            let found = targets.iter().find(|it| it.1.declared.name == *name);
            indices.insert(found.map(|it| it.1.index).ok_or_else(|| {
                let names = BTreeSet::from_iter(targets.iter().map(|it| &it.1.declared.name));
                Error::input(format!("there is no public library `{name}`"))
                    .hint(suggest(name, names))
            })?);
        }
        if !self.flavors.is_empty() {
            for name in &self.flavors {
                plan.named(name)?;
            }
            targets.retain(|it| self.flavors.contains(&it.0.name));
            targets.dedup_by_key(|it| &it.0.name);
        } else {
            if indices.is_empty() {
                let broken = broken_sonames(workspace, plan)?;
                let broken = targets.iter().filter(|it| broken.contains(&it.1.soname));
                indices.extend(broken.map(|it| it.1.index));
            }
            let first = targets.first().filter(|_| indices.is_empty());
            indices.extend(first.map(|it| it.1.index));
            targets.retain(|it| indices.contains(&it.1.index));
        }
        if targets.is_empty() {
            return Err(Error::input("there is no public library to move")
                .hint("a flavor of plugins moves with its core"));
        }
        Ok(targets)
    }

    fn soversion(
        &self,
        workspace: &Workspace,
        plan: &Plan,
        build: &Build,
        library: &Library,
    ) -> Result<String> {
        let soname = &library.soname;
        if let Some(to) = &self.to {
            return match *to == library.soversion {
                true => Err(Error::input(format!("the soname is {soname} already"))),
                false => Ok(to.clone()),
            };
        }
        let upstream = upstream_soname::moved(workspace, build, library)?;
        let next = next_soversion(&library.soversion, &plan.source.upstream_version);
        let baseline = baselines::find(plan, build)?;
        let recorded = baseline.iter().flat_map(|it| it.release.sonames());
        let mut recorded = recorded.filter(|it| release::stem(it) == release::stem(soname));
        match (upstream, recorded.next().filter(|it| it != soname)) {
            (Some(upstream), _) => Ok(upstream),
            (None, None) => Ok(next),
            (None, Some(recorded)) => Err(Error::input(format!(
                "the soname has moved already, from {recorded} in the baseline to {soname}"
            ))
            .hint(format!(
                "run `debflavor build` and `debflavor abi accept`; to move it once more, add `--to {next}`"
            ))),
        }
    }

    fn edit(
        &self,
        workspace: &mut Workspace,
        plan: &Plan,
        (build, library): (&Build, &Library),
        soversion: &str,
    ) -> Result<()> {
        let is_flavor = plan.flavors.iter().any(|it| it.name == build.name);
        let is_first = build.public_libraries().next().map(|it| it.index) == Some(library.index);
        let has_own = || -> Result<bool> {
            let document = Document::parse(workspace.profile(&build.name)?)?;
            Ok(document.key(["soversion"]).was_written())
        };
        let is_own = is_flavor && is_first && (!self.flavors.is_empty() || has_own()?);
        let base = |soversion: &str| names(&library.name, soversion).package;
        let (before, after) = (base(&library.soversion), base(soversion));
        let packages = plan.packages.iter().filter(|it| {
            matches!(it.role, Role::Library | Role::Plugin) && it.key.starts_with(&before)
        });
        let index = library.index.to_string();
        for file in &mut workspace.profiles {
            let mut editor = Editor::open(file)?;
            if is_own && file.name() == build.name {
                editor.set(&["soversion"], soversion)?;
            } else if !is_own && file.name() == "project" {
                editor.set(&["library", &index, "soversion"], soversion)?;
                if self.force_soversion {
                    editor.set(&["library", &index, "force-soversion"], true)?;
                }
            }
            for package in packages.clone() {
                let new = package.key.replacen(&before, &after, 1);
                editor.rename_package(&package.key, &new);
                editor.rename_package(&package.name, &new);
                let listed = plan.source.declared.hand_written.iter().enumerate();
                for (position, path) in listed.filter(|_| file.name() == "project") {
                    let name = path.trim_start_matches("debian/");
                    if let Some(name) = package_files::new_name(plan, name, (&package.name, &new)) {
                        editor.set_item(&["source", "hand-written"], position, &name)?;
                    }
                }
            }
            *file = editor.finish();
        }
        Ok(())
    }
}

/// The sonames that the last build would have shipped a break under.
fn broken_sonames(workspace: &Workspace, plan: &Plan) -> Result<BTreeSet<String>> {
    let libraries = plan.builds().flat_map(Build::public_libraries);
    let has_choice = BTreeSet::from_iter(libraries.map(|it| it.index)).len() > 1;
    let Some(folder) = workspace.built_debs().ok().filter(|_| has_choice) else {
        return Ok(BTreeSet::new());
    };
    let outcome = check::guard(plan, &Deb::open_all(&folder)?)?;
    let broken = outcome.report().broken_sonames();
    Ok(broken.into_iter().map(str::to_owned).collect())
}
