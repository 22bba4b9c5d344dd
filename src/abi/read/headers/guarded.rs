//! What the first compilations did not show: exports under a macro, and private members.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use clang::{EntityKind, EntityVisitResult};

use super::collect::{self, Findings};
use super::entities::{is_private, name_of};
use super::rounds::Rounds;
use super::scopes::Scopes;
use super::types::scope_of;
use super::unit::{Language, Unit};
use super::{classes, switches};
use crate::abi::words;

/// The most headers that are compiled again, for declarations under a macro.
const MAX_GUARDED: usize = 16;

impl Rounds<'_> {
    /// Reads the exports that a header declares only alone, or only under a macro.
    pub fn open_guarded(&mut self, scopes: &Scopes) {
        let sources = self.compiler.sources;
        let mut missing = scopes.undeclared_names(&self.findings);
        let homes = self.homes.iter().filter(|it| sources[*it.0].is_public);
        let candidates = homes.filter_map(|(header, home)| {
            let switches = switches::around(&sources[*header], &missing)?;
            Some((*header, home.clone(), switches))
        });
        for (header, (language, home), switches) in Vec::from_iter(candidates.take(MAX_GUARDED)) {
            let alone = [header];
            let mut attempts = vec![(&alone[..], Vec::new())];
            if !switches.is_empty() {
                let all = Vec::from_iter(&switches);
                attempts = vec![(&alone[..], all.clone()), (&home[..], all)];
                let single = switches.iter().filter(|_| switches.len() > 1).take(4);
                attempts.extend(single.map(|it| (&alone[..], vec![it])));
                attempts.push((&alone[..], Vec::new()));
            } else if home[..] == alone {
                continue;
            }
            for (roots, defined) in attempts {
                if switches::around(&sources[header], &missing).is_none() || !self.may_retry() {
                    break;
                }
                let Ok(compiled) = self.compiler.run_defining(language, &defined, roots) else {
                    continue;
                };
                let unit = Unit::new(self.compiler, &compiled);
                self.count_work(language, &unit);
                if unit.implicated(roots).is_empty() {
                    self.adopt_exports(&unit, &defined);
                    missing = scopes.undeclared_names(&self.findings);
                    if defined.len() == switches.len() {
                        break;
                    }
                }
            }
        }
    }

    fn adopt_exports(&mut self, unit: &Unit, defined: &[&String]) {
        let (mut found, exports) = (Findings::default(), &self.request.exports);
        collect::collect(unit, &[], &BTreeSet::new(), exports, &mut found);
        let (found, api) = (found.into_api(), &mut self.findings.api);
        for (symbol, declaration) in &found.declarations {
            if exports.contains(symbol) && !api.declarations.contains_key(symbol) {
                let mut declaration = declaration.clone();
                let origin = &mut declaration.origin;
                let source = unit.sources.iter().find(|it| it.name == origin.header);
                let mut guards = source.iter().flat_map(|it| it.text.guards_at(origin.line));
                let guard = guards.find(|guard| defined.iter().any(|it| it == guard));
                origin.feature = origin.feature.clone().or(guard.map(str::to_owned));
                api.adopt(symbol, declaration, &found);
            }
        }
    }

    /// Even a header that does not compile shows which methods of its classes are private. Only
    /// names are taken from it, since libclang can crash when it is asked more of such code.
    pub fn find_private_members(&mut self, scopes: &Scopes) {
        let sources = self.compiler.sources;
        let mut unread = Vec::from_iter(self.errors.keys().copied());
        unread.retain(|it| !self.parsed.contains(it) && sources[*it].has_word("class"));
        if unread.is_empty() || !self.request.is_cxx() {
            return;
        }
        let Ok(compiled) = self.compiler.run(Language::Cxx, "", &unread, &[]) else {
            return;
        };
        let mut private: BTreeMap<String, Vec<String>> = BTreeMap::new();
        compiled.get_entity().visit_children(|entity, _| {
            let kind = entity.get_kind();
            if kind == EntityKind::Method && is_private(entity) && !entity.is_virtual_method() {
                let owners = private.entry(name_of(entity)).or_default();
                owners.push(scope_of(entity));
            }
            let is_scope = kind == EntityKind::Namespace || classes::is_record(entity);
            match is_scope && !entity.is_in_system_header() {
                true => EntityVisitResult::Recurse,
                false => EntityVisitResult::Continue,
            }
        });
        // A name that stands anywhere else may be a public overload, or a call in inline code.
        let mut counts: HashMap<&str, usize> = HashMap::new();
        let all_words = sources.iter().flat_map(|it| words(&it.text.code));
        for word in all_words.filter(|it| private.contains_key(*it)) {
            *counts.entry(word).or_default() += 1;
        }
        private.retain(|name, owners| counts.get(name.as_str()) == Some(&owners.len()));
        for (name, owners) in &private {
            for owner in owners {
                let symbols = scopes.called(owner, name);
                symbols.for_each(|it| self.findings.hide(it));
            }
        }
    }
}
