//! Gives the version to a build that asks git for it, which a source package lacks.

use super::trial::Trial;
use super::{file_name, matches, pattern, text_of};
use crate::buildsystem;
use crate::debian::stated_version::{in_cmake, is_unknown};
use crate::sys::error::Result;
use crate::sys::text::{distinct, some_of};
use crate::sys::tree;

const REASON: &str = "upstream would ask git, which a source package lacks";
const MAX_TRIED: usize = 4;

/// What has been tried so far.
#[derive(Default)]
pub struct Supply {
    tried: Vec<String>,
}

/// The installed files that state no real version, each with what it states.
fn unversioned(trial: &Trial) -> Result<Vec<(String, String)>> {
    let root = trial.path("installed");
    let paths = if root.exists() {
        tree::walk(&root, &|_| false)?
    } else {
        Default::default()
    };
    let stated = |path: &std::path::PathBuf| {
        let name = file_name(path.to_str()?).to_owned();
        let version = match name.rsplit_once('.')?.1 {
            "pc" => matches(&text_of(root.join(path)), r"(?m)^Version:(.*)")
                .pop()
                .filter(|it| !it.contains('$')),
            "cmake" if name.to_lowercase().ends_with("version.cmake") => {
                in_cmake(&text_of(root.join(path)))
            }
            _ => None,
        };
        Some((name, version.filter(|it| is_unknown(it))?.trim().to_owned()))
    };
    Ok(paths.iter().filter_map(stated).collect())
}

/// The options and variables by which upstream may take its version.
fn candidates(trial: &Trial) -> Vec<String> {
    let fitting = pattern(r"(?i)(^|[_-])(version|describe|tag)([_-](string|str|full|override))?$");
    let mut asked = Vec::new();
    if let Some([files, setting]) = buildsystem::of(trial.found.build_system).version_settings() {
        let files = pattern(files);
        let files = trial.sources.iter().filter(|it| files.is_match(it));
        let texts = files.map(|it| text_of(trial.path("source").join(it)));
        let with_git = texts.filter(|it| it.to_lowercase().contains("git"));
        asked.extend(with_git.flat_map(|it| matches(&it, setting)));
    }
    let choices = trial
        .found
        .choices
        .iter()
        .filter(|it| it.state.is_none() && is_unknown(&it.value));
    let mut names = distinct(choices.map(|it| it.name.clone()).chain(asked));
    names.retain(|it| {
        fitting.is_match(it) && !it.starts_with("CMAKE_") && !trial.found.settings.has(it)
    });
    names
}

impl Supply {
    /// After a build that worked. Tells whether a setting has changed, so that it must be built again.
    pub fn mend(&mut self, trial: &mut Trial) -> Result<bool> {
        let unversioned = unversioned(trial)?;
        if unversioned.is_empty() || is_unknown(trial.release()) {
            return Ok(false);
        }
        let next = candidates(trial)
            .into_iter()
            .find(|it| !self.tried.contains(it));
        self.undo(trial);
        let found = &mut trial.found;
        if let Some(name) = next.filter(|_| self.tried.len() < MAX_TRIED) {
            buildsystem::of(found.build_system).propose_version(&mut found.settings, &name, REASON);
            self.tried.push(name);
            return Ok(true);
        }
        if found.rules.is_none() {
            found.rules = Some(stamping(&unversioned));
            found.note(format!(
                "upstream states no version in {}, and takes none by an option: `rules` writes it there, though not into the library",
                some_of(unversioned.iter().map(|it| &it.0))
            ));
        }
        Ok(false)
    }

    /// Takes back the last try, and tells whether there was one.
    pub fn undo(&self, trial: &mut Trial) -> bool {
        let settings = &mut trial.found.settings;
        let mut tables = [&mut settings.options, &mut settings.variables].into_iter();
        self.tried
            .last()
            .is_some_and(|name| tables.any(|it| it.shift_remove(name).is_some()))
    }
}

/// Make text that writes the version into the -dev packages' files.
fn stamping(files: &[(String, String)]) -> String {
    let mut text = "execute_after_dh_install:\n".to_owned();
    let mut add = |names: &str, script: &str| {
        text += &format!(
            "\tfind debian -path 'debian/*-dev/*' -type f -iname '{names}' -exec sed -i '{script}' {{}} +\n"
        );
    };
    if files.iter().any(|it| it.0.ends_with(".pc")) {
        add("*.pc", "s/^Version:.*/Version: $(DEB_VERSION_UPSTREAM)/");
    }
    let stated = files
        .iter()
        .filter(|it| it.0.ends_with(".cmake"))
        .map(|it| &it.1);
    for old in distinct(stated.filter(|it| {
        it.chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
    })) {
        add(
            "*version.cmake",
            &format!("/PACKAGE_VERSION\\|MATCHES/s/\"{old}\"/\"$(DEB_VERSION_UPSTREAM)\"/"),
        );
    }
    text
}
