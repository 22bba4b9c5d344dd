//! Finds the headers to ship where upstream installs none.

use std::path::{Path, PathBuf};

use super::{Trial, read_lossy};
use crate::init::file_name;
use crate::init::layout::is_header;
use crate::profile::resolve::check_text;

fn files_in<'a>(trial: &'a Trial, chosen: &'a [String]) -> impl Iterator<Item = &'a String> {
    let is_chosen = |path: &&String| chosen.iter().any(|it| Path::new(path).starts_with(it));
    trial
        .sources
        .iter()
        .filter(|it| is_header(it))
        .filter(is_chosen)
}

/// The guess if it declares any of the exports, or else the header that declares the most.
pub fn declaring(trial: &Trial, guess: Vec<String>, exports: &[&str]) -> Vec<String> {
    let count = |path: &String| {
        let text = read_lossy(&trial.path("source").join(path)).unwrap_or_default();
        exports.iter().filter(|it| text.contains(**it)).count()
    };
    if files_in(trial, &guess).any(|it| count(it) > 0) {
        return guess;
    }
    let counted = trial
        .sources
        .iter()
        .filter(|it| is_header(it))
        .map(|it| (count(it), std::cmp::Reverse(it.len()), it));
    let best = counted
        .filter(|(count, ..)| count * 2 > exports.len())
        .max();
    best.map(|(.., path)| path.clone()).into_iter().collect()
}

/// Adds what the headers include by a bare name, from beside them or from the compiler's `folders`.
pub fn with_includes(trial: &Trial, mut chosen: Vec<String>, folders: &[PathBuf]) -> Vec<String> {
    let roots = ["source", "build"].map(|it| trial.path(it));
    let mut files: Vec<PathBuf> = files_in(trial, &chosen)
        .map(|it| roots[0].join(it))
        .collect();
    let mut next = 0;
    while let Some(file) = files.get(next).cloned() {
        next += 1;
        let text = read_lossy(&file).unwrap_or_default();
        let directives = text.lines().filter_map(|it| {
            it.trim_start()
                .strip_prefix('#')?
                .trim_start()
                .strip_prefix("include")
        });
        for name in directives.filter_map(|it| it.split(['"', '<', '>']).nth(1)) {
            if name != file_name(name) || files.iter().any(|it| it.ends_with(name)) {
                continue;
            }
            let places = file
                .parent()
                .into_iter()
                .chain(folders.iter().map(PathBuf::as_path));
            let Some(found) = places.map(|it| it.join(name)).find(|it| it.is_file()) else {
                continue;
            };
            let relative = roots
                .iter()
                .find_map(|it| found.strip_prefix(it).ok()?.to_str());
            if let Some(relative) = relative.filter(|it| check_text("path", it).is_ok()) {
                chosen.push(relative.to_owned());
                files.push(found);
            }
        }
    }
    chosen
}
