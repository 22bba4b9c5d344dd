//! Asks make what the old rules would do, for each architecture and under each build profile.

use std::collections::BTreeMap;

use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{matches, pattern};
use crate::debian::target::{self, Target};
use crate::debian::{ARCHITECTURES, MULTIARCH};
use crate::sys::error::Result;
use crate::sys::process::{Run, cmd};
use crate::sys::text::distinct;

pub const CONFIGURE: &str = "override_dh_auto_configure";
const MARK: &str = "debflavor-environment";

/// With `MULTIARCH` for the triplet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DryRun {
    /// The commands of `%` and of the configure step.
    pub commands: Vec<String>,
    /// The exported variables that shape the build flags.
    pub exported: BTreeMap<String, String>,
}

/// What is true of one architecture.
pub struct Runs {
    pub architecture: &'static str,
    pub usual: DryRun,
    /// By a build profile or option that the rules may heed. `cross` also has another build architecture.
    pub varied: Vec<(String, DryRun)>,
}

fn dry_run(trial: &Trial, has_configure: bool, architecture: &str, word: &str) -> Result<DryRun> {
    let build = match (word, architecture) {
        ("cross", "amd64") => "arm64",
        ("cross", _) => "amd64",
        _ => architecture,
    };
    let (configure, rule) = (
        has_configure.then_some(CONFIGURE),
        format!("{MARK}: ; +@env | sed s/^/{MARK}:/"),
    );
    let make = cmd!(
        "make --file debian/rules --just-print --keep-going --eval {rule} binary {configure...} {MARK}"
    );
    let mut make = trial.sysroot.enter(make);
    make.current_dir(trial.path("source"))
        .envs(target::variables(build, architecture)?);
    make.envs([("DEB_BUILD_PROFILES", word), ("DEB_BUILD_OPTIONS", word)]);
    let triplet = target::multiarch(architecture)?.unwrap_or_default();
    let printed = String::from_utf8_lossy(&make.capture()?.stdout)
        .replace("\\\n", " ")
        .replace(&triplet, MULTIARCH);
    let (variables, commands): (Vec<_>, Vec<_>) = printed.lines().partition(|it| it.contains(MARK));
    let shaping = pattern(r":(DEB_\w+_MAINT_\w+)=(.*)");
    let exported = variables.iter().filter_map(|it| shaping.captures(it));
    Ok(DryRun {
        commands: commands.iter().map(|it| it.trim().to_owned()).collect(),
        exported: exported
            .map(|it| (it[1].to_owned(), it[2].trim().to_owned()))
            .collect(),
    })
}

/// This machine's architecture comes first. Rules that name no architecture are asked for it alone.
pub fn all(trial: &Trial, rules: &str, has_configure: bool) -> Result<Vec<Runs>> {
    let code = pattern(r"(?m)^\s*#.*").replace_all(rules, "");
    let asked = matches(
        &code,
        r"(?:filter|findstring)(?:-out)?\s+([^,]+),\s*\$[({]DEB_BUILD_(?:PROFILES|OPTIONS)",
    );
    let mut words = Vec::from_iter(
        asked
            .iter()
            .flat_map(|it| it.split_whitespace())
            .map(|it| it.replace('%', "2")),
    );
    words.extend(
        pattern("DEB_BUILD_(ARCH|GNU|MULTIARCH)")
            .is_match(&code)
            .then(|| "cross".to_owned()),
    );
    let (words, own) = (distinct(words), Target::native()?.host);
    let varies =
        pattern(r"DEB_(HOST|BUILD|TARGET)_(ARCH|GNU)|(?m)^\s*-?include\s+[^/\s]|if.*MULTIARCH")
            .is_match(&code);
    let mut architectures = Vec::from(ARCHITECTURES);
    architectures.sort_by_key(|it| *it != own);
    architectures.truncate(if varies { ARCHITECTURES.len() } else { 1 });
    let mut all: Vec<Runs> = Vec::new();
    for architecture in architectures {
        let run = |word: &str| dry_run(trial, has_configure, architecture, word);
        let varied = words.iter().map(|it| Ok((it.clone(), run(it)?)));
        all.push(Runs {
            architecture,
            usual: run("")?,
            varied: varied.collect::<Result<_>>()?,
        });
    }
    Ok(all)
}
