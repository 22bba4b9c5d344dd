//! A root of ours, new for each group of tests, in which other people's packages come from a cache.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::control::Test;
use crate::debian::archive::kit::{self, Kit};
use crate::debian::deb::Deb;
use crate::debian::{roots, solver, suite};
use crate::gpu::host::{self, Passthrough};
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::{process, system};

const SCRIPT: &str = concat!(include_str!("cache.sh"), include_str!("testbed.sh"));
/// The script's exit status when it could not install a test's dependencies.
pub const NOT_PREPARED: i32 = 75;
/// Where the script shows `Ours` in the root.
const OURS_INSIDE: &str = "/var/cache/testbed/ours";
/// The fields that have a say in what apt installs beside a package.
const SHAPING_FIELDS: &str = "Package Version Architecture Multi-Arch Essential Priority \
    Pre-Depends Depends Provides Conflicts Breaks Replaces";

pub struct Throwaway {
    tarball: PathBuf,
    downloads: PathBuf,
    store: PathBuf,
    gpu: Passthrough,
    /// The script's arguments KIT, PLACE, ASKED and CONTENTS.
    further: [OsString; 4],
}

/// The packages under test, in a folder with the settings that offer them to apt.
pub struct Ours {
    folder: PathBuf,
    pub files: Vec<PathBuf>,
    /// A digest of their `SHAPING_FIELDS`.
    shape: String,
}

impl Ours {
    pub fn copy(debs: &[Deb], folder: PathBuf) -> Result<Self> {
        let debs = Vec::from_iter(debs.iter().filter(|deb| !deb.name.ends_with("-dbgsym")));
        let mut settings = format!("Dir::Etc::Preferences \"{OURS_INSIDE}/pins\";\n");
        files::write(&folder.join("pins"), solver::pins(debs.iter().copied()))?;
        let (mut copies, mut versions, mut shape) = (Vec::new(), Vec::new(), String::new());
        for (index, deb) in debs.iter().enumerate() {
            copies.push(folder.join(format!("{index}.deb")));
            fs::copy(&deb.path, &copies[index]).doing("copy", &deb.path)?;
            settings += &format!("APT::Sources::With:: \"{OURS_INSIDE}/{index}.deb\";\n");
            versions.push(format!("{}={}\n", deb.name, deb.version));
            let fields = SHAPING_FIELDS.split(' ');
            shape.extend(fields.map(|it| format!("{:?}", deb.control.get(it))));
        }
        versions.sort();
        files::write(&folder.join("versions"), versions.concat())?;
        files::write(&folder.join("apt.conf"), settings)?;
        Ok(Self {
            folder,
            files: copies,
            shape: files::sha256(shape),
        })
    }
}

impl Throwaway {
    pub fn new(
        suite: &str,
        architecture: &str,
        kit: Option<&Kit>,
        backends: &[&str],
    ) -> Result<Self> {
        let tarball = roots::tarball(suite, architecture)?;
        let cache = system::cache_dir()?;
        let (downloads, store) = (
            cache.join("downloads").join(suite::named(suite).series),
            cache.join("testbeds"),
        );
        files::create_dir(&downloads)?;
        files::create_dir(&store)?;
        // An unpacked root holds programs that are setuid.
        fs::set_permissions(&store, Permissions::from_mode(0o700)).doing("protect", &store)?;
        Ok(Self {
            tarball,
            downloads,
            store,
            gpu: host::passthrough(&suite::named(suite), backends)?,
            further: kit.map_or_else(Default::default, |it| {
                [
                    it.folder.path().into(),
                    kit::IN_ROOT.into(),
                    (&it.digest).into(),
                    (&it.contents).into(),
                ]
            }),
        })
    }

    /// `inner`, run while a root is mounted at `root`, with the dependencies of `test` if one is given.
    pub fn around(
        &self,
        inner: &Command,
        root: &Path,
        ours: &Ours,
        test: Option<&Test>,
    ) -> Command {
        let words = |paths: &[PathBuf]| {
            Vec::from_iter(paths.iter().map(|it| it.to_string_lossy())).join(" ")
        };
        let needed = test.iter().flat_map(|it| it.own_packages.iter().cloned());
        let is_proxy = |name: &OsString| {
            ["http_proxy", "https_proxy", "no_proxy"]
                .iter()
                .any(|it| name == it)
        };
        let mut command = roots::isolated();
        // The chroot server hands our environment to the tests.
        command.env_clear().envs([
            ("PATH", process::SYSTEM_PATH),
            ("HOME", "/root"),
            ("LC_ALL", "C.UTF-8"),
            ("DEBIAN_FRONTEND", "noninteractive"),
        ]);
        command
            .envs(std::env::vars_os().filter(|it| is_proxy(&it.0)))
            // The script takes its name into each key, so that no other release's entries serve.
            .args([
                "sh",
                "-c",
                SCRIPT,
                &format!("testbed-{:.8}", files::sha256(SCRIPT)),
            ])
            .args([&self.tarball, root, &self.downloads, &self.store])
            .args([words(&self.gpu.devices), words(&self.gpu.libraries)])
            .arg(self.gpu.driver_packages.join(" "))
            .arg(&ours.folder)
            .args([&ours.shape, &Vec::from_iter(needed).join(" ")])
            .arg(test.map_or("", |it| &it.depends))
            .args(&self.further)
            .arg(inner.get_program())
            .args(inner.get_args());
        command
    }
}
