//! Which flavors a build makes, and what it needs of the host for them.

use std::path::Path;

use deb822_fast::Deb822;

use crate::debian::target::Target;
use crate::debian::{build_options, relation};
use crate::plan::{Build, Plan, Plans};
use crate::sys::error::{Error, Result};
use crate::sys::text::distinct;
use crate::sys::{files, ui};
use crate::workspace::MAX_DEBIAN_FILE_BYTES;

pub struct Selection<'a> {
    pub builds: Vec<&'a Build>,
    /// The build profiles that ask debian/rules for just these.
    pub profiles: Vec<String>,
}

impl<'a> Selection<'a> {
    /// The named flavors or, with no name, all that are not opt-in.
    pub fn new(plan: &'a Plan, names: &[String], is_cross: bool) -> Result<Self> {
        for name in names {
            if let Some(reason) = &plan.named(name)?.reason {
                return Err(Error::input(format!(
                    "`{name}` cannot be built for {} on {}",
                    plan.suite, plan.architecture
                ))
                .note(reason)
                .hint("`debflavor plan` shows the flavors that can"));
            }
        }
        let asked = std::env::var("DEB_BUILD_PROFILES").unwrap_or_default();
        let mut profiles: Vec<String> = asked.split_whitespace().map(str::to_owned).collect();
        // Upstream's tests could not run.
        profiles.extend(
            ["cross", "nocheck"]
                .map(str::to_owned)
                .into_iter()
                .filter(|it| is_cross && !asked.contains(it)),
        );
        let mut builds = Vec::new();
        for build in plan.builds() {
            let is_wanted = match &build.build_profile {
                None => true,
                Some(profile) if names.is_empty() => build.opt_in == profiles.contains(profile),
                Some(_) => names.contains(&build.name),
            };
            profiles.retain(|it| Some(it) != build.build_profile.as_ref());
            profiles.extend(
                build
                    .build_profile
                    .clone()
                    .filter(|_| is_wanted == build.opt_in),
            );
            match &build.reason {
                Some(reason) if is_wanted => {
                    ui::progress(format!("Leaving out {}: {reason}", build.name))
                }
                _ => builds.extend(is_wanted.then_some(build)),
            }
        }
        if builds.is_empty() {
            return Err(Error::input(format!(
                "no flavor is built for {} on {}",
                plan.suite, plan.architecture
            ))
            .hint("`debflavor plan` says why; an opt-in flavor is built when you name it"));
        }
        Ok(Self { builds, profiles })
    }

    /// Whether the environment asks for no tests of upstream's.
    pub fn is_nocheck(&self) -> bool {
        build_options::is_nocheck() || self.profiles.iter().any(|it| it == "nocheck")
    }

    pub fn names(&self) -> Vec<String> {
        self.builds.iter().map(|it| it.name.clone()).collect()
    }

    /// The build dependencies that debian/control lists for these builds on this host.
    pub fn build_depends(&self, plans: &Plans, architecture: &str) -> Result<Vec<String>> {
        let path = "debian/control";
        let rendered = crate::render::debian(plans, "")
            .into_iter()
            .find(|it| it.path == path);
        let text = match rendered {
            Some(file) => file.text,
            None => files::read_text(Path::new(path), MAX_DEBIAN_FILE_BYTES)?,
        };
        let stanzas: Deb822 = text
            .parse()
            .map_err(|cause| Error::input(format!("{path} is malformed: {cause}")))?;
        let source = stanzas.iter().next();
        let fields = ["Build-Depends", "Build-Depends-Arch", "Build-Depends-Indep"];
        let fields = fields.into_iter().filter_map(|it| source?.get(it));
        let relations = relation::reduce(
            &Vec::from_iter(fields).join(","),
            architecture,
            &self.profiles,
        )?;
        let essential = match Target::for_host(Some(architecture))?.is_cross() {
            true => format!(
                "build-essential:native, crossbuild-essential-{architecture}:native, libc-dev, libstdc++-dev"
            ),
            false => "build-essential".to_owned(),
        };
        Ok(distinct(
            relation::split(&essential).into_iter().chain(relations),
        ))
    }
}
