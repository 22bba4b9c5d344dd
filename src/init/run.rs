//! Writes the first profiles for an upstream tree.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::adopt::{self, Packaging};
use super::{draft, packages, recipes, tree};
use crate::buildsystem::probe::about::Surroundings;
use crate::buildsystem::probe::trial::Trial;
use crate::debian::copyright::{self, survey::Survey};
use crate::debian::target::Target;
use crate::debian::{changelog, suite};
use crate::plan::Plans;
use crate::profile::edit::Editor;
use crate::profile::resolve::check_text;
use crate::profile::schema::BuildSystem;
use crate::profile::{self, Profiles};
use crate::sys::error::{Error, Faults, Kind, Result};
use crate::sys::{files, signals, system, ui};
use crate::workspace::generated::{self, COPYRIGHT};
use crate::workspace::inventory::{self, Inventory};
use crate::workspace::listing::Listing;
use crate::workspace::orig::Orig;
use crate::workspace::source::Source;
use crate::workspace::{self, Workspace, adoption, upstream};

const PROFILE_FOLDER: &str = "debian/profiles";
const UNKNOWN_VERSION: &str = "0.0";

pub struct Request {
    pub recipe: Option<String>,
    pub adopt: bool,
    /// With none, the one that upstream means.
    pub build_system: Option<BuildSystem>,
    /// Options that upstream needs.
    pub define: Vec<(String, String)>,
}

#[derive(Serialize)]
pub struct Report {
    format: u32,
    source: String,
    version: String,
    flavors: Vec<String>,
    packages: Vec<String>,
    /// The files that are the maintainer's from now on.
    created: Vec<String>,
    set_aside: Vec<String>,
    review: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let packages = self.packages.join(", ");
        writeln!(f, "{} {}: {packages}", self.source, self.version)?;
        for path in &self.created {
            writeln!(f, "created {path}")?;
        }
        for path in &self.set_aside {
            writeln!(f, "moved {path} to {}/", adoption::SAVED)?;
        }
        writeln!(f, "\nTo review:")?;
        for item in &self.review {
            writeln!(f, "  - {item}")?;
        }
        writeln!(f, "\nNext: debflavor build --install-deps")
    }
}

/// One run: its trial, whose folders last until all is written, and the profiles so far.
struct Init {
    trial: Trial,
    workspace: Workspace,
    inventory: Option<Inventory>,
    adopts: bool,
}

pub fn run(request: Request) -> Result<Report> {
    let _lock = files::lock(Path::new("."))?;
    let recipe = request.recipe.as_deref().map(recipes::files).transpose()?;
    let changelog = workspace::read_changelog()?;
    check_tree(&request)?;
    let known = workspace::standing_maintainer().or_else(system::user);
    let maintainer = known.or_else(tree::git_user);
    let maintainer = maintainer.filter(|it| check_text("maintainer", it).is_ok());
    let maintainer = maintainer.ok_or_else(|| {
        Error::input("the packages would have no maintainer").hint("set DEBFULLNAME and DEBEMAIL")
    })?;
    let around = tree::surroundings(changelog.as_ref())?;
    let mut init = Init {
        trial: Trial::new()?,
        workspace: Workspace {
            profile_folder: PathBuf::from(PROFILE_FOLDER),
            profiles: Vec::new(),
            changelog,
            target: Target::native()?,
        },
        inventory: None,
        adopts: request.adopt,
    };
    match recipe {
        Some(profiles) => init.follow_recipe(profiles, &around)?,
        None if request.adopt => init.adopt(&request.define, &around)?,
        None => init.probe(&request, &around)?,
    }
    // In the profiles, so that no later upload by somebody else changes it.
    init.edit_project(|it| it.set(&["source", "maintainer"], &maintainer).map(drop))?;
    init.write(&maintainer)
}

fn check_tree(request: &Request) -> Result<()> {
    if Workspace::exists() {
        return Err(
            Error::input("this tree has profiles already, and `init` never overwrites")
                .hint("edit them, or remove them to start anew"),
        );
    }
    match (adopt::is_possible(), request.adopt) {
        (true, false) => Err(Error::input("this tree has a hand-written debian/, and `init` never overwrites")
            .hint("`init --adopt` takes it over, and keeps its history, patches, package names and relations")),
        (false, true) => Err(Error::input("there is no hand-written debian/control to adopt").hint("run `init` without --adopt")),
        (true, true) => Ok(()),
        (false, false) => tree::find_build_systems(request.build_system).map(drop),
    }
}

impl Init {
    fn take_profiles(&mut self, mut profiles: Vec<(String, String)>) {
        profiles.sort();
        for (name, text) in profiles {
            let path = Path::new(PROFILE_FOLDER).join(name);
            self.workspace.profiles.push(profile::File { path, text });
        }
    }

    fn edit_project(&mut self, edit: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
        let mut editor = Editor::open(self.workspace.profile(profile::PROJECT)?)?;
        edit(&mut editor)?;
        self.workspace = self.workspace.with_profile(editor.finish());
        Ok(())
    }

    fn follow_recipe(
        &mut self,
        profiles: Vec<(String, String)>,
        around: &Surroundings,
    ) -> Result<()> {
        self.take_profiles(profiles);
        let (mut faults, files) = (Faults::default(), &self.workspace.profiles);
        let loaded = Profiles::load(Path::new(PROFILE_FOLDER), files, &mut faults);
        let project = faults.finish(loaded)?.map(|it| it.project);
        let (project, trial) = (project.unwrap_or_default(), &mut self.trial);
        let (source, mut wanted) = (project.source, project.example.iter().map(|it| &it.source));
        if let Some(absent) = wanted.find(|it| !Path::new(it).exists()) {
            let fault = format!(
                "this is not the source of {}: it has no {absent}",
                source.name
            );
            return Err(Error::input(fault).hint("run `init` without --recipe"));
        }
        let mut about = std::mem::take(&mut trial.found.about);
        (about.name, about.homepage) = (source.name.clone(), source.homepage);
        about.complete(around, &source.name);
        if about.version.is_none() {
            tree::copy_into(trial)?;
            (trial.found.build_system, trial.found.directory) =
                (source.build_system, source.directory);
            about.version = crate::buildsystem::of(source.build_system).declared_version(trial)?;
        }
        trial.found.about = about;
        if self.adopts {
            let (old, plan) = (Packaging::read()?, self.workspace.plan()?);
            self.edit_project(|it| old.carry_into(&plan, it))?;
            let inventory = old.inventory_for(&plan, &self.adopted_entry()?.version);
            for gone in &inventory.gone {
                (self.trial.found).note(format!("the recipe has no package {gone}"));
            }
            self.inventory = Some(inventory);
        }
        Ok(())
    }

    fn adopted_entry(&self) -> Result<changelog::Entry> {
        let lacking = || {
            Error::input("there is no debian/changelog to adopt")
                .hint("write one with `dch --create`")
        };
        self.workspace.changelog.clone().ok_or_else(lacking)
    }

    fn adopt(&mut self, options: &[(String, String)], around: &Surroundings) -> Result<()> {
        let entry = self.adopted_entry()?;
        self.inventory = Some(Packaging::read()?.carry(&mut self.trial, &entry, around)?);
        for (name, value) in options {
            self.trial.found.settings.define(name, value);
        }
        self.take_profiles(draft::profiles(&self.trial.found));
        Ok(())
    }

    fn probe(&mut self, request: &Request, around: &Surroundings) -> Result<()> {
        let mut failure: Option<(BuildSystem, Error)> = None;
        for (system, directory) in tree::find_build_systems(request.build_system)? {
            // Options are of one build system, and another's files in a subfolder build something else.
            if failure.is_some() && (!request.define.is_empty() || directory.is_some()) {
                continue;
            }
            let mut trial = Trial::new()?;
            (trial.found.build_system, trial.found.directory) = (system, directory);
            trial.version = around.version();
            tree::copy_into(&mut trial)?;
            for (name, value) in &request.define {
                trial.found.settings.define(name, value);
            }
            if let Err(error) = crate::buildsystem::of(system).probe(&mut trial, around) {
                signals::check()?;
                failure.get_or_insert((system, error));
                continue;
            }
            let (found, title) = (&mut trial.found, |it| {
                crate::buildsystem::of(it).facts().title
            });
            if let Some((meant, _)) = failure {
                found.note(format!("upstream's build with {} fails, so {} is used: `init --build-system {}` shows why", title(meant), title(system), meant.name()));
            }
            packages::declare(found);
            found.review.insert(
                0,
                "`summary` and `description` are upstream's words, or missing".to_owned(),
            );
            self.take_profiles(draft::profiles(found));
            self.trial = trial;
            return Ok(());
        }
        failure.map_or(Ok(()), |it| Err(it.1))
    }

    /// The files beside the profiles that are the maintainer's from now on.
    fn first_files(
        &mut self,
        maintainer: &str,
        review: &mut Vec<String>,
    ) -> Result<Vec<(PathBuf, String)>> {
        let (about, mut own) = (&self.trial.found.about, Vec::new());
        if self.workspace.changelog.is_none() {
            if about.version.is_none() {
                review.push(format!(
                    "nothing tells upstream's version, so debian/changelog says {UNKNOWN_VERSION}"
                ));
            }
            let version = format!("{}-1", about.version.as_deref().unwrap_or(UNKNOWN_VERSION));
            let date = generated::date("-R")?;
            let text = crate::render::first_changelog(&about.name, &version, maintainer, &date);
            let malformed = || Error::input(format!("`{version}` is no Debian version"));
            self.workspace.changelog = Some(changelog::newest(&text).ok_or_else(malformed)?);
            own.push((workspace::CHANGELOG.into(), text));
        } else if self.adopts {
            let note =
                "add a changelog entry with `dch`, so that apt takes the packages for newer ones";
            review.push(note.to_owned());
        }
        // Without the file, dpkg takes the oldest format.
        let format = Path::new("debian/source/format");
        own.extend(
            (self.adopts && !format.exists()).then(|| (format.to_owned(), "1.0\n".to_owned())),
        );
        own.extend(tree::git_files(self.adopts));
        let no_watch = "nothing tells where upstream's releases are, so there is no debian/watch";
        match about.watch() {
            _ if Path::new("debian/watch").exists() => {}
            Some(watch) => own.push(("debian/watch".into(), watch)),
            None => review.push(no_watch.to_owned()),
        }
        Ok(own)
    }

    /// What moved on adoption, and what the trial has shown upstream to lack. The plans follow it.
    fn first_inventory(&mut self, plans: &mut Plans) -> Result<Option<(PathBuf, String)>> {
        if Path::new(inventory::PATH).exists() {
            return Ok(None);
        }
        let mut first = self.inventory.take().unwrap_or_default();
        if let Some(root) = self
            .trial
            .found
            .destdir
            .as_ref()
            .filter(|_| plans.may_be_plain())
        {
            plans.lacks = upstream::lacks(
                &plans.on(&self.workspace.target.host)?,
                &Listing::of(root)?,
                &Default::default(),
            )?;
            if self.trial.found.needs_add_on {
                plans.lacks = [crate::buildsystem::Lack::Layout].into();
            }
            first.lacks = Some(plans.lacks.clone());
        }
        plans.breaks = first.breaks();
        Ok((first != Inventory::default()).then(|| (inventory::PATH.into(), first.to_string())))
    }

    /// As `generate` would write it, but with licensecheck whether the host has that or not.
    fn copyright(
        &mut self,
        plans: &Plans,
        maintainer: &str,
        review: &mut Vec<String>,
    ) -> Result<String> {
        let (source, sysroot) = (&plans.common().source, &mut self.trial.sysroot);
        let mut survey = Survey::of(Path::new("."), source.declared.license.clone())?;
        let identified = survey.identify(|licensecheck| {
            sysroot.satisfy(&["licensecheck".to_owned()])?;
            Ok(sysroot.enter(licensecheck))
        });
        signals::check()?;
        if let Err(error) = &identified {
            ui::detail(error.to_string());
            let note = "licensecheck could not be run, so debian/copyright follows SPDX tags alone";
            review.push(note.to_owned());
        }
        if survey
            .works()
            .iter()
            .any(|it| it.license.as_deref() == Some("other"))
        {
            review.push("debian/copyright has the licence `other`, for terms that licensecheck does not know: name them".to_owned());
        }
        let packager = format!("{} {maintainer}", generated::date("+%Y")?);
        let homepage = source.declared.homepage.as_deref();
        Ok(copyright::first(&source.name, homepage, &survey, &packager))
    }

    fn write(mut self, maintainer: &str) -> Result<Report> {
        let lacks_copyright = !Path::new(COPYRIGHT).exists();
        let note = "debian/copyright follows the notices at the top of each file: read it before an upload";
        let mut review = Vec::from_iter(lacks_copyright.then(|| note.to_owned()));
        let mut own = self.first_files(maintainer, &mut review)?;
        review.append(&mut self.trial.found.review);

        // Planning comes first, so that profiles with a fault are never written.
        let mut plans = self.workspace.plans(&suite::of_this_machine())?;
        plans.has_saved_files |= self.adopts;
        own.extend(self.first_inventory(&mut plans)?);
        if lacks_copyright {
            let text = self.copyright(&plans, maintainer, &mut review)?;
            own.push((COPYRIGHT.into(), text));
        }
        // project.toml comes last: until it is there, an interrupted `init` can be run again.
        let mut profiles = self.workspace.profiles.clone();
        profiles.sort_by_key(|it| it.name() == profile::PROJECT);
        own.extend(profiles.into_iter().map(|it| (it.path, it.text)));
        for (path, text) in &own {
            if std::fs::read(path).is_ok_and(|old| old != text.as_bytes()) {
                let fault = format!(
                    "{} is in the way, and `init` never overwrites",
                    path.display()
                );
                return Err(Error::input(fault).hint("move it elsewhere"));
            }
        }
        let mut created = provide_orig(&plans, self.adopts, &mut review)?;
        for (path, text) in own {
            files::write(&path, text)?;
            created.push(path);
        }
        created.sort_by_key(|it| it == Path::new(COPYRIGHT));
        let set_aside = generate(&plans, self.adopts)?;

        let plan = plans.on(&self.workspace.target.host)?;
        let packages = plan.packages.iter().filter(|it| it.available);
        Ok(Report {
            format: 1,
            source: plan.source.name.clone(),
            version: plan.source.version.clone(),
            flavors: plan.flavors.iter().map(|it| it.name.clone()).collect(),
            packages: packages.map(|it| it.name.clone()).collect(),
            created: created.iter().map(|it| it.display().to_string()).collect(),
            set_aside,
            review,
        })
    }
}

/// Puts the orig tarballs beside the tree unless they are there, and returns the new files.
fn provide_orig(plans: &Plans, adopts: bool, review: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let (orig, beside) = (Orig(&plans.common().source), Path::new(".."));
    if !orig.in_folder(beside).is_empty() {
        return Ok(Vec::new());
    }
    let scratch = files::temporary_dir()?;
    if orig.recover(scratch.path())?.is_none() {
        let source = Source::list(plans)?;
        let tarball = scratch.path().join(orig.made_name(None));
        let allowed = orig.require_unreleased(!adopts);
        let untracked = |it| format!("the orig tarball leaves out what git does not track: {it}");
        match allowed.and_then(|()| orig.make(&source, &tarball)) {
            Ok(()) => review.extend(source.left_out().map(untracked)),
            // Local builds need none.
            Err(error) if error.kind == Kind::Input => {
                for it in error.faults {
                    review.push(format!("{}: {}", it.message, it.hint.unwrap_or_default()));
                }
            }
            Err(error) => return Err(error),
        }
    }
    let place = |path: &PathBuf| {
        let target = beside.join(path.file_name().unwrap_or_default());
        files::copy(path, &target).map(|()| target)
    };
    files::list(scratch.path())?.iter().map(place).collect()
}

/// Writes debian/, and returns the files that were set aside.
fn generate(plans: &Plans, adopts: bool) -> Result<Vec<String>> {
    let (root, mut set_aside) = (Path::new("."), Vec::new());
    if adopts {
        let changes = generated::changes(root, plans)?;
        let in_the_way = changes.iter().filter(|it| it.by_hand).map(|it| &*it.path);
        set_aside = adopt::set_aside(
            plans,
            &Vec::from_iter(in_the_way),
            &plans.common().source.version,
        )?;
    }
    let changes = generated::changes(root, plans)?;
    generated::check_nothing_is_lost(&changes)?;
    generated::apply(root, &changes).map(|()| set_aside)
}
