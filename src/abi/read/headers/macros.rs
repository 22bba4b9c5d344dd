//! The public macros of a compiled unit: constants by their values, and code by its tokens.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use clang::EntityKind;

use super::body::canonical_token;
use super::probes::{self, Probe};
use super::text::{Macro, string_length};
use super::unit::Unit;
use crate::abi::api::{Api, Constant, Inline, Origin};
use crate::abi::{is_word_char, words};

/// Adds those of the unit's headers, except for the headers in `done`.
pub fn collect(
    unit: &Unit,
    probes: &[Probe],
    done: &BTreeSet<usize>,
    exports: &BTreeSet<String>,
    api: &mut Api,
) {
    let (failed, tested) = (unit.failed_probe_lines(), only_tested(unit));
    let mut definitions: HashMap<String, (Origin, Option<&Macro>)> = HashMap::new();
    let mut values: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for entity in unit.top_level.iter().copied() {
        match entity.get_kind() {
            EntityKind::MacroDefinition => {
                if let Some((header, origin)) = unit.fresh(entity, done)
                    && let Some(name) = entity.get_name()
                {
                    let found = unit.sources[header].text.macro_at(origin.line);
                    let found = found.filter(|it| it.name == name);
                    definitions.insert(name, (origin, found));
                }
            }
            EntityKind::VarDecl => {
                if let Some(name) = entity.get_name()
                    && let Some((index, false)) = probes::identify(&name)
                    && let Some(place) = entity.get_location()
                    && !failed.contains(&place.get_expansion_location().line)
                {
                    let known = values.entry(index).or_default();
                    known.extend(probes::value(entity));
                }
            }
            _ => {}
        }
    }
    for (index, mut values) in values.into_iter().filter(|it| !it.1.is_empty()) {
        let Some(probe) = probes.get(index) else {
            continue;
        };
        let (name, value) = match probe.takes_arguments {
            true => (format!("{}()", probe.name), values.join(", ")),
            false => (probe.name.clone(), values.swap_remove(0)),
        };
        if let Some((origin, definition)) = definitions.remove(&probe.name) {
            let is_name = |it: &String| it.starts_with(|c: char| c.is_alphabetic() || c == '_');
            let text = definition.map(tokens).filter(|it| it.iter().any(is_name));
            let text = text.unwrap_or_default().join(" ");
            api.constants.entry(name).or_insert(Constant {
                value,
                text,
                is_tested: tested.contains(probe.name.as_str()),
                origin,
            });
        }
    }
    for (name, (origin, definition)) in definitions {
        let tokens = definition.map(tokens).unwrap_or_default();
        let is_call = |it: &[String]| it[1] == "(" && exports.contains(&it[0]);
        let reads_field = tokens.iter().any(|it| it == "->");
        let fills_struct =
            tokens.last().is_some_and(|it| it == "}") && !tokens.iter().any(|it| it == ";");
        if tokens.windows(2).any(is_call) || reads_field || fills_struct {
            let body = tokens.join(" ");
            api.macros.entry(name).or_insert(Inline {
                body,
                origin,
                ..Inline::default()
            });
        }
    }
}

/// The names that the headers use in conditions, and in no code.
fn only_tested<'a>(unit: &Unit<'a, '_>) -> HashSet<&'a str> {
    let (mut tested, mut used) = (HashSet::new(), HashSet::new());
    let public = unit.sources.iter().filter(|it| it.is_public);
    for line in public.flat_map(|it| it.text.code.lines()) {
        let mut words = words(line);
        let is_directive = line.trim_start().starts_with('#');
        match is_directive.then(|| words.next()).flatten() {
            Some("if" | "elif") => tested.extend(words),
            Some("ifdef" | "ifndef" | "undef") => {}
            Some("define") => used.extend(words.skip(1)),
            _ => used.extend(words),
        }
    }
    &tested - &used
}

/// Notes in each new inline function which of the tree's macros make its code, however indirectly.
pub fn note_uses(unit: &Unit, keys: &[String], api: &mut Api) {
    let entities = unit.top_level_of(EntityKind::MacroDefinition);
    let definitions = entities.filter_map(|entity| {
        let (header, line) = unit.locate(entity.get_location()?)?;
        let found = unit.sources[header].text.macro_at(line)?;
        let is_constant = api.constants.contains_key(&found.name)
            || api.constants.contains_key(&format!("{}()", found.name));
        (!is_constant).then_some((found.name.as_str(), found))
    });
    let definitions: HashMap<&str, &Macro> = definitions.collect();
    for key in keys {
        let Some(inline) = api.inlines.get_mut(key) else {
            continue;
        };
        let (mut pending, mut used) = (Vec::from_iter(words(&inline.body)), BTreeMap::new());
        while let Some(word) = pending.pop() {
            if let Some(found) = definitions.get(word).filter(|_| !used.contains_key(word)) {
                let digest = crate::sys::text::sha256(tokens(found).join(" "));
                used.insert(word, format!("{word}:{}", &digest[..8]));
                pending.extend(words(&found.body));
            }
        }
        inline.uses = Vec::from_iter(used.into_values()).join(" ");
    }
}

/// With the parameters numbered.
fn tokens(definition: &Macro) -> Vec<String> {
    let parameters = definition.parameters.as_deref().unwrap_or_default();
    let numbered = |token: String| {
        let number = parameters.iter().position(|it| *it == token);
        number.map_or(token, |it| format!("${it}"))
    };
    lex(&definition.body).into_iter().map(numbered).collect()
}

/// Source as tokens, with one spelling for each number.
pub fn lex(source: &str) -> Vec<String> {
    let (mut rest, mut tokens) = (source.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let is_part = |c: char| is_word_char(c) || c == '.' && first.is_ascii_digit();
        let length = match first {
            '"' => string_length(rest),
            _ if is_word_char(first) => rest.find(|c| !is_part(c)).unwrap_or(rest.len()),
            _ if rest.starts_with("->") => 2,
            _ => first.len_utf8(),
        };
        tokens.push(canonical_token(&rest[..length]));
        rest = rest[length..].trim_start();
    }
    tokens
}
