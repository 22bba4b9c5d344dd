//! The suites of Debian and its derivatives: those that there are, and what sets each apart.

use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::sys::error::{Error, Result};
use crate::sys::files;

pub const DEBIAN: &str = "debian";
/// The package that holds the calendar.
pub const PACKAGE: &str = "distro-info-data";
const CALENDARS: &str = "/usr/share/distro-info";
const SUGGESTED_RELEASES: usize = 6;
const MAX_CALENDAR_BYTES: u64 = 1 << 20;

/// profiles/data/suites.toml, which explains the fields.
#[derive(Deserialize)]
pub struct Table {
    vendor: IndexMap<String, Vendor>,
    pub suite: IndexMap<String, Traits>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Traits {
    vendor: String,
    pub rust_suffix: String,
    pub narrow_time: bool,
    pub has_add_on: bool,
    pub lacks_packages: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Vendor {
    /// Empty for a suite that distro-info does not know.
    #[serde(skip)]
    pub name: String,
    pub origin: Option<String>,
    pub components: Vec<String>,
    pub further: IndexMap<String, Vec<String>>,
    pockets: IndexMap<String, Vec<String>>,
    updates: Vec<String>,
}

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("../../profiles/data/suites.toml"))
        .expect("the table is valid")
});

pub fn traits(series: &str) -> Traits {
    TABLE.suite.get(series).cloned().unwrap_or_default()
}

#[derive(Clone, Debug)]
pub struct Suite {
    /// As it was asked for.
    pub name: String,
    pub vendor: Vendor,
    /// The code name of its release: `trixie` for `stable`, and for `trixie-backports`.
    pub series: String,
    pub is_released: bool,
    /// The suites that it lays on top of a root of that release.
    pub pockets: Vec<String>,
    /// All that a profile may call it, with the most particular last.
    pub names: Vec<String>,
}

#[derive(Clone, Debug)]
struct Series {
    vendor: String,
    name: String,
    is_released: bool,
}

/// The releases that distro-info knows, each vendor's oldest first.
#[derive(Clone, Debug, Default)]
pub struct Calendar(Vec<Series>);

impl Calendar {
    pub fn of_host() -> &'static Self {
        static CALENDAR: LazyLock<Calendar> = LazyLock::new(Calendar::read);
        &CALENDAR
    }

    fn read() -> Self {
        let tables = files::list_with_extension(Path::new(CALENDARS), "csv").unwrap_or_default();
        let read = |path: &Path| {
            let text = files::read_lossy(path, MAX_CALENDAR_BYTES).ok()?;
            Some((path.file_stem()?.display().to_string(), text))
        };
        Self::parse(tables.iter().filter_map(|it| read(it)))
    }

    /// From each vendor's name and table.
    pub fn parse(tables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut all = Vec::new();
        for (vendor, table) in tables {
            let rows = table
                .lines()
                .skip(1)
                .map(|it| Vec::from_iter(it.split(',')));
            // A row has a fifth column once it has a date of release.
            all.extend(rows.filter(|it| it.len() > 2).map(|row| Series {
                vendor: vendor.clone(),
                name: row[2].to_owned(),
                is_released: row.len() > 4,
            }));
        }
        // Derivatives list names of Debian's too.
        all.sort_by_key(|it| it.vendor != DEBIAN);
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Debian's names that move from release to release, each with its code name of today.
    fn aliases(&self) -> Vec<(&'static str, &str)> {
        let debian = self.0.iter().filter(|it| it.vendor == DEBIAN);
        let released = debian.clone().rev().filter(|it| it.is_released);
        let testing = ["testing"]
            .into_iter()
            .zip(debian.filter(|it| !it.is_released));
        let moving = ["stable", "oldstable", "oldoldstable"]
            .into_iter()
            .zip(released);
        let moving = moving
            .chain(testing)
            .map(|(alias, it)| (alias, it.name.as_str()));
        moving.chain([("unstable", "sid")]).collect()
    }

    fn series(&self, name: &str) -> Option<Series> {
        let alias = self.aliases().into_iter().find(|it| it.0 == name);
        let name = alias.map_or(name, |it| it.1);
        let listed = TABLE.suite.get(name).map(|it| Series {
            vendor: it.vendor.clone(),
            name: name.to_owned(),
            is_released: name != "sid",
        });
        self.0.iter().find(|it| it.name == name).cloned().or(listed)
    }

    fn release(&self, name: &str) -> Option<Suite> {
        let series = self.series(name)?;
        let aliases = self.aliases().into_iter().filter(|it| it.1 == series.name);
        let names = aliases
            .map(|it| it.0.to_owned())
            .chain([series.name.clone()]);
        let vendor = TABLE.vendor.get(&series.vendor).cloned();
        Some(Suite {
            names: names.collect(),
            vendor: Vendor {
                name: series.vendor,
                ..vendor.unwrap_or_else(Vendor::unlisted)
            },
            is_released: series.is_released,
            ..Suite::unlisted(&series.name)
        })
    }

    pub fn find(&self, name: &str) -> Option<Suite> {
        let mut suite = match name.split_once('-') {
            _ if name == "experimental" => Suite {
                pockets: vec![name.to_owned()],
                ..self.release("sid")?
            },
            Some((release, ending)) if self.series(name).is_none() => {
                let mut suite = self.release(release).filter(|it| it.series != "sid")?;
                let needed = suite.vendor.pockets.get(ending)?.iter();
                suite.pockets = needed.map(|it| format!("{}-{it}", suite.series)).collect();
                let names = Vec::from_iter(suite.names.iter().map(|it| format!("{it}-{ending}")));
                suite.names.extend(names);
                suite
            }
            _ => self.release(name)?,
        };
        suite
            .names
            .extend((name == "experimental").then(|| name.to_owned()));
        suite.name = name.to_owned();
        Some(suite)
    }

    /// The same, but one that it does not know stands for itself.
    pub fn describe(&self, name: &str) -> Suite {
        self.find(name).unwrap_or_else(|| Suite::unlisted(name))
    }

    /// The names to suggest: those of each vendor's newest releases.
    pub fn names(&self) -> Vec<&str> {
        let vendors = self.0.chunk_by(|a, b| a.vendor == b.vendor);
        let newest = vendors.flat_map(|it| &it[it.len().saturating_sub(SUGGESTED_RELEASES)..]);
        let aliases = self.aliases().into_iter().map(|it| it.0);
        crate::sys::text::distinct(newest.map(|it| it.name.as_str()).chain(aliases))
    }
}

impl Vendor {
    fn unlisted() -> Self {
        Self {
            components: vec!["main".to_owned()],
            ..Self::default()
        }
    }
}

impl Suite {
    /// The suites of every root of its release.
    pub fn base(&self) -> Vec<String> {
        let updates = self.vendor.updates.iter();
        let updates = updates.map(|it| format!("{}-{it}", self.series));
        [self.series.clone()].into_iter().chain(updates).collect()
    }

    pub fn is_of_this_machine(&self) -> bool {
        self.names.last() == Some(&of_this_machine())
    }

    fn unlisted(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            vendor: Vendor::unlisted(),
            series: name.to_owned(),
            is_released: false,
            pockets: Vec::new(),
            names: vec![name.to_owned()],
        }
    }
}

/// What this host's calendar tells of a name.
pub fn named(name: &str) -> Suite {
    Calendar::of_host().describe(name)
}

pub fn is_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_allowed)
}

pub fn check_name(name: &str) -> Result<()> {
    if !is_name(name) {
        let error = Error::input(format!("`{}` is no name of a suite", name.escape_debug()));
        return Err(error.hint("use a code name, such as `bookworm` or `trixie`"));
    }
    Ok(())
}

/// This machine's code name, such as `bookworm`; `sid` where it has none.
pub fn of_this_machine() -> String {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let mut lines = release.lines();
    let name = lines.find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    name.unwrap_or("sid").trim_matches('"').to_owned()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn calendar() -> Calendar {
        let tables = [
            (
                "offshoot",
                "\n1,One,first,2020-01-01\n,Sid,sid,1993-08-16\n",
            ),
            (
                "debian",
                "\n12,B,bookworm,a,b\n13,T,trixie,a,b\n14,F,forky,a\n15,D,duke,a\n,S,sid,a\n,E,experimental,a\n",
            ),
            ("ubuntu", "\n24.04,N,noble,a,b\n"),
        ];
        Calendar::parse(tables.map(|(vendor, table)| (vendor.to_owned(), table.to_owned())))
    }

    #[test]
    fn each_name_has_its_vendor_release_and_pockets() {
        let calendar = calendar();
        let show = |name| {
            let found = calendar.find(name);
            found.map(|it| format!("{} {} {}", it.vendor.name, it.series, it.pockets.join(" ")))
        };
        for (name, expected) in [
            ("unstable", "debian sid "),
            ("testing", "debian forky "),
            ("oldstable", "debian bookworm "),
            ("experimental", "debian sid experimental"),
            ("stable-backports", "debian trixie trixie-backports"),
            (
                "bookworm-backports-sloppy",
                "debian bookworm bookworm-backports bookworm-backports-sloppy",
            ),
            ("trixie-security", "debian trixie "),
            ("noble-proposed", "ubuntu noble noble-proposed"),
            ("first", "offshoot first "),
        ] {
            assert_eq!(show(name).as_deref(), Some(expected));
        }
        for name in [
            "nosuch",
            "sid-backports",
            "noble-proposed-updates",
            "trixie-",
            "first-updates",
            "",
        ] {
            assert_eq!(show(name), None, "{name}");
        }
    }
}
