//! The audit: faults of built packages that lintian does not see. Each rule has a file in `rules/`.

mod code;
pub mod compiler_notes;
mod consumer;
mod debug_info;
mod fetched;
mod finding;
pub mod given;
mod interface;
mod lintian;
mod loaded;
mod machine;
mod package;
mod report;
mod rules;
mod set;
mod suite_paths;
mod users;
mod view;
pub mod waive;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use finding::{Finding, Rule, Severity};
pub use report::{Report, check_waivers, names_hint};

use self::interface::Interface;
use self::package::Package;
use self::rules::builder::paths::Builds;
use self::rules::gpu_targets::Held;
use self::set::Set;
use self::view::View;
use crate::debian::deb::Deb;
use crate::plan::{Plan, Plans};
use crate::profile::schema::Waiver;
use crate::sys::error::Result;
use crate::sys::{files, signals, ui};
use crate::workspace::Workspace;
use crate::workspace::inventory::Inventory;

/// Stands among the packages, and holds the latest audit of them.
pub const AUDIT_FILE: &str = ".audit.json";

/// Without it, flavors' headers are tried with GCC alone. Only `--install-deps` asks for it.
pub const SECOND_COMPILER: &str = "clang";

/// The packages that the audit cannot do without.
pub fn tools(lintian: bool) -> Vec<&'static str> {
    let own = "binutils cmake g++ libclang-dev make pkgconf".split(' ');
    own.chain(lintian.then_some("lintian")).collect()
}

/// What is known of the packages, beyond their own contents.
pub struct Context<'a> {
    plan: Option<&'a Plan>,
    /// Files that hold the compilers' command lines, each with the name of its build.
    compiler_records: Vec<(String, PathBuf)>,
    /// The folders that they were built in.
    pub folders: Vec<PathBuf>,
    lintian: bool,
    /// The .changes that lists the packages with their source, which only lintian reads.
    upload: Option<PathBuf>,
    /// What only the tree's own past can show.
    of_history: Vec<Finding>,
    compared_with: Option<String>,
}

impl<'a> Context<'a> {
    /// `built` is the folder in which a build of ours left the packages.
    pub fn new(plan: Option<&'a Plan>, built: Option<&Path>, lintian: bool) -> Self {
        Self {
            plan,
            compiler_records: built.map(compiler_notes::records_in).unwrap_or_default(),
            folders: Vec::new(),
            lintian,
            upload: built.and_then(upload_in),
            of_history: Vec::new(),
            compared_with: None,
        }
    }

    fn builds<'b>(&'b self, package: &'b Package) -> Builds<'b> {
        Builds {
            known: &self.folders,
            source: package.deb.source(),
        }
    }

    /// The macros that the library of a -dev package was compiled with.
    fn definitions(&self, package: &Package) -> Result<Vec<String>> {
        let mut builds = self.plan.iter().flat_map(|it| it.builds());
        let build = builds.find(|it| it.dev_package.as_deref() == Some(package.name()));
        let record =
            build.and_then(|build| self.compiler_records.iter().find(|it| it.0 == build.name));
        record.map_or(Ok(Vec::new()), |it| compiler_notes::definitions(&it.1))
    }

    /// Also holds the tree's last build, made with these build profiles, against the packages that came before it.
    pub fn with_history(
        mut self,
        workspace: &Workspace,
        plans: &Plans,
        profiles: &[String],
        debs: &[Deb],
    ) -> Result<Self> {
        self.of_history =
            rules::package_gone::check(debs, &plans.common().source.name, &Inventory::read()?.gone);
        if let Some((title, findings)) = rules::adoption::check(workspace, plans, profiles, debs)? {
            self.of_history.extend(findings);
            self.compared_with = Some(title);
        }
        Ok(self)
    }
}

fn upload_in(folder: &Path) -> Option<PathBuf> {
    let list = |extension| files::list_with_extension(folder, extension).unwrap_or_default();
    list("dsc").pop()?;
    let mut changes = list("changes").into_iter();
    changes.find(|it| !package::file_name(it).ends_with("_source.changes"))
}

pub fn run(debs: &[Deb], context: &Context, waivers: &[Waiver]) -> Result<Report> {
    let _activity = ui::Activity::start("Auditing the packages");
    let mut held = Held::new();
    let (own, lintian) = std::thread::scope(|scope| {
        let lintian = scope.spawn(|| rules::lintian::check(debs, context));
        (own_findings(debs, context, &mut held), lintian.join())
    });
    let lintian = lintian.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let names = crate::sys::text::distinct(debs.iter().map(|deb| deb.name.clone()));
    let findings = [own?, lintian?, context.of_history.clone()].concat();
    let mut report = Report::new(names, findings, held, context.plan.is_some());
    report.compared_with.clone_from(&context.compared_with);
    report.waive(waivers);
    Ok(report)
}

fn own_findings(debs: &[Deb], context: &Context, held: &mut Held) -> Result<Vec<Finding>> {
    let scratch = files::plain_temporary_dir()?;
    let unpack =
        |(index, deb): (usize, &Deb)| Package::unpack(deb, scratch.path().join(index.to_string()));
    let packages: Vec<Package> = debs.iter().enumerate().map(unpack).collect::<Result<_>>()?;
    let mut architectures = BTreeSet::from_iter(debs.iter().map(|it| it.architecture.as_str()));
    if architectures.len() > 1 {
        architectures.remove("all");
    }
    let mut findings = Vec::new();
    for architecture in architectures {
        let fits = |it: &&Package| [architecture, "all"].contains(&it.deb.architecture.as_str());
        let members = packages.iter().filter(fits).collect();
        let set = Set::new(architecture, members, context.plan)?;
        findings.extend(rules::soname::check(&set));
        findings.extend(rules::package_name::check(&set));
        findings.extend(rules::symlinks::check(&set)?);
        findings.extend(rules::runpath::check(&set));
        findings.extend(rules::file_conflict::check(&set));
        findings.extend(rules::suite_conflict::check(&set)?);
        findings.extend(rules::symbol_clash::check(&set));
        findings.extend(rules::runtimes::check(&set));
        findings.extend(rules::section::check(&set));
        findings.extend(rules::experimental::check(&set));
        findings.extend(rules::native_flags::check(&set, &context.compiler_records)?);
        findings.extend(rules::gpu_targets::check(&set, held)?);
        let mut interface = Interface::default();
        findings.extend(development_findings(&set, context, &mut interface)?);
        findings.extend(loading_findings(&set, context, &interface)?);
        for package in &set.packages {
            findings.extend(rules::builder::version::check(package));
            findings.extend(rules::builder::paths::in_configs(
                package,
                &context.builds(package),
                &findings,
            ));
        }
        rules::headers::excuse_callbacks(&mut findings);
    }
    Ok(findings)
}

fn loading_findings(set: &Set, context: &Context, interface: &Interface) -> Result<Vec<Finding>> {
    let all = loaded::all(set)?;
    let mut findings = rules::cpu::check(set, &all, interface);
    findings.extend(rules::loading::bundled::check(set, &all, interface)?);
    for loaded in &all {
        signals::check()?;
        findings.extend(rules::undefined::check(set, loaded)?);
        findings.extend(rules::loading::dlopen::check(set, loaded));
        findings.extend(rules::loading::opens::check(set, loaded)?);
        findings.extend(rules::loading::process::check(set, loaded));
        findings.extend(rules::builder::paths::opened(
            set,
            loaded,
            &context.builds(loaded.package),
        ));
    }
    Ok(findings)
}

fn development_findings<'a>(
    set: &Set<'a>,
    context: &Context,
    interface: &mut Interface<'a>,
) -> Result<Vec<Finding>> {
    let mut packages = set.packages.clone();
    packages.retain(|it| view::is_for_development(it));
    if packages.is_empty() {
        return Ok(Vec::new());
    }
    let (toolchain, tools) = (set.toolchain_paths()?.into(), machine::tool_paths(set)?);
    let mut findings = Vec::new();
    for package in &packages {
        let view = View::new(set, package, &toolchain)?;
        // Headers that other packages complete are judged together with those.
        let completes = |other| set.reaches(other, package) && !set.reaches(package, other);
        let is_part = packages.iter().copied().any(completes);
        let sandbox = machine::make(set, &view, &tools)?;
        if !is_part {
            let defined = context.definitions(package)?;
            findings.extend(rules::headers::check(
                set,
                &view,
                sandbox.as_ref(),
                &defined,
                interface,
            )?);
        }
        findings.extend(rules::configs::check(
            set,
            &view,
            sandbox.as_ref(),
            interface,
        )?);
        findings.extend(rules::flavor_headers::check(set, &view, &tools)?);
    }
    Ok(findings)
}
