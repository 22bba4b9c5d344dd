//! The entries of debian/changelog, which is only ever read.

use std::sync::LazyLock;

use regex_lite::Regex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub source: String,
    pub version: String,
    pub distribution: String,
    /// Whoever signed it.
    pub signer: Option<String>,
}

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\w[\w+.-]*) \(([^()\s]+)\)((?:\s+[\w+.-]+)+);").expect("the pattern is valid")
});

/// The newest first. Like dpkg, it passes over the lines that it does not understand.
pub fn entries(changelog: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for line in changelog.trim_start_matches('\u{feff}').lines() {
        if let Some(trailer) = line.strip_prefix(" -- ") {
            let signer = trailer.rfind('>').map(|end| trailer[..=end].to_owned());
            if let Some(entry) = entries.last_mut().filter(|it| it.signer.is_none()) {
                entry.signer = signer;
            }
        } else if let Some(parts) = Some(line)
            .filter(|it| !it.starts_with(' '))
            .and_then(|it| HEADING.captures(it))
        {
            entries.push(Entry {
                source: parts[1].to_owned(),
                version: parts[2].to_owned(),
                distribution: crate::sys::text::one_line(&parts[3]),
                signer: None,
            });
        }
    }
    entries
}

/// The newest entry, unless the changelog begins with a malformed one, which dpkg refuses too.
pub fn newest(changelog: &str) -> Option<Entry> {
    let mut before = changelog
        .trim_start_matches('\u{feff}')
        .lines()
        .take_while(|it| !HEADING.is_match(it));
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".+-~:".contains(c);
    let entry = entries(changelog).into_iter().next()?;
    let is_version = entry.version.chars().all(is_allowed)
        && entry.version.parse::<debversion::Version>().is_ok();
    (is_version && !before.any(|it| it.starts_with(" -- "))).then_some(entry)
}

/// A Debian version without its epoch and revision.
pub fn upstream_version(version: &str) -> &str {
    let version = version.split_once(':').map_or(version, |(_, rest)| rest);
    version.rsplit_once('-').map_or(version, |(rest, _)| rest)
}
