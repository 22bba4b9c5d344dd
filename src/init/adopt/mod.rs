//! Takes over a hand-written debian/, so that its packages stay as they are.

mod dry_run;
mod makefile;
mod packages;
mod rules;

use std::path::{Path, PathBuf};

use self::packages::{Shipped, Stanza};
use crate::buildsystem::probe::about::Surroundings;
use crate::buildsystem::probe::findings::Findings;
use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{is_among, text_of};
use crate::buildsystem::{self, Step};
use crate::debian::changelog::Entry;
use crate::debian::control::{self, field};
use crate::debian::deb::Deb;
use crate::debian::target::Target;
use crate::debian::{relation, suite};
use crate::plan::{Plan, Plans, RELATION_FIELDS, Role};
use crate::profile::edit::Editor;
use crate::render::marker::{Authorship, authorship};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{SYSTEM_PATH, cmd};
use crate::sys::system;
use crate::sys::text::distinct;
use crate::workspace::inventory::{Contents, Inventory, Move};
use crate::workspace::{MAX_DEBIAN_FILE_BYTES, adoption};

/// The oldest level that `debhelper-compat` can ask for.
const OLDEST_COMPAT: u32 = 9;
const SOURCE_OPTIONS: &str = "debian/source/options";

/// What a hand-written debian/control says.
pub struct Packaging {
    source: Stanza,
    binaries: Vec<Stanza>,
}

fn is_by_hand(path: impl AsRef<Path>) -> bool {
    let text = files::read_text(path.as_ref(), MAX_DEBIAN_FILE_BYTES);
    text.is_ok_and(|it| authorship(&it) == Authorship::HandWritten)
}

pub fn is_possible() -> bool {
    is_by_hand("debian/control") || is_by_hand("debian/rules")
}

impl Packaging {
    pub fn read() -> Result<Self> {
        let text = files::read_text(Path::new("debian/control"), MAX_DEBIAN_FILE_BYTES)?;
        let malformed = |cause: String| {
            Error::input(format!("debian/control is malformed: {cause}"))
                .hint("mend it, and run `init --adopt` again")
        };
        text.parse::<deb822_fast::Deb822>()
            .map_err(|it| malformed(it.to_string()))?;
        let mut stanzas = control::as_written(&text).into_iter();
        let source = stanzas.next().filter(|it| field(it, "Source").is_some());
        let source = source.ok_or_else(|| malformed("it has no `Source`".to_owned()))?;
        let binaries = stanzas
            .filter(|it| field(it, "Package").is_some())
            .collect();
        Ok(Self { source, binaries })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.binaries.iter().filter_map(|it| field(it, "Package"))
    }

    fn unpack_build_depends(&self, trial: &mut Trial, fields: &[&str]) -> Result<()> {
        let fields =
            Vec::from_iter(fields.iter().filter_map(|it| field(&self.source, it))).join(",");
        let relations =
            relation::reduce(&fields, &Target::native()?.host, &["nocheck".to_owned()])?;
        trial.sysroot.satisfy(&relations).map(drop)
    }

    /// The packages that the old rules make here, but for their dependencies on libraries.
    fn build(&self, trial: &mut Trial) -> Result<Vec<Deb>> {
        self.unpack_build_depends(
            trial,
            &["Build-Depends", "Build-Depends-Arch", "Build-Depends-Indep"],
        )?;
        let tools = ["build-essential"]
            .into_iter()
            .chain((!system::is_root()).then_some("fakeroot"));
        trial
            .sysroot
            .satisfy(&Vec::from_iter(tools.map(str::to_owned)))?;
        // dpkg knows nothing of the unpacked libraries.
        files::write_with_mode(&trial.path("bin/dpkg-shlibdeps"), "#!/bin/sh\n", 0o755)?;
        let (copy, path) = (
            trial.path("old/source"),
            format!("{}:{SYSTEM_PATH}", trial.path("bin").display()),
        );
        crate::sys::tree::synchronize(&trial.path("source"), &copy, &[])?;
        // Its patches are applied, with no record of that.
        files::remove(&copy.join("debian/patches/series"))?;
        let mut command = trial.sysroot.enter(cmd!(
            "dpkg-buildpackage --build=binary --no-check-builddeps --no-sign"
        ));
        trial.sysroot.show_to(&mut command, &path);
        let options = format!("nocheck {}", crate::debian::build_options::with_jobs());
        let outcome = trial.run(
            "Building with the old rules",
            command.current_dir(copy).env("DEB_BUILD_OPTIONS", options),
        )?;
        if !outcome.is_success {
            return Err(trial
                .failure(Step::Build, &outcome.log)
                .hint("the old debian/ must build before it can be adopted"));
        }
        Deb::open_all(&trial.path("old"))
    }

    /// Completes the findings, and returns debian/inventory as the old packaging would have written it.
    pub fn carry(
        &self,
        trial: &mut Trial,
        entry: &Entry,
        around: &Surroundings,
    ) -> Result<Inventory> {
        super::tree::copy_into(trial)?;
        // The rules may include a file of one of them.
        let includes_others = text_of("debian/rules")
            .lines()
            .any(|it| it.contains("include ") && it.contains(" /usr/") && !it.contains("/dpkg/"));
        self.unpack_build_depends(
            trial,
            &Vec::from_iter(includes_others.then_some("Build-Depends")),
        )?;
        trial
            .sysroot
            .satisfy(&["make".to_owned(), "dpkg-dev".to_owned()])?;
        rules::carry(trial, &entry.version)?;
        let system = buildsystem::of(trial.found.build_system);
        if !system.facts().installs {
            system.probe(trial, around)?;
        } else if !trial.found.settings.options.is_empty() {
            self.unpack_build_depends(trial, &["Build-Depends", "Build-Depends-Arch"])?;
            drop_ignored_options(trial)?;
        }
        let published = adoption::published(
            &suite::of_this_machine(),
            &Target::native()?.host,
            &entry.source,
            &entry.version,
        )?;
        let mut debs = if published.is_empty() {
            self.build(trial)?
        } else {
            published
        };
        debs.retain(|it| self.names().any(|name| name == it.name));

        let found = &mut trial.found;
        (found.about.name, found.about.repository) = (entry.source.clone(), None);
        packages::carry_source(&self.source, found);
        Shipped::read(&debs)?.carry(&self.binaries, found)?;
        found.compat = packages::compat(&self.source).filter(|it| *it != 13);
        if found.compat.is_some_and(|it| it < OLDEST_COMPAT)
            || packages::compat(&self.source).is_none()
        {
            found.hand_written.push("control".to_owned());
            found.note("debian/control stays yours, since its debhelper level is too old for `debhelper-compat`");
        }
        keep_own_files(found);
        let mut inventory = Inventory::default();
        for deb in &debs {
            inventory.packages.insert(
                deb.name.clone(),
                Contents {
                    version: entry.version.clone(),
                    ..Contents::of(deb)?
                },
            );
        }
        Ok(inventory)
    }

    /// Adds the old source fields and relations to a recipe's project.toml.
    pub fn carry_into(&self, plan: &Plan, project: &mut Editor) -> Result<()> {
        let mut found = Findings::default();
        packages::carry_source(&self.source, &mut found);
        let is_recipes = |name: &str| {
            name.starts_with("Build-Depends")
                || is_among(name, "Rules-Requires-Root Standards-Version")
        };
        for (name, value) in found
            .control
            .into_iter()
            .filter(|it| !is_recipes(&it.0) && !it.1.is_empty())
        {
            project.set(&["source", "control", &name], value)?;
        }
        for stanza in &self.binaries {
            let Some(package) = field(stanza, "Package").and_then(|it| plan.package(it)) else {
                continue;
            };
            let is_ours = |it: &String| {
                let is_library = relation::parse(it).concat().iter().any(|it| {
                    plan.package(&it.name)
                        .is_some_and(|it| it.role == Role::Library)
                });
                is_among(it, "${misc:Depends} ${shlibs:Depends} ${misc:Pre-Depends}")
                    || package.role == Role::Dev && is_library && it.contains("(= ")
            };
            for name in RELATION_FIELDS {
                let mut relations = relation::split(field(stanza, name).unwrap_or_default());
                relations.retain(|it| !is_ours(it));
                if !relations.is_empty() {
                    project.set(
                        &["package", &package.key, "control", name],
                        relations.join(", "),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// What a recipe changes: packages go, and the headers that its flavors share leave the old -dev packages.
    pub fn inventory_for(&self, plan: &Plan, version: &str) -> Inventory {
        let mut inventory = Inventory::default();
        let takes_paths = plan.shared_include.as_deref() == Some("usr/include");
        let commons = plan.packages.iter().filter(|it| it.role == Role::CommonDev);
        for common in commons.filter(|_| takes_paths).map(|it| &it.name) {
            for old in self
                .names()
                .filter(|it| it.ends_with("-dev") && it != common)
            {
                inventory.moves.insert(
                    (common.clone(), old.to_owned()),
                    Move::After(version.to_owned()),
                );
            }
        }
        inventory.gone = self
            .names()
            .filter(|it| plan.package(it).is_none())
            .map(str::to_owned)
            .collect();
        inventory
    }
}

/// `build` refuses an option that upstream ignores. This machine's architecture speaks for all.
fn drop_ignored_options(trial: &mut Trial) -> Result<()> {
    let (before, own) = (trial.found.settings.clone(), Target::native()?.host);
    for (name, it) in trial
        .found
        .by_architecture
        .get(own.as_str())
        .cloned()
        .unwrap_or_default()
        .options
    {
        trial.found.settings.define(&name, &it.value);
    }
    let given = trial.found.settings.options.clone();
    buildsystem::of(trial.found.build_system).drop_ignored_options(trial)?;
    let found = &mut trial.found;
    let kept = std::mem::replace(&mut found.settings.options, before.options);
    let is_kept = |name: &String| kept.contains_key(name) || !given.contains_key(name);
    found.settings.options.retain(|name, _| is_kept(name));
    if let Some(settings) = found.by_architecture.get_mut(own.as_str()) {
        settings.options.retain(|name, _| is_kept(name));
    }
    Ok(())
}

/// Leaves the maintainer the files that generated ones could not replace.
fn keep_own_files(found: &mut Findings) {
    if Path::new("debian/tests/control").exists() {
        found.hand_written.push("tests/control".to_owned());
        found.note(
            "debian/tests/control stays yours: take it out of `hand-written` for generated tests",
        );
    }
    found.hand_written.extend(
        Path::new(SOURCE_OPTIONS)
            .exists()
            .then(|| "source/options".to_owned()),
    );
}

/// Moves away each hand-written file that is in a generated one's way, or would mislead debhelper.
pub fn set_aside(plans: &Plans, in_the_way: &[&str], version: &str) -> Result<Vec<String>> {
    let plan = plans.common();
    let is_verbatim =
        plan.packages.iter().any(|it| it.is_verbatim) && plan.system().facts().installs;
    let is_stale = |name: &str| {
        let (package, kind) = name.rsplit_once('.').unwrap_or(("", name));
        let is_list = is_among(kind, "docs manpages examples info doc-base links");
        let names_built_files = || {
            let is_in_source = |it: &str| {
                it.starts_with('#') || glob::glob(it).is_ok_and(|mut it| it.next().is_some())
            };
            !is_among(kind, "doc-base links")
                && !text_of(format!("debian/{name}"))
                    .lines()
                    .filter_map(|it| it.split_whitespace().next())
                    .all(is_in_source)
        };
        let is_of_recipe = name == "not-installed"
            || kind == "install"
            || is_list
                && (!package.is_empty() && plan.package(package).is_none() || names_built_files());
        name == "compat" && !crate::render::is_hand_written(plans, "debian/control")
            || !is_verbatim && is_of_recipe
    };
    let mut paths: Vec<PathBuf> = files::list(Path::new("debian"))?;
    paths.retain(|it| {
        is_stale(&it.file_name().unwrap_or_default().to_string_lossy()) && is_by_hand(it)
    });
    paths.extend(in_the_way.iter().map(PathBuf::from));
    let mut moved = Vec::new();
    for path in distinct(paths) {
        let wanted = Path::new(adoption::SAVED).join(path.strip_prefix("debian").unwrap_or(&path));
        let numbered = (1..).map(|number| PathBuf::from(format!("{}.{number}", wanted.display())));
        let mut places = [wanted.clone()].into_iter().chain(numbered);
        let to = places.find(|it| !it.exists()).unwrap_or_default();
        files::create_dir(to.parent().unwrap_or(&to))?;
        std::fs::rename(&path, &to).doing("move", &path)?;
        moved.push(path.to_string_lossy().into_owned());
    }
    adoption::await_proof(version)?;
    if crate::render::is_hand_written(plans, SOURCE_OPTIONS) {
        let own = text_of(SOURCE_OPTIONS);
        files::write(
            Path::new(SOURCE_OPTIONS),
            format!("{}\n{}", own.trim_end(), crate::render::WITHOUT_SAVED_FILES),
        )?;
    }
    Ok(moved)
}
