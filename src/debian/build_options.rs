//! What the user asks of a build in `DEB_BUILD_OPTIONS`.

use crate::sys::system;

fn words() -> Vec<String> {
    let text = std::env::var("DEB_BUILD_OPTIONS").unwrap_or_default();
    text.split_whitespace().map(str::to_owned).collect()
}

pub fn is_nocheck() -> bool {
    words().iter().any(|it| it == "nocheck")
}

/// As `parallel=N` says, or else one for each core.
pub fn jobs() -> usize {
    let asked = words()
        .into_iter()
        .rev()
        .find_map(|it| it.strip_prefix("parallel=")?.parse().ok());
    asked.filter(|it| *it > 0).unwrap_or_else(system::cores)
}

/// The variable's value, with the number of jobs in it.
pub fn with_jobs() -> String {
    let others = words()
        .into_iter()
        .filter(|it| !it.starts_with("parallel="));
    Vec::from_iter(others.chain([format!("parallel={}", jobs())])).join(" ")
}

/// The variable's value, with `nocheck` in it.
pub fn with_nocheck() -> String {
    Vec::from_iter(
        words()
            .into_iter()
            .chain((!is_nocheck()).then(|| "nocheck".to_owned())),
    )
    .join(" ")
}
