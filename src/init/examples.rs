//! The programs that upstream's tests run in a flavor, to pick examples from.

use std::fmt;

use serde::Serialize;

use crate::buildsystem::probe::TestedProgram;
use crate::buildsystem::probe::findings::BUILD_FLAGS;
use crate::buildsystem::probe::trial::Trial;
use crate::plan::is_cxx;
use crate::sys::error::{Error, Result};
use crate::sys::process::find_program;
use crate::sys::text::shell_word;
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
            let flavor = &self.flavor;
            return writeln!(f, "upstream's tests run no program in the flavor {flavor}");
        }
        let mut rows = vec![["TEST", "SOURCE", "ARGUMENTS", ""].map(str::to_owned)];
        for it in &self.candidates {
            let args = Vec::from_iter(it.args.iter().map(|it| shell_word(it))).join(" ");
            let mark = if it.picked { "picked" } else { "" };
            rows.push([&it.test, &it.source, &args, mark].map(str::to_owned));
        }
        let advice =
            "To pick one, add an [[example]] with its `source` and `args` to project.toml.";
        writeln!(f, "{}\n{advice}", ui::table(&rows))
    }
}

pub fn list(flavor: Option<&String>) -> Result<Report> {
    let plan = Workspace::open()?.plan()?;
    let flavor = plan.named(flavor.unwrap_or(&plan.main_flavor))?;
    if let Some(reason) = &flavor.reason {
        let fault = format!("`{}` cannot be configured here: {reason}", flavor.name);
        return Err(Error::input(fault).hint("name another flavor"));
    }
    let (options, mut trial) = (&flavor.options, Trial::new()?);
    super::tree::copy_into(&mut trial)?;
    let (found, declared) = (&mut trial.found, plan.source.declared.clone());
    (found.build_system, found.directory) = (declared.build_system, declared.directory);
    (found.autoreconf, found.configure_script) = (declared.autoreconf, declared.configure_script);
    let flags = [&options.cflags, &options.cxxflags, &options.ldflags];
    for ((list, _), flags) in BUILD_FLAGS.into_iter().zip(flags) {
        trial.found.settings.lists.insert(list, flags.clone());
    }
    for (name, tool) in options.tools() {
        let path = find_program(tool).map_or(tool.clone(), |it| it.display().to_string());
        trial.environment.push((name.to_owned(), path));
    }
    trial.environment.extend(options.env.clone());
    let depends = [&flavor.build_depends[..], &flavor.check_depends].concat();

    let system = crate::buildsystem::of(plan.source.build_system);
    let programs = system.tested_programs(&mut trial, options, &depends)?;
    let candidate = |mut program: TestedProgram| {
        (program.sources).retain(|it| !it.starts_with('/') && (it.ends_with(".c") || is_cxx(it)));
        let placed = |it: &String| trial.directory().join(it).display().to_string();
        let mut files = program.sources.iter().map(placed);
        let source = files.next()?;
        Some(Candidate {
            picked: plan.examples.iter().any(|it| it.source == source),
            source,
            files: files.collect(),
            test: program.test,
            args: program.args,
        })
    };
    Ok(Report {
        format: 1,
        flavor: flavor.name.clone(),
        candidates: programs.into_iter().filter_map(candidate).collect(),
    })
}
