//! Cargo.

pub mod crates;
mod probe;

use std::collections::BTreeSet;
use std::path::Path;

use include_dir::include_dir;

use super::{BuildSystem, Facts, Files, Lacks, Options, Request, Step, recipe};
use crate::debian::suite;
use crate::profile::schema::{self, Crates, Source};
use crate::sys::error::Result;
use crate::sys::process::{Run, rust_tool};

/// Where the component tarball of crates is unpacked.
pub const VENDOR_FOLDER: &str = "vendored-crates";

pub struct Cargo;

static FACTS: Facts = Facts {
    title: "Cargo",
    debhelper: "cargo",
    builds_in_source: false,
    keys: [
        &["cargo-features", "cargo-default-features", "rustflags"],
        &["crate", "cbindgen", "standalone"],
        &["crate", "build", "writes-manual"],
        &[],
    ],
    installs: false,
    add_on: include_dir!("$CARGO_MANIFEST_DIR/src/buildsystem/cargo/dh"),
    hook: None,
    configuration: None,
    written_to_source: Some(r"^vendored-crates/config\.toml$|(^|/)Cargo\.lock$"),
};

/// The build profile that says that rustc and cargo do not come from Debian.
pub fn rustup_profile(source: &Source) -> String {
    format!("pkg.{}.rustup", source.name)
}

impl BuildSystem for Cargo {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn toolchain(
        &self,
        source: &Source,
        libraries: &[&schema::Library],
        suite: &str,
    ) -> Vec<String> {
        let suffix = match source.crates {
            Crates::Vendored => suite::traits(suite).rust_suffix,
            Crates::Debian => String::new(),
        };
        let bound = source.rust_version.as_ref().map(|it| format!(" (>= {it})"));
        let profile = rustup_profile(source);
        let mut tools = vec![
            format!("cargo{suffix}:native <!{profile}>"),
            format!(
                "rustc{suffix}:native{} <!{profile}>",
                bound.unwrap_or_default()
            ),
            format!("libstd-rust{suffix}-dev <!{profile}>"),
        ];
        let writes_header = libraries.iter().any(|it| it.cbindgen.is_some());
        tools.extend(writes_header.then(|| format!("cbindgen{suffix}:native")));
        tools
    }

    fn arguments(&self, step: Step, options: &Options) -> Vec<String> {
        if step != Step::Configure {
            return options.test_words(step);
        }
        options
            .cargo_arguments()
            .iter()
            .map(|it| recipe([it]))
            .collect()
    }

    fn environment(&self, options: &Options) -> Vec<String> {
        let lto = options.lto.map(|on| if on { "true" } else { "off" });
        lto.iter()
            .map(|it| format!("CARGO_PROFILE_RELEASE_LTO={it}"))
            .collect()
    }

    fn variables(&self, source: &Source) -> Vec<String> {
        let mut flags = match source.crates {
            Crates::Vendored => vec![format!("--config {VENDOR_FOLDER}/config.toml")],
            Crates::Debian => vec![
                r#"--config 'source.crates-io.replace-with="debian"'"#.to_owned(),
                r#"--config 'source.debian.directory="/usr/share/cargo/registry"'"#.to_owned(),
            ],
        };
        flags.extend(
            source
                .directory
                .iter()
                .map(|it| format!("--manifest-path {it}/Cargo.toml")),
        );
        let flags = flags.iter().map(|it| format!("CARGO_FLAGS += {it}"));
        flags
            .chain((source.crates == Crates::Debian).then(|| {
                format!(
                    "UNLOCK = {}/Cargo.lock",
                    source.directory.as_deref().unwrap_or(".")
                )
            }))
            .chain(source.reuse_rlib.then(|| "REUSE_RLIB = yes".to_owned()))
            .collect()
    }

    fn files(&self, _: &[Request], _: Option<&Lacks>, _: &str) -> Files {
        Files {
            add_on: vec!["cargo.mk", "cargo-flavor"],
            ..Files::default()
        }
    }

    fn offered_options(&self, build: &Request, _: &Path) -> Result<BTreeSet<String>> {
        let mut cargo = rust_tool("cargo");
        cargo.current_dir(build.source.directory.as_deref().unwrap_or("."));
        let output = cargo
            .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
            .capture()?;
        let metadata: serde_json::Value =
            serde_json::from_slice(&output.stdout).unwrap_or_default();
        let packages = metadata["packages"].as_array().into_iter().flatten();
        let is_built = |package: &&serde_json::Value| {
            let mut crates = build.libraries.iter().map(|it| &it.declared.krate);
            crates.any(|it| it.as_ref().is_none_or(|name| package["name"] == *name))
        };
        let features = packages
            .filter(is_built)
            .filter_map(|it| it["features"].as_object());
        Ok(features.flat_map(|it| it.keys().cloned()).collect())
    }

    /// debian/rules sets RUSTFLAGS, so Cargo takes no flags from upstream's settings.
    fn command_lines(&self, build: &Request, _: &Path) -> Option<String> {
        Some(format!("rustc {}\n", build.options.rustflags.join(" ")))
    }

    fn uses_rust(&self) -> bool {
        true
    }
}
