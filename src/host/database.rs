//! dpkg's database of this host's native packages.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::process::{Run, tool};
use super::system;
use crate::debian::field::{self, Relation};
use crate::error::Result;

#[derive(Default)]
pub struct Installed {
    packages: BTreeMap<String, Record>,
    /// A provider of each virtual name.
    providers: BTreeMap<String, String>,
}

struct Record {
    architecture: String,
    version: String,
    depends: Vec<Vec<Relation>>,
}

impl Installed {
    pub fn read() -> Result<Self> {
        let format = "${db:Status-Status}\\t${Package}\\t${Architecture}\\t${Version}\\t${Provides}\\t${Pre-Depends},${Depends}\\n";
        let listing = tool("dpkg-query").args(["-W", "-f", format]).read()?;
        let (native, mut installed) = (system::architecture()?, Self::default());
        for line in listing.lines() {
            if let ["installed", name, architecture, version, provides, depends] =
                line.split('\t').collect::<Vec<_>>()[..]
                && [&native, "all"].contains(&architecture)
            {
                let provided = field::parse(provides).into_iter().flatten();
                installed
                    .providers
                    .extend(provided.map(|it| (it.name, name.to_owned())));
                let record = Record {
                    architecture: architecture.to_owned(),
                    version: version.to_owned(),
                    depends: field::parse(depends),
                };
                installed.packages.insert(name.to_owned(), record);
            }
        }
        Ok(installed)
    }

    /// The package that satisfies a relation, with its own dependencies.
    pub fn satisfier(&self, relation: &Relation) -> Option<(&str, &[Vec<Relation>])> {
        let real = self.packages.get_key_value(&relation.name);
        let real = real.filter(|(name, it)| relation.matches(name, &it.version));
        let (name, record) = real.or_else(|| {
            self.packages
                .get_key_value(self.providers.get(&relation.name)?)
        })?;
        Some((name, &record.depends))
    }

    /// The files, links and folders of these packages.
    pub fn paths(&self, names: &BTreeSet<String>) -> Result<Vec<PathBuf>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let names = names
            .iter()
            .filter_map(|name| Some(format!("{name}:{}", self.packages.get(name)?.architecture)));
        let listing = tool("dpkg-query")
            .args(["--listfiles", "--"])
            .args(names)
            .read()?;
        Ok(listing
            .lines()
            .filter(|line| line.starts_with('/'))
            .map(PathBuf::from)
            .collect())
    }
}
