//! The programs that upstream's ctest runs in a flavor, to pick examples from.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::trial::Trial;
use super::trial::cmake::{Build, Configured};
use super::{Survey, file_name};
use crate::plan::{self, Plan};
use crate::profile::schema::BuildSystem;
use crate::sys::error::{Error, Result};
use crate::sys::text::{distinct, shell_word};
use crate::sys::ui;
use crate::workspace::Workspace;

#[derive(Serialize)]
pub struct Report {
    format: u32,
    flavor: String,
    candidates: Vec<Candidate>,
}

#[derive(Serialize)]
struct Candidate {
    /// Its name in ctest.
    test: String,
    source: String,
    /// Its other sources.
    files: Vec<String>,
    args: Vec<String>,
    /// An `[[example]]` has this source.
    picked: bool,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.candidates.is_empty() {
            return writeln!(
                f,
                "ctest runs no program of upstream's in the flavor {}",
                self.flavor
            );
        }
        let row = |it: &Candidate| {
            let args: Vec<String> = it.args.iter().map(|it| shell_word(it)).collect();
            [
                it.test.clone(),
                it.source.clone(),
                args.join(" "),
                if it.picked { "picked" } else { "" }.to_owned(),
            ]
        };
        let heading = ["TEST", "SOURCE", "ARGUMENTS", ""].map(str::to_owned);
        let rows: Vec<_> = [heading]
            .into_iter()
            .chain(self.candidates.iter().map(row))
            .collect();
        f.write_str(&ui::table(&rows))?;
        writeln!(
            f,
            "\nTo pick one, add an [[example]] with its `source` and `args` to project.toml."
        )
    }
}

pub fn list(flavor: Option<&String>) -> Result<Report> {
    let plan = Workspace::open()?.plan()?;
    if plan.source.build_system != BuildSystem::Cmake {
        return Err(Error::input("only a CMake upstream has a ctest to ask")
            .hint("name each C or C++ example in an [[example]]"));
    }
    let flavor = plan.named(flavor.unwrap_or(&plan.main_flavor))?;
    if let Some(reason) = &flavor.reason {
        return Err(Error::input(format!(
            "`{}` cannot be configured here: {reason}",
            flavor.name
        ))
        .hint("name another flavor"));
    }
    let mut trial = Trial::new()?;
    trial.borrow(&[flavor.build_depends.clone(), flavor.check_depends.clone()].concat())?;
    let configured = configure(&mut trial, &plan, flavor)?;
    Ok(Report {
        format: 1,
        flavor: flavor.name.clone(),
        candidates: candidates(&configured, &plan),
    })
}

fn configure(trial: &mut Trial, plan: &Plan, flavor: &plan::Build) -> Result<Configured> {
    let options = &flavor.options;
    let mut survey = Survey {
        directory: plan.source.declared.directory.clone(),
        ..Survey::default()
    };
    let settings = &mut survey.settings;
    for (name, value) in &options.cmake {
        settings.propose(name, value, "");
    }
    settings.check_options.clone_from(&options.check_options);
    (settings.cflags, settings.cxxflags, settings.ldflags) = (
        options.cflags.clone(),
        options.cxxflags.clone(),
        options.ldflags.clone(),
    );
    settings.leave_out.clone_from(&options.leave_out);
    let mut build = Build::new(trial, survey)?;
    let tools = options.tools().map(|(name, tool)| {
        let path = crate::sys::process::find_program(tool)
            .map_or(tool.clone(), |it| it.display().to_string());
        (name.to_owned(), path)
    });
    build.environment = tools.chain(options.env.clone()).collect();
    build.inspect()
}

fn candidates(configured: &Configured, plan: &Plan) -> Vec<Candidate> {
    let directory = Path::new(
        plan.source
            .declared
            .directory
            .as_deref()
            .unwrap_or_default(),
    );
    let candidate = |words: &Vec<&str>| {
        let [test, program, args @ ..] = &words[..] else {
            return None;
        };
        let program = program
            .trim_start_matches("$<TARGET_FILE:")
            .trim_end_matches('>');
        let mut programs = configured
            .targets
            .iter()
            .filter(|it| it.kind == "EXECUTABLE");
        let target =
            programs.find(|it| it.name == program || it.name_on_disk == file_name(program))?;
        let sources = target
            .sources
            .iter()
            .map(|it| &it.path)
            .filter(|it| !it.starts_with('/') && (it.ends_with(".c") || plan::is_cxx(it)));
        let mut files: Vec<String> = sources
            .map(|it| directory.join(it).display().to_string())
            .collect();
        let source = (!files.is_empty()).then(|| files.remove(0))?;
        Some(Candidate {
            test: (*test).to_owned(),
            picked: plan.examples.iter().any(|it| it.source == source),
            args: args
                .iter()
                .map(|it| it.replace(&configured.source_prefix, ""))
                .collect(),
            source,
            files,
        })
    };
    distinct(configured.trace.tests())
        .iter()
        .filter_map(candidate)
        .collect()
}
