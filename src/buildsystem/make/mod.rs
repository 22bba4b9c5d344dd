//! A plain Makefile, with or without a configure script of upstream's own.

mod probe;

use std::collections::BTreeSet;
use std::path::Path;

use include_dir::include_dir;

use super::probe::is_among;
use super::{
    BuildSystem, Facts, Files, Lack, Lacks, Options, Plain, Request, Step, makefiles, stand_ins,
};
use crate::profile::schema::{self, Source};
use crate::sys::error::Result;

pub struct Make;

static FACTS: Facts = Facts {
    title: "Make",
    debhelper: "makefile",
    keys: [
        makefiles::KEYS,
        stand_ins::LIBRARY_KEYS,
        &[],
        &["configure-script"],
    ],
    builds_in_source: true,
    installs: true,
    add_on: include_dir!("$CARGO_MANIFEST_DIR/src/buildsystem/make/dh"),
    hook: None,
    configuration: None,
    written_to_source: None,
};

impl BuildSystem for Make {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn toolchain(&self, _: &Source, _: &[&schema::Library], _: &str) -> Vec<String> {
        Vec::new()
    }

    fn arguments(&self, step: Step, options: &Options) -> Vec<String> {
        // A Makefile's own assignment wins over the environment.
        let tools = options.tools().map(|(name, tool)| format!("{name}={tool}"));
        makefiles::arguments(step, options, tools.collect())
    }

    fn environment(&self, options: &Options) -> Vec<String> {
        makefiles::environment(options)
    }

    fn variables(&self, source: &Source) -> Vec<String> {
        let script = source
            .configure_script
            .iter()
            .map(|it| format!("CONFIGURE_SCRIPT = {it}"));
        super::source_directory(source)
            .into_iter()
            .chain(script)
            .collect()
    }

    fn files(&self, _: &[Request], lacks: Option<&Lacks>, _: &str) -> Files {
        Files::of_add_on("make.mk", lacks)
    }

    fn plain(&self, build: &Request, lacks: &Lacks) -> Option<Plain> {
        let mut plain = makefiles::plain(build);
        if let Some(script) = &build.source.configure_script {
            plain.rules = "\n# The compilers of a cross build.\nDPKG_EXPORT_BUILDTOOLS = 1\ninclude /usr/share/dpkg/buildtools.mk\n".to_owned();
            plain.commands.push((
                Step::Configure,
                format!("./{script}"),
                build.source.directory.clone(),
            ));
        }
        (!stand_ins::are_needed(build, lacks)).then_some(plain)
    }

    /// Nothing can be told from a Makefile.
    fn seems_to_lack(&self, _: &Request, _: &str) -> Lacks {
        [Lack::Layout].into()
    }

    fn words_to_find<'a>(&self, options: &'a Options) -> Vec<(&'a str, &'a str)> {
        // A script may put the option's name together.
        let word = |name: &'a str| match name.split_once('-') {
            Some((verb, rest)) if is_among(verb, "enable with") => rest,
            _ => name,
        };
        let names = options.configure.keys().chain(&options.check_options);
        let of_script = names.map(|it| (it.as_str(), word(it)));
        of_script
            .chain(makefiles::variables_to_find(options))
            .collect()
    }

    fn offered_options(&self, _: &Request, _: &Path) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }
}
