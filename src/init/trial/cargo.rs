//! Builds and tests a Cargo upstream as a C library.

use std::collections::BTreeSet;
use std::process::Command;

use super::{Trial, evidence, headers};
use crate::debian::elf;
use crate::init::about::Surroundings;
use crate::init::cargo::{BUILD_TOOLS, Metadata, failed_tests};
use crate::init::layout::split_file;
use crate::init::{Survey, diagnosis};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{Run, rust_tool};
use crate::sys::text::{distinct, some_of};

const CAP_LINTS: &str = "--cap-lints=warn";

pub fn survey(
    trial: &mut Trial,
    directory: Option<String>,
    around: &Surroundings,
) -> Result<Survey> {
    let probe = Survey {
        directory,
        ..Survey::default()
    };
    let listing = cargo(trial, &probe, "metadata")
        .args(["--format-version=1", "--no-deps"])
        .read()
        .map_err(Error::blame_input)?;
    let metadata: Metadata = serde_json::from_str(&listing)
        .map_err(|cause| Error::host(format!("cannot read cargo's metadata: {cause}")))?;
    let mut survey = Survey {
        directory: probe.directory,
        ..metadata.survey(&trial.path("source").to_string_lossy(), &trial.sources)?
    };
    let name = survey.libraries[0].name.clone();
    // A crate's name is the source's, whatever its folder or its library is called.
    let declared = crate::init::about::source_name(&survey.about.name);
    survey.about.complete(around, &name);
    survey.about.name = declared
        .filter(|_| around.packaged_as.is_none())
        .unwrap_or(survey.about.name);

    let crates = chosen(cargo(trial, &survey, "tree"), &survey)
        .args(["--edges=normal,build", "--prefix=none"])
        .read()?;
    let tools = BUILD_TOOLS
        .iter()
        .filter(|(name, _)| crates.lines().any(|it| it.split(' ').next() == Some(name)));
    let mut depends: Vec<String> = tools.map(|(_, package)| (*package).to_owned()).collect();
    trial.borrow(&depends)?;
    loop {
        let mut rustc = chosen(cargo(trial, &survey, "rustc"), &survey);
        let built = trial.run("Building", rustc.args(["--lib", "--crate-type=cdylib"]))?;
        if built.is_success {
            break;
        }
        let flags = &mut survey.settings.rustflags;
        if built.log.contains("#[deny(") && !flags.iter().any(|it| it == CAP_LINTS) {
            flags.push(CAP_LINTS.to_owned());
            survey.review.push(format!(
                "upstream takes today's warnings for errors: `{CAP_LINTS}` mends that"
            ));
            continue;
        }
        let packages = distinct(
            trial
                .sysroot
                .suppliers(&diagnosis::needs(&built.log))?
                .into_iter()
                .flatten(),
        );
        if !trial.borrow(&packages)? {
            return Err(trial
                .failure("build", &built.log)
                .hint("mend it with a patch in debian/patches, and run `init` again"));
        }
        depends.extend(packages);
    }
    let built = files::list_with_extension(&trial.path("target/debug"), "so")?;
    let library = built
        .first()
        .map(|it| elf::read(it))
        .transpose()?
        .flatten()
        .unwrap_or_default();
    if library.exports.is_empty() {
        return Err(Error::input(format!(
            "the crate exports no symbol for C programs to link as lib{name}.so"
        ))
        .hint("debflavor packages C libraries; debcargo packages crates for Rust programs"));
    }
    let exports: Vec<&str> = library.exports.iter().map(|it| it.name.as_str()).collect();
    let declared = &mut survey.libraries[0];
    if !metadata.has_cargo_c() {
        let found = headers::declaring(trial, std::mem::take(&mut declared.headers), &exports);
        let generated = declared.cbindgen.take().unwrap_or(format!("{name}.h"));
        declared.cbindgen = found.is_empty().then_some(generated);
        declared.headers = headers::with_includes(trial, found, &[]);
    }
    // A build script's soname would win over ours in a library that rustc links.
    if library
        .soname
        .as_ref()
        .is_some_and(|it| *it != format!("lib{name}.so.{}", declared.soversion))
    {
        let family = |symbol: &&str| {
            symbol
                .split_once('_')
                .filter(|it| it.0.len() > 1)
                .map_or((*symbol).to_owned(), |it| format!("{}_*", it.0))
        };
        declared.exports = distinct(exports.iter().map(family));
    }
    let links: BTreeSet<String> = library
        .needed
        .iter()
        .map(|it| format!("lib{}.so", split_file(it).0))
        .collect();
    depends.extend(
        trial
            .sysroot
            .owners(&links)?
            .values()
            .filter_map(|it| evidence::dependency(it)),
    );
    survey.settings.build_depends.extend(depends);

    pick_tests(trial, &mut survey, &metadata)?;
    for program in &mut survey.programs {
        program
            .build
            .rustflags
            .clone_from(&survey.settings.rustflags);
        program.build.check = Some(false);
        program.build.build_depends = survey.settings.build_depends.iter().cloned().collect();
    }
    Ok(survey)
}

/// Runs upstream's tests, and has `check-args` leave out those that fail.
fn pick_tests(trial: &Trial, survey: &mut Survey, metadata: &Metadata) -> Result<()> {
    let test = |arguments: &[String]| {
        let mut command = chosen(cargo(trial, survey, "test"), survey);
        trial.run(
            "Running upstream's tests",
            command.arg("--no-fail-fast").args(arguments),
        )
    };
    let whole = test(&[])?;
    if whole.is_success {
        return Ok(());
    }
    let (mut targets, mut failed, mut broken) = (Vec::new(), failed_tests(&whole.log), Vec::new());
    // A test of the documentation, or one that crashes or does not compile, goes only with its target.
    if failed.is_empty() || !test(&skipping(&failed))?.is_success {
        failed.clear();
        for target in metadata.test_targets(survey.libraries[0].krate.as_deref()) {
            let alone = test(std::slice::from_ref(&target))?;
            let own = failed_tests(&alone.log);
            match alone.is_success
                || test(&[vec![target.clone()], skipping(&own)].concat())?.is_success
            {
                true => {
                    targets.push(target);
                    failed.extend(own);
                }
                false => broken.push(target),
            }
        }
        if targets.is_empty() {
            survey.settings.unchecked = Some("they all failed in the trial build".to_owned());
            survey.review.push("upstream's tests all fail, so `check = false` skips them: a published crate often lacks their data".to_owned());
            return Ok(());
        }
        broken.push("--doc".to_owned());
    }
    let failed = distinct(failed);
    survey.settings.check_args = [targets, skipping(&failed)].concat();
    let names = some_of(failed.iter().chain(&broken));
    survey.review.push(format!(
        "not all of upstream's tests pass, so `check-args` leaves out {names}: find out why"
    ));
    Ok(())
}

fn skipping(tests: &[String]) -> Vec<String> {
    let skips = tests.iter().map(|it| format!("--skip={it}"));
    let all = ["--", "--exact"]
        .map(str::to_owned)
        .into_iter()
        .chain(skips);
    all.filter(|_| !tests.is_empty()).collect()
}

/// Cargo keeps the user's environment, which tells where Rust and the registry are.
fn cargo(trial: &Trial, survey: &Survey, verb: &str) -> Command {
    let mut command = rust_tool("cargo");
    command
        .current_dir(
            trial
                .path("source")
                .join(survey.directory.as_deref().unwrap_or_default()),
        )
        .arg(verb);
    command
        .env("CARGO_TARGET_DIR", trial.path("target"))
        .env("CARGO_PROFILE_DEV_DEBUG", "0")
        .env("CARGO_INCREMENTAL", "0");
    command.env("RUSTFLAGS", survey.settings.rustflags.join(" "));
    trial
        .sysroot
        .lend_to(&mut command, &std::env::var("PATH").unwrap_or_default());
    command
}

fn chosen(mut command: Command, survey: &Survey) -> Command {
    command.args(
        survey.libraries[0]
            .krate
            .iter()
            .map(|it| format!("--package={it}")),
    );
    command.args(
        survey
            .settings
            .cargo_features
            .iter()
            .map(|it| format!("--features={it}")),
    );
    command
}
