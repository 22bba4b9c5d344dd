//! The source of a suite: one of the host's own, with all its options, so that apt checks
//! signatures and dates as it does for the host.

use std::collections::BTreeSet;
use std::path::Path;

use deb822_fast::Deb822;

use crate::debian::suite;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::sha256;

const MAX_BYTES: u64 = 1 << 20;

/// One suite of one of the host's sources.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// `FILE:NUMBER`, of a line or a stanza.
    place: String,
    suite: String,
    uri: String,
}

fn entries(arguments: &[&str]) -> Result<BTreeSet<Entry>> {
    let format = "$(SOURCESENTRY)\t$(RELEASE)\t$(REPO_URI)";
    let listing = cmd!("apt-get indextargets -oDir::State::status=/dev/null --format {format} 'Identifier: Packages' {arguments...}").read()?;
    let entry = |line: &str| {
        let mut cells = line.split('\t').map(str::to_owned);
        Some(Entry {
            place: cells.next()?,
            suite: cells.next()?,
            uri: cells.next()?,
        })
    };
    Ok(listing.lines().filter_map(entry).collect())
}

pub struct Sources(BTreeSet<Entry>);

impl Sources {
    pub fn of_host() -> Result<Self> {
        entries(&["--no-release-info", "-oDir::State::Lists=/nonexistent"]).map(Self)
    }

    /// Changes with all that decides what apt fetches and trusts.
    pub fn fingerprint(&self) -> Result<String> {
        let stanzas = Vec::from_iter(self.0.iter().map(|it| stanza(&it.place).ok()));
        let settings = cmd!("apt-config dump").read()?;
        Ok(sha256(format!("{:?}", (stanzas, settings, mirror())))[..12].to_owned())
    }

    /// As a deb822 file: the host's sources of that suite, or else its Debian mirror.
    pub fn of_suite(&self, suite: &str) -> Result<String> {
        let named = |suite: &str| Vec::from_iter(self.0.iter().filter(|it| it.suite == suite));
        let mut chosen = named(suite);
        let debian;
        if chosen.is_empty() || mirror().is_some() {
            debian = entries(&["Origin: Debian", "Label: Debian"])?;
            // Before the host's first `apt-get update`, no source has an origin.
            let own = named(&suite::of_this_machine()).into_iter();
            chosen = debian.iter().chain(own).take(1).collect();
        }
        let head = |uri: &str| format!("Types: deb\nURIs: {uri}\nSuites: {suite}\n");
        let mut text = String::new();
        for entry in chosen {
            text += &head(&mirror().unwrap_or(entry.uri.clone()));
            text += &(stanza(&entry.place)? + "\n");
        }
        match mirror() {
            _ if !text.is_empty() => Ok(text),
            Some(uri) => Ok(head(&uri) + "Components: main\n"),
            _ => Err(Error::host("this host's apt has no Debian mirror")
                .hint("run `apt-get update`, or name one in DEBFLAVOR_MIRROR")),
        }
    }
}

fn mirror() -> Option<String> {
    let named = std::env::var("DEBFLAVOR_MIRROR").ok();
    named.filter(|it| !it.is_empty())
}

/// The components and options of a source, as deb822 fields.
fn stanza(place: &str) -> Result<String> {
    let (file, number) = place.rsplit_once(':').unwrap_or((place, "1"));
    let text = files::read_text(Path::new(file), MAX_BYTES)?;
    let index = number.parse().unwrap_or(1usize).saturating_sub(1);
    let fields = match file.ends_with(".sources") {
        true => stanza_fields(&text, index)
            .map_err(|cause| Error::input(format!("{file} is malformed: {cause}")))?,
        false => line_fields(text.lines().nth(index).unwrap_or_default()),
    };
    let is_replaced = |name: &str| {
        let name = name.to_lowercase();
        ["types", "uris", "suites", "target", "targets"].contains(&name.as_str())
            || name.starts_with("arch")
    };
    let kept = fields.iter().filter(|it| !is_replaced(&it.0));
    let lines = kept.map(|(name, value)| format!("{name}:{value}\n"));
    Ok(lines.collect())
}

/// Each value keeps its line breaks, since it may be a key.
fn stanza_fields(text: &str, index: usize) -> Result<Vec<(String, String)>, deb822_fast::Error> {
    // apt ends a stanza at a line of spaces, too.
    let text = String::from_iter(text.lines().flat_map(|it| [it.trim_end(), "\n"]));
    let stanza = text.parse::<Deb822>()?.into_iter().nth(index);
    let folded = |(name, value): (String, String)| {
        let indented = format!(" {value}").replace('\n', "\n ");
        (name, indented.replace(" \n", "\n"))
    };
    Ok(stanza.into_iter().flatten().map(folded).collect())
}

/// Of `deb [OPTIONS] URI SUITE COMPONENTS`.
fn line_fields(line: &str) -> Vec<(String, String)> {
    let line = line.split('#').next().unwrap_or_default().trim();
    let rest = line.strip_prefix("deb").unwrap_or(line).trim_start();
    let options = rest.strip_prefix('[').and_then(|it| it.split_once(']'));
    let (options, rest) = options.unwrap_or(("", rest));
    let words = options.split_whitespace();
    let options = words.filter_map(|it| it.split_once('='));
    let components = Vec::from_iter(rest.split_whitespace().skip(2)).join(",");
    let fields = options.chain([("Components", components.as_str())]);
    let spaced = |value: &str| format!(" {}", value.replace(',', " "));
    Vec::from_iter(fields.map(|(name, value)| (name.to_owned(), spaced(value))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(fields: Vec<(String, String)>) -> String {
        String::from_iter(fields.iter().map(|it| format!("{}:{}|", it.0, it.1)))
    }

    #[test]
    fn options_survive_in_both_styles() {
        let line = "deb [ signed-by=/a.gpg,/b.gpg check-date=yes ] file:/x one main contrib # why";
        assert_eq!(
            text(line_fields(line)),
            "signed-by: /a.gpg /b.gpg|check-date: yes|Components: main contrib|"
        );
        let file = "# note\n\nURIs: a\n\n\n# note\nURIs: b\nSigned-By:\n KEY: x\n .\n END\n";
        assert_eq!(
            text(stanza_fields(file, 1).unwrap()),
            "URIs: b|Signed-By:\n KEY: x\n .\n END|"
        );
    }
}
