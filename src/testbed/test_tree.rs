//! A source's autopkgtests, and the small tree that autopkgtest runs them from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use deb822_fast::Paragraph;

use super::control::{self, Test};
use crate::debian::deb::Deb;
use crate::debian::target::Target;
use crate::render::marker::{Authorship, authorship};
use crate::sys::error::{Error, Result};
use crate::sys::process::{Run, cmd};
use crate::sys::{files, ui};
use crate::{gpu, render};

const MAX_CONTROL_BYTES: u64 = 4 << 20;

pub struct TestTree {
    debian: PathBuf,
    stanzas: Vec<Paragraph>,
    /// Its host is the packages' architecture.
    pub target: Target,
    /// The tests whose packages are all at hand.
    pub runnable: Vec<Test>,
    /// The tests of flavors that were not built.
    pub left_out: Vec<Test>,
}

impl TestTree {
    pub fn load(debian: &Path, debs: &[Deb]) -> Result<Self> {
        let read = |name: &str| {
            let path = debian.join(name);
            if !path.exists() {
                return Err(Error::input(format!("there is no {}", path.display()))
                    .hint("run `debflavor generate`, or name the source's folder with -C"));
            }
            let text = files::read_text(&path, MAX_CONTROL_BYTES)?;
            control::paragraphs(&path.display().to_string(), &text)
        };
        let (stanzas, packages) = (read("tests/control")?, read("control")?);
        let names = packages.iter().filter_map(|it| it.get("Package"));
        let own: BTreeSet<String> = names.map(|name| name.trim().to_owned()).collect();
        let mut built: Vec<&str> = debs.iter().map(|deb| deb.name.as_str()).collect();
        built.retain(|name| own.contains(*name));
        let mut architectures = debs.iter().map(|it| it.architecture.clone());
        let architecture = architectures.find(|it| it != "all");
        let target = Target::for_host(architecture.as_deref())?;
        let is_built = |name: &String| built.contains(&name.as_str());
        let (runnable, left_out): (Vec<_>, Vec<_>) =
            control::tests(&stanzas, &own, &built, &target.host)?
                .into_iter()
                .partition(|test| test.own_packages.iter().all(is_built));
        if runnable.is_empty() || built.is_empty() {
            let needed: BTreeSet<_> = left_out.iter().flat_map(|it| &it.own_packages).collect();
            let lacking: Vec<_> = needed
                .into_iter()
                .filter(|it| !is_built(it))
                .cloned()
                .collect();
            return Err(Error::input("no test can run with these packages")
                .note(format!("the tests also need: {}", lacking.join(", ")))
                .hint("run `debflavor build`, or name the right folder with --debs"));
        }
        if runnable.iter().any(|it| it.kind.needs_gpu(None)) {
            require_witness(debian)?;
        }
        if !left_out.is_empty() {
            let names: Vec<&str> = left_out.iter().map(|test| test.name.as_str()).collect();
            let names = names.join(", ");
            ui::progress(format!("Left out, for want of their packages: {names}"));
        }
        Ok(Self {
            debian: debian.to_owned(),
            stanzas,
            target,
            runnable,
            left_out,
        })
    }

    /// Writes `tree/debian`, which autopkgtest takes for a source that is already built.
    pub fn write(&self, tree: &Path) -> Result<()> {
        let debian = tree.join("debian");
        files::create_dir(&debian)?;
        let parts = ["tests", "control", "changelog"].map(|name| self.debian.join(name));
        let parts = parts.iter().filter(|part| part.exists());
        cmd!("cp --recursive --dereference -- {parts...} {debian}").run()?;
        let control = self.control_with(|it| Some(control::clauses_but_drivers(it)?.join(", ")));
        files::write(&debian.join("tests/control"), control)?;
        files::write(&debian.join("files"), "")
    }

    /// The control file without dependencies, so that autopkgtest installs nothing.
    pub fn control_without_depends(&self) -> String {
        self.control_with(|_| Some(String::new()))
    }

    /// Empty for a test that is only a command.
    pub fn script(&self, test: &Test) -> String {
        files::read_lossy(
            &self.debian.join("tests").join(&test.name),
            MAX_CONTROL_BYTES,
        )
        .unwrap_or_default()
    }

    /// Has every test need a further package.
    pub fn depend_on(&mut self, package: &str) {
        for stanza in &mut self.stanzas {
            let depends = format!("{package}, {}", stanza.get("Depends").unwrap_or("@"));
            stanza.set("Depends", &depends);
        }
        for test in &mut self.runnable {
            test.depends = format!("{package}, {}", test.depends);
        }
    }

    /// The built-in back ends that its GPU tests are of.
    pub fn backends(&self) -> Vec<&'static str> {
        let is_used = |name: &&str| self.runnable.iter().any(|it| it.kind.needs_gpu(Some(name)));
        gpu::built_in().into_iter().filter(is_used).collect()
    }

    /// `depends` gives a stanza's new field, unless it is to have none.
    fn control_with(&self, depends: impl Fn(&Paragraph) -> Option<String>) -> String {
        let stanza = |stanza: &Paragraph| {
            let fields = stanza.iter();
            let kept = fields.filter(|(name, _)| !name.eq_ignore_ascii_case("Depends"));
            let line = |(name, value): (&str, &str)| {
                format!("{name}: {}\n", value.trim().replace('\n', "\n "))
            };
            let own = depends(stanza).map(|it| line(("Depends", &it)));
            String::from_iter(kept.map(line).chain(own)) + "\n"
        };
        self.stanzas.iter().map(stanza).collect()
    }
}

/// Refuses GPU tests that another release of ours generated, since they may ask for no proof.
fn require_witness(debian: &Path) -> Result<()> {
    let text = files::read_text(&debian.join("tests/common.sh"), MAX_CONTROL_BYTES);
    let text = text.unwrap_or_default();
    match authorship(&text) == Authorship::Generated && !render::is_current_test_library(&text) {
        true => Err(
            Error::judged("debian/tests is stale: another release of debflavor wrote it")
                .hint("run `debflavor generate`"),
        ),
        false => Ok(()),
    }
}
