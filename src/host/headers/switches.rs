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
                if block
                    .flat_map(|it| words(it.0))
                    .any(|word| exports.contains(word))
                {
                    switches.insert(format!("-D{name}"));
                }
            }
        }
    }
    switches
}

/// If a header seems to declare any of the `missing` functions, the macros that guard them.
pub fn around(source: &Source, missing: &HashSet<&str>) -> Option<BTreeSet<String>> {
    if !missing.iter().any(|it| source.text.words.contains(*it)) {
        return None;
    }
    let mut switches = None;
    for (line, number) in source.text.lines(1, u32::MAX) {
        let is_code = !line.trim_start().starts_with('#');
        let guards = || source.text.guards_at(number);
        if is_code
            && words(line).any(|it| missing.contains(it))
            && !guards().any(names::is_internal)
        {
            // The compiler's own macros tell of the platform, and `0` is none.
            let open = guards()
                .filter(|it| it.starts_with(char::is_alphabetic) || it.contains("LARGEFILE"));
            switches
                .get_or_insert_with(BTreeSet::new)
                .extend(open.map(str::to_owned));
        }
    }
    switches
}
