//! One archive that tests the packages on an offline GPU host.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::control::{self, Group, Kind, Test};
use super::test_tree::TestTree;
use crate::debian::deb::Deb;
use crate::debian::solver::{Selection, Solver};
use crate::debian::supply::Supply;
use crate::debian::target::{self, Target};
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::graph::reachable;
use crate::sys::process::{Run, cmd};
use crate::sys::{tree, ui};

/// What a host is taken to have, with their dependencies, when we are not given its status.
const BASE_SYSTEM: &str = "apt, base-files, bash, build-essential, coreutils, dash, debconf, \
    debianutils, diffutils, findutils, grep, gzip, hostname, init-system-helpers, libc-bin, login, \
    mawk, ncurses-bin, sed, sysvinit-utils, tar, tzdata, util-linux";

/// What runs the tests. Of autopkgtest's dependencies, apt-utils serves only to install .debs, and
/// would tie the bundle to one version of apt.
const TOOLS: &str = "libdpkg-perl, procps, python3";
/// autopkgtest's modules are only unpacked, and run on any Python, though their packages may ask for their suite's.
const MODULES: &str = "python3-debian";

#[derive(Serialize)]
pub struct Report {
    format: u32,
    archive: PathBuf,
    bytes: u64,
    /// The run script's path inside the archive.
    run: String,
    tests: Vec<String>,
    packages: Selection,
    dependencies: Selection,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mib = self.bytes as f64 / f64::from(1 << 20);
        let name = self
            .archive
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        writeln!(
            f,
            "{}: {mib:.1} MiB, {} tests, {} packages, {} dependencies\nOn the host: tar xf {} && {}",
            self.archive.display(),
            self.tests.len(),
            self.packages.len(),
            self.dependencies.len(),
            crate::sys::text::shell_word(&name),
            self.run,
        )
    }
}

/// What goes into the archive.
#[derive(Default)]
struct Contents {
    packages: Selection,
    dependencies: Selection,
    /// Those of the dependencies that are `MODULES`, or modules that those import.
    modules: Vec<String>,
    /// A line for each group of tests: their names, our packages that they need, and `Depends`.
    groups: String,
}

/// `status` is a copy of the host's dpkg status file.
pub fn write(
    debs: &[Deb],
    supply: &Supply,
    status: Option<&Path>,
    only: &[glob::Pattern],
    out: &Path,
) -> Result<Report> {
    crate::debian::deb_fields::require_one_of_each(debs)?;
    debs.iter().try_for_each(Deb::check_identity)?;
    let mut tree = TestTree::load(Path::new("debian"), debs)?;
    // A back end that is required has all its tests required.
    let gpu_tests = gpu_tests(&tree.runnable);
    super::run::select(&mut tree, only)?;
    // A CPU driver stands in for a GPU, and would bring all of LLVM.
    let tests = tree.runnable.iter().filter(|it| it.kind != Kind::CpuDriver);
    let groups = control::group(tests.cloned());
    if groups.is_empty() {
        return Err(Error::input(
            "every test runs on a CPU driver, and none needs a GPU host",
        ));
    }

    let activity = ui::Activity::start("Finding and fetching what the host lacks");
    let solver = Solver::new(status, debs, supply)?;
    let contents = choose(&solver, &groups, debs, status.is_none())?;
    let scratch = files::temporary_dir()?;
    let main = debs
        .iter()
        .find(|deb| contents.packages.contains_key(&deb.name));
    let main = main.unwrap_or(&debs[0]);
    let name = format!("{}-bundle", main.source());
    let folder = scratch.path().join(&name);
    gather_debs(&solver, &contents, debs, &folder)?;
    tree.write(&folder.join("tree"))?;
    let architecture = Target::native()?.host;
    for (file, text) in [
        ("tree/debian/tests/control", tree.control_without_depends()),
        ("modules", contents.modules.join(" ") + "\n"),
        ("groups", contents.groups),
        ("gpu-tests", gpu_tests),
        ("software", crate::gpu::SOFTWARE.join("\n") + "\n"),
        ("tools", format!("{TOOLS}\n")),
        (
            "triplet",
            target::multiarch(&architecture)?.unwrap_or_default() + "\n",
        ),
        ("architecture", architecture + "\n"),
        ("title", format!("{} {}\n", main.source(), main.version)),
    ] {
        files::write(&folder.join(file), text)?;
    }
    let script = include_str!("bundle-run.sh");
    files::write_with_mode(&folder.join("run"), script, 0o755)?;
    pack(scratch.path(), &name, out)?;
    drop(activity);

    let tests = groups.iter().flat_map(Group::test_names);
    Ok(Report {
        format: 1,
        bytes: fs::metadata(out).doing("read", out)?.len(),
        archive: out.to_owned(),
        run: format!("{name}/run"),
        tests: tests.map(str::to_owned).collect(),
        packages: contents.packages,
        dependencies: contents.dependencies,
    })
}

/// A line for each GPU test: its name and its back ends.
fn gpu_tests(tests: &[Test]) -> String {
    let lines = tests.iter().filter_map(|test| match &test.kind {
        Kind::Gpu(backends) => Some(format!("{} {}\n", test.name, backends.join(" "))),
        Kind::CpuDriver | Kind::Emulated | Kind::Plain => None,
    });
    lines.collect()
}

pub fn check_status(path: &Path) -> Result<()> {
    let text = files::read_exact_text(path, 256 << 20)?;
    if text.contains("\nStatus: install ok installed\n") {
        return Ok(());
    }
    let cause = match text.contains("\r\n") {
        true => "its lines end in CRLF",
        false => "it lists no installed package",
    };
    Err(Error::input(format!(
        "{} is not a dpkg status file: {cause}",
        path.display()
    ))
    .hint("copy /var/lib/dpkg/status from the host, unchanged"))
}

fn choose(solver: &Solver, groups: &[Group], debs: &[Deb], assume_base: bool) -> Result<Contents> {
    let (base, given) = match assume_base {
        true => (solver.solve(BASE_SYSTEM)?.new, format!("{BASE_SYSTEM}, ")),
        false => Default::default(),
    };
    let is_ours = |name: &String| debs.iter().any(|deb| &deb.name == name);
    let mut contents = Contents {
        dependencies: solver.solve(&format!("{given}{TOOLS}"))?.new,
        ..Contents::default()
    };
    let mut modules = solver.solve(&format!("{given}{MODULES}"))?.new;
    modules.retain(|name, _| {
        name.starts_with("python3-")
            && !contents.dependencies.contains_key(name)
            && !base.contains_key(name)
    });
    contents.modules = modules.keys().cloned().collect();
    contents.dependencies.extend(modules);
    for group in groups {
        let clauses = group.0.iter().flat_map(|test| test.depends.split(", "));
        let clauses: BTreeSet<&str> = clauses.filter(|clause| !clause.is_empty()).collect();
        let depends = Vec::from_iter(clauses).join(", ");
        let mut solution = solver.solve(&format!("{given}{depends}"))?;
        let ours = own_closure(group, debs, &solution.new);
        solution.new.retain(|name, _| !is_ours(name));
        solution.replaced.retain(|name, _| !is_ours(name));
        if let Some((name, version)) = solution.replaced.first_key_value() {
            return Err(Error::input(format!(
                "`{}` needs {name} {version}, and the host has another version",
                group.name()
            ))
            .note("a bundle never replaces a package of the host")
            .hint("upgrade it there, or build the packages for the host's release"));
        }
        let names: Vec<&str> = ours.keys().map(String::as_str).collect();
        let tests: Vec<&str> = group.test_names().collect();
        contents.groups += &format!("{};{};{depends}\n", tests.join(" "), names.join(" "));
        contents.packages.extend(ours);
        contents.dependencies.extend(solution.new);
    }
    contents
        .dependencies
        .retain(|name, _| !base.contains_key(name));
    Ok(contents)
}

/// Our packages that a group needs. apt's answer alone would omit those that the host has already.
fn own_closure(group: &Group, debs: &[Deb], chosen: &Selection) -> Selection {
    let named = group.0.iter().flat_map(|test| &test.own_packages);
    let deb = |name: &str| debs.iter().position(|it| it.name == name);
    let closure = reachable(
        named.chain(chosen.keys()).filter_map(|it| deb(it)),
        |index| {
            let forced = debs[index].depends().into_iter().filter(|it| it.len() == 1);
            forced.filter_map(|it| deb(&it[0].name))
        },
    );
    let entry = |index: usize| (debs[index].name.clone(), debs[index].version.clone());
    closure.into_iter().map(entry).collect()
}

/// Files each package as `NAME.deb`, which is how the run script finds it.
fn gather_debs(solver: &Solver, contents: &Contents, debs: &[Deb], folder: &Path) -> Result<()> {
    for deb in debs
        .iter()
        .filter(|it| contents.packages.contains_key(&it.name))
    {
        files::copy(
            &deb.path,
            &folder.join(format!("packages/{}.deb", deb.name)),
        )?;
    }
    let dependencies = folder.join("dependencies");
    solver.download(&contents.dependencies, &dependencies)?;
    let runner = Selection::from([("autopkgtest".to_owned(), String::new())]);
    solver.download(&runner, &dependencies)?;
    for path in files::list(&dependencies)? {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let name = file.split('_').next().unwrap_or_default();
        fs::rename(&path, dependencies.join(format!("{name}.deb"))).doing("rename", &path)?;
    }
    Ok(())
}

fn pack(parent: &Path, name: &str, archive: &Path) -> Result<()> {
    let folder = parent.join(name);
    let paths = tree::walk(&folder, &|_| false)?;
    let sums = cmd!("sha256sum {paths...}").current_dir(&folder).read()?;
    files::write(&folder.join("SHA256SUMS"), sums)?;
    cmd!("tar -czf archive --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX --mtime=@946684800 -- {name}").current_dir(parent).run()?;
    files::copy(&parent.join("archive"), archive)
}
