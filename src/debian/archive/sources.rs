//! The source of a suite: one of the host's own, with all its options, so that apt checks
//! signatures and dates as it does for the host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use deb822_fast::Deb822;

use crate::debian::control::Stanza;
use crate::debian::roots;
use crate::debian::suite::{self, DEBIAN, Suite, Vendor};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::{distinct, sha256};

const MIRROR: &str = "MIRROR";
const KEYRING: &str = "KEYRING";
const MAX_BYTES: u64 = 1 << 20;

/// One suite of one of the host's sources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    pub fn fingerprint(&self, vendor: &Vendor) -> Result<String> {
        let stanzas = Vec::from_iter(self.0.iter().map(|it| stanza(&it.place).ok()));
        let settings = cmd!("apt-config dump").read()?;
        let chosen = [MIRROR, KEYRING].map(|it| setting(vendor, it));
        Ok(sha256(format!("{:?}", (stanzas, settings, chosen)))[..12].to_owned())
    }

    pub fn has_suite(&self, suite: &str) -> bool {
        self.0.iter().any(|it| it.suite == suite)
    }

    pub fn has(&self, uri: &str, suite: &str) -> bool {
        let is_at = |it: &Entry| it.uri.trim_end_matches('/') == uri.trim_end_matches('/');
        self.0.iter().any(|it| it.suite == suite && is_at(it))
    }

    /// As a deb822 file: all of them, with these further components on the vendor's.
    pub fn all(&self, vendor: &Vendor, further: &[String]) -> Result<String> {
        let own = of_origin(vendor, &[])?;
        let stanza = |it: &Entry| {
            it.stanza(
                &it.uri,
                &it.suite,
                if own.contains(it) { further } else { &[] },
            )
        };
        self.0.iter().map(stanza).collect()
    }

    /// The source of the host's that leads to a suite's vendor.
    fn of_vendor(&self, suite: &Suite) -> Result<Option<Entry>> {
        let vendor = &suite.vendor;
        let named = |name: &str| self.0.iter().find(|it| it.suite == name).cloned();
        let Some(origin) = &vendor.origin else {
            return match named(&suite.series) {
                None if vendor.name.is_empty() => self.of_vendor(&suite::named("sid")),
                found => Ok(found),
            };
        };
        let own = of_origin(vendor, &[&format!("Label: {origin}")])?.into_iter();
        // Before the host's first `apt-get update`, no source has an origin.
        let host = suite::named(&suite::of_this_machine());
        let hosts =
            named(&host.name).filter(|_| [&vendor.name, ""].contains(&host.vendor.name.as_str()));
        Ok(own.min_by_key(|it| it.suite != suite.series).or(hosts))
    }

    /// The mirror that the user or the host's apt names for a suite.
    pub fn mirror(&self, suite: &Suite) -> Result<Option<String>> {
        Ok(setting(&suite.vendor, MIRROR).or(self.of_vendor(suite)?.map(|it| it.uri)))
    }

    /// As a deb822 file: the host's sources of `name`, or else its vendor's mirror, with these further components.
    pub fn of_suite(&self, suite: &Suite, name: &str, further: &[String]) -> Result<String> {
        let (vendor, chosen) = (&suite.vendor, setting(&suite.vendor, MIRROR));
        let entry = self.of_vendor(suite)?;
        let mirror = chosen.clone().or(entry.as_ref().map(|it| it.uri.clone()));
        let entry = entry.filter(|_| setting(vendor, KEYRING).is_none());
        let named = self
            .0
            .iter()
            .filter(|it| it.suite == name && chosen.is_none());
        let mut text = String::new();
        for own in named {
            let is_vendors = entry.as_ref().is_some_and(|it| it.uri == own.uri);
            text += &own.stanza(&own.uri, name, if is_vendors { further } else { &[] })?;
        }
        if !text.is_empty() {
            return Ok(text);
        }
        let uri = mirror.or_else(|| roots::mirror_in(suite));
        let uri = uri.ok_or_else(|| no_mirror(vendor))?;
        if let Some(entry) = entry {
            return entry.stanza(&uri, name, further);
        }
        let mut rest = Stanza::default();
        rest.set(
            "Components",
            [&vendor.components, further].concat().join(" "),
        );
        if let Some(path) = keyring(vendor)? {
            rest.set("Signed-By", super::key::armoured(&path)?);
        }
        Ok(head(&uri, name) + &rest.text() + "\n")
    }
}

impl Entry {
    /// Its options and components, for another address and suite.
    fn stanza(&self, uri: &str, suite: &str, further: &[String]) -> Result<String> {
        let extended = |line: &str| match line.split_once(':') {
            Some((name, own)) if name.eq_ignore_ascii_case("Components") => {
                let all = distinct(
                    own.split_whitespace()
                        .chain(further.iter().map(String::as_str)),
                );
                format!("{name}: {}\n", all.join(" "))
            }
            _ => format!("{line}\n"),
        };
        Ok(
            head(uri, suite)
                + &String::from_iter(stanza(&self.place)?.lines().map(extended))
                + "\n",
        )
    }
}

fn head(uri: &str, suite: &str) -> String {
    format!("Types: deb\nURIs: {uri}\nSuites: {suite}\n")
}

fn of_origin(vendor: &Vendor, conditions: &[&str]) -> Result<BTreeSet<Entry>> {
    match &vendor.origin {
        Some(origin) => entries(&[&[format!("Origin: {origin}").as_str()], conditions].concat()),
        None => Ok(BTreeSet::new()),
    }
}

/// The host's mirror of Debian's security updates.
pub fn security_mirror() -> Result<Option<String>> {
    let found = entries(&["Origin: Debian", "Label: Debian-Security"])?;
    Ok(found.into_iter().next().map(|it| it.uri))
}

fn variable(vendor: &Vendor, what: &str) -> String {
    match vendor.name.as_str() {
        DEBIAN | "" => format!("DEBFLAVOR_{what}"),
        name => format!("DEBFLAVOR_{}_{what}", name.to_uppercase().replace('-', "_")),
    }
}

fn setting(vendor: &Vendor, what: &str) -> Option<String> {
    let named = std::env::var(variable(vendor, what)).ok();
    named.filter(|it| !it.is_empty())
}

pub fn no_mirror(vendor: &Vendor) -> Error {
    let name = vendor.origin.as_ref().unwrap_or(&vendor.name);
    let name = if name.is_empty() { "Debian" } else { name };
    let hint = format!(
        "run `apt-get update`, or name one in {}",
        variable(vendor, MIRROR)
    );
    Error::host(format!("this host's apt has no {name} mirror")).hint(hint)
}

/// The keys of a vendor's archive. With none, those that the host's apt trusts serve.
pub fn keyring(vendor: &Vendor) -> Result<Option<PathBuf>> {
    let (name, chosen) = (&vendor.name, setting(vendor, KEYRING));
    if chosen.is_none() && [DEBIAN, ""].contains(&name.as_str()) {
        return Ok(None);
    }
    let path = chosen.unwrap_or(format!("/usr/share/keyrings/{name}-archive-keyring.gpg"));
    let found = Path::new(&path).canonicalize().map_err(|_| {
        let hint = format!(
            "install {name}-keyring, or name the file in {}",
            variable(vendor, KEYRING)
        );
        Error::host(format!(
            "this host lacks {path}, the keyring of {name}'s archive"
        ))
        .hint(hint)
    });
    found.map(Some)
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
