//! Records a build in the baselines and the symbols files.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::baselines;
use super::check::Outcome;
use super::earlier::Earlier;
use super::importers::Importers;
use super::shipped::{Built, Shipped};
use crate::abi::baseline;
use crate::abi::release::{self, Accepted, Export, Release};
use crate::abi::report::{self, Action, Report, Subject};
use crate::abi::shape::Shape;
use crate::abi::symbols_file::{Exports, Listing, SymbolsFile};
use crate::abi::versions::minimum_version;
use crate::buildsystem::Library;
use crate::debian::symbol::LINKER_MARKERS;
use crate::plan::{Plan, Plans};
use crate::sys::error::{Error, Result};
use crate::sys::{files, text, ui};
use crate::workspace::MAX_DEBIAN_FILE_BYTES;

#[derive(Serialize)]
pub struct Output {
    format: u32,
    written: Vec<PathBuf>,
    removed: Vec<PathBuf>,
    /// How the build differed from the baselines that it replaces.
    changes: Vec<report::Change>,
}

/// A flavor's build, beside what it replaces.
struct Step<'a> {
    shipped: Shipped<'a>,
    old: Earlier,
    new: Release,
    report: Report,
}

pub struct Acceptance<'a> {
    built: &'a Built,
    steps: Vec<Step<'a>>,
    has_reason: bool,
    pub outcome: Outcome,
}

impl<'a> Acceptance<'a> {
    /// `reason` says why a break may keep its soname.
    pub fn compare(built: &'a Built, reason: Option<&str>) -> Result<Self> {
        let (mut steps, mut outcome) = (Vec::new(), Outcome::new(&built.plan));
        for shipped in built.shipped()? {
            let step = Step::new(&built.plan, shipped, reason)?;
            outcome.add(&step.shipped, &step.old, step.report.clone());
            steps.push(step);
        }
        Ok(Self {
            built,
            steps,
            has_reason: reason.is_some(),
            outcome,
        })
    }

    /// Why nothing may be recorded.
    pub fn obstacle(&self) -> Option<Error> {
        let breaks = self.outcome.require_no_break().err();
        let breaks = breaks.filter(|_| !self.has_reason);
        // What a header declared would leave the baseline, and a later change to it would pass.
        let unread = self.outcome.require_all_read().err();
        breaks.or(unread.filter(|_| !self.outcome.report().has_read_new_release()))
    }

    pub fn record(self) -> Result<Output> {
        let (Built { plans, plan, .. }, steps, outcome) = (self.built, self.steps, self.outcome);
        for step in &steps {
            if let Earlier::Unknown(why) = &step.old {
                let (name, suite) = (&step.shipped.build.name, &plan.suite);
                ui::warn(format!(
                    "`{name}` was not compared with a release in {suite}: {why}"
                ));
            }
        }

        let mut output = Output {
            format: report::FORMAT,
            written: Vec::new(),
            removed: Vec::new(),
            changes: outcome.report().changes.clone(),
        };
        // Baselines go last: after an interruption, the next run finds the same changes.
        for step in &steps {
            for library in step.shipped.build.public_libraries() {
                let path = symbols_path(&library.package, &plan.architecture);
                let text = step.symbols_file(plans, plan, library, &path)?;
                output.write(path, &text)?;
            }
            let path = baselines::path(&step.shipped.build.name, &plan.architecture);
            output.write(path.clone(), &baseline::to_text(&step.new)?)?;
            // A flavor was renamed.
            if let Some(old) = step.old.baseline().filter(|it| it.path != path) {
                files::remove(&old.path)?;
                output.removed.push(old.path.clone());
            }
        }
        Ok(output)
    }
}

/// debhelper prefers an architecture's own file.
fn symbols_path(package: &str, architecture: &str) -> PathBuf {
    let own = PathBuf::from(format!("debian/{package}.symbols.{architecture}"));
    match own.exists() {
        true => own,
        false => format!("debian/{package}.symbols").into(),
    }
}

/// The symbols of a release's library as a symbols file spells them. A version node is one too.
fn listed<'a>(release: &'a Release, soname: &str) -> BTreeMap<String, Option<&'a Export>> {
    let libraries = release.libraries.iter();
    let mut symbols = BTreeMap::new();
    for (_, library) in libraries.filter(|it| release::soname(it.0) == soname) {
        let nodes = library.versions.iter();
        symbols.extend(nodes.map(|it| (format!("{it}@{it}"), None)));
        let exports = library.symbols.iter();
        let exports = exports.filter(|it| !LINKER_MARKERS.contains(&it.name.as_str()));
        symbols.extend(exports.map(|it| (it.with_version(), Some(it))));
    }
    symbols
}

impl<'a> Step<'a> {
    fn new(plan: &Plan, shipped: Shipped<'a>, reason: Option<&str>) -> Result<Self> {
        let overrides = super::check::overrides_of(plan)?;
        let old = Earlier::find(plan, &shipped, &overrides)?;
        let (mut new, report) = old.compare(plan, &shipped, &Importers::default(), &overrides)?;
        let version = &shipped.debs[0].version;
        new.version.clone_from(version);
        new.accepted = old.release().map_or(Vec::new(), |it| it.accepted.clone());
        let breaks = report.changes.iter().filter(|it| !it.sonames.is_empty());
        let breaks: Vec<String> = breaks.map(report::Change::title).collect();
        if let Some(reason) = reason.filter(|_| !breaks.is_empty()) {
            new.accepted.push(Accepted {
                version: version.to_owned(),
                reason: reason.to_owned(),
                breaks,
            });
        }
        Ok(Self {
            shipped,
            old,
            new,
            report,
        })
    }

    /// Whether a program that is built now may need the new release for this symbol: it broke, or
    /// it takes an enum that has gained a value (Debian Policy 8.6.2).
    fn has_changed(&self, symbol: &str) -> bool {
        let parameters = match self.new.api.declarations.get(symbol).map(|it| &it.shape) {
            Some(Shape::Function(signature)) => &signature.parameters[..],
            _ => &[],
        };
        let types = parameters.iter().filter_map(|it| it.1.type_name());
        let enums = types.filter_map(|it| self.new.api.enums.get(it));
        let taken = enums.flat_map(|it| &it.values);
        let mut changes = self.report.changes.iter();
        changes.any(|change| match (change.subject, change.action) {
            (Subject::Enumerator, Action::Added) => taken.clone().any(|it| it.name == change.name),
            _ => change.is_break() && change.symbols.contains(symbol),
        })
    }

    fn symbols_file(
        &self,
        plans: &Plans,
        plan: &Plan,
        library: &Library,
        path: &Path,
    ) -> Result<String> {
        let (build, soname) = (self.shipped.build, library.soname.as_str());
        if !self.new.sonames().any(|it| it == soname) {
            let found = text::some_of(self.new.libraries.keys());
            return Err(Error::input(format!(
                "the profiles name {soname}, but the packages of `{}` hold {found}",
                build.name
            ))
            .hint("run `debflavor build`"));
        }
        let is_everywhere = |feature: &String| {
            let lacking = plans.architectures_where(|plan| {
                let build = plan.named(&build.name).ok().filter(|it| it.available);
                build.is_some_and(|it| !it.features.iter().any(|it| it.on && it.name == *feature))
            });
            lacking.is_empty()
        };
        let listing = |export: &Export| Listing {
            is_leaked: !export.counts(),
            // C++ names spell out types such as size_t.
            is_portable: !export.name.starts_with("_Z") && export.feature.iter().all(is_everywhere),
            has_changed: self.has_changed(&export.name),
        };
        let mut features = build.features.iter();
        let node = Listing {
            is_portable: features.all(|it| !it.on || is_everywhere(&it.name)),
            ..Listing::default()
        };
        let old = self.old.baseline().map(|it| &it.release);
        let before = old.map(|it| listed(it, soname)).unwrap_or_default();
        let previous = old.filter(|_| !before.is_empty()).map(|it| &*it.version);
        let others = baselines::others(plan, build)?;
        let symbols = listed(&self.new, soname).into_iter();
        let mut exports = Exports {
            soname,
            architecture: &plan.architecture,
            minimum: &minimum_version(&self.new.version, previous),
            symbols: (symbols.map(|(name, it)| (name, it.map_or(node, listing)))).collect(),
            elsewhere: BTreeMap::new(),
        };
        for other in &others {
            // What this architecture has lost, the others are about to lose.
            let symbols = listed(other, soname).into_keys();
            for symbol in symbols.filter(|it| !before.contains_key(it)) {
                let architectures = exports.elsewhere.entry(symbol).or_default();
                architectures.push(&other.architecture);
            }
        }

        let mut file = SymbolsFile::parse(&match path.exists() {
            true => files::read_text(path, MAX_DEBIAN_FILE_BYTES)?,
            false => String::new(),
        });
        // dpkg-gensymbols has applied the patterns, and given the rest the package's own version.
        let deb = self.shipped.deb_of(library);
        let expanded = deb.and_then(|it| it.control_files.get("symbols"));
        let expanded =
            SymbolsFile::parse(expanded.filter(|_| file.has_patterns()).map_or("", |it| it));
        let is_old = |minimum: &str| deb.is_some_and(|it| !minimum.starts_with(&it.version));
        let covered = expanded.minimums().filter(|it| is_old(it.1));
        let covered: BTreeSet<&str> = covered.map(|it| it.0).collect();
        file.begin(soname, &library.dependency, build.dev_package.as_deref());
        file.update(&exports, &covered);
        Ok(file.to_string())
    }
}

impl Output {
    fn write(&mut self, path: PathBuf, text: &str) -> Result<()> {
        if !std::fs::read(&path).is_ok_and(|it| it == text.as_bytes()) {
            files::write(&path, text)?;
            self.written.push(path);
        }
        Ok(())
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for change in &self.changes {
            writeln!(f, "{}: {}", change.verdict, change.title())?;
        }
        for (verb, paths) in [("wrote", &self.written), ("removed", &self.removed)] {
            for path in paths {
                writeln!(f, "{verb} {}", path.display())?;
            }
        }
        if self.written.is_empty() {
            writeln!(f, "the baselines and symbols files are up to date")?;
        }
        Ok(())
    }
}
