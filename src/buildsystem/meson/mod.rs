//! Meson.

mod probe;

use std::collections::BTreeSet;
use std::path::Path;

use include_dir::include_dir;

use super::probe::{matches, text_of};
use super::{
    BuildSystem, Facts, Files, Lack, Lacks, Options, Plain, Request, Step, recipe, stand_ins,
};
use crate::profile::schema::{self, Source};
use crate::sys::error::{Error, Result};

pub struct Meson;

static FACTS: Facts = Facts {
    title: "Meson",
    debhelper: "meson",
    keys: [
        &["meson", "check-options", "force-flags"],
        stand_ins::LIBRARY_KEYS,
        &[],
        &[],
    ],
    builds_in_source: false,
    installs: true,
    add_on: include_dir!("$CARGO_MANIFEST_DIR/src/buildsystem/meson/dh"),
    hook: None,
    configuration: None,
    written_to_source: None,
};

/// An entry of `meson introspect --buildoptions`.
#[derive(serde::Deserialize)]
struct BuildOption {
    name: String,
    section: String,
    value: serde_json::Value,
    description: String,
    #[serde(default)]
    choices: Vec<serde_json::Value>,
}

fn build_options(json: &str) -> Vec<BuildOption> {
    serde_json::from_str(json).unwrap_or_default()
}

impl BuildSystem for Meson {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn toolchain(&self, _: &Source, _: &[&schema::Library], _: &str) -> Vec<String> {
        vec!["meson (>= 0.60)".to_owned()]
    }

    fn arguments(&self, step: Step, options: &Options) -> Vec<String> {
        if step != Step::Configure {
            return options.test_words(step);
        }
        let checks = options
            .check_options
            .iter()
            .filter(|it| !options.meson.contains_key(*it));
        let checks =
            checks.map(|it| options.check_word(format!("-D{it}=true"), format!("-D{it}=false")));
        let own = options
            .meson
            .iter()
            .map(|(name, value)| recipe([format!("-D{name}={value}")]));
        own.chain(checks).collect()
    }

    fn environment(&self, options: &Options) -> Vec<String> {
        Vec::from_iter(stand_ins::for_compilers(options))
    }

    fn files(&self, _: &[Request], lacks: Option<&Lacks>, _: &str) -> Files {
        Files::of_add_on("meson.mk", lacks)
    }

    fn plain(&self, build: &Request, lacks: &Lacks) -> Option<Plain> {
        (!stand_ins::are_needed(build, lacks)).then(Plain::default)
    }

    fn is_build_file(&self, path: &Path) -> bool {
        path.ends_with("meson.build")
    }

    fn seems_to_lack(&self, _: &Request, text: &str) -> Lacks {
        Lack::those_of([
            (Lack::PkgConfig, !text.contains("pkgconfig")),
            (
                Lack::CmakeConfig,
                !text.contains("configure_package_config_file"),
            ),
        ])
    }

    fn refused_option(&self, flavor: &str, line: &str) -> Option<Error> {
        if !line.contains("ERROR: ") {
            return None;
        }
        if let Some(names) = matches(line, r#"ERROR: .*Unknown options?: "(.*)""#).first() {
            return Some(super::ignored_option(flavor, names, None));
        }
        let refusal = matches(line, r"ERROR: (Value .*)").pop()?;
        let error = Error::input(format!(
            "flavor `{flavor}`: Meson refuses an option: {refusal}"
        ));
        Some(error.hint("a switch takes true or false, and a feature \"enabled\" or \"disabled\""))
    }

    fn offered_options(&self, _: &Request, folder: &Path) -> Result<BTreeSet<String>> {
        let all = build_options(&text_of(folder.join("meson-info/intro-buildoptions.json")));
        Ok(all
            .into_iter()
            .filter(|it| it.section == "user")
            .map(|it| it.name)
            .collect())
    }
}
