//! Every key of a profile. The JSON Schema, the validation and the reference come from these types:
//! `x-text` and `x-keys` name the kind of a key's texts and of a table's keys (see `kinds`).

use crate::gpu::APIS;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! tables {
    ($($table:item)*) => {$(
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "kebab-case")]
        #[schemars(extend("additionalProperties" = false))]
        $table
    )*};
}

macro_rules! choices {
    ($($choice:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        $choice
    )*};
}

choices! {
    pub enum BuildSystem { #[default] Cmake, Cargo, Meson, Autotools, Make }
    pub enum Coinstall { #[default] Rename, Alternatives, Plugins, Conflicts }
    pub enum Crates { #[default] Vendored, Debian }
    pub enum LibraryKind { #[default] Public, Private, Plugin }
    pub enum PackageRole { #[default] Tools, Doc, Data, Dev, Python }
    pub enum Device { #[default] Cpu, Gpu }
    pub enum Restriction {
        #[default] AllowStderr, BreaksTestbed, Flaky, IsolationContainer, IsolationMachine, NeedsInternet, NeedsReboot, NeedsRoot,
        NeedsSudo, RwBuildTree, Skippable, Superficial
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum OptionValue {
    Switch(bool),
    Text(String),
    List(Vec<String>),
}

tables! {
    /// What is true of every flavor.
    #[schemars(extend("required" = ["format", "source", "library"]))]
    pub struct Project {
        /// The version of this file's format: 1.
        pub format: u32,
        /// The source package, as a table `[source]`.
        pub source: Source,
        /// Settings of every flavor.
        pub build: Settings,
        /// The shared libraries, as `[[library]]`. The first public one names the packages.
        pub library: Vec<Library>,
        /// Programs to package.
        pub program: Vec<Program>,
        /// `[axis.AXIS.VALUE]`: a choice that each flavor makes, such as its CPU runtime.
        #[schemars(extend("x-keys" = "name"))]
        pub axis: IndexMap<String, IndexMap<String, Part>>,
        /// `[feature.NAME]`: something that a flavor may turn on. It provides its own name.
        #[schemars(extend("x-keys" = "name"))]
        pub feature: IndexMap<String, Feature>,
        /// Combinations that are refused.
        pub rule: Vec<Rule>,
        /// `[backend.NAME]`: a capability that means a GPU. `cuda`, `hip`, `level-zero`, `opencl`, `sycl` and `vulkan` are built in.
        #[schemars(extend("x-keys" = "name"))]
        pub backend: IndexMap<String, Backend>,
        /// The hand-picked examples, which are shipped as source and run as autopkgtests.
        pub example: Vec<Example>,
        /// CMake: programs of the build, which are shipped in a -tests package and run as autopkgtests.
        pub test: Vec<TestProgram>,
        /// `[package.NAME]`: additions to a generated package, or a further package.
        #[schemars(extend("x-keys" = "package"))]
        pub package: IndexMap<String, Package>,
        /// Findings of the audit that are accepted.
        pub waiver: Vec<Waiver>,
        /// How the ABI guard and the audit read the headers.
        pub abi: Abi,
    }

    #[schemars(extend("required" = ["name", "build-system"]))]
    pub struct Source {
        /// The source package's name.
        #[schemars(extend("x-text" = "package"))]
        pub name: String,
        /// "cmake", "meson", "autotools", "make" or "cargo".
        pub build_system: BuildSystem,
        /// The upstream version, for the first changelog. From then on the changelog tells it.
        #[schemars(extend("x-text" = "version"))]
        pub version: Option<String>,
        /// The folder of the top build file, if that is not the tree's root.
        #[schemars(extend("x-text" = "path"))]
        pub directory: Option<String>,
        /// Autotools: the command that writes `configure`, as a list of words, if not `autoreconf`. An empty list keeps upstream's.
        pub autoreconf: Option<Vec<String>>,
        /// Make: upstream's own script that runs before make, such as "configure".
        #[schemars(extend("x-text" = "path"))]
        pub configure_script: Option<String>,
        /// How flavors coexist. The default is "rename".
        pub coinstall: Coinstall,
        /// The flavor that supplies further packages, the core beside plugins, and the default alternative. Without it: `default`, the one that keeps upstream's name, or the first.
        #[schemars(extend("x-text" = "name"))]
        pub main_flavor: Option<String>,
        /// "Name <address>". Without it: the one in debian/control, or whoever signed the changelog's first release, or `DEBFULLNAME` and `DEBEMAIL`.
        #[schemars(extend("x-text" = "maintainer"))]
        pub maintainer: Option<String>,
        /// Upstream's web site.
        pub homepage: Option<String>,
        /// The first line of each package's description.
        pub summary: Option<String>,
        /// The paragraphs that each package's description begins with.
        #[schemars(extend("x-text" = "prose"))]
        pub description: Option<String>,
        /// The licence as an SPDX expression, for the first copyright file.
        pub license: Option<String>,
        /// Cargo: vendor the crates (the default), or use the `librust-*` packages that Cargo.toml calls for.
        pub crates: Crates,
        /// Cargo: link each library that has `exports` from the crate's rlib, which other crates and `cargo test --release` then reuse. It needs Rust 1.73, and neither LTO nor `panic = "abort"`.
        pub reuse_rlib: bool,
        /// Cargo: the oldest compiler that will do.
        #[schemars(extend("x-text" = "version"))]
        pub rust_version: Option<String>,
        /// Prefixes under which upstream may know one option, such as `["FOO_", "LIBFOO_"]`.
        #[schemars(extend("x-text" = "variable"))]
        pub option_prefixes: Vec<String>,
        /// Installed files that go into no package.
        #[schemars(extend("x-text" = "pattern"))]
        pub not_installed: Vec<String>,
        /// Generated headers that are the same in all flavors, to be shipped once. Paths are under `include/`.
        #[schemars(extend("x-text" = "pattern"))]
        pub shared_headers: Vec<String>,
        /// A folder under `include/` for the shared headers, so that renamed flavors never hold a path of upstream's own.
        #[schemars(extend("x-text" = "word"))]
        pub shared_header_folder: Option<String>,
        /// Headers that each flavor ships for itself, though they are not generated.
        #[schemars(extend("x-text" = "pattern"))]
        pub flavor_headers: Vec<String>,
        /// Further fields of the source stanza. Relations are added to ours; other fields replace ours.
        #[schemars(extend("x-keys" = "field", "x-text" = "prose"))]
        pub control: IndexMap<String, String>,
        /// A lintian tag to override in every binary package, with the reason. Its context may follow it.
        #[schemars(extend("x-keys" = "line", "x-text" = "prose"))]
        pub lintian: IndexMap<String, String>,
        /// debhelper's compatibility level. The default is 13.
        pub compat: Option<u32>,
        /// `DEB_BUILD_MAINT_OPTIONS`. The default is "hardening=+all".
        #[schemars(extend("x-text" = "words"))]
        pub maint_options: Option<String>,
        /// The arguments of `dh`, in place of ours. One flavor then builds as debhelper would have it, with no option or file added.
        #[schemars(extend("x-text" = "flag"))]
        pub dh_args: Option<Vec<String>>,
        /// Make text that ends debian/rules, such as `execute_after_dh_install:` targets. It is code. An override there replaces ours.
        #[schemars(extend("x-text" = "prose"))]
        pub rules: Option<String>,
        /// Files of debian/ that you write yourself, and `generate` leaves alone.
        #[schemars(extend("x-text" = "path"))]
        pub hand_written: Vec<String>,
        /// It has no effect, and may be removed.
        pub waive_first_build: bool,
    }

    #[schemars(extend("required" = ["name", "soversion"]))]
    pub struct Library {
        /// Upstream's name for it: `foo` for libfoo.so. A set of plugins has `*` in it, as in `foo-cpu-*`.
        #[schemars(extend("x-text" = "library"))]
        pub name: String,
        /// The soname's version: "1" for libfoo.so.1. Plugins have none, and write "0".
        #[schemars(extend("x-text" = "soversion"))]
        pub soversion: String,
        /// "public" (the default); "private", in a folder of its own; or "plugin".
        pub kind: LibraryKind,
        /// The library in whose package it goes, if it is to have none of its own.
        #[schemars(extend("x-text" = "word"))]
        pub beside: Option<String>,
        /// Its name in each flavor, where upstream derives that from the first library's, as in "{library-name}_threads".
        #[schemars(extend("x-text" = "flag"))]
        pub flavor_name: Option<String>,
        /// With alternatives: other sonames that it implements, such as "libblas.so.3". It is linked once more under each.
        #[schemars(extend("x-text" = "word"))]
        pub implements: Vec<String>,
        /// The core cannot work without this plugin, and so holds it or depends on it.
        pub required: bool,
        /// CMake: its target, if that has another name.
        #[schemars(extend("x-text" = "word"))]
        pub target: Option<String>,
        /// It is built only in flavors that provide all of these.
        #[schemars(extend("x-text" = "name"))]
        pub needs: Vec<String>,
        /// Set the soversion even where upstream sets another.
        pub force_soversion: bool,
        /// Build it as a shared library though upstream makes only a static one.
        pub force_shared: bool,
        /// Export only these symbols. Without it, upstream's exports stay as they are.
        #[schemars(extend("x-text" = "symbol"))]
        pub exports: Vec<String>,
        /// Give the exports a version node named after the soname. It is on if `exports` is set.
        pub symbol_versions: Option<bool>,
        /// Libraries that upstream forgets to link, such as `m`.
        #[schemars(extend("x-text" = "word"))]
        pub link_libraries: Vec<String>,
        /// The name of its .pc file, if that is not the library's. One is written if upstream has none.
        #[schemars(extend("x-text" = "word"))]
        pub pkg_config: Option<String>,
        /// Flags that its users need, for the .pc file and CMake config that are written.
        #[schemars(extend("x-text" = "flag"))]
        pub public_flags: Vec<String>,
        /// Cargo: the package that holds it, in a workspace.
        #[serde(rename = "crate")]
        #[schemars(extend("x-text" = "word"))]
        pub krate: Option<String>,
        /// Header files, or folders whose contents are headers, that upstream does not install.
        #[schemars(extend("x-text" = "path"))]
        pub headers: Vec<String>,
        /// Cargo: the name of a header for cbindgen to write.
        #[schemars(extend("x-text" = "word"))]
        pub cbindgen: Option<String>,
        /// The folder under `include/` for those headers.
        #[schemars(extend("x-text" = "path"))]
        pub header_folder: Option<String>,
        /// Cargo: build it once, apart from the flavors, with these settings and packages of its own.
        pub standalone: Option<Settings>,
        /// The first line of its packages' descriptions, if not the source's.
        pub summary: Option<String>,
    }

    #[schemars(extend("required" = ["name"]))]
    pub struct Program {
        /// The file in /usr/bin.
        #[schemars(extend("x-text" = "word"))]
        pub name: String,
        /// Its package. The default is `<source>-tools`.
        #[schemars(extend("x-text" = "package"))]
        pub package: Option<String>,
        /// Cargo: the package that holds it, in a workspace.
        #[serde(rename = "crate")]
        #[schemars(extend("x-text" = "word"))]
        pub krate: Option<String>,
        /// Cargo: its settings. It is built once, apart from the flavors.
        pub build: Settings,
        /// Cargo: arguments with which it writes its manual and completions into the folder `{share}`.
        pub writes_manual: Vec<String>,
    }

    /// A value of an axis, or a feature.
    pub struct Part {
        /// It applies unless a flavor says otherwise.
        pub default: bool,
        /// The first upstream version that has it.
        #[schemars(extend("x-text" = "version"))]
        pub since: Option<String>,
        /// The first upstream version that no longer has it.
        #[schemars(extend("x-text" = "version"))]
        pub before: Option<String>,
        /// A suite that cannot build it, with the reason.
        #[schemars(extend("x-text" = "prose"))]
        pub unavailable: IndexMap<String, String>,
        /// Why no flavor may have it.
        #[schemars(extend("x-text" = "prose"))]
        pub refused: Option<String>,
        /// What to know about it; shown when it cannot be had.
        #[schemars(extend("x-text" = "prose"))]
        pub note: Option<String>,
        #[serde(flatten)]
        pub settings: Settings,
    }

    pub struct Feature {
        /// A flavor must give a reason to turn it on, and its ABI is not promised.
        pub experimental: bool,
        /// The symbols that it adds. The audit refuses them where it is off.
        #[schemars(extend("x-text" = "symbol"))]
        pub symbols: Vec<String>,
        /// Its headers, under `include/`. They are left out where it is off.
        #[schemars(extend("x-text" = "pattern"))]
        pub headers: Vec<String>,
        #[serde(flatten)]
        pub part: Part,
    }

    #[schemars(extend("required" = ["refuse", "reason"]))]
    pub struct Rule {
        /// A flavor that provides all of these is refused.
        #[schemars(extend("x-text" = "name"))]
        pub refuse: Vec<String>,
        /// It is allowed if it also provides one of these.
        #[schemars(extend("x-text" = "name"))]
        pub unless: Vec<String>,
        /// What the error teaches.
        #[schemars(extend("x-text" = "prose"))]
        pub reason: String,
    }

    pub struct Backend {
        /// The built-in probe that finds its GPUs. With this or `probe-command`, `cuda`, `hip`, `sycl` and `vulkan` bring no toolchain and no loader.
        #[schemars(extend("enum" = crate::gpu::built_in()))]
        pub probe: Option<String>,
        /// Or a command that prints a GPU's name and exits 0, or says why there is none and fails. It decides only whether the tests skip.
        pub probe_command: Vec<String>,
        /// SYCL: the only APIs under which a GPU counts.
        #[schemars(extend("items" = {"type": "string", "enum": crate::gpu::drivers_of(crate::gpu::SYCL)}))]
        pub apis: Vec<String>,
        /// The only GPU vendor that works: intel, nvidia, amd or a PCI id in hex.
        #[schemars(extend("x-text" = "word"))]
        pub vendor: Option<String>,
        /// The environment of its tests.
        #[schemars(extend("x-keys" = "variable"))]
        pub env: IndexMap<String, String>,
        /// Packages that its tests need.
        #[schemars(extend("x-text" = "relation"))]
        pub test_depends: Vec<String>,
        /// Further restrictions of its GPU tests.
        pub test_restrictions: Vec<Restriction>,
        /// OpenCL: also test on the CPU with PoCL. It is on unless `vendor` is set.
        pub pocl: Option<bool>,
        /// The environment of its test on PoCL, or on another CPU driver.
        #[schemars(extend("x-keys" = "variable"))]
        pub pocl_env: IndexMap<String, String>,
        /// SYCL and Vulkan: also test on the toolchain's CPU driver, or on lavapipe. It is on unless `vendor` or `apis` is set.
        pub cpu_driver: Option<bool>,
    }

    #[schemars(extend("required" = ["source"]))]
    pub struct Example {
        /// Its file in the source tree: C, C++, CUDA (`.cu`) or HIP (`.hip`).
        #[schemars(extend("x-text" = "path"))]
        pub source: String,
        /// Its name. The default is the file's, without the extension.
        #[schemars(extend("x-text" = "word"))]
        pub name: Option<String>,
        /// Other files that it needs: headers, further sources and data.
        #[schemars(extend("x-text" = "path"))]
        pub files: Vec<String>,
        /// Further flags to compile and link it.
        #[schemars(extend("x-text" = "flag"))]
        pub flags: Vec<String>,
        #[serde(flatten)]
        pub run: Run,
    }

    #[schemars(extend("required" = ["program"]))]
    pub struct TestProgram {
        /// Its target, or the name of its file.
        #[schemars(extend("x-text" = "word"))]
        pub program: String,
        /// Files and folders of the source tree that it reads. It finds them under the same paths in its current folder.
        #[schemars(extend("x-text" = "path"))]
        pub files: Vec<String>,
        #[serde(flatten)]
        pub run: Run,
    }

    /// How an example or a test program is run.
    pub struct Run {
        /// It suits only flavors that provide all of these. A back end, or `cpu`, also names where it runs.
        #[schemars(extend("x-text" = "name"))]
        pub needs: Vec<String>,
        /// The only GPU vendor that it runs on.
        #[schemars(extend("x-text" = "word"))]
        pub vendor: Option<String>,
        /// Its arguments. `{device}` is `cpu` or `gpu`, and `{DEVICE}` the same in capitals.
        pub args: Vec<String>,
        /// Where it always runs, if it takes no `{device}`. The default is the CPU, but for a CUDA or HIP file.
        pub device: Option<Device>,
        /// Text that it prints only on success, with the same placeholders. A GPU run must have one.
        pub expect: Option<String>,
        /// True also runs it, as for a GPU, on PoCL or lavapipe, which then pose as one. False keeps it off all CPU drivers.
        pub cpu_driver: Option<bool>,
        /// Further packages that it needs.
        #[schemars(extend("x-text" = "relation"))]
        pub depends: Vec<String>,
        /// Further restrictions of the tests that run it.
        pub restrictions: Vec<Restriction>,
    }

    pub struct Package {
        /// A further package's purpose: "tools" (the default), "doc", "dev", "python", or "data", which the libraries depend on.
        pub role: PackageRole,
        /// It has just the files, fields and description that stand here, as written, and what further flavors call for.
        pub verbatim: bool,
        /// Python: the modules that its autopkgtest imports.
        #[schemars(extend("x-text" = "module"))]
        pub imports: Vec<String>,
        /// The flavor whose files a further package takes. The default is the main flavor.
        #[schemars(extend("x-text" = "name"))]
        pub flavor: Option<String>,
        /// Installed files under `usr/`, `etc/` or `var/`, or else files of the source tree. A folder to put them in may follow after a space.
        #[schemars(extend("x-text" = "pattern"))]
        pub install: Vec<String>,
        /// Another name for a generated package.
        #[schemars(extend("x-text" = "package"))]
        pub rename: Option<String>,
        /// The first line of its description.
        pub summary: Option<String>,
        /// The rest of its description.
        #[schemars(extend("x-text" = "prose"))]
        pub description: Option<String>,
        /// Further fields, which may hold `{gpu-targets}`. Relations are added to ours; other fields replace ours.
        #[schemars(extend("x-keys" = "field", "x-text" = "prose"))]
        pub control: IndexMap<String, String>,
        /// A lintian tag to override, with the reason.
        #[schemars(extend("x-keys" = "line", "x-text" = "prose"))]
        pub lintian: IndexMap<String, String>,
    }

    #[derive(Serialize)]
    #[schemars(extend("required" = ["finding", "reason"]))]
    pub struct Waiver {
        /// The finding's name, as `check` prints it.
        pub finding: String,
        /// Only findings about this, in which `*` may stand.
        pub subject: Option<String>,
        /// Why it is accepted.
        #[schemars(extend("x-text" = "prose"))]
        pub reason: String,
    }

    #[derive(Serialize)]
    pub struct Abi {
        /// Installed headers that are no part of the ABI.
        #[schemars(extend("x-text" = "pattern"))]
        pub private_headers: Vec<String>,
        /// Flags to parse the headers with, beyond those of the .pc file.
        #[schemars(extend("x-text" = "flag"))]
        pub flags: Vec<String>,
        /// `[[abi.override]]`: decisions against the guard's rules.
        pub r#override: Vec<AbiOverride>,
    }

    #[derive(Serialize)]
    #[schemars(extend("required" = ["rule", "subject", "set-aside", "reason"]))]
    pub struct AbiOverride {
        /// The rule's name.
        pub rule: String,
        /// A name as the report prints it, in which `*` may stand.
        pub subject: String,
        /// True applies the rule with no evidence; false keeps it from applying.
        pub set_aside: bool,
        /// Why.
        #[schemars(extend("x-text" = "prose"))]
        pub reason: String,
    }

    #[schemars(extend("required" = ["uri", "key"]))]
    pub struct AptRepository {
        /// Its address, with `https://`, `http://` or `file:`, or the path of a folder, beginning with `/` or `.`.
        #[schemars(extend("x-text" = "uri"))]
        pub uri: String,
        /// The file in the source that holds its public key. apt trusts that key for this repository alone.
        #[schemars(extend("x-text" = "path"))]
        pub key: String,
        /// Its suite, or a folder such as `./` in a flat one. The default is the code name of the build's release, as in a PPA.
        #[schemars(extend("x-text" = "path"))]
        pub suite: Option<String>,
        /// Its components. The default is `main`.
        #[schemars(extend("x-text" = "path"))]
        pub components: Vec<String>,
        /// What it holds is on its way into main, so sections stay as they are.
        pub for_main: bool,
    }

    /// How to build. Later settings replace earlier values and add to earlier lists.
    pub struct Settings {
        /// CMake options. A value may hold `{library-name}`, `{soversion}`, `{version}`, `{multiarch}`, `{plugin-dir}` and `{gpu-targets}`. One that the build ignores is an error.
        pub cmake: IndexMap<String, OptionValue>,
        /// Meson options, with the placeholders of `cmake`.
        #[schemars(extend("x-keys" = "option"))]
        pub meson: IndexMap<String, OptionValue>,
        /// Autotools and Make: options of `configure`, with the same. `enable-x = true` gives `--enable-x`, and false `--disable-x`. A name in capitals is a variable.
        pub configure: IndexMap<String, OptionValue>,
        /// Autotools and Make: further arguments of `configure`, after its options. Of several lists, the last counts.
        pub configure_args: Option<Vec<String>>,
        /// Autotools and Make: variables for each run of make, with the placeholders of `cmake`. True is 1, and false 0.
        pub make: IndexMap<String, OptionValue>,
        /// Autotools and Make: targets and further arguments of the build.
        pub build_args: Vec<String>,
        /// Autotools and Make: the same of `make install`. `{destdir}` is the folder that it installs into.
        pub install_args: Vec<String>,
        /// Cargo features.
        #[schemars(extend("x-text" = "cargo-feature"))]
        pub cargo_features: Vec<String>,
        /// Cargo: keep the crate's default features. The default is true.
        pub cargo_default_features: Option<bool>,
        /// The environment of the build and the examples, with the placeholders of `cmake`.
        #[schemars(extend("x-keys" = "variable"))]
        pub env: IndexMap<String, String>,
        /// The compiler of flavors that provide `sycl`. The default is "icpx", unless `cxx` is set.
        #[schemars(extend("enum" = Vec::from_iter(APIS[crate::gpu::SYCL].toolchain.keys())))]
        pub sycl_toolchain: Option<String>,
        /// The C compiler, for the examples too.
        #[schemars(extend("x-text" = "program"))]
        pub cc: Option<String>,
        /// The C++ compiler, for the examples too.
        #[schemars(extend("x-text" = "program"))]
        pub cxx: Option<String>,
        /// The archiver.
        #[schemars(extend("x-text" = "program"))]
        pub ar: Option<String>,
        /// C flags, after Debian's.
        #[schemars(extend("x-text" = "flag"))]
        pub cflags: Vec<String>,
        /// C++ flags, after Debian's.
        #[schemars(extend("x-text" = "flag"))]
        pub cxxflags: Vec<String>,
        /// Linker flags, after Debian's.
        #[schemars(extend("x-text" = "flag"))]
        pub ldflags: Vec<String>,
        /// Compiler flags of upstream's own to take out, such as `-march=native`.
        #[schemars(extend("x-text" = "flag"))]
        pub drop_flags: Vec<String>,
        /// Meson, Autotools and Make: add Debian's flags and the profile's to each call of a compiler, where upstream ignores them.
        pub force_flags: Option<bool>,
        /// Folders that `add_subdirectory` or a recursive make is to skip, and uninstalled CMake targets that are not to be built.
        #[schemars(extend("x-text" = "path"))]
        pub leave_out: Vec<String>,
        /// Flags for rustc.
        #[schemars(extend("x-text" = "flag"))]
        pub rustflags: Vec<String>,
        /// Flags to compile and link the examples, such as `-fopenmp`.
        #[schemars(extend("x-text" = "flag"))]
        pub example_flags: Vec<String>,
        /// The oldest processor to compile for, if not Debian's. On its architecture the packages then depend on isa-support.
        #[schemars(extend("enum" = crate::debian::cpu_baseline::declarable()))]
        pub cpu_baseline: Option<String>,
        /// Turns link-time optimisation on or off.
        pub lto: Option<bool>,
        /// GPU architectures to compile for. An option takes them as `{gpu-targets}`, joined by `;`. If none does, `cuda` and `hip` hand them to CMake's usual ones.
        #[schemars(extend("x-text" = "gpu-target"))]
        pub gpu_targets: Vec<String>,
        /// Or a command, as a list of words, that prints them at each build. Of this and `gpu-targets`, the later one counts.
        pub gpu_targets_command: Vec<String>,
        /// Memory that one compiler job needs, such as "2GiB". It caps the parallel jobs.
        #[schemars(extend("x-text" = "size"))]
        pub memory_per_job: Option<String>,
        /// Run upstream's tests, unless `nocheck` is asked for. The default is true.
        pub check: Option<bool>,
        /// Switches of CMake, Meson or `configure` that build upstream's tests. They are on just when the tests are run, or a `[[test]]` is shipped.
        #[schemars(extend("x-text" = "word"))]
        pub check_options: Vec<String>,
        /// Arguments of `ctest`, `meson test`, `make check` or `cargo test`.
        pub check_args: Vec<String>,
        /// Autotools and Make: the target that runs upstream's tests. The default is `test`, or else `check`.
        #[schemars(extend("x-text" = "word"))]
        pub check_target: Option<String>,
        /// Build dependencies of upstream's tests alone.
        #[schemars(extend("x-text" = "relation"))]
        pub check_depends: Vec<String>,
        /// Build dependencies.
        #[schemars(extend("x-text" = "relation"))]
        pub build_depends: Vec<String>,
        /// Further components that its dependencies come from, such as `non-free`. Its packages then go to contrib.
        #[schemars(extend("x-text" = "name"))]
        pub apt_components: Vec<String>,
        /// `apt-repository.NAME`: a further repository that its dependencies come from. Its packages then go to contrib.
        #[schemars(extend("x-keys" = "name"))]
        pub apt_repository: IndexMap<String, AptRepository>,
        /// Run-time dependencies that dpkg-shlibdeps cannot see. Loaders and the SYCL runtime follow from `provides`.
        #[schemars(extend("x-text" = "relation"))]
        pub depends: Vec<String>,
        /// Dependencies of the -dev package.
        #[schemars(extend("x-text" = "relation"))]
        pub dev_depends: Vec<String>,
        /// Dependencies of the autopkgtests. Build dependencies that stand beside `cc` or `cxx` count too.
        #[schemars(extend("x-text" = "relation"))]
        pub test_depends: Vec<String>,
        /// Further restrictions of the autopkgtests.
        pub test_restrictions: Vec<Restriction>,
        /// Sonames that the library must link here, and must not link in flavors without this setting.
        #[schemars(extend("x-text" = "word"))]
        pub links: Vec<String>,
        /// Capabilities: `cpu`, a back end's name, or any name of yours.
        #[schemars(extend("x-text" = "name"))]
        pub provides: Vec<String>,
        /// Capabilities that the flavor must also have.
        #[schemars(extend("x-text" = "name"))]
        pub needs: Vec<String>,
        /// The only architectures that have it. Elsewhere a feature is off and a flavor is not built.
        #[schemars(extend("x-text" = "architecture"))]
        pub architectures: Vec<String>,
        /// `arch.NAME`: settings for one architecture. In a flavor, choices and features too.
        #[schemars(extend("x-keys" = "architecture"))]
        pub arch: IndexMap<String, Settings>,
        /// `suite.NAME`: the same for one suite.
        pub suite: IndexMap<String, Settings>,
        /// `upstream.">= 3.9"`: the same for some upstream versions.
        #[schemars(extend("x-keys" = "bound"))]
        pub upstream: IndexMap<String, Settings>,
    }

    /// One flavor, named after its file. It also holds a key for each axis, and `features`.
    pub struct Flavor {
        /// The version of this file's format: 1, which is also the default.
        pub format: Option<u32>,
        /// The flavor to start from. Names, `summary` and `abstract` are not inherited.
        #[schemars(extend("x-text" = "name"))]
        pub inherits: Option<String>,
        /// It is only inherited from, and never built.
        pub r#abstract: bool,
        /// It is built only when asked for, by name or by the build profile `pkg.<source>.<flavor>`.
        pub opt_in: Option<bool>,
        /// The first public library's name. The default is `<name>-<flavor>`, and `<name>` in the flavor `default`.
        #[schemars(extend("x-text" = "word"))]
        pub library_name: Option<String>,
        /// The first public library's soversion, if it is not the project's.
        #[schemars(extend("x-text" = "soversion"))]
        pub soversion: Option<String>,
        /// A few words that set it apart in package descriptions.
        pub summary: Option<String>,
        /// Its priority among alternatives. The default is 50 for the main flavor and 10 for the others.
        pub priority: Option<u32>,
        /// The examples that it gets, by name. The default is all that suit it.
        #[schemars(extend("x-text" = "word"))]
        pub examples: Option<Vec<String>>,
        #[serde(flatten)]
        pub settings: Settings,
    }
}
