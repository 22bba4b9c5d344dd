//! Packages that a trial build needs and the host lacks, unpacked into a private folder.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::archive::Archive;
use super::read_lossy;
use crate::debian::contents::Need;
use crate::debian::installed::Installed;
use crate::debian::target::Target;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, SYSTEM_PATH, tool};
use crate::sys::text::distinct;

pub struct Sysroot {
    root: PathBuf,
    pub multiarch: String,
    archive: Archive,
    installed: Installed,
    asked: BTreeSet<String>,
    unpacked: BTreeSet<PathBuf>,
    /// The package of each borrowed file, by its path on a host that has it.
    owners: BTreeMap<String, String>,
}

impl Sysroot {
    pub fn new(root: PathBuf) -> Result<Self> {
        Ok(Self {
            root,
            multiarch: tool("cc").arg("-print-multiarch").read()?.trim().to_owned(),
            archive: Archive::default(),
            installed: Installed::read(&Target::native()?.build)?,
            asked: BTreeSet::new(),
            unpacked: BTreeSet::new(),
            owners: BTreeMap::new(),
        })
    }

    /// Tells whether any of the relations was new, and unmet by the host.
    pub fn borrow(&mut self, relations: &[String]) -> Result<bool> {
        let mut unmet: Vec<String> = self
            .installed
            .unmet(relations)
            .into_iter()
            .map(str::to_owned)
            .collect();
        unmet.retain(|it| self.asked.insert(it.clone()));
        if unmet.is_empty() {
            return Ok(false);
        }
        for deb in self
            .archive
            .download(&unmet, &self.root.with_extension("debs"))?
        {
            if self.unpacked.insert(deb.clone()) {
                self.unpack(&deb)?;
            }
        }
        // Borrowed links and CMake configs name libraries that the host may have already.
        let libdir = format!("usr/lib/{}", self.multiarch);
        files::create_dir(&self.root.join(&libdir))?;
        for library in files::list(&Path::new("/").join(&libdir))? {
            let name = library.file_name().unwrap_or_default();
            if name.to_string_lossy().contains(".so.") {
                let _ = symlink(&library, self.root.join(&libdir).join(name));
            }
        }
        Ok(true)
    }

    fn unpack(&mut self, deb: &Path) -> Result<()> {
        let name = deb.file_name().unwrap_or_default().to_string_lossy();
        let package = name.split('_').next().unwrap_or_default().to_owned();
        // An upgrade of these would have the host's programs load half of another C library.
        if ["libc6", "libc6-dev", "libc-dev-bin", "libc-bin"].contains(&package.as_str()) {
            return Ok(());
        }
        files::create_dir(&self.root)?;
        let listing = tool("dpkg-deb")
            .arg("--vextract")
            .arg(deb)
            .arg(&self.root)
            .read()?;
        for path in listing
            .lines()
            .map(|it| it.trim_start_matches('.'))
            .filter(|it| !it.ends_with('/'))
        {
            let here = self.root.join(path.trim_start_matches('/'));
            match std::fs::read_link(&here) {
                Ok(target) if target.is_absolute() && !target.exists() => {
                    files::remove(&here)?;
                    symlink(
                        self.root.join(target.strip_prefix("/").unwrap_or(&target)),
                        &here,
                    )
                    .doing("link", &here)?;
                }
                Err(_) if path.ends_with(".pc") => {
                    files::write(
                        &here,
                        read_lossy(&here)?
                            .replace("=/usr", &format!("={}/usr", self.root.display())),
                    )?;
                }
                _ => {}
            }
            self.owners.insert(path.to_owned(), package.clone());
        }
        Ok(())
    }

    /// For each need, the likeliest package that meets it.
    pub fn suppliers(&self, needs: &[Need]) -> Result<Vec<Option<String>>> {
        let holders = self.archive.holders(needs, &self.multiarch)?;
        let best = |(need, holders): (&Need, Vec<(usize, String)>)| {
            let holders: Vec<(usize, &str)> = holders
                .iter()
                .map(|(distance, name)| (*distance, name.as_str()))
                .collect();
            need.best(&holders).map(|(_, name)| name.to_owned())
        };
        Ok(needs.iter().zip(holders).map(best).collect())
    }

    /// The package of each of these files, on the host or borrowed. A bare name is a .pc file's or a library's.
    pub fn owners(&self, paths: &BTreeSet<String>) -> Result<BTreeMap<String, String>> {
        let root = self.root.to_string_lossy();
        let spellings = |path: &String| -> Vec<String> {
            if !path.starts_with('/') {
                let folders = [
                    format!("/usr/lib/{}", self.multiarch),
                    "/usr/lib".to_owned(),
                    "/usr/share".to_owned(),
                ];
                let inner = if path.ends_with(".pc") {
                    "pkgconfig/"
                } else {
                    ""
                };
                return folders
                    .iter()
                    .map(|it| format!("{it}/{inner}{path}"))
                    .collect();
            }
            // An alternative belongs to no package, but the next link on its way does.
            let mut chain = vec![PathBuf::from(path)];
            while let Some(next) = chain
                .last()
                .and_then(|it| std::fs::read_link(it).ok())
                .filter(|it| it.is_absolute() && chain.len() < 4)
            {
                chain.push(next);
            }
            chain.extend(Path::new(path).canonicalize());
            let plain = chain.iter().map(|it| {
                it.to_string_lossy()
                    .trim_start_matches(root.as_ref())
                    .replace("//", "/")
            });
            distinct(plain.flat_map(|it| {
                [
                    it.strip_prefix("/usr")
                        .map_or(format!("/usr{it}"), str::to_owned),
                    it,
                ]
                .into_iter()
                .rev()
            }))
        };
        let candidates: Vec<(&String, Vec<String>)> =
            paths.iter().map(|it| (it, spellings(it))).collect();
        let mut known = BTreeMap::new();
        let on_host: Vec<&String> = candidates
            .iter()
            .flat_map(|it| &it.1)
            .filter(|it| Path::new(it).is_file())
            .collect();
        for batch in on_host.chunks(1000) {
            let listing = tool("dpkg-query")
                .args(["--search", "--"])
                .args(batch)
                .capture()?
                .stdout;
            for (packages, path) in String::from_utf8_lossy(&listing)
                .lines()
                .filter(|it| !it.starts_with("diversion"))
                .filter_map(|it| it.split_once(": "))
            {
                known.insert(
                    path.to_owned(),
                    packages
                        .split([':', ','])
                        .next()
                        .unwrap_or_default()
                        .to_owned(),
                );
            }
        }
        let owner = |spellings: &[String]| {
            spellings
                .iter()
                .find_map(|it| known.get(it).or(self.owners.get(it)))
                .cloned()
        };
        Ok(candidates
            .iter()
            .filter_map(|(path, spellings)| Some(((*path).clone(), owner(spellings)?)))
            .collect())
    }

    /// A command with a build daemon's environment, in which the borrowed packages are found.
    pub fn command(&self, program: &str) -> Command {
        let mut command = tool(program);
        command
            .env_clear()
            .env("LC_ALL", "C.UTF-8")
            .env("PATH", SYSTEM_PATH)
            .env("HOME", self.root.with_extension("home"));
        self.lend_to(&mut command, SYSTEM_PATH);
        command
    }

    pub fn lend_to(&self, command: &mut Command, path: &str) {
        if self.owners.is_empty() {
            return;
        }
        let (root, arch) = (self.root.display(), &self.multiarch);
        let libraries = format!(
            "{root}/usr/lib/{arch}:{root}/lib/{arch}:{root}/usr/lib:{root}/usr/lib/{arch}/blas:{root}/usr/lib/{arch}/lapack"
        );
        let headers = format!("{root}/usr/include:{root}/usr/include/{arch}");
        command.envs([
            ("PATH", format!("{path}:{root}/usr/bin:{root}/bin")),
            ("CMAKE_PREFIX_PATH", format!("{root}/usr")),
            ("CMAKE_LIBRARY_PATH", libraries.clone()),
            ("PKG_CONFIG_PATH", format!("{root}/usr/lib/{arch}/pkgconfig:{root}/usr/share/pkgconfig:{root}/usr/lib/pkgconfig")),
            ("C_INCLUDE_PATH", headers.clone()),
            ("CPLUS_INCLUDE_PATH", headers),
            ("LIBRARY_PATH", libraries.clone()),
            ("LD_LIBRARY_PATH", libraries),
            ("PYTHONPATH", format!("{root}/usr/lib/python3/dist-packages")),
            ("PERL5LIB", format!("{root}/usr/share/perl5")),
        ]);
        let borrowed = [
            ("BISON_PKGDATADIR", "usr/share/bison"),
            ("M4", "usr/bin/m4"),
        ]
        .map(|(name, it)| (name, self.root.join(it)));
        command.envs(borrowed.into_iter().filter(|(_, it)| it.exists()));
    }

    /// The folders that the linker searches.
    pub fn library_folders(&self) -> [PathBuf; 2] {
        [Path::new("/"), &self.root].map(|it| it.join("usr/lib").join(&self.multiarch))
    }
}
