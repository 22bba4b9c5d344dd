//! Finds the headers to ship where upstream installs none.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::about::are_akin;
use super::trial::Trial;
use super::{file_name, is_among, matches, text_of};
use crate::profile::resolve::check_text;

fn among(sources: &[String]) -> impl Iterator<Item = &String> + Clone {
    sources.iter().filter(|path| {
        let extension = path.rsplit_once('.').map_or("", |it| it.1);
        is_among(extension, "h hpp hh hxx") && check_text("path", path).is_ok()
    })
}

fn files_in<'a>(trial: &'a Trial, chosen: &'a [String]) -> impl Iterator<Item = &'a String> {
    among(&trial.sources).filter(|path| chosen.iter().any(|it| Path::new(path).starts_with(it)))
}

/// A folder `include`, or else the likeliest files, for the library whose sources are in `folder`.
pub fn guess(sources: &[String], name: &str, folder: &str) -> Vec<String> {
    let under = |top: &str| Path::new(folder.trim_start_matches(['.', '/'])).join(top);
    let holds_any = |top: &PathBuf| among(sources).any(|it| Path::new(it).starts_with(top));
    let includes = [under("include"), "include".into()];
    if let Some(include) = includes.into_iter().find(holds_any) {
        return vec![include.display().to_string()];
    }
    let directly_in = |top: &str| {
        let is_inside = |it: &&String| Path::new(it).parent() == Some(&under(top));
        Vec::from_iter(among(sources).filter(is_inside).cloned())
    };
    let mut folders = ["", "src"].into_iter().map(directly_in);
    let mut near = folders.find(|it| !it.is_empty()).unwrap_or_default();
    let is_named = |it: &String| are_akin(file_name(it).split('.').next().unwrap_or(it), name);
    if near.iter().any(is_named) {
        near.retain(is_named);
    }
    near
}

/// The guess if it declares any of the exports, or else the header that declares the most.
pub fn declaring(trial: &Trial, guess: Vec<String>, exports: &[&str]) -> Vec<String> {
    let count = |path: &String| {
        let text = text_of(trial.path("source").join(path));
        exports.iter().filter(|it| text.contains(**it)).count()
    };
    if files_in(trial, &guess).any(|it| count(it) > 0) {
        return guess;
    }
    let counted = among(&trial.sources).map(|it| (count(it), Reverse(it.len()), it));
    let best = counted.filter(|it| it.0 * 2 > exports.len()).max();
    Vec::from_iter(best.map(|(.., path)| path.clone()))
}

/// Adds what the headers include by a bare name, from beside them or from the compiler's `folders`.
pub fn with_includes(trial: &Trial, mut chosen: Vec<String>, folders: &[PathBuf]) -> Vec<String> {
    let roots = ["source", "build"].map(|it| trial.path(it));
    let mut files = Vec::from_iter(files_in(trial, &chosen).map(|it| roots[0].join(it)));
    let mut next = 0;
    while let Some(file) = files.get(next).cloned() {
        next += 1;
        for name in matches(
            &text_of(&file),
            r#"(?m)^\s*#\s*include\s*["<]([^"<>/\n]+)[">]"#,
        ) {
            let elsewhere = folders.iter().map(|it| it.join(&name));
            let mut places = [file.with_file_name(&name)].into_iter().chain(elsewhere);
            if !files.iter().any(|it| it.ends_with(&name))
                && let Some(found) = places.find(|it| it.is_file())
                && let Some(path) = roots.iter().find_map(|it| found.strip_prefix(it).ok())
                && let Some(path) = path.to_str().filter(|it| check_text("path", it).is_ok())
            {
                chosen.push(path.to_owned());
                files.push(found);
            }
        }
    }
    chosen
}
