//! Ties exported symbols to the names that source code knows them by.

use std::collections::{BTreeSet, HashSet};

use super::collect::Findings;
use super::unit::Source;
use crate::abi::symbol::{is_class_data, qualified_name};

/// Each export with the scopes and the name that source code knows it by.
pub struct Scopes<'a>(Vec<(&'a String, Vec<String>)>);

impl<'a> Scopes<'a> {
    pub fn new(exports: &'a BTreeSet<String>) -> Self {
        let scoped = exports.iter().map(|name| (name, qualified_name(name)));
        let is_standard = |scope: &str| scope == "std" || scope == "__gnu_cxx";
        Self(scoped.filter(|it| !is_standard(&it.1[0])).collect())
    }

    /// The exports whose names are made only of words that pass the test.
    pub fn spelled_with(&self, is_word: impl Fn(&str) -> bool) -> impl Iterator<Item = &'a String> {
        let spelled = self.0.iter().filter(move |(_, scopes)| {
            scopes
                .iter()
                .all(|scope| is_word(scope.trim_start_matches('~')))
        });
        spelled.map(|(name, _)| *name)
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
        let plain = self.0.iter().filter(|(name, scopes)| {
            scopes.len() == 1 && !is_class_data(name) && !findings.declares(name, scopes)
        });
        plain
            .map(|it| it.1[0].as_str())
            .filter(|it| *it != "operator")
            .collect()
    }

    pub fn declared(&self, findings: &Findings) -> BTreeSet<String> {
        let declared = self
            .0
            .iter()
            .filter(|(name, scopes)| findings.declares(name, scopes));
        declared.map(|(name, _)| (*name).clone()).collect()
    }
}
