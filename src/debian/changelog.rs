//! The newest entry of debian/changelog, which is only ever read.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub source: String,
    pub version: String,
    pub distribution: String,
    pub maintainer: String,
    pub date: String,
}

pub fn newest(changelog: &str) -> Option<Entry> {
    let heading = changelog.lines().find(|line| !line.trim().is_empty())?;
    let (source, rest) = heading.split_once(" (")?;
    let (version, rest) = rest.split_once(')')?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".+-~:".contains(c);
    if !version.chars().all(is_allowed) || version.parse::<debversion::Version>().is_err() {
        return None;
    }
    let trailer = changelog.lines().find_map(|it| it.strip_prefix(" -- "))?;
    let (maintainer, date) = trailer.split_once(">  ")?;
    Some(Entry {
        source: source.to_owned(),
        version: version.to_owned(),
        distribution: rest.split_once(';')?.0.trim().to_owned(),
        maintainer: format!("{maintainer}>"),
        date: date.trim().to_owned(),
    })
}

/// A Debian version without its epoch and revision.
pub fn upstream_version(version: &str) -> &str {
    let version = version.split_once(':').map_or(version, |(_, rest)| rest);
    version.rsplit_once('-').map_or(version, |(rest, _)| rest)
}
