//! What a plan holds. Serialised fields are the promised JSON of `plan`; skipped ones are ours.

use indexmap::IndexMap;
use serde::Serialize;

use crate::buildsystem::{self, Library, Options, Request};
use crate::debian::cpu_baseline::CpuBaseline;
use crate::debian::supply::Repository;
use crate::profile::schema::{self, BuildSystem, Coinstall, LibraryKind};
use crate::sys::error::{Error, Result, suggest};

#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    pub format: u32,
    pub source: Source,
    pub suite: String,
    pub architecture: String,
    pub flavors: Vec<Build>,
    /// Libraries and programs that are built once, apart from the flavors.
    pub standalone: Vec<Build>,
    pub packages: Vec<Package>,
    /// The code name of the suite's release.
    #[serde(skip)]
    pub series: String,
    /// Plain debhelper builds it. Only the plan of one architecture knows.
    #[serde(skip)]
    pub is_plain: bool,
    #[serde(skip)]
    pub main_flavor: String,
    /// Where the headers that all flavors share go, if there are several flavors.
    #[serde(skip)]
    pub shared_include: Option<String>,
    #[serde(skip)]
    pub examples: Vec<schema::Example>,
    #[serde(skip)]
    pub examples_package: Option<String>,
    #[serde(skip)]
    pub waivers: Vec<schema::Waiver>,
    #[serde(skip)]
    pub abi: schema::Abi,
}

#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub name: String,
    pub version: String,
    pub upstream_version: String,
    pub build_system: BuildSystem,
    pub coinstall: Coinstall,
    /// That of the changelog's newest entry.
    #[serde(skip)]
    pub distribution: Option<String>,
    #[serde(skip)]
    pub maintainer: Option<String>,
    #[serde(skip)]
    pub declared: schema::Source,
}

/// A flavor, or something standalone.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Build {
    pub name: String,
    pub available: bool,
    /// Why it is not available.
    pub reason: Option<String>,
    pub opt_in: bool,
    /// The profile that leaves it out or, if it is opt-in, brings it in. A core of plugins has none.
    pub build_profile: Option<String>,
    pub choices: IndexMap<String, Vec<String>>,
    pub features: Vec<Feature>,
    pub provides: Vec<String>,
    pub options: Options,
    /// Where it is above Debian's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_baseline: Option<&'static str>,
    /// With those of other architectures, so that one test suits all.
    #[serde(skip)]
    pub cpu_baselines: Vec<&'static CpuBaseline>,
    pub build_depends: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub apt_components: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub apt_repositories: Vec<Repository>,
    /// It needs something that Debian's main may not hold.
    #[serde(skip)]
    pub is_outside_main: bool,
    pub libraries: Vec<Library>,
    pub packages: Vec<String>,
    pub tests: Vec<Test>,
    pub examples: Vec<ExampleChoice>,
    pub notes: Vec<String>,
    /// Filled only for `--explain`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<Origin>,
    /// Sonames that its first library must link.
    #[serde(skip)]
    pub links: Vec<String>,
    /// Sonames that other settings link, and it must not.
    #[serde(skip)]
    pub forbidden_links: Vec<String>,
    /// The -dev package to build against it.
    #[serde(skip)]
    pub dev_package: Option<String>,
    /// The `[[test]]`s that suit it, and the package that it has them from.
    #[serde(skip)]
    pub test_programs: Vec<schema::TestProgram>,
    #[serde(skip)]
    pub tests_package: Option<String>,
    /// The core's libraries, which a flavor of plugins builds and does not ship.
    #[serde(skip)]
    pub unshipped: Vec<Library>,
    #[serde(skip)]
    pub programs: Vec<schema::Program>,
    /// Its headers, .pc files and CMake configs stand where upstream puts them.
    #[serde(skip)]
    pub keeps_upstream_paths: bool,
    /// Some other architecture may have it.
    #[serde(skip)]
    pub exists: bool,
    #[serde(skip)]
    pub summary: String,
    #[serde(skip)]
    pub priority: u32,
    #[serde(skip)]
    pub check_depends: Vec<String>,
    #[serde(skip)]
    pub depends: Vec<String>,
    #[serde(skip)]
    pub dev_depends: Vec<String>,
    #[serde(skip)]
    pub recommends: Vec<String>,
    #[serde(skip)]
    pub suggests: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub name: String,
    pub on: bool,
    pub experimental: bool,
    pub reason: Option<String>,
    /// Patterns of the symbols that it adds.
    #[serde(skip)]
    pub symbols: Vec<String>,
    #[serde(skip)]
    pub headers: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Library,
    Plugin,
    Dev,
    CommonDev,
    Examples,
    Tests,
    Tools,
    Doc,
    Data,
    Python,
}

impl Role {
    /// Whether only a `[package.NAME]` table or a program brings such a package.
    pub fn is_further(self) -> bool {
        matches!(self, Self::Tools | Self::Doc | Self::Data | Self::Python)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Package {
    pub name: String,
    pub role: Role,
    /// The build whose files it takes. Without one, it is built with any flavor.
    pub flavor: Option<String>,
    pub available: bool,
    /// By field, such as `Depends`.
    pub relations: IndexMap<String, Vec<String>>,
    /// The name of its `[package.NAME]` table.
    #[serde(skip)]
    pub key: String,
    #[serde(skip)]
    pub summary: String,
    #[serde(skip)]
    pub description: String,
    /// Lines of its install file.
    #[serde(skip)]
    pub install: Vec<String>,
    #[serde(skip)]
    pub control: IndexMap<String, String>,
    #[serde(skip)]
    pub lintian: IndexMap<String, String>,
    /// It has no default field, and its description and install lines are as written.
    #[serde(skip)]
    pub is_verbatim: bool,
    /// The Python modules that its test imports.
    #[serde(skip)]
    pub imports: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestKind {
    /// A program links against the flavor and starts.
    #[default]
    Link,
    Cpu,
    Gpu,
    /// OpenCL on the CPU.
    Pocl,
    /// SYCL or Vulkan on the CPU.
    CpuDriver,
    /// Python imports the modules of a package.
    Import,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Test {
    pub name: String,
    pub kind: TestKind,
    pub backend: Option<String>,
    pub depends: Vec<String>,
    /// Further dependencies, for which a host's own driver may stand in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drivers: Vec<String>,
    /// Those that the profiles add.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restrictions: Vec<String>,
    pub runs: Vec<ExampleRun>,
    /// The packages that the probe names, where a GPU lacks its driver.
    #[serde(skip)]
    pub driver_advice: String,
    #[serde(skip)]
    pub env: IndexMap<String, String>,
    #[serde(skip)]
    pub probe: Option<Probe>,
    /// The APIs under which a kernel must be seen to run.
    #[serde(skip)]
    pub watched: Vec<&'static str>,
    /// The only vendor whose GPUs count.
    #[serde(skip)]
    pub vendor: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    BuiltIn(String),
    Command(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExampleRun {
    pub example: String,
    pub args: Vec<String>,
    pub expect: Option<String>,
    pub vendor: Option<String>,
    /// It is a program of the -tests package, and no example.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub built: bool,
    /// It is told that the CPU driver's device is a GPU.
    #[serde(skip)]
    pub poses: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct ExampleChoice {
    pub name: String,
    pub included: bool,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Origin {
    pub key: String,
    pub value: serde_json::Value,
    /// `file:line`.
    pub origin: String,
    /// The choice that brought it in, or why it does not apply.
    pub note: Option<String>,
    pub applies: bool,
}

impl Plan {
    /// The flavors, then what is standalone.
    pub fn builds(&self) -> impl Iterator<Item = &Build> {
        self.flavors.iter().chain(&self.standalone)
    }

    pub fn build(&self, index: usize) -> &Build {
        let standalone = || &self.standalone[index - self.flavors.len()];
        self.flavors.get(index).unwrap_or_else(standalone)
    }

    /// The flavor or standalone build that a user named.
    pub fn named(&self, name: &str) -> Result<&Build> {
        self.builds().find(|it| it.name == name).ok_or_else(|| {
            let names = self.builds().map(|it| &it.name);
            Error::input(format!("there is no flavor `{name}`")).hint(suggest(name, names))
        })
    }

    pub fn package(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    pub fn system(&self) -> &'static dyn buildsystem::BuildSystem {
        buildsystem::of(self.source.build_system)
    }

    pub fn request<'a>(&'a self, build: &'a Build) -> Request<'a> {
        Request {
            name: &build.name,
            source: &self.source.declared,
            options: &build.options,
            libraries: build.all_libraries().collect(),
            is_nocheck: false,
        }
    }
}

impl Build {
    pub fn public_libraries(&self) -> impl Iterator<Item = &Library> {
        let own = self.libraries.iter();
        own.filter(|it| it.kind == LibraryKind::Public)
    }

    /// The libraries that its examples link.
    pub fn linked_libraries(&self) -> impl Iterator<Item = &Library> {
        self.all_libraries()
            .filter(|it| it.kind == LibraryKind::Public)
    }

    pub fn all_libraries(&self) -> impl Iterator<Item = &Library> {
        self.libraries.iter().chain(&self.unshipped)
    }
}

impl Test {
    /// Whether it needs a compiler and the -dev package.
    pub fn compiles(&self) -> bool {
        self.kind == TestKind::Link || self.runs.iter().any(|it| !it.built)
    }

    pub fn runs_programs(&self) -> bool {
        self.runs.iter().any(|it| it.built)
    }
}

impl Package {
    /// Whether it is of `Architecture: all`, and holds only files of the source.
    pub fn is_independent(&self) -> bool {
        let is_all = |(field, value): (&String, &String)| {
            field.eq_ignore_ascii_case("Architecture") && value == "all"
        };
        self.role == Role::Examples
            || self.control.iter().any(is_all)
                && !self.install.iter().any(|it| is_installed_path(it))
    }

    /// Whether it gets `Static-Built-Using`.
    pub(crate) fn links_rust(&self, plan: &Plan) -> bool {
        let is_compiled = matches!(self.role, Role::Library | Role::Plugin | Role::Tools)
            && !self.is_independent();
        is_compiled && plan.system().uses_rust() && !self.is_verbatim
    }

    pub fn relate(&mut self, field: &str, relations: impl IntoIterator<Item = String>) {
        for relation in relations {
            let list = self.relations.entry(field.to_owned()).or_default();
            if !list.contains(&relation) {
                list.push(relation);
            }
        }
    }
}

/// dh_install refuses a pattern that matches nothing, and lintian one with braces.
pub const STATIC_LIBRARIES: &str = "lib*[.s][ao]";

/// Whether a line of `install` names what a build installs, and not a file of the source.
pub fn is_installed_path(line: &str) -> bool {
    let tops = ["usr/", "etc/", "var/"];
    tops.iter().any(|it| line.starts_with(it))
}
