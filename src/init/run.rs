//! Writes the first profiles for an upstream tree.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::about::{About, Surroundings};
use super::trial::{self, Trial, packaging, tree};
use super::{Survey, draft, recipes};
use crate::debian::changelog::Entry;
use crate::debian::suite;
use crate::debian::target::Target;
use crate::plan::Plans;
use crate::profile::edit::Editor;
use crate::profile::resolve::check_text;
use crate::profile::schema::BuildSystem;
use crate::profile::{self, Profiles};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::{files, system};
use crate::workspace::generated::{self, Action};
use crate::workspace::orig::Orig;
use crate::workspace::source::Source;
use crate::workspace::{self, Workspace, inventory};

const PROFILE_FOLDER: &str = "debian/profiles";
const UNKNOWN_VERSION: &str = "0.0";

pub struct Request {
    pub recipe: Option<String>,
    pub adopt: bool,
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
        writeln!(
            f,
            "{} {}: {}",
            self.source,
            self.version,
            self.packages.join(", ")
        )?;
        self.created
            .iter()
            .try_for_each(|it| writeln!(f, "created {it}"))?;
        self.set_aside
            .iter()
            .try_for_each(|it| writeln!(f, "moved {it} to {}/", packaging::SET_ASIDE))?;
        writeln!(f, "\nTo review:")?;
        self.review
            .iter()
            .try_for_each(|it| writeln!(f, "  - {it}"))?;
        writeln!(f, "\nNext: debflavor build --install-deps")
    }
}

/// What is to be written, beside the generated files.
#[derive(Default)]
struct Draft {
    profiles: Vec<(String, String)>,
    about: About,
    inventory: Option<String>,
    review: Vec<String>,
}

pub fn run(request: Request) -> Result<Report> {
    let _lock = files::lock(Path::new("."))?;
    let recipe = request.recipe.as_deref().map(recipes::files).transpose()?;
    let entry = workspace::read_changelog()?;
    check_tree(&request)?;
    let maintainer = workspace::standing_maintainer()
        .or_else(system::user)
        .or_else(tree::git_user);
    let maintainer = maintainer.filter(|it| check_text("maintainer", it).is_ok());
    let maintainer = maintainer.ok_or_else(|| {
        Error::input("the packages would have no maintainer").hint("set DEBFULLNAME and DEBEMAIL")
    })?;
    let around = tree::surroundings(entry.as_ref())?;
    let draft = match recipe {
        Some(profiles) if request.adopt => {
            adopt_into(from_recipe(profiles, &around)?, entry.as_ref())?
        }
        Some(profiles) => from_recipe(profiles, &around)?,
        None => from_trial(&request, &around, entry.as_ref())?,
    };
    write(draft, entry, &maintainer, request.adopt)
}

fn check_tree(request: &Request) -> Result<()> {
    if Workspace::exists() {
        return Err(
            Error::input("this tree has profiles already, and `init` never overwrites")
                .hint("edit them, or remove them to start anew"),
        );
    }
    match (packaging::exists(), request.adopt) {
        (true, false) => Err(Error::input("this tree has a hand-written debian/, and `init` never overwrites")
            .hint("`init --adopt` takes it over, and keeps its history, patches, package names and relations")),
        (false, true) => Err(Error::input("there is no hand-written debian/control to adopt").hint("run `init` without --adopt")),
        _ => tree::find_build_system().map(drop),
    }
}

fn profile_files(profiles: &[(String, String)]) -> Vec<profile::File> {
    let files = profiles.iter().map(|(name, text)| profile::File {
        path: Path::new(PROFILE_FOLDER).join(name),
        text: text.clone(),
    });
    let mut files: Vec<_> = files.collect();
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}

fn from_recipe(profiles: Vec<(String, String)>, around: &Surroundings) -> Result<Draft> {
    let mut faults = crate::sys::error::Faults::default();
    let loaded = Profiles::load(
        Path::new(PROFILE_FOLDER),
        &profile_files(&profiles),
        &mut faults,
    );
    let project = faults
        .finish(loaded)?
        .map(|it| it.project)
        .unwrap_or_default();
    let mut wanted = project.example.iter().map(|it| &it.source);
    if let Some(absent) = wanted.find(|it| !Path::new(it).exists()) {
        return Err(Error::input(format!(
            "this is not the source of {}: it has no {absent}",
            project.source.name
        ))
        .hint("run `init` without --recipe"));
    }
    let mut about = About {
        name: project.source.name.clone(),
        homepage: project.source.homepage,
        ..About::default()
    };
    about.complete(around, &project.source.name);
    if about.version.is_none() {
        let mut trial = Trial::new()?;
        let survey = Survey {
            directory: project.source.directory,
            ..Survey::default()
        };
        about.version = trial::cmake::Build::new(&mut trial, survey)?.declared_version()?;
    }
    Ok(Draft {
        profiles,
        about,
        ..Draft::default()
    })
}

/// Adds what a hand-written debian/ says to a recipe.
fn adopt_into(mut draft: Draft, entry: Option<&Entry>) -> Result<Draft> {
    let old = packaging::read(&Trial::new()?)?;
    let workspace = Workspace {
        profile_folder: PathBuf::from(PROFILE_FOLDER),
        profiles: profile_files(&draft.profiles),
        changelog: entry.cloned(),
        target: Target::native()?,
    };
    let plan = workspace.plan()?;
    let mut editor = Editor::open(workspace.profile(profile::PROJECT)?)?;
    for (key, value) in old.keys_for(&plan) {
        editor.set(&key, value)?;
    }
    draft.profiles.retain(|(name, _)| name != "project.toml");
    draft
        .profiles
        .push(("project.toml".to_owned(), editor.finish().text));
    draft.inventory = entry.map(|it| old.moves_for(&plan, &it.version).to_string());
    let gone = old
        .binaries
        .iter()
        .filter(|it| plan.package(&it.name).is_none());
    draft
        .review
        .extend(gone.map(|it| format!("the recipe has no package {}", it.name)));
    Ok(draft)
}

fn from_trial(request: &Request, around: &Surroundings, entry: Option<&Entry>) -> Result<Draft> {
    let (build_system, directory) = tree::find_build_system()?;
    let mut trial = Trial::new()?;
    let old = request.adopt.then(|| packaging::read(&trial)).transpose()?;
    let mut known = Survey {
        directory,
        ..Survey::default()
    };
    if let Some(old) = &old {
        known.directory = old.directory().or(known.directory);
        known.settings = old.settings();
        let architecture = Target::native()?.host;
        trial.borrow(&crate::debian::relation::reduce(
            &old.build_depends().join(", "),
            &architecture,
            &[],
        )?)?;
    }
    for (name, value) in &request.define {
        known.settings.cmake.shift_remove(name);
        known.settings.propose(name, value, "");
    }
    let (mut survey, installed) = match build_system {
        BuildSystem::Cmake => trial::cmake::survey(&mut trial, known, around)?,
        BuildSystem::Cargo => (
            trial::cargo::survey(&mut trial, known.directory, around)?,
            Default::default(),
        ),
    };
    let mut inventory = None;
    if let Some(old) = &old {
        old.carry_source(&mut survey);
        old.carry_packages(&installed, &mut survey);
        inventory = entry.map(|it| old.inventory(&survey.installed, &it.version).to_string());
    } else {
        survey.review.insert(
            0,
            "`summary` and `description` are upstream's words, or missing".to_owned(),
        );
    }
    Ok(Draft {
        profiles: draft::profiles(&survey),
        about: survey.about,
        inventory,
        review: survey.review,
    })
}

fn write(mut draft: Draft, entry: Option<Entry>, maintainer: &str, adopts: bool) -> Result<Report> {
    let mut review = Vec::new();
    let mut own = Vec::new();
    name_maintainer(&mut draft, maintainer)?;
    if !Path::new("debian/copyright").exists() {
        review.push(
            "debian/copyright follows the licence files alone: check it against every source file"
                .to_owned(),
        );
    }
    let changelog = match entry {
        Some(entry) => {
            review.extend(adopts.then(|| "add a changelog entry with `dch`, so that apt takes the packages for newer ones".to_owned()));
            entry
        }
        None => {
            review.extend(draft.about.version.is_none().then(|| {
                format!(
                    "nothing tells upstream's version, so debian/changelog says {UNKNOWN_VERSION}"
                )
            }));
            let version = format!(
                "{}-1",
                draft.about.version.as_deref().unwrap_or(UNKNOWN_VERSION)
            );
            let text = crate::render::first_changelog(
                &draft.about.name,
                &version,
                maintainer,
                &generated::date("-R")?,
            );
            let entry = crate::debian::changelog::newest(&text)
                .ok_or_else(|| Error::input(format!("`{version}` is no Debian version")))?;
            own.push((PathBuf::from(workspace::CHANGELOG), text));
            entry
        }
    };
    match draft.about.watch() {
        _ if Path::new("debian/watch").exists() => {}
        Some(watch) => own.push((PathBuf::from("debian/watch"), watch)),
        None => review.push(
            "nothing tells where upstream's releases are, so there is no debian/watch".to_owned(),
        ),
    }
    own.extend(
        draft
            .inventory
            .filter(|_| !Path::new(inventory::PATH).exists())
            .map(|text| (PathBuf::from(inventory::PATH), text)),
    );
    review.append(&mut draft.review);

    // Planning comes first, so that profiles with a fault are never written.
    let workspace = Workspace {
        profile_folder: PathBuf::from(PROFILE_FOLDER),
        profiles: profile_files(&draft.profiles),
        changelog: Some(changelog),
        target: Target::native()?,
    };
    let plans = workspace.plans(&suite::of_this_machine())?;
    // project.toml comes last: until it is there, an interrupted `init` can be run again.
    let mut profiles = workspace.profiles.clone();
    profiles.sort_by_key(|it| it.name() == profile::PROJECT);
    own.extend(profiles.into_iter().map(|it| (it.path, it.text)));
    if let Some((path, _)) = own
        .iter()
        .find(|(path, text)| std::fs::read(path).is_ok_and(|old| old != text.as_bytes()))
    {
        return Err(Error::input(format!(
            "{} is in the way, and `init` never overwrites",
            path.display()
        ))
        .hint("move it elsewhere"));
    }
    let source = &plans.common().source;
    let orig = provide_orig(&plans, adopts, &mut review)?;
    own.iter()
        .try_for_each(|(path, text)| files::write(path, text))?;
    let (set_aside, first_files) = generate(&plans, adopts)?;

    let plan = plans.on(&workspace.target.host)?;
    let created = orig
        .into_iter()
        .chain(own.into_iter().map(|it| it.0))
        .map(|it| it.display().to_string());
    Ok(Report {
        format: 1,
        source: source.name.clone(),
        version: source.version.clone(),
        flavors: plan.flavors.iter().map(|it| it.name.clone()).collect(),
        packages: plan
            .packages
            .iter()
            .filter(|it| it.available)
            .map(|it| it.name.clone())
            .collect(),
        created: created.chain(first_files).collect(),
        set_aside,
        review,
    })
}

/// In the profiles, so that no later upload by somebody else changes it.
fn name_maintainer(draft: &mut Draft, maintainer: &str) -> Result<()> {
    for (name, text) in draft
        .profiles
        .iter_mut()
        .filter(|it| it.0 == "project.toml")
    {
        let file = profile::File {
            path: Path::new(PROFILE_FOLDER).join(name),
            text: text.clone(),
        };
        let mut editor = Editor::open(&file)?;
        editor.set(&["source", "maintainer"], maintainer)?;
        *text = editor.finish().text;
    }
    Ok(())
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
        match orig
            .require_unreleased(!adopts)
            .and_then(|()| orig.make(&source, &tarball))
        {
            Ok(()) => review.extend(
                source
                    .left_out()
                    .map(|it| format!("the orig tarball leaves out what git does not track: {it}")),
            ),
            // Local builds need none.
            Err(Error {
                kind: Kind::Input,
                faults,
            }) => review.extend(
                faults
                    .into_iter()
                    .map(|it| format!("{}: {}", it.message, it.hint.unwrap_or_default())),
            ),
            Err(error) => return Err(error),
        }
    }
    let place = |path: PathBuf| {
        let target = beside.join(path.file_name().unwrap_or_default());
        files::copy(&path, &target).map(|()| target)
    };
    files::list(scratch.path())?
        .into_iter()
        .map(place)
        .collect()
}

/// Writes debian/. Returns the files that were set aside, and the new ones that are the maintainer's.
fn generate(plans: &Plans, adopts: bool) -> Result<(Vec<String>, Vec<String>)> {
    let root = Path::new(".");
    let mut set_aside = Vec::new();
    if adopts {
        let changes = generated::changes(root, plans)?;
        let in_the_way: Vec<&str> = changes
            .iter()
            .filter(|it| it.by_hand)
            .map(|it| it.path.as_str())
            .collect();
        set_aside = packaging::set_aside(plans, &in_the_way)?;
    }
    let changes = generated::changes(root, plans)?;
    generated::check_nothing_is_lost(&changes)?;
    generated::apply(root, &changes)?;
    let first = changes
        .into_iter()
        .filter(|it| it.action == Action::Create && it.path == "debian/copyright");
    Ok((set_aside, first.map(|it| it.path).collect()))
}
