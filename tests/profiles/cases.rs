//! Data-driven tests of all that follows from profiles. tests/profiles/README.md explains the notation.

use std::path::Path;

use super::File;

const BASE: &str = "format = 1\n[[library]]\nname = 'foo'\nsoversion = '1'\n@LIBRARY@\n\
                    [source]\nname = 'foo'\nversion = '1.0'\nbuild-system = 'cmake'\n";

pub struct Case<'a> {
    pub files: Vec<File>,
    /// The words after `--- expect`.
    pub words: Vec<&'a str>,
}

impl Case<'_> {
    /// What follows `NAME=` among the words.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.words
            .iter()
            .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
    }
}

/// Checks each expectation of a file of cases against the text that `outcome` gives.
pub fn run(name: &str, outcome: impl Fn(&Case) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/profiles")
        .join(name);
    let (text, mut faults, mut count) = (std::fs::read_to_string(path).unwrap(), Vec::new(), 0);
    for case in format!("\n{text}").split("\n=== ").skip(1) {
        let title = case.lines().next().unwrap();
        let sections = Vec::from_iter(
            case.split("\n--- ")
                .skip(1)
                .map(|it| it.split_once('\n').unwrap_or((it, ""))),
        );
        let section = |name: &str| {
            sections
                .iter()
                .find(|it| it.0 == name)
                .map_or("", |it| it.1)
        };
        let mut project = BASE.replace("@LIBRARY@", section("library")) + section("source");
        if section("source").contains("build-system") {
            project = project.replacen("build-system = 'cmake'\n", "", 1);
        }
        let mut flavors = Vec::from_iter(
            sections
                .iter()
                .copied()
                .filter(|it| it.0.ends_with(".toml")),
        );
        flavors.extend(flavors.is_empty().then_some(("default.toml", "")));
        let files = flavors
            .into_iter()
            .chain([("project.toml", project.as_str())]);
        let files = Vec::from_iter(files.map(|(name, text)| File {
            path: name.into(),
            text: text.to_owned(),
        }));
        for (heading, lines) in sections.iter().filter(|it| it.0.starts_with("expect")) {
            let found = outcome(&Case {
                files: files.clone(),
                words: heading.split(' ').skip(1).collect(),
            });
            for line in lines.lines().filter(|it| !it.is_empty()) {
                let (sign, wanted) = line.split_at(2);
                assert!(["+ ", "- "].contains(&sign), "{title}: {line}");
                count += 1;
                if found.contains(&wanted.replace("\\n", "\n").replace("\\t", "\t"))
                    != (sign == "+ ")
                {
                    faults.push(format!("{title}: {line}\n{found}"));
                }
            }
        }
    }
    assert!(count > 0 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn profiles_load_or_are_refused() {
    run("profile.txt", |case| {
        let mut faults = crate::sys::error::Faults::default();
        let loaded = super::Profiles::load(Path::new(""), &case.files, &mut faults);
        let names = loaded.map(|it| Vec::from_iter(it.flavor_names()).join(" "));
        faults
            .finish(names)
            .map_or_else(|it| it.to_string(), |it| format!("loads: {}.", it.unwrap()))
    });
}
