//! What `abi bump` moved, and what is left for the maintainer to do.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::package_files::Carried;
use crate::abi::report;
use crate::buildsystem::Library;
use crate::plan::Plan;
use crate::sys::text::{distinct, some_of, wrap};
use crate::sys::ui;

#[derive(Serialize)]
pub struct Transition {
    format: u32,
    moves: Vec<Move>,
    /// Apart from the files that `generate` writes.
    written: Vec<PathBuf>,
    steps: Vec<String>,
}

#[derive(Serialize)]
pub struct Move {
    flavor: String,
    pub old: Names,
    pub new: Names,
    needs_patch: bool,
    #[serde(skip)]
    places: Vec<String>,
}

#[derive(Serialize)]
pub struct Names {
    soname: String,
    pub package: String,
    version_nodes: Vec<String>,
}

impl Names {
    fn of(library: &Library) -> Self {
        let nodes = library.version_nodes.iter().map(|it| it.name.clone());
        Self {
            soname: library.soname.clone(),
            package: library.package.clone(),
            version_nodes: nodes.filter(|it| !it.is_empty()).collect(),
        }
    }

    fn all(&self) -> impl Iterator<Item = &str> {
        let own = [&self.soname, &self.package].into_iter();
        own.chain(&self.version_nodes).map(String::as_str)
    }
}

impl Move {
    /// `patch` holds the places that may fix the old soname in upstream's source, if it does.
    pub fn new(flavor: &str, old: &Library, new: &Library, patch: Option<Vec<String>>) -> Self {
        Self {
            flavor: flavor.to_owned(),
            old: Names::of(old),
            new: Names::of(new),
            needs_patch: patch.is_some(),
            places: patch.unwrap_or_default(),
        }
    }

    /// Each old name with its successor.
    pub fn renames(&self) -> impl Iterator<Item = (&str, &str)> {
        self.old.all().zip(self.new.all())
    }
}

impl Transition {
    pub fn new(old: &Plan, new: &Plan, moves: Vec<Move>, carried: Carried) -> Self {
        let Carried { written, mut steps } = carried;
        let fixed = moves.iter().filter(|it| it.needs_patch);
        let sonames = some_of(distinct(fixed.clone().map(|it| &it.old.soname)));
        if !sonames.is_empty() {
            let places = some_of(distinct(fixed.flat_map(|it| &it.places)));
            let places = match places.as_str() {
                "" => "its VERSION",
                places => places,
            };
            steps.push(format!(
                "Upstream's source fixes the soname {sonames} ({places}), so a patch is needed: \
                 set the new SOVERSION there. To have the packaging override it instead, set \
                 `force-soversion = true` in the library's table. Until then `debflavor build` fails."
            ));
        }
        let installed = |plan: &Plan, name: &str| plan.package(name).map(|it| it.install.clone());
        let packages = distinct(moves.iter().map(|it| (&it.old.package, &it.new.package)));
        for (from, to) in &packages {
            let mut shared = installed(old, from).unwrap_or_default();
            let kept = installed(new, to).unwrap_or_default();
            let is_other_library = |line: &str| line.contains(".so");
            shared.retain(|it| kept.contains(it) && it.contains('/') && !is_other_library(it));
            if !shared.is_empty() {
                steps.push(format!(
                    "{from} and {to} both install {}, so they will not install together. Move that \
                     to a package with `role = \"data\"`.",
                    some_of(shared)
                ));
            }
        }
        let from = Vec::from_iter(packages.iter().map(|it| it.0.as_str())).join(" ");
        steps.extend([
            "Add an entry to debian/changelog with a new version, and name the new packages in it."
                .to_owned(),
            "Run `debflavor build`, then `debflavor abi accept`, and commit debian/.".to_owned(),
            format!("Rebuild each package that `apt-cache rdepends {from}` lists against the new -dev package."),
            "For Debian: upload to experimental, since new package names pass through NEW; ask for a \
             transition slot with `reportbug release.debian.org`; then upload to unstable."
                .to_owned(),
            format!("Keep {from} in the repository for as long as anything depends on it."),
        ]);
        Self {
            format: report::FORMAT,
            moves,
            written,
            steps,
        }
    }
}

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let renames = self.moves.iter().flat_map(Move::renames);
        let rows = distinct(renames.filter(|(old, new)| old != new)).into_iter();
        let rows = rows.map(|(old, new)| [old, "->", new].map(str::to_owned));
        writeln!(f, "{}", ui::table(&Vec::from_iter(rows)))?;
        for path in &self.written {
            writeln!(f, "wrote {}", path.display())?;
        }
        writeln!(f, "\nThe transition:")?;
        for (step, number) in self.steps.iter().zip(1..) {
            writeln!(f, "  {number}. {}", wrap(step, 95).join("\n     "))?;
        }
        Ok(())
    }
}
