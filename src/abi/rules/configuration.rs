//! `configure-result`: macros that record what the build found or chose.

use super::Support;
use crate::abi::api::{Api, Constant};
use crate::abi::names::{has_any, is_in, parts};

const SWITCHES: &str = "have has with use enable enabled support supports supported build \
    available config";

/// For a macro of the new release that had the value `old`.
pub fn support(name: &str, old: &str, new: &Constant, api: &Api) -> Support {
    let is_switch = is_in(old, "-1 0 1") && is_in(&new.value, "-1 0 1");
    let words = parts(name);
    let is_sure = words.iter().take(2).any(|it| it == "have");
    match is_switch {
        true if is_sure || new.is_tested || is_from_configure(&new.origin.header, api) => {
            Support::Shown
        }
        true => Support::of(has_any(&words, SWITCHES), || false),
        false => Support::when(
            old.starts_with('"')
                && is_from_configure(&new.origin.header, api)
                && is_of_host(old)
                && is_of_host(&new.value),
        ),
    }
}

/// A path or some flags, which tell of the machine that built it.
fn is_of_host(text: &str) -> bool {
    text.split([' ', '"', '\''])
        .any(|it| it.starts_with(['/', '-']))
        || text.contains("-linux-")
}

/// Whether a header declares no function, and it or most of its macros are named for switches.
fn is_from_configure(header: &str, api: &Api) -> bool {
    let own = Vec::from_iter(api.constants_in(header).map(|it| parts(it.0)));
    let named = own.iter().filter(|it| has_any(it, SWITCHES)).count();
    let file = header.rsplit('/').next().unwrap_or(header).to_lowercase();
    let mut declarations = api.declarations.values();
    !declarations.any(|it| it.origin.header == header)
        && (file.contains("config") || named * 2 > own.len() && named > 2)
}
