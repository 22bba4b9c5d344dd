//! Machine-readable copyright files: the first one, and the paragraphs of what we add to a source.

pub mod license;
pub mod survey;

use deb822_fast::Paragraph;

use self::license::Expression;
use self::survey::{Survey, holder};
use super::control::Stanza;
use crate::sys::text::distinct;

/// Files under one licence, with what their licence files say.
#[derive(Clone, Debug, Default)]
pub struct Work {
    pub files: String,
    /// An SPDX expression. Without one, the texts tell.
    pub license: Option<String>,
    pub authors: Vec<String>,
    pub texts: Vec<String>,
}

impl Work {
    fn expression(&self) -> Expression {
        let declared = self.license.clone();
        let spdx = declared.or_else(|| license::tagged(&self.texts));
        Expression::parse(spdx.as_deref().unwrap_or("other"))
    }

    fn stanza(&self, fallback_holder: &str) -> String {
        let lines = self.texts.iter().flat_map(|it| it.lines());
        let notices = distinct(lines.filter_map(|it| holder(it, true))).join("\n");
        let witnesses = [&notices, &self.authors.join("\n"), fallback_holder];
        let holders = witnesses.into_iter().find(|it| !it.is_empty());
        files_stanza(&self.files, holders.unwrap_or_default(), &self.expression())
    }
}

fn files_stanza(files: &str, holders: &str, license: &Expression) -> String {
    let mut stanza = Stanza::default();
    stanza.set("Files", files);
    stanza.set("Copyright", holders);
    stanza.set("License", &license.text);
    format!("\n{}", stanza.text())
}

fn license_stanza(name: &str, text: &str) -> String {
    let is_unprintable = |c: char| c.is_control() && c != '\n';
    let text = text.replace('\t', "    ").replace(is_unprintable, "");
    let (mut stanza, lines) = (Stanza::default(), format!("{name}\n{}", text.trim()));
    stanza.set("License", lines.replace("\n.", "\n ."));
    format!("\n{}", stanza.text())
}

/// A paragraph for each licence that the survey has found, and one for the packaging.
pub fn first(name: &str, homepage: Option<&str>, survey: &Survey, packager: &str) -> String {
    let mut head = Stanza::default();
    let format = "https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/";
    head.set("Format", format);
    head.set("Upstream-Name", name);
    head.set("Source", homepage.unwrap_or_default());
    let (works, anybody) = (survey.works(), format!("the {name} authors"));
    let stanza = |it: &Work| {
        let holders = Some(it.authors.join("\n")).filter(|it| !it.is_empty());
        files_stanza(
            &it.files,
            holders.as_ref().unwrap_or(&anybody),
            &it.expression(),
        )
    };
    let packaging = files_stanza("debian/*", packager, &works[0].expression());
    with_licenses(
        head.text() + &String::from_iter(works.iter().map(stanza)) + &packaging,
        &works,
    )
}

/// A copyright file that covers just these works under a folder. It is the same on every host.
pub fn extended(copyright: &str, folder: &str, works: &[Work]) -> String {
    let patterns = paragraphs(copyright)
        .into_iter()
        .filter_map(|it| it.field("Files"));
    let earlier = patterns
        .filter(|it| it.starts_with(&format!("{folder}/")) && !it.contains(char::is_whitespace));
    let own = earlier.fold(copyright.to_owned(), |text, files| without(&text, &files));
    let stanzas = String::from_iter(works.iter().map(|it| it.stanza("its authors")));
    with_licenses(format!("{}\n{stanzas}", own.trim_end()), works)
}

fn with_licenses(mut copyright: String, works: &[Work]) -> String {
    let (known, names) = (paragraphs(&copyright), |it: &Work| it.expression().names);
    for name in distinct(works.iter().flat_map(names)) {
        if !known.iter().any(|it| it.defines(&name)) {
            let users = works.iter().filter(|it| names(it).contains(&name));
            let texts = Vec::from_iter(users.map(|it| &it.texts[..]));
            copyright += &license_stanza(&name, &license::text(&name, &texts));
        }
    }
    copyright
}

/// A paragraph just as it is written, with the blank lines before it.
struct Written(String);

impl Written {
    fn field(&self, name: &str) -> Option<String> {
        let paragraph: Paragraph = self.0.trim().parse().ok()?;
        Some(paragraph.get(name)?.trim().to_owned())
    }

    fn licenses(&self) -> Vec<String> {
        let field = self.field("License").unwrap_or_default();
        license::names(field.lines().next().unwrap_or_default())
    }

    fn is_standalone(&self) -> bool {
        self.field("Files").or(self.field("Format")).is_none()
    }

    fn names(&self, license: &str) -> bool {
        let names = self.licenses();
        names.iter().any(|it| it.eq_ignore_ascii_case(license))
    }

    fn defines(&self, license: &str) -> bool {
        self.is_standalone() && self.names(license)
    }

    fn covers(&self, files: &str) -> bool {
        let own = self.field("Files").unwrap_or_default();
        own.split_whitespace().eq(files.split_whitespace())
    }
}

fn paragraphs(text: &str) -> Vec<Written> {
    let (mut all, mut open) = (Vec::new(), String::new());
    for line in text.split_inclusive('\n') {
        if line.trim().is_empty() && !open.trim().is_empty() {
            all.push(Written(std::mem::take(&mut open)));
        }
        open += line;
    }
    all.push(Written(open));
    all
}

/// Leaves a file that is not machine-readable as it is.
fn edited(text: &str, edit: impl FnOnce(&mut Vec<Written>)) -> String {
    let mut all = paragraphs(text);
    let is_comment = |it: &Written| it.0.trim().lines().all(|it| it.starts_with('#'));
    let head = all.iter().find(|it| !is_comment(it));
    if head.is_some_and(|it| it.field("Format").is_some()) {
        edit(&mut all);
    }
    all.into_iter().map(|it| it.0).collect()
}

/// Puts a stanza after the last paragraph that has one of these fields.
fn insert(all: &mut Vec<Written>, after: &[&str], stanza: String) {
    let has_one = |it: &Written| after.iter().any(|name| it.field(name).is_some());
    let last = all.iter().rposition(has_one).unwrap_or_default();
    if !all[last].0.ends_with('\n') {
        all[last].0.push('\n');
    }
    all.insert(last + 1, Written(stanza));
}

/// Gives `files` one paragraph, which wins over all others, and its licence one if it has none.
/// Of several licences, those that Debian keeps are referred to, and `license_text` is the others'.
pub fn credit(text: &str, files: &str, holder: &str, license: &str, license_text: &str) -> String {
    edited(text, |all| {
        let license = Expression::parse(license);
        all.retain(|it| !it.covers(files));
        let stanza = files_stanza(files, holder, &license);
        insert(all, &["Format", "Files"], stanza);
        for name in &license.names {
            if !all.iter().any(|it| it.defines(name)) {
                let common = license::reference(name).filter(|_| license.names.len() > 1);
                let stanza = license_stanza(name, common.as_deref().unwrap_or(license_text));
                insert(all, &["License"], stanza);
            }
        }
    })
}

/// Takes out the paragraph of `files`, and those of its licences that nothing else uses.
pub fn without(text: &str, files: &str) -> String {
    edited(text, |all| {
        let gone = Vec::from_iter(all.extract_if(.., |it| it.covers(files)));
        for name in gone.iter().flat_map(Written::licenses) {
            if !all.iter().any(|it| !it.is_standalone() && it.names(&name)) {
                all.retain(|it| !it.defines(&name));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_crate_is_credited_and_each_licence_given_once() {
        let work = |files: &str, license: Option<&str>| Work {
            files: files.to_owned(),
            license: license.map(str::to_owned),
            authors: vec!["Ann".to_owned()],
            texts: vec![format!("Terms of {files}")],
        };
        let works = [work("a", Some("Own OR Apache-2.0")), work("b", None)];
        let own = "Format: x\n\nLicense: Apache-2.0\n known\n";
        let added = "\nFiles: a\nCopyright: Ann\nLicense: Own or Apache-2.0\n\
                     \nFiles: b\nCopyright: Ann\nLicense: other\n\
                     \nLicense: Own\n Terms of a\n\nLicense: other\n Terms of b\n";
        assert_eq!(extended(own, "vendored", &works), format!("{own}{added}"));
        let works = [work("vendored/a/*", Some("Zlib"))];
        let once = extended(own, "vendored", &works);
        assert_eq!(extended(&once, "vendored", &works), once);
    }

    #[test]
    fn a_credit_comes_and_goes_without_a_trace() {
        let head = "# Mine\n\nFormat: x\n\n\nFiles:  *\nCopyright: me\n# why\nLicense: Zlib\n";
        let tail = " \nLicense: Zlib\n a\n .\n b\n";
        let own = format!("{head}{tail}\n");
        for (license, added) in [("MIT", "\nLicense: MIT\n c\n .\n d\n"), ("Zlib", "")] {
            let add = |text: &str| credit(text, "debian/x/*", "us", license, "c\n\nd\n");
            let files = format!("\nFiles: debian/x/*\nCopyright: us\nLicense: {license}\n");
            assert_eq!(add(&own), format!("{head}{files}{tail}{added}\n"));
            assert_eq!(add(&add(&own)), add(&own));
            assert_eq!(without(&add(&own), "debian/x/*"), own);
            let prose = "All is free.\n\nFiles: debian/x/*\n";
            assert_eq!([add(prose), without(prose, "debian/x/*")], [prose; 2]);
        }
    }
}
