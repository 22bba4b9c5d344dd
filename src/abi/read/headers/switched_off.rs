//! Declarations that a macro such as `FOO_NO_THREADS` turns off, found by compiling with it defined.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use clang::EntityVisitResult;

use super::rounds::Rounds;
use super::text;
use super::unit::{Language, Unit};
use crate::abi::{names, words};

const NEGATIONS: &str = "no omit disable disabled without ndebug exclude";
/// Past so many, the macro that does it is not singled out.
const MAX_TRIED_ALONE: usize = 8;

/// The header and the line of each symbol's declaration.
type Places<'a> = Vec<(&'a String, (usize, u32))>;

impl Rounds<'_> {
    /// The declared symbols that are not exported and that such a macro hides, each with the macro.
    pub fn switched_off(&self) -> BTreeMap<String, String> {
        let sources = self.compiler.sources;
        let mut by_home: BTreeMap<_, Places> = BTreeMap::new();
        for (symbol, declaration) in &self.findings.api.declarations {
            let origin = &declaration.origin;
            if !self.request.exports.contains(symbol)
                && let Some(header) = sources.iter().position(|it| it.name == origin.header)
                && let Some(home) = self.homes.get(&header)
            {
                let place = (symbol, (header, origin.line));
                by_home.entry(home).or_default().push(place);
            }
        }
        let mut found = BTreeMap::new();
        for ((language, roots), mut places) in by_home {
            let headers = BTreeSet::from_iter(places.iter().map(|it| it.1.0));
            let codes = headers.into_iter().map(|it| sources[it].text.code.as_str());
            let all = Vec::from_iter(BTreeSet::from_iter(codes.flat_map(negations)));
            let alone = all.chunks(1).filter(|_| all.len() > 1);
            for defined in [&all[..]].into_iter().chain(alone.take(MAX_TRIED_ALONE)) {
                if defined.is_empty() || places.is_empty() {
                    break;
                }
                let hidden = self.hidden_by(defined, *language, roots, &places);
                let named = crate::sys::text::some_of(defined);
                found.extend(hidden.iter().map(|it| (it.0.clone(), named.clone())));
                // What all of them leave, none hides. What one hides needs no other.
                places.retain(|it| hidden.contains(it) == (defined.len() > 1));
            }
        }
        found
    }

    /// Only places are asked of libclang, since the headers may not compile so.
    fn hidden_by<'a>(
        &self,
        defined: &[&str],
        language: Language,
        roots: &[usize],
        places: &Places<'a>,
    ) -> Places<'a> {
        let Ok(compiled) = self.compiler.run_defining(language, defined, roots) else {
            return Vec::new();
        };
        let (unit, mut declared) = (Unit::new(self.compiler, &compiled), HashSet::new());
        compiled.get_entity().visit_children(|entity, _| {
            let place = entity.get_location().and_then(|it| unit.locate(it));
            declared.extend(place.filter(|_| entity.is_declaration()));
            place.map_or(EntityVisitResult::Continue, |_| EntityVisitResult::Recurse)
        });
        // A second `#include` skips what the first has declared.
        let skipped = unit.skipped_lines();
        let is_skipped = |(header, line): (usize, u32)| {
            let mut own = skipped.iter().filter(|it| it.0 == header);
            own.any(|it| (it.1..=it.2).contains(&line))
        };
        let mut hidden = places.clone();
        hidden.retain(|it| is_skipped(it.1) && !declared.contains(&it.1));
        hidden
    }
}

/// The words of a header's directives that look like macros which turn something off.
fn negations(code: &str) -> impl Iterator<Item = &str> {
    let lines = text::with_directives_marked(code.lines().zip(1..));
    let directives = lines.filter(|it| it.2 && words(it.0).next() != Some("define"));
    let is_negation =
        |it: &&str| names::has_any(&names::parts(it), NEGATIONS) && !names::is_include_guard(it);
    directives.flat_map(|it| words(it.0)).filter(is_negation)
}
