//! The public macros of a compiled unit: constants by their values, and code by its tokens.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use clang::EntityKind;

use super::body::canonical_token;
use super::probes::{self, Probe};
use super::text::{Macro, string_length};
use super::unit::Unit;
use crate::abi::api::{Api, Constant, Inline, Origin};
use crate::abi::is_word_char;

/// Adds those of the unit's headers, except for the headers in `done`.
pub fn collect(
    unit: &Unit,
    probes: &[Probe],
    done: &BTreeSet<usize>,
    exports: &BTreeSet<String>,
    api: &mut Api,
) {
    let failed = unit.failed_probe_lines();
    let mut definitions: HashMap<String, (Origin, Option<&Macro>)> = HashMap::new();
    let mut values: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for entity in unit.top_level.iter().copied() {
        match entity.get_kind() {
            EntityKind::MacroDefinition => {
                if let Some((header, origin)) = unit.fresh(entity, done)
                    && let Some(name) = entity.get_name()
                {
                    let macros = &unit.sources[header].text.macros;
                    let found = macros.binary_search_by_key(&origin.line, |it| it.line).ok();
                    let found = found
                        .map(|index| &macros[index])
                        .filter(|it| it.name == name);
                    definitions.insert(name, (origin, found));
                }
            }
            EntityKind::VarDecl => {
                let probe = entity.get_name().and_then(|name| probes::identify(&name));
                let line = entity
                    .get_location()
                    .map(|it| it.get_expansion_location().line);
                if let (Some((index, false)), Some(line)) = (probe, line)
                    && !failed.contains(&line)
                {
                    values
                        .entry(index)
                        .or_default()
                        .extend(probes::value(entity));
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
                origin,
            });
        }
    }
    for (name, (origin, definition)) in definitions {
        let tokens = definition.map(tokens).unwrap_or_default();
        let calls = tokens
            .windows(2)
            .any(|it| it[1] == "(" && exports.contains(&it[0]));
        let reads_field = tokens.iter().any(|it| it == "->");
        let fills_struct =
            tokens.last().is_some_and(|it| it == "}") && !tokens.iter().any(|it| it == ";");
        if calls || reads_field || fills_struct {
            let body = tokens.join(" ");
            api.macros.entry(name).or_insert(Inline { body, origin });
        }
    }
}

/// With the parameters numbered, and one spelling for each number.
fn tokens(definition: &Macro) -> Vec<String> {
    let parameters = definition.parameters.as_deref().unwrap_or_default();
    let (mut rest, mut tokens) = (definition.body.as_str(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let is_part = |c: char| is_word_char(c) || c == '.' && first.is_ascii_digit();
        let length = match first {
            '"' => string_length(rest),
            _ if is_word_char(first) => rest.find(|c| !is_part(c)).unwrap_or(rest.len()),
            _ if rest.starts_with("->") => 2,
            _ => first.len_utf8(),
        };
        let token = &rest[..length];
        tokens.push(match parameters.iter().position(|it| it == token) {
            Some(number) => format!("${number}"),
            None => canonical_token(token),
        });
        rest = rest[length..].trim_start();
    }
    tokens
}
