//! Probes a Cargo upstream for `init`: builds and tests it as a C library.

mod metadata;

use std::path::Path;
use std::process::Command;

use self::metadata::Metadata;
use crate::buildsystem::Step;
use crate::buildsystem::probe::about::{Surroundings, source_name};
use crate::buildsystem::probe::depends::{Names, packages};
use crate::buildsystem::probe::findings::{List, Settings};
use crate::buildsystem::probe::installed::split_file;
use crate::buildsystem::probe::remedies::{self, Attempt, Build};
use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{Conventions, Probe, Standing, headers, matches};
use crate::debian::elf::{self, Elf};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{Run, cmd, rust_toolchain};
use crate::sys::text::{distinct, some_of};

/// Crates that build scripts use, and the Debian package that each runs.
const BUILD_TOOLS: [(&str, &str); 6] = [
    ("pkg-config", "pkgconf"),
    ("cmake", "cmake"),
    ("bindgen", "libclang-dev:native"),
    ("nasm-rs", "nasm:native"),
    ("prost-build", "protobuf-compiler"),
    ("autotools", "autoconf"),
];

impl Probe for super::Cargo {
    fn conventions(&self) -> &'static Conventions {
        &Conventions {
            build_files: &["Cargo.toml"],
            command: r"\bcargo\b",
            built_mark: "CACHEDIR.TAG",
            key: "cargo-features",
            lister: "cargo info",
            packages: &["dh-cargo", "cargo", "rustc", "cargo-c", "librust-*"],
            remedies: &["any", "rust"],
        }
    }

    /// Beside another build system Cargo is for bindings, unless there is Rust source for that one to drive.
    fn standing(&self, build_file: &Path) -> Standing {
        let has_source = build_file.with_file_name("src/lib.rs").exists();
        if has_source {
            Standing::Certain
        } else {
            Standing::Last
        }
    }

    fn probe(&self, trial: &mut Trial, around: &Surroundings) -> Result<()> {
        // Options and C flags mean nothing to it.
        trial.found.settings = Settings::default();
        let listing = cargo(trial, cmd!("cargo metadata --format-version=1 --no-deps")).read();
        let metadata: Metadata = serde_json::from_str(&listing.map_err(Error::blame_input)?)
            .map_err(|cause| Error::host(format!("cannot read cargo's metadata: {cause}")))?;
        metadata.declare(trial)?;
        let about = &mut trial.found.about;
        // A crate's name is the source's, whatever its folder or its library is called.
        let declared = source_name(&about.name).filter(|_| around.packaged_as.is_none());
        about.complete(around, &trial.found.libraries[0].name);
        about.name = declared.unwrap_or(about.name.clone());

        let choice = choice(trial);
        let tree = cmd!("cargo tree {choice...} --edges=normal,build --prefix=none");
        let crates = matches(&cargo(trial, tree).read()?, r"(?m)^(\S+)");
        let tools = BUILD_TOOLS
            .iter()
            .filter(|it| crates.contains(&it.0.into()));
        let mut depends = Vec::from_iter(tools.map(|it| it.1.to_owned()));
        trial.sysroot.satisfy(&depends)?;
        let built = remedies::until_it_works(&mut CargoBuild(trial), self.conventions());
        built.map_err(|it| {
            it.hint("mend it with a patch in debian/patches, and run `init` again")
        })?;

        let library = match files::list_with_extension(&trial.path("target/debug"), "so")?.first() {
            Some(path) => elf::read(path)?.unwrap_or_default(),
            None => Elf::default(),
        };
        declare_interface(trial, &library, metadata.has_cargo_c())?;
        let link = |soname: &String| format!("lib{}.so", split_file(soname).0);
        depends.extend(packages(trial, &library.needed.iter().map(link).collect())?);
        depends.extend(trial.called_for.iter().map(|it| it.0.clone()));
        trial.found.settings.build_depends = Names::from_iter(depends);

        pick_tests(trial, &metadata)?;
        let settings = &trial.found.settings;
        for program in &mut trial.found.programs {
            program.build.rustflags = settings.list(List::Rustflags).into();
            program.build.check = Some(false);
            program.build.build_depends = settings.build_depends.iter().cloned().collect();
        }
        Ok(())
    }
}

struct CargoBuild<'a>(&'a mut Trial);

impl Build for CargoBuild<'_> {
    fn trial(&mut self) -> &mut Trial {
        self.0
    }

    fn attempt(&mut self) -> Result<Attempt> {
        let choice = choice(self.0);
        let rustc = cmd!("cargo rustc {choice...} --lib --crate-type=cdylib");
        let built = self.0.run("Building", &mut cargo(self.0, rustc))?;
        Ok(match built.is_success {
            true => Attempt::Worked,
            false => Attempt::Failed(Step::Build, built.log),
        })
    }
}

/// Finds the first library's headers, and whether the build must link it itself.
fn declare_interface(trial: &mut Trial, built: &Elf, has_cargo_c: bool) -> Result<()> {
    let mut library = trial.found.libraries[0].clone();
    let name = &library.name;
    let exports = Vec::from_iter(built.exports.iter().map(|it| it.name.as_str()));
    if exports.is_empty() {
        let fault = format!("the crate exports no symbol for C programs to link as lib{name}.so");
        return Err(Error::input(fault)
            .hint("debflavor packages C libraries; debcargo packages crates for Rust programs"));
    }
    if !has_cargo_c {
        let found = headers::declaring(trial, library.headers, &exports);
        let generated = library.cbindgen.unwrap_or(format!("{name}.h"));
        library.cbindgen = found.is_empty().then_some(generated);
        library.headers = headers::with_includes(trial, found, &[]);
    }
    // A build script's soname would win over ours in a library that rustc links.
    let soname = format!("lib{name}.so.{}", library.soversion);
    if built.soname.as_ref().is_some_and(|it| *it != soname) {
        library.exports = distinct(exports.iter().map(|it| match it.split_once('_') {
            Some((family, _)) if family.len() > 1 => format!("{family}_*"),
            _ => (*it).to_owned(),
        }));
    }
    trial.found.libraries[0] = library;
    Ok(())
}

/// Runs upstream's tests, and has `check-args` leave out those that fail.
fn pick_tests(trial: &mut Trial, metadata: &Metadata) -> Result<()> {
    if !trial.runs_tests() {
        return Ok(());
    }
    let choice = &choice(trial);
    let test = |target: Option<&String>, skipped: &[String]| {
        let skips = skipping(skipped);
        let test = cmd!("cargo test {choice...} --no-fail-fast {target...} {skips...}");
        trial.run("Running upstream's tests", &mut cargo(trial, test))
    };
    let whole = test(None, &[])?;
    if whole.is_success {
        return Ok(());
    }
    let (mut targets, mut failed, mut broken) = (Vec::new(), failed_tests(&whole.log), Vec::new());
    // A test of the documentation, or one that crashes or does not compile, goes only with its target.
    if failed.is_empty() || !test(None, &failed)?.is_success {
        failed.clear();
        for target in metadata.test_targets(trial.found.libraries[0].krate.as_deref()) {
            let alone = test(Some(&target), &[])?;
            let own = failed_tests(&alone.log);
            if alone.is_success || test(Some(&target), &own)?.is_success {
                targets.push(target);
                failed.extend(own);
            } else {
                broken.push(target);
            }
        }
        if targets.is_empty() {
            trial.found.settings.unchecked = Some("they all failed in the trial build".to_owned());
            trial.found.note("upstream's tests all fail, so `check = false` skips them: a published crate often lacks their data");
            return Ok(());
        }
        broken.push("--doc".to_owned());
    }
    let failed = distinct(failed);
    trial.found.settings.check_args = [targets, skipping(&failed)].concat();
    let names = some_of(failed.iter().chain(&broken));
    trial.found.note(format!(
        "not all of upstream's tests pass, so `check-args` leaves out {names}: find out why"
    ));
    Ok(())
}

/// The tests that failed in a log of `cargo test`, but for those of the documentation.
fn failed_tests(log: &str) -> Vec<String> {
    matches(log, r"(?m)^test (\S+)(?: - should panic)? \.\.\. FAILED$")
}

fn skipping(tests: &[String]) -> Vec<String> {
    let skips = tests.iter().map(|it| format!("--skip={it}"));
    let all = ["--".into(), "--exact".into()].into_iter().chain(skips);
    all.filter(|_| !tests.is_empty()).collect()
}

/// Cargo keeps the user's environment, which tells where Rust and the registry are.
fn cargo(trial: &Trial, mut command: Command) -> Command {
    let flags = trial.found.settings.list(List::Rustflags).join(" ");
    command.current_dir(trial.path("source").join(trial.directory()));
    command.envs(rust_toolchain()).env("RUSTFLAGS", flags);
    command.env("CARGO_TARGET_DIR", trial.path("target"));
    command.env(
        "CARGO_BUILD_JOBS",
        crate::debian::build_options::jobs().to_string(),
    );
    command.envs([("CARGO_PROFILE_DEV_DEBUG", "0"), ("CARGO_INCREMENTAL", "0")]);
    let path = std::env::var("PATH").unwrap_or_default();
    trial.sysroot.show_to(&mut command, &path);
    command
}

/// The arguments that choose the crate and its features.
fn choice(trial: &Trial) -> Vec<String> {
    let (krate, settings) = (&trial.found.libraries[0].krate, &trial.found.settings);
    let features = settings
        .features
        .iter()
        .map(|it| format!("--features={it}"));
    let package = krate.iter().map(|it| format!("--package={it}"));
    package.chain(features).collect()
}
