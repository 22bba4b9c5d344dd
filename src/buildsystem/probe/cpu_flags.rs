//! Keeps a library to Debian's oldest processor, where upstream compiles all of it for a later one.

use super::findings::List;
use super::switches::{Choice, spelled};
use super::trial::Trial;
use super::{pattern, text_of};
use crate::sys::text::{distinct, some_of};

const RAISING: &str = r"^-m(s?sse[34]|avx|fma|f16c|bmi|popcnt|lzcnt|movbe|aes|pclmul|sha|adx|amx|xop|cx16|arch=|cpu=)";
const BASELINES: &str = r"=(native|x86-64|k8|generic|i[3-6]86|armv8-a(\+simd|\+fp)*|armv[4-7].*)$";
/// Of a switch for all such code.
const ANY_SET: &str =
    r"(?i)(^|[_-])(simd|intrinsics|vectori[sz]e|s?sse[34]?|avx|fma|f16c|bmi|popcnt|sve)";
const REASON: &str = "it compiles the whole library for later processors than Debian's oldest";

/// The flags for later processors that each of these commands has.
pub fn common<'a, Words: Iterator<Item = &'a str>>(
    commands: impl Iterator<Item = Words>,
) -> Vec<String> {
    let (raising, baselines) = (pattern(RAISING), pattern(BASELINES));
    let own = commands
        .map(|words| distinct(words.filter(|it| raising.is_match(it) && !baselines.is_match(it))));
    let common = own.reduce(|all, next| all.into_iter().filter(|it| next.contains(it)).collect());
    common.into_iter().flatten().map(str::to_owned).collect()
}

/// Whether a library is named after an instruction set, and so is one of several.
pub fn is_variant(name: &str) -> bool {
    pattern(r"(?i)avx|sse[34]|sve|haswell|skylake").is_match(name)
}

fn letters(text: &str) -> String {
    text.to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

/// Turns off the switches that bring these flags, or else takes the flags out. Tells whether anything changed.
pub fn lower(trial: &mut Trial, flags: &[String]) -> bool {
    // An adopted packaging is to build what it always has.
    if flags.is_empty() || trial.found.dh_args.is_some() {
        return false;
    }
    let (found, guesses) = (&mut trial.found, &mut trial.guesses);
    let in_vain = guesses.last().filter(|it| it.1 == flags);
    let is_undone = in_vain.is_some_and(|it| found.settings.options.shift_remove(&it.0).is_some());
    let sets = Vec::from_iter(flags.iter().map(|it| {
        letters(
            it.rsplit('=')
                .next()
                .unwrap_or_default()
                .trim_start_matches("-m"),
        )
    }));
    let is_negated = |it: &Choice| {
        pattern(r"(?i)(^|[_-])(no|disable|without|portable)([_-]|$)").is_match(&it.name)
    };
    let is_on = |it: &&Choice| it.state == Some(!is_negated(it)) && !found.settings.has(&it.name);
    let is_named = |it: &&Choice| {
        sets.iter().any(|set| letters(&it.name).ends_with(set))
            || flags.iter().any(|flag| it.help.contains(flag))
    };
    let is_general = |it: &&Choice| {
        pattern(ANY_SET).is_match(&it.name)
            || pattern(ANY_SET).is_match(&it.help.replace(' ', "_"))
            || letters(&it.name).ends_with("portable")
    };
    let switches = found.choices.iter().filter(is_on);
    let mut chosen = Vec::from_iter(switches.clone().filter(is_named).cloned());
    if chosen.is_empty() {
        let mut general = switches.filter(is_general);
        chosen.extend(
            general
                .find(|it| guesses.iter().all(|guess| guess.0 != it.name))
                .cloned(),
        );
        guesses.extend(chosen.iter().map(|it| (it.name.clone(), flags.to_vec())));
    }
    for switch in &chosen {
        let state = is_negated(switch);
        found.settings.propose(
            &switch.name,
            switch
                .words
                .map_or(spelled(state), |it| it[usize::from(state)]),
            REASON,
        );
    }
    let flags = Vec::from_iter(
        flags
            .iter()
            .filter(|it| !found.settings.list(List::DropFlags).contains(it))
            .cloned(),
    );
    if !chosen.is_empty() || flags.is_empty() {
        return is_undone || !chosen.is_empty();
    }
    let (is_code, of_intrinsics) = (
        pattern(r"\.(c|cc|cpp|cxx|h|hh|hpp)$"),
        pattern(r"intrin\.h|arm_(sve|acle|neon)\.h"),
    );
    let source = trial.path("source");
    let needs_them = trial
        .sources
        .iter()
        .any(|it| is_code.is_match(it) && of_intrinsics.is_match(&text_of(source.join(it))));
    let lead = format!(
        "upstream compiles the whole library with {}, and has no switch for that",
        some_of(&flags)
    );
    let note = match needs_them {
        true => format!(
            "{lead}: take them out with `drop-flags` if its code allows, or declare a `cpu-baseline`"
        ),
        false => format!("{lead}: `drop-flags` takes them out"),
    };
    if !trial.found.review.contains(&note) {
        trial.found.note(note);
    }
    !needs_them && !trial.found.settings.add(List::DropFlags, flags).is_empty() || is_undone
}
