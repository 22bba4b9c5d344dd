//! What a build system is asked to make. Serialised fields are part of the promised JSON of `plan`.

use indexmap::IndexMap;
use serde::Serialize;

use crate::debian::MULTIARCH;
use crate::gpu::Toolchain;
use crate::profile::schema::{self, LibraryKind};
use crate::sys::text::{recipe_words, shell_word};

pub const GPU_TARGETS: &str = "{gpu-targets}";
/// Upstream's version in the changelog, up to any `+` or `~`.
pub const VERSION: &str = "{version}";
/// The folder that a build installs into.
pub const DESTDIR: &str = "{destdir}";
/// The keys of settings that hold upstream's options.
pub const OPTION_TABLES: [&str; 4] = ["cmake", "meson", "configure", "make"];

/// One flavor, or something standalone.
pub struct Request<'a> {
    pub name: &'a str,
    pub source: &'a schema::Source,
    pub options: &'a Options,
    /// Also those that it builds and does not ship.
    pub libraries: Vec<&'a Library>,
    /// Whoever runs the build has asked for no tests.
    pub is_nocheck: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Options {
    pub cmake: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub meson: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub configure: IndexMap<String, String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub make: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub configure_args: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub build_args: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub install_args: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_target: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force_flags: bool,
    pub cargo_features: Vec<String>,
    pub cargo_default_features: bool,
    pub env: IndexMap<String, String>,
    pub cc: Option<String>,
    pub cxx: Option<String>,
    pub ar: Option<String>,
    pub cflags: Vec<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub drop_flags: Vec<String>,
    pub leave_out: Vec<String>,
    pub rustflags: Vec<String>,
    pub example_flags: Vec<String>,
    #[serde(skip)]
    pub toolchains: Vec<&'static Toolchain>,
    /// The toolchains' options. Upstream need not read them.
    #[serde(skip)]
    pub implied_cmake: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_targets: Vec<String>,
    /// With one, options keep the placeholder `GPU_TARGETS` until the build.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_targets_command: Vec<String>,
    /// The programs to install in `tests_folder`.
    #[serde(skip)]
    pub test_programs: Vec<String>,
    #[serde(skip)]
    pub tests_folder: Option<String>,
    pub lto: Option<bool>,
    pub memory_per_job_mib: Option<u32>,
    pub check: bool,
    pub check_options: Vec<String>,
    pub check_args: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Library {
    pub name: String,
    pub kind: LibraryKind,
    /// A plugin's is its file name.
    pub soname: String,
    pub package: String,
    /// Relative to the root, with `MULTIARCH`.
    pub folder: String,
    /// The first is the library's own; each feature with symbols has another.
    pub version_nodes: Vec<VersionNode>,
    /// Its pkg-config module.
    pub pkg_config: String,
    #[serde(skip)]
    pub soversion: String,
    /// The file that the soname links to, where we link the library ourselves.
    #[serde(skip)]
    pub file: String,
    /// The development symlink.
    #[serde(skip)]
    pub link: String,
    /// What programs that link it depend on, for shlibs and symbols files: `libfoo1`, or with
    /// alternatives `libfoo1 | libfoo.so.1`.
    #[serde(skip)]
    pub dependency: String,
    /// The profile's soversion wins over upstream's.
    #[serde(skip)]
    pub forces_soversion: bool,
    /// Another flavor of it may be in the process, so it binds its own functions to itself.
    #[serde(skip)]
    pub binds_itself: bool,
    /// Its position among project.toml's `[[library]]`.
    #[serde(skip)]
    pub index: usize,
    #[serde(skip)]
    pub declared: schema::Library,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct VersionNode {
    /// Empty where exports are limited and not versioned.
    pub name: String,
    pub symbols: Vec<String>,
}

impl Options {
    /// Each text that may hold a placeholder.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let tables = [
            &mut self.cmake,
            &mut self.meson,
            &mut self.configure,
            &mut self.make,
            &mut self.env,
        ];
        let lists = [
            &mut self.configure_args,
            &mut self.build_args,
            &mut self.install_args,
        ];
        let values = tables.into_iter().flat_map(IndexMap::values_mut);
        values.chain(lists.into_iter().flatten())
    }

    pub fn needs_compiler_stand_in(&self) -> bool {
        self.force_flags || !self.drop_flags.is_empty()
    }

    /// The `check_args` as words of a make recipe, if this is the step for them.
    pub fn test_words(&self, step: super::Step) -> Vec<String> {
        let args = self
            .check_args
            .iter()
            .filter(|_| self.check && step == super::Step::Test);
        args.map(|it| recipe([it])).collect()
    }

    /// Whether the `check_options` are on, unless `nocheck` decides that.
    pub fn fixed_check(&self) -> Option<bool> {
        match self.test_programs.is_empty() {
            false => Some(true),
            true => (!self.check).then_some(false),
        }
    }

    /// The word for one of the `check_options` in a make recipe, from its words when on and when off.
    pub fn check_word(&self, on: String, off: String) -> String {
        match self.fixed_check() {
            Some(true) => on,
            Some(false) => off,
            None => format!("$(if $(filter ON,$(CHECK)),{on},{off})"),
        }
    }

    /// The arguments that choose a crate's features.
    pub fn cargo_arguments(&self) -> Vec<String> {
        let mut words = Vec::from_iter(
            (!self.cargo_default_features).then(|| "--no-default-features".to_owned()),
        );
        words.extend(
            (!self.cargo_features.is_empty())
                .then(|| format!("--features={}", self.cargo_features.join(","))),
        );
        words
    }

    /// The folders that go before PATH.
    pub fn tool_folders(&self) -> impl Iterator<Item = &'static String> {
        self.toolchains.iter().flat_map(|it| &it.tool_folder)
    }

    /// Where its toolchains' libraries are, if the dynamic linker does not look there.
    pub fn library_folders(&self) -> impl Iterator<Item = &'static String> {
        self.toolchains.iter().flat_map(|it| &it.library_folder)
    }

    /// The variables that its examples get too. Only a build knows its version, and the targets that a command prints.
    pub fn example_env(&self) -> IndexMap<String, String> {
        let env = self.env.clone().into_iter();
        env.filter(|it| !it.1.contains(GPU_TARGETS) && !it.1.contains(VERSION))
            .collect()
    }

    /// The tools that it names, as environment variables.
    pub fn tools(&self) -> impl Iterator<Item = (&str, &String)> {
        let tools = [("CC", &self.cc), ("CXX", &self.cxx), ("AR", &self.ar)];
        tools
            .into_iter()
            .filter_map(|(name, tool)| Some((name, tool.as_ref()?)))
    }

    /// Its flags, by the variable that they add to.
    pub fn flags(&self) -> [(&'static str, &Vec<String>); 4] {
        [
            ("CFLAGS", &self.cflags),
            ("CXXFLAGS", &self.cxxflags),
            ("LDFLAGS", &self.ldflags),
            ("RUSTFLAGS", &self.rustflags),
        ]
    }

    pub fn lines(&self) -> Vec<String> {
        let defines = self.cmake.iter().chain(&self.meson);
        let mut lines =
            Vec::from_iter(defines.map(|(name, value)| format!("-D{name}={}", shell_word(value))));
        lines.extend(super::makefiles::configure_words(self).map(|it| shell_word(&it)));
        lines.extend(
            self.make
                .iter()
                .map(|(name, value)| format!("make {name}={}", shell_word(value))),
        );
        lines.extend(Some(self.cargo_arguments().join(" ")).filter(|it| !it.is_empty()));
        lines.extend(self.tools().map(|(name, tool)| format!("{name}={tool}")));
        lines.extend(
            self.env
                .iter()
                .map(|(name, value)| format!("{name}={}", shell_word(value))),
        );
        let flags = self
            .flags()
            .into_iter()
            .filter(|(_, flags)| !flags.is_empty());
        lines.extend(flags.map(|(name, flags)| format!("{name} += {}", flags.join(" "))));
        let (targets, command) = (&self.gpu_targets, &self.gpu_targets_command);
        lines.extend((!targets.is_empty()).then(|| format!("for {}", targets.join(", "))));
        lines.extend(
            (!command.is_empty()).then(|| format!("for the targets of `{}`", command.join(" "))),
        );
        lines.extend(
            self.lto
                .map(|on| format!("LTO {}", if on { "on" } else { "off" })),
        );
        lines.extend(
            self.memory_per_job_mib
                .map(|size| format!("{size} MiB per job")),
        );
        lines
    }
}

impl Request<'_> {
    /// Where plain debhelper builds it, as a make recipe names that.
    pub fn plain_folder(&self) -> String {
        super::plain_folder(self.source, self.name).replace(super::GNU_TYPE, "$(DEB_HOST_GNU_TYPE)")
    }
}

impl Library {
    /// The flags that its users need. As with cargo-c, they include a generated header by its bare name.
    pub fn public_flags(&self) -> impl Iterator<Item = String> {
        let declared = &self.declared;
        let folder = declared
            .cbindgen
            .as_ref()
            .and(declared.header_folder.as_ref());
        let include = folder.map(|it| format!("-I${{includedir}}/{it}"));
        include.into_iter().chain(declared.public_flags.clone())
    }
}

/// Words of a make recipe, with what only the build knows filled in. A placeholder's braces put its word in quotes.
pub fn recipe<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    recipe_words(words)
        .replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)")
        .replace(GPU_TARGETS, "$(gpu_targets)")
        .replace(
            VERSION,
            "$(firstword $(subst +, ,$(subst ~, ,$(DEB_VERSION_UPSTREAM))))",
        )
        .replace(DESTDIR, "$(DESTINATION)")
}
