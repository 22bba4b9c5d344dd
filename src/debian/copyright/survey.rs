//! The licence and the holders of each file of a source, and the few paragraphs that cover them all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex_lite::Regex;

use super::Work;
use super::license::{self, Expression};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::text::{distinct, one_line};

/// How much of a file is searched for its notices.
const HEAD_BYTES: u64 = 12_000;
const HEAD_LINES: usize = 100;
const MAX_LICENSE_BYTES: u64 = 200_000;

struct File {
    path: PathBuf,
    holders: Vec<String>,
    /// Its words on licensing, or all of a licence file.
    terms: String,
    /// As SPDX has it.
    license: Option<String>,
}

pub struct Survey {
    files: Vec<File>,
    /// The whole source's, as a profile gives it.
    declared: Option<String>,
}

pub fn is_license_file(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_uppercase();
    let is_code = [".C", ".H", ".CPP", ".RS", ".PY", ".SH", ".CMAKE", ".IN"]
        .iter()
        .any(|it| name.ends_with(it));
    !is_code
        && ["LICEN", "COPYING", "COPYRIGHT", "UNLICENSE"]
            .iter()
            .any(|it| name.starts_with(it))
}

/// The texts of a folder's licence files.
pub fn license_texts(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for path in files::list(folder)?
        .into_iter()
        .filter(|it| is_license_file(it))
    {
        let paths = if path.is_dir() {
            files::list(&path)?
        } else {
            vec![path]
        };
        texts.extend(
            paths
                .iter()
                .filter_map(|it| files::read_lossy(it, MAX_LICENSE_BYTES).ok()),
        );
    }
    Ok(texts)
}

fn without_comment_marks(line: &str) -> &str {
    let is_mark = |c: char| c.is_whitespace() || "*#/;%!".contains(c);
    let line = line.trim_matches(is_mark);
    ["dnl", "-- ", ".\\\"", "@c ", "<!--"]
        .iter()
        .fold(line, |line, it| line.strip_prefix(it).unwrap_or(line))
        .trim()
}

/// Whom a line names, if it is a copyright notice. In a licence's own text, its authors are not the work's.
pub(super) fn holder(line: &str, is_in_license: bool) -> Option<&str> {
    static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?i)^(?:SPDX-FileCopyrightText:|(?:portions |[@\\])?copyright:? *(?:\(c\)|©)|(?:[@\\]?copyright:?|\(c\)|©) +([12]\d\d\d\b))[ :]*";
        Regex::new(start).expect("the pattern is valid")
    });
    let line = without_comment_marks(line);
    let parts = NOTICE.captures(line)?;
    let rest = &line[parts.get(1).map_or(parts[0].len(), |it| it.start())..];
    let rest = rest
        .get(
            ..rest
                .to_ascii_lowercase()
                .find("all rights reserved")
                .unwrap_or(rest.len()),
        )?
        .trim_end_matches([' ', ',', '.']);
    let is_blank = ["[", "{", "<year>", "19yy", "19xx", "<name"]
        .iter()
        .any(|it| rest.contains(it));
    let is_own = !is_in_license || !rest.contains("Free Software Foundation");
    (is_own && !is_blank && rest.contains(char::is_alphabetic) && rest.len() < 200).then_some(rest)
}

/// One line for each holder, with the first and the last of its years.
fn merged<'a>(notices: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut years: IndexMap<String, BTreeSet<&str>> = IndexMap::new();
    let pattern = Regex::new(r"(?:^|[ ,]+)[12]\d{3}(?:[ ,–-]+(?:\d+|present)\b)*(?:[ ,-]+|$)")
        .expect("the pattern is valid");
    for notice in notices {
        let name = pattern.replace_all(notice, " ");
        let name = name.trim_matches([' ', ',']);
        let dates = pattern
            .find_iter(notice)
            .flat_map(|it| it.as_str().split(|c: char| !c.is_ascii_digit()));
        years
            .entry(one_line(name.trim_start_matches("by ")))
            .or_default()
            .extend(dates.filter(|it| it.len() == 4));
    }
    let line = |(name, years): (String, BTreeSet<&str>)| {
        let span = distinct(years.first().into_iter().chain(years.last()).copied()).join("-");
        format!("{span} {name}").trim().to_owned()
    };
    years.into_iter().map(line).collect()
}

impl File {
    fn read(root: &Path, path: &Path) -> Self {
        let is_license = Self::is_license(path);
        let text = files::read_lossy(
            &root.join(path),
            if is_license {
                MAX_LICENSE_BYTES
            } else {
                HEAD_BYTES
            },
        );
        let text = text
            .ok()
            .filter(|it| !it.contains('\0'))
            .unwrap_or_default()
            .replace('\r', "");
        let lines =
            Vec::from_iter(
                text.lines()
                    .take(if is_license { usize::MAX } else { HEAD_LINES }),
            );
        let holders = lines
            .iter()
            .filter_map(|it| holder(it, is_license))
            .map(str::to_owned)
            .collect();
        // A manual speaks of licences that are not its own.
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_uppercase();
        let is_prose = ["README", "NEWS", "CHANGE", "TODO", "AUTHORS", "CONTRIBUT"]
            .iter()
            .any(|it| name.starts_with(it));
        let is_legal = |line: &&str| {
            let line = line.to_ascii_lowercase();
            [
                "licen",
                "permission",
                "redistribut",
                "public domain",
                "warrant",
                "free software",
                "damage",
                "liab",
            ]
            .iter()
            .any(|it| line.contains(it))
        };
        let first = lines.iter().position(is_legal).filter(|_| !is_prose);
        let terms = first
            .zip(lines.iter().rposition(is_legal))
            .map_or(&[][..], |(first, last)| {
                let rest = lines[last..]
                    .iter()
                    .take(8)
                    .take_while(|it| !without_comment_marks(it).is_empty());
                &lines[first..last + rest.count().max(1)]
            });
        let terms = terms
            .iter()
            .filter(|it| holder(it, false).is_none())
            .map(|it| without_comment_marks(it));
        Self {
            path: path.to_owned(),
            license: license::tag(&text),
            terms: if is_license {
                text.clone()
            } else {
                Vec::from_iter(terms).join("\n")
            },
            holders,
        }
    }

    fn is_license(path: &Path) -> bool {
        is_license_file(path) || path.parent().is_some_and(is_license_file)
    }

    /// The folder whose unmarked files it speaks for, if it is a licence file.
    fn governs(&self) -> Option<&Path> {
        let folder = self
            .path
            .parent()
            .filter(|_| Self::is_license(&self.path))?;
        if is_license_file(folder) {
            folder.parent()
        } else {
            Some(folder)
        }
    }
}

/// A path as the copyright format names it.
fn pattern(path: &Path) -> String {
    let escaped = path
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('*', "\\*")
        .replace('?', "\\?");
    escaped.replace(|c: char| c.is_whitespace() || c.is_control(), "?")
}

impl Survey {
    /// Reads the tags and notices of the upstream files under `root`.
    pub fn of(root: &Path, declared: Option<String>) -> Result<Self> {
        let is_apart = |path: &Path| {
            let is_built = path.components().count() == 1
                && ["CACHEDIR.TAG", "CMakeCache.txt", "debflavor"]
                    .iter()
                    .any(|it| root.join(path).join(it).exists());
            ["debian", ".pc", "vendored-crates"]
                .iter()
                .any(|it| path == Path::new(it))
                || path.ends_with(".git")
                || is_built
        };
        let paths = crate::sys::tree::walk(root, &is_apart)?;
        let files = paths
            .iter()
            .filter(|it| !root.join(it).is_symlink())
            .map(|it| File::read(root, it));
        Ok(Self {
            files: files.collect(),
            declared,
        })
    }

    /// Has licensecheck read the terms of the files that have no tag. `provide` makes it runnable.
    pub fn identify(&mut self, provide: impl FnOnce(Command) -> Result<Command>) -> Result<()> {
        let is_open = |it: &File| it.license.is_none() && !it.terms.is_empty();
        let texts = distinct(
            self.files
                .iter()
                .filter(|it| is_open(it))
                .map(|it| it.terms.clone()),
        );
        let verdicts =
            license::identify(&Vec::from_iter(texts.iter().map(String::as_str)), provide)?;
        let verdicts = BTreeMap::from_iter(texts.iter().zip(verdicts));
        for file in self.files.iter_mut().filter(|it| is_open(it)) {
            // Terms of its own that nothing knows must not pass for the folder's.
            let grants = ["permission to", "permission is", "redistribution"]
                .iter()
                .any(|it| one_line(&file.terms).to_lowercase().contains(it));
            file.license = verdicts[&file.terms]
                .clone()
                .or((grants && !file.holders.is_empty()).then(|| "other".to_owned()));
        }
        Ok(())
    }

    /// That of the files in a folder which state none. Its licence files cannot say "or later", so its own files tell that.
    fn of_folder(&self, folder: &Path) -> Option<String> {
        let governing = Vec::from_iter(self.files.iter().filter(|it| it.governs() == Some(folder)));
        let stated = license::all_of(governing.iter().filter_map(|it| it.license.clone()));
        let bases = |spdx: &str| {
            BTreeSet::from_iter(
                Expression::parse(spdx)
                    .names
                    .iter()
                    .map(|it| license::without_exception(it).to_owned()),
            )
        };
        let named = stated.as_deref().map(bases);
        let mut counts: IndexMap<&str, usize> = IndexMap::new();
        for file in self
            .files
            .iter()
            .filter(|it| it.path.starts_with(folder) && it.governs().is_none())
        {
            file.license
                .iter()
                .for_each(|it| *counts.entry(it).or_default() += 1);
        }
        counts.retain(|it, _| {
            !it.to_lowercase().contains(" with ")
                && !it.starts_with("FSF")
                && named.as_ref().is_none_or(|all| bases(it).is_subset(all))
        });
        let commonest = counts
            .into_iter()
            .rev()
            .max_by_key(|it| it.1)
            .map(|it| it.0.to_owned());
        let is_top = folder == Path::new("");
        commonest
            .filter(|_| stated.is_some() || is_top && governing.is_empty())
            .or(stated)
    }

    /// One for each licence, the whole source's first.
    pub fn works(&self) -> Vec<Work> {
        let whole = self
            .declared
            .clone()
            .or_else(|| self.of_folder(Path::new("")))
            .unwrap_or("other".to_owned());
        let folders = BTreeSet::from_iter(
            self.files
                .iter()
                .filter_map(File::governs)
                .filter(|it| *it != Path::new("")),
        );
        let folders = BTreeMap::from_iter(
            folders
                .into_iter()
                .filter_map(|it| Some((it, self.of_folder(it)?))),
        );
        let spelt = |spdx: &String| Expression::parse(spdx).text;
        let mut groups: IndexMap<String, (&String, Vec<&File>)> =
            [(spelt(&whole), (&whole, Vec::new()))].into();
        let mut held: BTreeMap<&Path, BTreeSet<usize>> = BTreeMap::new();
        for file in &self.files {
            let inherited = || file.path.ancestors().find_map(|it| folders.get(it));
            let license = file
                .license
                .as_ref()
                .filter(|_| file.governs().is_none())
                .or_else(inherited)
                .unwrap_or(&whole);
            let group = groups.entry(spelt(license));
            for folder in file.path.ancestors() {
                held.entry(folder).or_default().insert(group.index());
            }
            group.or_insert((license, Vec::new())).1.push(file);
        }
        let license_files = Vec::from_iter(self.files.iter().filter(|it| it.governs().is_some()));
        let work = |(index, (license, files)): (usize, &(&String, Vec<&File>))| {
            // A later paragraph wins, so a folder may hold files of those too.
            let widest = |file: &&File| {
                let alike = file
                    .path
                    .ancestors()
                    .take_while(|it| held[it].first() == Some(&index) && *it != Path::new(""));
                let path = alike.last().unwrap_or(&file.path);
                pattern(path) + if path == file.path { "" } else { "/*" }
            };
            let own = files
                .iter()
                .filter(|it| it.license.is_some() || it.governs().is_some());
            let texts = own.chain(&license_files).map(|it| it.terms.clone());
            Work {
                files: if index == 0 {
                    "*".to_owned()
                } else {
                    distinct(files.iter().map(widest)).join("\n")
                },
                license: Some((*license).clone()),
                authors: merged(files.iter().flat_map(|it| &it.holders)),
                texts: distinct(texts.filter(|it| !it.is_empty())),
            }
        };
        groups.values().enumerate().map(work).collect()
    }

    /// The licences, as the copyright format names them.
    pub fn names(&self) -> BTreeSet<String> {
        let all = self.files.iter().filter_map(|it| it.license.as_ref());
        all.flat_map(|it| Expression::parse(it).names).collect()
    }
}
