//! Which other packages hold a path: those on this host, and those of the suite by its Contents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::package::{merged, spellings};
use super::set::Set;
use crate::debian::{archive, installed};
use crate::sys::error::Result;
use crate::sys::signals;

pub struct Holders {
    pub rows: Vec<Row>,
    /// Why the suite could not be asked.
    pub obstacle: Option<String>,
}

pub struct Row {
    pub path: PathBuf,
    pub package: String,
    /// Its name for dpkg, if it is known only as one of this host's.
    pub on_host: Option<String>,
}

/// The paths are merged. The packages of the set are left out.
pub fn holders<'a>(set: &Set, paths: impl Iterator<Item = &'a Path>) -> Result<Holders> {
    let spelled = BTreeSet::from_iter(paths.flat_map(spellings));
    let listed = (set.archive.as_ref().map_err(String::clone))
        .and_then(|it| it.holders_of(&spelled).map_err(|it| archive::cause(&it)));
    signals::check()?;
    let row = |path: &str, package: &str, on_host| Row {
        path: merged(Path::new(path)),
        package: package.to_owned(),
        on_host,
    };
    let mut rows = Vec::from_iter(listed.iter().flatten().map(|it| row(&it.0, &it.1, None)));
    let absolute = spelled
        .iter()
        .filter(|_| set.is_of_hosts_suite())
        .map(|it| format!("/{it}"));
    for (path, name) in installed::holders(&Vec::from_iter(absolute))? {
        let new = row(
            &path,
            name.split(':').next().unwrap_or_default(),
            Some(name.clone()),
        );
        let is_folder = Path::new(&path)
            .symlink_metadata()
            .is_ok_and(|it| it.is_dir())
            && set
                .holder(&new.path)
                .is_some_and(|it| it.target(&new.path).is_some());
        if !is_folder
            && !rows
                .iter()
                .any(|it| (&it.path, &it.package) == (&new.path, &new.package))
        {
            rows.push(new);
        }
    }
    rows.retain(|it| set.named(&it.package).is_none());
    let obstacle = listed
        .err()
        .map(|it| format!("the suite's Contents could not be fetched: {it}"));
    Ok(Holders { rows, obstacle })
}
