//! The CMake code that runs inside upstream's project, as `CMAKE_PROJECT_INCLUDE`.

pub const HELPER: &str = include_str!("libraries.cmake");

/// The calls of the CMake helper that come before upstream's own commands.
pub fn prelude(forced: &[String], dropped: &[String], left_out: &[String]) -> String {
    let calls = [
        ("force_shared", forced),
        ("drop_flags", dropped),
        ("leave_out", left_out),
    ];
    let calls = calls.into_iter().filter(|(_, words)| !words.is_empty());
    calls
        .map(|(name, words)| format!("flavor_{name}({})\n", words.join(" ")))
        .collect()
}

/// A whole hook for a trial build.
pub fn for_trial(forced: &[String], dropped: &[String], left_out: &[String]) -> String {
    format!(
        "include_guard(GLOBAL)\n{HELPER}{}",
        prelude(forced, dropped, left_out)
    )
}
