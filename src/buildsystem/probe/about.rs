//! An upstream's name, version, description and home, from the best of several witnesses.

use super::{file_name, pattern};
use crate::debian::is_package_name;
use crate::debian::stated_version::is_unknown;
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

impl Surroundings {
    pub fn version(&self) -> Option<String> {
        let packaged = self.packaged_as.clone().map(|it| it.1);
        let tagged = || self.git_tag.as_deref().and_then(debian_version);
        packaged.or(split_folder(&self.folder).1).or_else(tagged)
    }
}

/// A name as a source package may have it.
pub fn source_name(name: &str) -> Option<String> {
    let is_foreign = |c: char| !c.is_ascii_alphanumeric() && !"+.".contains(c);
    let plain = name.trim().to_lowercase().replace(is_foreign, "-");
    Some(plain.trim_matches(['-', '.']).to_owned()).filter(|it| is_package_name(it))
}

/// A release's number as Debian sorts it: `v1.2-rc1` is `1.2~rc1`.
pub fn debian_version(text: &str) -> Option<String> {
    let number = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let early = pattern(r"(?i)(\d)[._-]?(rc|alpha|beta|pre|dev)").replace(number.trim(), "$1~$2");
    let text = early.replace(['_', '-'], ".");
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
        let name = names.into_iter().flatten().find_map(source_name);
        let name = name.unwrap_or_else(|| format!("lib{}", letters(library)));
        let declared = self
            .version
            .as_deref()
            .filter(|it| !is_unknown(it))
            .and_then(debian_version);
        // A folder's `1.2.0+ds` or `1.2.1` is more exact than a build's `1.2`.
        let refines = |it: &String| declared.as_ref().is_some_and(|short| it.starts_with(short));
        let refined = in_folder.clone().filter(refines);
        let tagged = around.git_tag.as_deref().and_then(debian_version);
        let version = refined.or(declared).or(in_folder).or(tagged);
        (self.name, self.version) = match around.packaged_as.clone() {
            Some((name, version)) => (name, Some(version)),
            None => (name, version),
        };

        let is_own = |it: &String| {
            [&self.name, library]
                .map(letters)
                .contains(&letters(file_name(it)))
        };
        let linked = forge_pages(&around.readme).into_iter().find(is_own);
        let named = [&self.repository, &self.homepage, &around.git_remote];
        let first_page = |it: &String| forge_pages(it).into_iter().next();
        let named = named.into_iter().flatten().find_map(first_page);
        self.repository = named.or(linked);
        let is_address = |it: &String| it.starts_with("http") && !it.contains(char::is_whitespace);
        let homepage = self.homepage.take().filter(is_address);
        self.homepage = homepage.or(self.repository.clone());

        let told = self.summary.as_deref().map(one_line);
        let told = told.filter(|it| it.contains(' '));
        let written = self.description.take().or(introduction(&around.readme));
        let description = written.or(told.clone());
        let mut sentences = told.iter().chain(&description);
        self.summary = sentences.find_map(|it| synopsis(it, &self.name));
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
    let text = pattern(r"travis-ci\.(com|org)/").replace_all(text, "github.com/");
    let ending = pattern(r"(\.git)*\.*(\.png)*(\.svg)*$");
    let pages = (link.captures_iter(&text))
        .map(|it| format!("https://{}/{}", &it[1], ending.replace(&it[2], "")));
    pages.collect()
}

/// A README's first paragraph of plain sentences.
fn introduction(readme: &str) -> Option<String> {
    let markup = pattern(r"^\s*(#|\[?!\[|<|\||\.\.|```|[-*] |>|/\*|:)");
    let is_markup = |line: &&str| markup.is_match(line) || !line.contains(char::is_alphabetic);
    let is_underline = |line: &&str| line.starts_with("===") || line.starts_with("---");
    let link = pattern(r"\[([^\]]*)\](?:\([^)]*\)|\[[^\]]*\])?");
    // Commands stand in fences, or are indented.
    let readme =
        pattern(r"(?ms)^ *(```|~~~).*?^ *(```|~~~)|^(    |\t| *\$ )[^\n]*").replace_all(readme, "");
    let mut paragraphs = readme.split("\n\n").take(12).map(|paragraph| {
        let lines: Vec<&str> = paragraph.lines().collect();
        let start = lines.iter().rposition(is_underline).map_or(0, |it| it + 1);
        let rest = lines[start..].iter().copied().skip_while(is_markup);
        let prose = Vec::from_iter(rest.take_while(|it| !is_markup(it))).join(" ");
        one_line(&link.replace_all(&prose, "$1").replace(['`', '*'], ""))
    });
    let legal = pattern("opyright|icense|://| --?[A-Za-z]| && ");
    paragraphs.find(|it| {
        it.split(' ').count() >= 5 && it.len() < 900 && !it.ends_with(':') && !legal.is_match(it)
    })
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
    let breaks = pattern(r", | \(| (that|which|with|for|written|and) ");
    let is_break = |at: &usize| {
        breaks
            .find_at(&rest, *at)
            .is_some_and(|it| it.start() == *at)
    };
    let places = rest.char_indices().map(|it| it.0).take(LONGEST + 1);
    let cuts = places.filter(is_break).chain([rest.len()]);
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
        let mut around = Surroundings::default();
        (around.folder, around.readme) = (folder.to_owned(), readme.to_owned());
        about.complete(&around, "foo");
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
        let commands = "# Foo\n\n```sh\ngit clone foo\n\nmkdir the build and go there\n```\n\n    make it all and then some\n\nTensors for all who want them.\n";
        assert_eq!(
            introduction(commands).as_deref(),
            Some("Tensors for all who want them.")
        );
        let watch = about.watch().unwrap();
        assert!(watch.contains("https://github.com/me/foo.git"));
    }
}
