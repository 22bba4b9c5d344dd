//! The tests of `debian/tests/control`, and which of them suit the packages at hand.

use std::collections::BTreeSet;

use deb822_fast::{Deb822, Paragraph};

use crate::debian::{relation, target};
use crate::gpu::drivers;
use crate::sys::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub kind: Kind,
    /// As the stanza spells it, on one line, but for its GPU drivers.
    pub depends: String,
    /// The packages of this source that it cannot do without.
    pub own_packages: BTreeSet<String>,
    /// It also depends on what only autopkgtest can spell out, such as `@builddeps@`.
    pub has_further_depends: bool,
}

/// Tests that run one after another in one testbed.
#[derive(Clone, Debug)]
pub struct Group(pub Vec<Test>);

impl Group {
    pub fn name(&self) -> &str {
        self.0.first().map_or("", |test| &test.name)
    }

    pub fn test_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|test| test.name.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It needs a GPU under one of these back ends, and must name it to pass.
    Gpu(Vec<String>),
    /// A GPU API on a driver for the CPU.
    CpuDriver,
    /// A plain one on an emulated processor, which it must name to pass.
    Emulated,
    Plain,
}

impl Kind {
    fn of(classes: &[&str], is_skippable: bool, name: &str) -> Self {
        let backends = classes.iter().filter_map(|it| it.strip_prefix("gpu-"));
        let backends: Vec<String> = backends.map(str::to_owned).collect();
        match name.strip_suffix("-gpu") {
            _ if classes.contains(&"gpu") || !backends.is_empty() => Self::Gpu(backends),
            _ if classes.contains(&"pocl") || classes.contains(&"cpu-driver") => Self::CpuDriver,
            _ if !classes.is_empty() => Self::Plain,
            // A hand-written GPU test that forgets its class must not pass on exit 0 alone.
            Some(stem) if is_skippable => {
                let endings = stem.match_indices('-').map(|(at, _)| &stem[at + 1..]);
                Self::Gpu(endings.map(str::to_owned).collect())
            }
            _ if name.ends_with("-pocl") => Self::CpuDriver,
            _ => Self::Plain,
        }
    }

    /// Whether it is a GPU test of this back end or, with none, of any.
    pub fn needs_gpu(&self, backend: Option<&str>) -> bool {
        matches!(self, Self::Gpu(own) if backend.is_none_or(|name| own.iter().any(|it| it == name)))
    }
}

pub fn paragraphs(file: &str, text: &str) -> Result<Vec<Paragraph>> {
    let parsed = text.parse::<Deb822>();
    let parsed = parsed.map_err(|cause| Error::input(format!("{file} is malformed: {cause}")))?;
    Ok(parsed.into_iter().collect())
}

/// Of a stanza's `Depends`. Its GPU drivers are for one suite and for every vendor, whereas we can ask each testbed.
pub fn clauses_but_drivers(stanza: &Paragraph) -> Option<Vec<String>> {
    let classes = relation::split(stanza.get("Classes").unwrap_or_default());
    let is_driver =
        |clause: &str| classes.iter().any(|it| it == "gpu") && drivers::is_relation(clause);
    let clauses = relation::split(stanza.get("Depends")?).into_iter();
    Some(clauses.filter(|it| !is_driver(it)).collect())
}

/// Reads an architecture's tests. `own` are the source's packages, and `built` those that `@` stands for.
pub fn tests(
    stanzas: &[Paragraph],
    own: &BTreeSet<String>,
    built: &[&str],
    architecture: &str,
) -> Result<Vec<Test>> {
    let mut tests = Vec::new();
    let mut commands = 0;
    for stanza in stanzas {
        let words = |field| {
            let value = stanza.get(field).unwrap_or_default();
            let words = value.split([',', ' ', '\t', '\n']);
            words.filter(|word| !word.is_empty())
        };
        let mut names: Vec<String> = words("Tests").map(str::to_owned).collect();
        if stanza.get("Test-Command").is_some() {
            commands += 1;
            let given = words("Features").find_map(|word| word.strip_prefix("test-name="));
            names = vec![given.map_or(format!("command{commands}"), str::to_owned)];
        }
        let only_on = stanza.get("Architecture").unwrap_or("any");
        if !target::is_among(architecture, &Vec::from_iter(only_on.split_whitespace()))? {
            continue;
        }
        let classes: Vec<&str> = words("Classes").collect();
        let is_skippable = words("Restrictions").any(|it| it == "skippable");
        let clauses = clauses_but_drivers(stanza).unwrap_or(vec!["@".to_owned()]);
        let clauses = clauses.into_iter().map(|clause| {
            if clause == "@" {
                built.join(", ")
            } else {
                clause
            }
        });
        let clauses: Vec<String> = clauses.filter(|clause| !clause.is_empty()).collect();
        let depends = clauses.join(", ");
        let own_packages: BTreeSet<String> = relation::parse(&depends)
            .iter()
            .filter(|choices| choices.iter().all(|it| own.contains(&it.name)))
            .map(|choices| {
                let at_hand = choices.iter().find(|it| built.contains(&it.name.as_str()));
                at_hand.unwrap_or(&choices[0]).name.clone()
            })
            .collect();
        for name in names {
            // The name becomes that of a log file and of a folder.
            if name.contains('/') || name.starts_with(['.', '-']) || name.is_empty() {
                return Err(Error::input(format!(
                    "debian/tests/control has a test named `{name}`"
                ))
                .hint("a test's name has no `/`, and begins with neither `.` nor `-`"));
            }
            tests.push(Test {
                kind: Kind::of(&classes, is_skippable, &name),
                name,
                depends: depends.clone(),
                own_packages: own_packages.clone(),
                has_further_depends: depends.contains('@')
                    || words("Restrictions").any(|it| it == "needs-recommends"),
            });
        }
    }
    Ok(tests)
}

/// Neighbours with the same dependencies, so that none finds what only another asked for.
pub fn group_by_depends(tests: &[Test]) -> Vec<Group> {
    let alike = tests.chunk_by(|a, b| a.depends == b.depends);
    alike.map(|tests| Group(tests.to_vec())).collect()
}

/// Neighbours of which each needs all of our packages that those before it did.
pub fn group(tests: impl IntoIterator<Item = Test>) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for test in tests {
        let fits = |group: &&mut Group| {
            let mut earlier = group.0.iter();
            earlier.all(|it| it.own_packages.is_subset(&test.own_packages))
        };
        match groups.last_mut().filter(fits) {
            Some(group) => group.0.push(test),
            None => groups.push(Group(vec![test])),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flavors_tests_share_a_testbed_and_no_other_does() {
        let text = "# comment\nTests: a-link\nDepends: a-dev, gcc\n\n\
            Test-Command: x\nFeatures: test-name=a-cpu\nDepends: a-dev,\n examples\n\n\
            Tests: b-cpu, b-x-gpu\nDepends: b-dev (>= 1), examples\n\nTest-Command: y\n";
        let own = ["a-dev", "b-dev", "examples"].map(String::from).into();
        let found = tests(
            &paragraphs("control", text).unwrap(),
            &own,
            &["a-dev"],
            "amd64",
        )
        .unwrap();
        assert_eq!(found[4].depends, "a-dev");
        let groups = group(found);
        let names: Vec<Vec<&str>> = groups.iter().map(|it| it.test_names().collect()).collect();
        let expected = [
            &["a-link", "a-cpu"][..],
            &["b-cpu", "b-x-gpu"],
            &["command2"],
        ];
        assert_eq!(names, expected);
    }

    #[test]
    fn the_stanza_tells_a_tests_kind_and_architecture() {
        let text = "Tests: a-cuda-gpu\nArchitecture: arm64\nClasses: gpu, gpu-cuda\n\n\
            Tests: a-cuda-gpu-amd64\nArchitecture: amd64\nClasses: gpu, gpu-cuda\n\n\
            Tests: a-pocl-amd64\nClasses: pocl\n\nTests: without-gpu\n";
        let stanzas = paragraphs("control", text).unwrap();
        let found = tests(&stanzas, &BTreeSet::new(), &[], "amd64").unwrap();
        let kinds: Vec<Kind> = found.into_iter().map(|it| it.kind).collect();
        assert_eq!(
            kinds,
            [Kind::Gpu(vec!["cuda".into()]), Kind::CpuDriver, Kind::Plain]
        );
    }
}
