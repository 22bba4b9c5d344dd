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
        let spelled = self.all.iter().filter(move |(_, scopes)| {
            scopes
                .iter()
                .all(|scope| is_word(scope.trim_start_matches('~')))
        });
        spelled.map(|(name, _)| *name)
    }

    /// The exports of which a header has all the words.
    pub fn named_in(&self, source: &Source) -> impl Iterator<Item = &'a String> {
        let candidates = source
            .text
            .words
            .iter()
            .filter_map(|it| self.by_name.get(it))
            .flatten();
        let spelled = candidates.map(|it| &self.all[*it]).filter(|it| {
            it.1.iter()
                .all(|scope| source.text.words.contains(scope.trim_start_matches('~')))
        });
        spelled.map(|it| it.0)
    }

    /// The overloads of a function, by its name with and without its scopes.
    pub fn called(&self, qualified: &str, name: &str) -> impl Iterator<Item = &'a String> {
        let namesakes = self
            .by_name
            .get(name)
            .into_iter()
            .flatten()
            .map(|it| &self.all[*it]);
        Vec::from_iter(
            namesakes
                .filter(|it| it.1.join("::") == qualified)
                .map(|it| it.0),
        )
        .into_iter()
    }

    /// Those that no header has declared.
    pub fn undeclared(&self, findings: &Findings) -> Self {
        let left = self
            .all
            .iter()
            .filter(|(name, scopes)| !findings.declares(name, scopes) && !findings.hides(name));
        Self::of(left.cloned().collect())
    }

    /// Whether the headers at these indices have all the words of some C++ export.
    pub fn suggest_cxx(&self, sources: &[Source], headers: &BTreeSet<usize>) -> bool {
        let words: HashSet<&str> = (headers.iter().map(|it| &sources[*it]))
            .flat_map(|it| &it.text.words)
            .map(String::as_str)
            .collect();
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
        let declared = self
            .all
            .iter()
            .filter(|(name, scopes)| findings.declares(name, scopes));
        declared.map(|(name, _)| (*name).clone()).collect()
    }
}
