//! What a build's packages offer, flavor by flavor.

use std::path::Path;

use crate::abi::read::headers;
use crate::abi::read::release::{Suite, architecture_of, from_debs};
use crate::abi::release::{self, Release};
use crate::abi::rules::Override;
use crate::buildsystem::Library;
use crate::debian::deb::Deb;
use crate::plan::{Build, Plan, Plans, Role};
use crate::profile::schema::LibraryKind;
use crate::sys::error::{Error, Result};
use crate::sys::text::fits;
use crate::sys::ui;
use crate::workspace::Workspace;

/// A folder of a tree's packages, and the flavors that are asked about.
pub struct Built {
    pub(super) plans: Plans,
    /// For the packages' architecture.
    pub(super) plan: Plan,
    debs: Vec<Deb>,
    flavors: Vec<String>,
}

impl Built {
    pub fn open(workspace: &Workspace, folder: &Path, flavors: &[String]) -> Result<Self> {
        let plans = workspace.plans(&workspace.recorded_suite())?;
        let debs = Deb::open_all(folder)?;
        let architecture = architecture_of(folder, &Vec::from_iter(&debs))?;
        let plan = plans.on(architecture.as_ref().unwrap_or(&workspace.target.host))?;
        Ok(Self {
            plans,
            plan,
            debs,
            flavors: flavors.to_vec(),
        })
    }

    pub(super) fn shipped(&self) -> Result<Vec<Shipped<'_>>> {
        let found = find(&self.plan, &self.debs, &self.flavors)?;
        if found.is_empty() {
            return Err(Error::input(
                "the packages hold none of the public libraries that the profiles name",
            )
            .hint("run `debflavor build`; plugins and programs have no baseline"));
        }
        Ok(found)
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
    for build in plan.builds() {
        let is_wanted = build.public_libraries().any(|it| match names {
            [] => deb(&it.package).is_some(),
            _ => names.contains(&build.name),
        });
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

impl Shipped<'_> {
    pub fn deb_of(&self, library: &Library) -> Option<&Deb> {
        let mut debs = self.debs.iter().copied();
        debs.find(|it| it.name == library.package)
    }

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
        self.read_packages(
            &self.debs,
            Suite::Named(&self.plan.supply([self.build])),
            &options,
        )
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
            libraries.retain(|key, _| !fits(stem, release::stem(release::soname(key))));
        }
        for feature in self.build.features.iter().filter(|it| it.on) {
            let (symbols, headers) = (&feature.symbols, &feature.headers);
            let (symbols, headers) = (headers::patterns(symbols)?, headers::patterns(headers)?);
            let libraries = release.libraries.values_mut();
            for export in libraries.flat_map(|it| &mut it.symbols) {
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
