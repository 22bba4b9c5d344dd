//! What a build's packages offer, flavor by flavor.

use std::path::{Path, PathBuf};

use crate::abi::read::headers;
use crate::abi::read::release::{Suite, architecture_of, from_debs};
use crate::abi::release::{self, Release};
use crate::abi::rules::Override;
use crate::commands::build::LastBuild;
use crate::error::{Error, Result};
use crate::host::deb::Deb;
use crate::host::system;
use crate::host::workspace::Workspace;
use crate::plan::{Build, Plan, Plans, Role};
use crate::profile::schema::LibraryKind;
use crate::ui;
use crate::workspace::own_files;

/// The arguments that `check` and `accept` share.
#[derive(Debug, clap::Args)]
pub struct Choice {
    /// Only these [default: all that were built]
    #[arg(value_name = "FLAVOR")]
    pub flavors: Vec<String>,
    /// The folder of .debs [default: those of the last build, if it is of the current source]
    #[arg(long, value_name = "DIR")]
    pub debs: Option<PathBuf>,
}

impl Choice {
    /// The packages, and the plan for their architecture.
    pub fn open(&self, workspace: &Workspace, plans: &Plans) -> Result<(Vec<Deb>, Plan)> {
        own_files::add(workspace, &[])?;
        let folder = match &self.debs {
            Some(folder) => folder.clone(),
            None => LastBuild::open(workspace)?.folder,
        };
        let debs = Deb::open_all(&folder)?;
        let architecture = architecture_of(&folder, &Vec::from_iter(&debs))?;
        let plan = plans.on(&architecture.map_or_else(system::architecture, Ok)?)?;
        Ok((debs, plan))
    }
}

/// A flavor, or a standalone library, with its packages.
pub struct Shipped<'a> {
    plan: &'a Plan,
    pub build: &'a Build,
    pub debs: Vec<&'a Deb>,
}

/// The named builds or, with no name, all that have a public library among the packages.
pub fn find<'a>(plan: &'a Plan, debs: &'a [Deb], names: &[String]) -> Result<Vec<Shipped<'a>>> {
    names.iter().try_for_each(|it| plan.named(it).map(drop))?;
    let deb = |name: &str| debs.iter().find(|it| it.name == name);
    let mut found = Vec::new();
    for build in plan
        .builds()
        .filter(|it| it.public_libraries().next().is_some())
    {
        let is_wanted = match names {
            [] => build
                .public_libraries()
                .any(|it| deb(&it.package).is_some()),
            _ => names.contains(&build.name),
        };
        if !is_wanted {
            continue;
        }
        let is_flavor = plan.flavors.iter().any(|it| it.name == build.name);
        let packages = plan.packages.iter().filter(|it| match it.role {
            Role::Library | Role::Dev => it.flavor.as_ref() == Some(&build.name),
            Role::CommonDev => is_flavor,
            _ => false,
        });
        let debs = packages.map(|package| {
            deb(&package.name).ok_or_else(|| {
                let (name, package) = (&build.name, &package.name);
                Error::input(format!("the packages lack {package}, which `{name}` needs"))
                    .hint(format!("run `debflavor build {name}`"))
            })
        });
        let debs = debs.collect::<Result<_>>()?;
        found.push(Shipped { plan, build, debs });
    }
    Ok(found)
}

/// As `find`, for a command that has nothing else to do.
pub fn require<'a>(plan: &'a Plan, debs: &'a [Deb], names: &[String]) -> Result<Vec<Shipped<'a>>> {
    match find(plan, debs, names)? {
        found if found.is_empty() => Err(Error::input(
            "the packages hold none of the public libraries that the profiles name",
        )
        .hint("run `debflavor build`; plugins and programs have no baseline")),
        found => Ok(found),
    }
}

impl Shipped<'_> {
    pub fn options(&self, overrides: &[Override]) -> headers::Options {
        headers::Options {
            private: self.plan.abi.private_headers.clone(),
            flags: self.plan.abi.flags.clone(),
            overrides: overrides.to_vec(),
            ..headers::Options::default()
        }
    }

    pub fn read(&self, overrides: &[Override], default_widths: bool) -> Result<Release> {
        ui::progress(format!("Reading the ABI of {}", self.build.name));
        let options = headers::Options {
            default_widths,
            ..self.options(overrides)
        };
        self.read_packages(&self.debs, Suite::Named(&self.plan.suite), &options)
    }

    /// Reads some packages of this flavor, and ties what they offer to its features.
    pub fn read_packages(
        &self,
        debs: &[&Deb],
        suite: Suite,
        options: &headers::Options,
    ) -> Result<Release> {
        let mut release = from_debs(Path::new(&self.build.name), debs, suite, options)?;
        for library in (self.build.libraries.iter()).filter(|it| it.kind != LibraryKind::Public) {
            let stem = release::stem(&library.soname);
            let libraries = &mut release.libraries;
            libraries.retain(|key, _| release::stem(release::soname(key)) != stem);
        }
        for feature in self.build.features.iter().filter(|it| it.on) {
            let (symbols, headers) = (&feature.symbols, &feature.headers);
            let (symbols, headers) = (headers::patterns(symbols)?, headers::patterns(headers)?);
            let exports = release
                .libraries
                .values_mut()
                .flat_map(|it| &mut it.symbols);
            for export in exports {
                let declaration = release.api.declarations.get(&export.name);
                let header = Path::new(declaration.map_or("", |it| &it.origin.header));
                if symbols.iter().any(|it| it.matches(&export.name))
                    || headers::matches(&headers, header)
                {
                    export.feature = Some(feature.name.clone());
                }
            }
            let origins = release.api.origins_mut();
            for origin in origins.filter(|it| headers::matches(&headers, Path::new(&it.header))) {
                origin.feature = Some(feature.name.clone());
            }
            let experimental = feature.experimental.then(|| feature.name.clone());
            release.experimental.extend(experimental);
        }
        Ok(release)
    }
}
