//! Macros that a program must define to see declarations of what the library exports.

use std::collections::{BTreeSet, HashSet};

use super::unit::Source;
use crate::abi::{names, words};

/// Opens experimental blocks whose functions the library exports, since those have shipped.
pub fn experimental(sources: &[Source], exports: &BTreeSet<String>) -> BTreeSet<String> {
    let macros = sources.iter().flat_map(|source| &source.text.macros);
    let defined: HashSet<&str> = macros.map(|it| it.name.as_str()).collect();
    let mut switches = BTreeSet::new();
    for source in sources.iter().filter(|source| source.is_public) {
        for (name, lines) in &source.text.guards {
            if names::is_experimental(name) && !defined.contains(name.as_str()) {
                let block = source.text.lines(*lines.start(), *lines.end());
                let mut words = block.flat_map(|it| words(it.0));
                if words.any(|word| exports.contains(word)) {
                    switches.insert(format!("-D{name}"));
                }
            }
        }
    }
    switches
}

/// If a header seems to declare any of the `missing` functions, the macros that guard them.
pub fn around(source: &Source, missing: &HashSet<&str>) -> Option<BTreeSet<String>> {
    if !missing.iter().any(|it| source.has_word(it)) {
        return None;
    }
    let mut switches = None;
    for (line, number) in source.text.lines(1, u32::MAX) {
        let is_code = !line.trim_start().starts_with('#');
        let guards = || source.text.guards_at(number);
        let is_named = is_code && words(line).any(|it| missing.contains(it));
        if is_named && !guards().any(names::is_internal) {
            // The compiler's own macros tell of the platform, and `0` is none.
            let open = guards().filter(|it| {
                it.starts_with(char::is_alphabetic)
                    || it.contains("LARGEFILE")
                    || *it == "_REENTRANT"
                    || it.ends_with("_SOURCE")
            });
            let known = switches.get_or_insert_with(BTreeSet::new);
            known.extend(open.map(str::to_owned));
        }
    }
    switches
}

/// Whether a header of the tree defines each macro that an `#error` asks for.
fn demands(sources: &[Source]) -> impl Iterator<Item = Vec<(&String, bool)>> {
    let macros = sources.iter().flat_map(|source| &source.text.macros);
    let defined: HashSet<&String> = macros.map(|it| &it.name).collect();
    let public = sources.iter().filter(|it| it.is_public);
    let choices = public.flat_map(|it| &it.text.demanded);
    choices.map(move |choice| choice.iter().map(|it| (it, defined.contains(it))).collect())
}

/// Flags for what each program must define, as to say that it knows an API to be unstable.
pub fn demanded(sources: &[Source]) -> BTreeSet<String> {
    let is_consent = |name: &str| {
        let parts = names::parts(name);
        parts.len() > 2
            && !name.starts_with('_')
            && (names::is_experimental(name) || names::has_any(&parts, "api"))
    };
    let open = demands(sources).filter(|choice| choice.iter().all(|it| !it.1));
    let consents = open.filter_map(|choice| choice.into_iter().find(|it| is_consent(it.0)));
    consents.map(|it| format!("-D{}", it.0)).collect()
}

/// Lines that define what umbrellas define while they include their parts.
pub fn of_umbrellas(sources: &[Source]) -> String {
    let macros = demands(sources).filter_map(|choice| Some(choice.iter().find(|it| it.1)?.0));
    let define = |name| format!("#ifndef {name}\n#define {name} 1\n#endif\n");
    String::from_iter(BTreeSet::from_iter(macros).into_iter().map(define))
}
