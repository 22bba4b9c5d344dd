//! An upstream's name, version, description and home, from the best of several witnesses.

use regex_lite::Regex;

use crate::debian::is_package_name;
use crate::profile::resolve::check_text;
use crate::sys::text::one_line;

#[derive(Clone, Debug, Default)]
pub struct About {
    pub name: String,
    pub version: Option<String>,
    pub summary: Option<String>,
    pub description: Option<String>,
    pub homepage: Option<String>,
    /// Its page on a forge.
    pub repository: Option<String>,
    pub license: Option<String>,
}

/// What the tree tells without its build system.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub folder: String,
    /// The name and version in the changelog, or else in the name of the tree's orig tarball.
    pub packaged_as: Option<(String, String)>,
    pub git_remote: Option<String>,
    pub git_tag: Option<String>,
    pub readme: String,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A name as a source package may have it.
pub fn source_name(name: &str) -> Option<String> {
    let plain = name.trim().to_lowercase().replace(
        |c: char| !c.is_ascii_alphanumeric() && !"+.".contains(c),
        "-",
    );
    Some(plain.trim_matches(['-', '.']).to_owned()).filter(|it| is_package_name(it))
}

/// A release's number as Debian sorts it: `v1.2-rc1` is `1.2~rc1`.
pub fn debian_version(text: &str) -> Option<String> {
    let text = text
        .trim()
        .trim_start_matches(|c: char| !c.is_ascii_digit())
        .replace('_', ".");
    let text = pattern(r"(?i)(\d)[.-]?(rc|alpha|beta|pre|dev)")
        .replace(&text, "$1~$2")
        .replace('-', ".");
    Some(text.trim_end_matches('.').to_owned()).filter(|it| check_text("version", it).is_ok())
}

/// Splits `foo-1.2` into a name and a version.
pub fn split_folder(folder: &str) -> (&str, Option<String>) {
    match pattern(r"^(.*?)[-_.][vV]?(\d+(?:[._]\d|$).*)$").captures(folder) {
        Some(parts) => (&folder[..parts[1].len()], debian_version(&parts[2])),
        None => (folder, None),
    }
}

fn letters(name: &str) -> String {
    name.to_lowercase()
        .trim_start_matches("lib")
        .replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

pub fn are_akin(one: &str, other: &str) -> bool {
    let (one, other) = (letters(one), letters(other));
    !one.is_empty() && !other.is_empty() && (one.contains(&other) || other.contains(&one))
}

impl About {
    /// Fills in what the build system left open. `library` is the first library's name.
    pub fn complete(&mut self, around: &Surroundings, library: &str) {
        let (stem, in_folder) = split_folder(&around.folder);
        let is_telling = are_akin(&self.name, stem) || are_akin(&self.name, library);
        let names = [
            is_telling.then_some(self.name.as_str()),
            are_akin(stem, library).then_some(stem),
            Some(library),
            Some(&self.name),
        ];
        let name = names
            .into_iter()
            .flatten()
            .find_map(source_name)
            .unwrap_or_else(|| format!("lib{}", letters(library)));
        let declared = self.version.as_deref().and_then(debian_version);
        // A folder's `1.2.0+ds` or `1.2.1` is more exact than a build's `1.2`.
        let refined = in_folder
            .clone()
            .filter(|it| declared.as_ref().is_some_and(|short| it.starts_with(short)));
        let version = refined
            .or(declared)
            .or(in_folder)
            .or(around.git_tag.as_deref().and_then(debian_version));
        (self.name, self.version) = match around.packaged_as.clone() {
            Some((name, version)) => (name, Some(version)),
            None => (name, version),
        };

        let linked = forge_pages(&around.readme).into_iter().find(|it| {
            letters(super::file_name(it)) == letters(&self.name)
                || letters(super::file_name(it)) == letters(library)
        });
        let named = [&self.repository, &self.homepage, &around.git_remote];
        let named = named
            .into_iter()
            .flatten()
            .find_map(|it| forge_pages(it).into_iter().next());
        self.repository = named.or(linked);
        let is_address = |it: &String| it.starts_with("http") && !it.contains(char::is_whitespace);
        self.homepage = self
            .homepage
            .take()
            .filter(is_address)
            .or(self.repository.clone());

        let told = self
            .summary
            .take()
            .map(|it| one_line(&it))
            .filter(|it| it.contains(' '));
        let description = self
            .description
            .take()
            .or(introduction(&around.readme))
            .or(told.clone());
        self.summary = told
            .iter()
            .chain(&description)
            .find_map(|it| synopsis(it, &self.name));
        self.description =
            description.map(|it| it.replace(|c: char| c.is_control() && c != '\n', " "));
    }

    /// debian/watch, if the releases are on a forge that uscan can read.
    pub fn watch(&self) -> Option<String> {
        let repository = self.repository.as_ref()?;
        let options =
            "mode=git, pgpmode=none, dversionmangle=auto, uversionmangle=s/-?(rc|alpha|beta)/~$1/";
        Some(format!(
            "version=4\nopts=\"{options}\" \\\n  {repository}.git \\\n  refs/tags/(?:@PACKAGE@)?@ANY_VERSION@\n"
        ))
    }
}

fn forge_pages(text: &str) -> Vec<String> {
    let link = pattern(
        r"(?:://|@)(?:www\.)?(github\.com|gitlab\.[a-z.]+|codeberg\.org|bitbucket\.org)[/:]([\w.-]+/[\w.+-]+)",
    );
    // Travis names a project as GitHub does.
    let text = text
        .replace("travis-ci.com/", "github.com/")
        .replace("travis-ci.org/", "github.com/");
    let pages = link.captures_iter(&text).map(|it| {
        format!(
            "https://{}/{}",
            &it[1],
            it[2]
                .trim_end_matches(".svg")
                .trim_end_matches(".png")
                .trim_end_matches('.')
                .trim_end_matches(".git")
        )
    });
    pages.collect()
}

/// A README's first paragraph of plain sentences.
fn introduction(readme: &str) -> Option<String> {
    let is_markup = |line: &&str| {
        let line = line.trim_start();
        [
            "#", "[![", "![", "<", "|", "..", "```", "- ", "* ", ">", "/*", ":",
        ]
        .iter()
        .any(|it| line.starts_with(it))
            || !line.contains(char::is_alphabetic)
    };
    let link = pattern(r"\[([^\]]*)\](?:\([^)]*\)|\[[^\]]*\])?");
    let mut paragraphs = readme.split("\n\n").take(12).map(|paragraph| {
        let lines: Vec<&str> = paragraph.lines().collect();
        let underline = lines
            .iter()
            .rposition(|it| it.starts_with("===") || it.starts_with("---"));
        let prose: Vec<&str> = lines[underline.map_or(0, |it| it + 1)..]
            .iter()
            .copied()
            .skip_while(is_markup)
            .take_while(|it| !is_markup(it))
            .collect();
        one_line(
            &link
                .replace_all(&prose.join(" "), "$1")
                .replace(['`', '*'], ""),
        )
    });
    let is_legal = |text: &str| {
        ["opyright", "icense", "://"]
            .iter()
            .any(|it| text.contains(it))
    };
    let found = paragraphs.find(|it| {
        it.split(' ').count() >= 5 && it.len() < 900 && !it.ends_with(':') && !is_legal(it)
    })?;
    Some(found)
}

/// A sentence cut down to a package's first line, which has no article, name or full stop.
fn synopsis(text: &str, name: &str) -> Option<String> {
    const LONGEST: usize = 60;
    let text = one_line(text);
    let sentence = text.split(". ").next()?.trim_end_matches(['.', '!']);
    let subject =
        pattern(r"^(.{1,40}?)(?: is| are| provides| implements| -+|:) ").captures(sentence);
    let subject = subject.filter(|it| are_akin(&it[1], name) || it[1].starts_with("This"));
    let rest = &sentence[subject.map_or(0, |it| it[0].len())..];
    let rest = pattern(r"^(?i:an?|the) ").replace(rest, "");
    let breaks = [
        ", ",
        " (",
        " that ",
        " which ",
        " with ",
        " for ",
        " written ",
        " and ",
    ];
    let cuts = breaks
        .iter()
        .flat_map(|it| rest.match_indices(it))
        .map(|(at, _)| at)
        .chain([rest.len()]);
    let short = &rest[..cuts.filter(|at| *at <= LONGEST).max()?];
    let starts_with_name = letters(short.split(' ').next()?) == letters(name);
    (short.contains(' ') && !starts_with_name).then(|| short.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(name: &str, version: Option<&str>, folder: &str, readme: &str) -> About {
        let mut about = About {
            name: name.to_owned(),
            version: version.map(str::to_owned),
            ..About::default()
        };
        about.complete(
            &Surroundings {
                folder: folder.to_owned(),
                readme: readme.to_owned(),
                ..Surroundings::default()
            },
            "foo",
        );
        about
    }

    #[test]
    fn the_build_system_is_believed_unless_the_folder_knows_more() {
        let named = |name, version, folder| {
            let about = completed(name, version, folder, "");
            format!("{} {}", about.name, about.version.unwrap_or_default())
        };
        assert_eq!(named("Foo_Bar", Some("1.2"), "src"), "foo-bar 1.2");
        assert_eq!(named("Foo", Some("1.2"), "foo-1.2.1+ds"), "foo 1.2.1+ds");
        assert_eq!(named("Project", None, "libfoo-v2.0-rc1"), "libfoo 2.0~rc1");
        assert_eq!(named("Grand Title", None, "somebody-66cb08c"), "foo ");
    }

    #[test]
    fn a_readme_gives_the_description_and_the_home() {
        let readme = "Foo\n===\n[![ci](https://github.com/me/foo/ci.svg)](x)\n\n**Foo** is a tiny [parser](https://a.b) of tables. It is quick.\n";
        let about = completed("foo", None, "foo", readme);
        assert_eq!(about.summary.as_deref(), Some("tiny parser of tables"));
        assert_eq!(
            about.description.as_deref(),
            Some("Foo is a tiny parser of tables. It is quick.")
        );
        assert!(
            about
                .watch()
                .unwrap()
                .contains("https://github.com/me/foo.git")
        );
    }
}
