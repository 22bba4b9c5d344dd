//! Autoconf, with or without Automake and libtool.

mod probe;

use std::collections::BTreeSet;
use std::path::Path;

use include_dir::include_dir;

use super::probe::{matches, text_of};
use super::{
    BuildSystem, Facts, Files, Lack, Lacks, Options, Plain, Request, Step, makefiles, recipe,
    stand_ins,
};
use crate::profile::schema::{self, Source};
use crate::sys::error::{Error, Result};

pub struct Autotools;

static FACTS: Facts = Facts {
    title: "Autotools",
    debhelper: "autoconf",
    keys: [
        makefiles::KEYS,
        stand_ins::LIBRARY_KEYS,
        &[],
        &["autoreconf"],
    ],
    builds_in_source: true,
    installs: true,
    add_on: include_dir!("$CARGO_MANIFEST_DIR/src/buildsystem/autotools/dh"),
    hook: None,
    configuration: None,
    written_to_source: None,
};

/// debhelper has turned it off.
const OPTION_CHECKING: &str = "--enable-option-checking";

/// The arguments of dh_autoreconf for a command.
fn autoreconf_arguments(command: &[String]) -> Vec<String> {
    let mut words = command.to_vec();
    if words.len() > 1 {
        words.insert(1, "--".to_owned());
    }
    words
}

/// The options that the log of `configure` calls unrecognized. The script of a subfolder might know them.
fn unrecognized(log: &str) -> Vec<String> {
    let lists = matches(log, "WARNING: unrecognized options: (.*)");
    let words = lists.iter().flat_map(|it| it.split(", "));
    let names = words.filter_map(|it| Some(makefiles::configure_option(it)?.0));
    names
        .filter(|_| !log.contains("=== configuring in "))
        .collect()
}

/// The options that a script takes.
fn user_options(script: &str) -> BTreeSet<String> {
    let list = matches(script, r"(?s)\nac_user_opts='(.*?)'").concat();
    list.split_whitespace()
        .map(|it| it.replace('_', "-"))
        .collect()
}

impl BuildSystem for Autotools {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// debhelper brings them all.
    fn toolchain(&self, _: &Source, _: &[&schema::Library], _: &str) -> Vec<String> {
        Vec::new()
    }

    fn arguments(&self, step: Step, options: &Options) -> Vec<String> {
        let mut words = makefiles::arguments(step, options, Vec::new());
        if step == Step::Configure && !words.is_empty() {
            words.insert(0, OPTION_CHECKING.to_owned());
        }
        words
    }

    fn environment(&self, options: &Options) -> Vec<String> {
        makefiles::environment(options)
    }

    fn variables(&self, source: &Source) -> Vec<String> {
        let own = source
            .autoreconf
            .as_ref()
            .map(|command| match command.is_empty() {
                true => "AUTORECONF = none".to_owned(),
                false => format!(
                    "AUTORECONF = {}",
                    recipe(autoreconf_arguments(command)).replace('#', "$(hash)")
                ),
            });
        super::source_directory(source)
            .into_iter()
            .chain(own)
            .collect()
    }

    fn files(&self, _: &[Request], lacks: Option<&Lacks>, _: &str) -> Files {
        Files::of_add_on("autotools.mk", lacks)
    }

    fn plain(&self, build: &Request, lacks: &Lacks) -> Option<Plain> {
        let command = build.source.autoreconf.as_deref();
        let own = command
            .filter(|it| !it.is_empty())
            .map(|it| recipe(autoreconf_arguments(it)));
        (!stand_ins::are_needed(build, lacks)).then(|| Plain {
            uses_autoreconf: command != Some(&[]),
            rules: String::from_iter(
                own.map(|it| format!("\noverride_dh_autoreconf:\n\tdh_autoreconf {it}\n")),
            ),
            after_install: build
                .source
                .dh_args
                .is_none()
                .then_some("find debian/tmp -name '*.la' -delete"),
            ..makefiles::plain(build)
        })
    }

    fn is_build_file(&self, path: &Path) -> bool {
        ["configure.ac", "configure.in", "Makefile.am"]
            .iter()
            .any(|it| path.ends_with(it))
    }

    fn seems_to_lack(&self, _: &Request, text: &str) -> Lacks {
        Lack::those_of([
            (Lack::PkgConfig, !text.contains(".pc")),
            (Lack::CmakeConfig, !text.contains("onfig.cmake")),
            (Lack::Layout, !text.contains("_LTLIBRARIES")),
        ])
    }

    fn check_options(&self, build: &Request, log: &str, _: &str) -> Vec<Error> {
        let (unknown, options) = (unrecognized(log), build.options);
        let given = options.configure.keys().chain(&options.check_options);
        let ignored = given.filter(|it| unknown.contains(it));
        ignored
            .map(|it| super::ignored_option(build.name, it, None))
            .collect()
    }

    fn offered_options(&self, build: &Request, folder: &Path) -> Result<BTreeSet<String>> {
        let inside = folder.join(build.source.directory.as_deref().unwrap_or("."));
        let scripts = [folder, &inside].map(|it| text_of(it.join("configure")));
        Ok(user_options(&scripts.concat()))
    }
}
