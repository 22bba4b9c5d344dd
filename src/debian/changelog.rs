//! The entries of debian/changelog, which is only ever read.

use debian_changelog::ChangeLog;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub source: String,
    pub version: String,
    pub distribution: String,
    /// Whoever signed it.
    pub signer: Option<String>,
}

/// Stands for `+`, which dpkg allows in names and the parser does not.
const PLUS: &str = ".plus-sign.";

/// The parser gets one line at a time: it would take all after a stray line for entries of an old
/// style, and spend its time on the changes.
fn heading(line: &str) -> Option<Entry> {
    line.starts_with(char::is_alphanumeric).then_some(())?;
    let line = line.split_once(';')?.0.replace('+', PLUS) + ";\n";
    let parsed = ChangeLog::parse(&line).to_result().ok()?;
    let header = parsed.iter().next()?.header()?;
    let distributions = header.distributions().filter(|it| !it.is_empty())?;
    Some(Entry {
        source: header.package()?.replace(PLUS, "+"),
        version: line[header.version_range()?].replace(PLUS, "+"),
        distribution: distributions.join(" ").replace(PLUS, "+"),
        signer: None,
    })
}

fn lines(changelog: &str) -> std::str::Lines<'_> {
    changelog.trim_start_matches('\u{feff}').lines()
}

/// The newest first. Like dpkg, it passes over the lines that it does not understand.
pub fn entries(changelog: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for line in lines(changelog) {
        let unsigned = entries.last_mut().filter(|it| it.signer.is_none());
        match line.strip_prefix(" -- ").zip(unsigned) {
            Some((trailer, entry)) => {
                entry.signer = trailer.rfind('>').map(|end| trailer[..=end].to_owned());
            }
            _ => entries.extend(heading(line)),
        }
    }
    entries
}

/// The newest entry, unless the changelog begins with a malformed one, which dpkg refuses too.
pub fn newest(changelog: &str) -> Option<Entry> {
    let end = changelog.match_indices("\n -- ").next().map(|it| it.0 + 1);
    let end = end.and_then(|at| Some(at + changelog[at..].find('\n')?));
    let first = &changelog[..end.unwrap_or(changelog.len())];
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".+-~:".contains(c);
    let entry = entries(first).into_iter().next()?;
    let is_version = entry.version.chars().all(is_allowed)
        && entry.version.parse::<debversion::Version>().is_ok();
    (is_version && !lines(first).next()?.starts_with(" -- ")).then_some(entry)
}

/// A Debian version without its epoch and revision.
pub fn upstream_version(version: &str) -> &str {
    let version = version.split_once(':').map_or(version, |(_, rest)| rest);
    version.rsplit_once('-').map_or(version, |(rest, _)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_names_and_stray_lines_lose_no_entry() {
        let text = "\u{feff}$Id: x $\r\ngtk+3.0 (0:2+ds-1) a+b  c; urgency=low (why)\r\n -- A  B <a@b> 1\r\n\
            Old: x\nbroken (1 sid;\nlibsigc++ (1_0) sid;\n";
        let said = |it: &Entry| {
            let heading = format!("{} {} {}", it.source, it.version, it.distribution);
            format!("{heading} {:?}", it.signer)
        };
        let found = entries(text);
        let expected = [
            r#"gtk+3.0 0:2+ds-1 a+b c Some("A  B <a@b>")"#,
            "libsigc++ 1_0 sid None",
        ];
        assert_eq!(Vec::from_iter(found.iter().map(said)), expected);
        assert_eq!(newest(text).as_ref(), found.first());
        assert_eq!(newest("a (1) sid\n -- A <a@b>  1\nb (1) sid;\n"), None);
    }
}
