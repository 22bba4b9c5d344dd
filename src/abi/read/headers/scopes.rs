//! Ties exported symbols to the names that source code knows them by.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::collect::Findings;
use super::unit::Source;
use crate::debian::symbol::{LINKER_MARKERS, is_class_data, qualified_name};

/// Each export with the scopes and the name that source code knows it by.
pub struct Scopes<'a> {
    all: Vec<(&'a String, Vec<String>)>,
    /// Indices into `all`, by the name without its scopes.
    by_name: HashMap<String, Vec<usize>>,
}

impl<'a> Scopes<'a> {
    pub fn new(exports: &'a BTreeSet<String>) -> Self {
        let scoped = exports.iter().map(|name| (name, qualified_name(name)));
        let is_standard = |scope: &str| scope == "std" || scope == "__gnu_cxx";
        let is_own = |it: &(&String, Vec<String>)| {
            !is_standard(&it.1[0])
                && it.1[0] != "operator"
                && !LINKER_MARKERS.contains(&it.0.as_str())
        };
        Self::of(scoped.filter(is_own).collect())
    }

    fn of(all: Vec<(&'a String, Vec<String>)>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, (_, scopes)) in all.iter().enumerate() {
            let name = scopes.last().map_or("", |it| it.trim_start_matches('~'));
            by_name.entry(name.to_owned()).or_default().push(index);
        }
        Self { all, by_name }
    }

    /// The exports whose names are made only of words that pass the test.
    pub fn spelled_with(&self, is_word: impl Fn(&str) -> bool) -> impl Iterator<Item = &'a String> {
        let spelled = self.all.iter().filter(move |it| spells(&it.1, &is_word));
        spelled.map(|(name, _)| *name)
    }

    /// The exports of which a header has all the words.
    pub fn named_in(&self, source: &Source) -> impl Iterator<Item = &'a String> {
        let words = source.text.words.iter();
        let candidates = words.flat_map(|it| self.namesakes(it));
        let spelled = candidates.filter(|it| spells(&it.1, |word| source.has_word(word)));
        spelled.map(|it| it.0)
    }

    fn namesakes(&self, name: &str) -> impl Iterator<Item = &(&'a String, Vec<String>)> {
        let indices = self.by_name.get(name).into_iter().flatten();
        indices.map(|it| &self.all[*it])
    }

    /// The overloads of a function. `scope` ends in `::`.
    pub fn called(&self, scope: &str, name: &str) -> impl Iterator<Item = &'a String> {
        let (namesakes, qualified) = (self.namesakes(name), format!("{scope}{name}"));
        let overloads = namesakes.filter(move |it| it.1.join("::") == qualified);
        overloads.map(|it| it.0)
    }

    /// Those that no header has declared.
    pub fn undeclared(&self, findings: &Findings) -> Self {
        let all = self.all.iter();
        let left = all.filter(|it| !findings.declares(it.0, &it.1) && !findings.hides(it.0));
        Self::of(left.cloned().collect())
    }

    /// Whether the headers at these indices have all the words of some C++ export.
    pub fn suggest_cxx(&self, sources: &[Source], headers: &BTreeSet<usize>) -> bool {
        let words = headers.iter().flat_map(|it| &sources[*it].text.words);
        let words: HashSet<&str> = words.map(String::as_str).collect();
        let mut spelled = self.spelled_with(|word| words.contains(word));
        spelled.any(|name| name.starts_with("_Z") && !is_class_data(name))
    }

    /// The names of the C symbols and plain functions that have no declaration yet.
    pub fn undeclared_names(&self, findings: &Findings) -> HashSet<&str> {
        let plain = self.all.iter().filter(|(name, scopes)| {
            scopes.len() == 1 && !is_class_data(name) && !findings.declares(name, scopes)
        });
        plain.map(|it| it.1[0].as_str()).collect()
    }

    pub fn declared(&self, findings: &Findings) -> BTreeSet<String> {
        let declared = self.all.iter().filter(|it| findings.declares(it.0, &it.1));
        declared.map(|(name, _)| (*name).clone()).collect()
    }
}

fn spells(scopes: &[String], is_word: impl Fn(&str) -> bool) -> bool {
    scopes.iter().all(|it| is_word(it.trim_start_matches('~')))
}
