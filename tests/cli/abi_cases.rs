//! The pairs of releases in tests/abi/cases, whose verdicts are model-labelled.
//!
//! `== NAME: VERDICT` starts a case, and `? TEXT` is something that its JSON must hold. Then comes
//! `lib.h`, and `-- FILE` starts each further file. `«old→new»` differs between the releases.
//! A case without a source exports one function, `f`. The verdict `doubt` is a break that is not certain.

use std::collections::BTreeMap;

use crate::support::{Scratch, checkout};

#[derive(Default)]
struct Case {
    name: String,
    verdict: String,
    says: Vec<String>,
    files: BTreeMap<String, String>,
}

impl Case {
    fn parse(text: &str) -> Self {
        let (title, rest) = text.split_once('\n').unwrap();
        let (name, verdict) = title.split_once(": ").unwrap();
        let mut case = Self {
            name: name.into(),
            verdict: verdict.into(),
            ..Self::default()
        };
        let mut file = "lib.h";
        for line in rest.lines() {
            if let Some(text) = line.strip_prefix("? ") {
                case.says.push(text.into());
            } else if let Some(name) = line.strip_prefix("-- ") {
                file = name;
            } else {
                *case.files.entry(file.into()).or_default() += &format!("{line}\n");
            }
        }
        case
    }

    /// What is wrong with debflavor's answer.
    fn fault(&self) -> Option<String> {
        let scratch = Scratch::new();
        install_pair(
            &scratch,
            self.files
                .iter()
                .map(|(name, text)| (name.as_str(), text.as_str())),
        );
        let outcome = scratch.run(&["abi", "diff", "old", "new", "--json"]);
        let (verdict, code, certain) = match self.verdict.as_str() {
            "break" => ("break", 1, vec![true]),
            "doubt" => ("break", 1, vec![false]),
            "incomplete" => ("incomplete", 3, vec![]),
            other => (other, 0, vec![]),
        };
        let is_right = outcome.code == code && {
            let report = outcome.json();
            let changes = report["changes"].as_array().unwrap().iter();
            let causes = changes.filter(|it| it["verdict"] == "break");
            let causes = Vec::from_iter(causes.map(|it| it["certain"].as_bool().unwrap()));
            let gaps = report["not_checked"].as_array().unwrap();
            let is_foreseen =
                |gap: &serde_json::Value| self.says.iter().any(|it| gap.to_string().contains(it));
            report["verdict"] == verdict
                && causes == certain
                && self.says.iter().all(|text| outcome.stdout.contains(text))
                && (gaps.is_empty() || gaps.iter().any(is_foreseen))
        };
        (!is_right).then(|| {
            let text = scratch.run(&["abi", "diff", "old", "new"]);
            format!(
                "== {}: {} {:?}\n{}{}",
                self.name, self.verdict, self.says, text.stdout, text.stderr
            )
        })
    }
}

/// One release's reading of a text with `«old→new»` in it.
fn choose(text: &str, side: &str) -> String {
    let mut pieces = text.split('«');
    let mut chosen = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (choice, rest) = piece.split_once('»').unwrap();
        let (old, new) = choice.split_once('→').unwrap();
        chosen += if side == "old" { old } else { new };
        chosen += rest;
    }
    chosen
}

/// Builds the installed trees `old` and `new`, each with a stripped libcase.so.1.
pub fn install_pair<'a>(
    scratch: &Scratch,
    files: impl IntoIterator<Item = (&'a str, &'a str)> + Clone,
) {
    for side in ["old", "new"] {
        scratch.write(&format!("{side}/stub.c"), "void f(void) {}\n");
        let (mut compile, mut script) = ("cc stub.c".to_owned(), "");
        for (name, text) in files.clone() {
            let folder = match name {
                "lib.c" | "lib.cpp" => {
                    let compiler = if name == "lib.c" { "cc" } else { "c++" };
                    compile = format!("{compiler} -include usr/include/lib.h {name}");
                    ""
                }
                "lib.map" => {
                    script = "-Wl,--version-script=lib.map";
                    ""
                }
                "lib.pc" => "usr/lib/pkgconfig",
                "lib.cmake" => "usr/lib/cmake/lib",
                _ => "usr/include",
            };
            scratch.write(&format!("{side}/{folder}/{name}"), choose(text, side));
        }
        scratch.sh(&format!(
            "cd {side}; mkdir -p usr/lib
            {compile} {script} -w -nostdlib -shared -fPIC -s -Wl,-soname,libcase.so.1 -o usr/lib/libcase.so.1"
        ));
    }
}

/// `ABI_CASE` picks the cases whose names hold its value.
fn run(file: &str) {
    let text = std::fs::read_to_string(checkout().join("tests/abi/cases").join(file)).unwrap();
    let mut cases: Vec<Case> = format!("\n{text}")
        .split("\n== ")
        .skip(1)
        .map(Case::parse)
        .collect();
    assert!(cases.len() > 10);
    cases.retain(|case| {
        case.name
            .contains(&std::env::var("ABI_CASE").unwrap_or_default())
    });
    let faults: Vec<String> = cases.iter().filter_map(Case::fault).collect();
    assert!(
        faults.is_empty(),
        "{} of {} are wrong:\n{}",
        faults.len(),
        cases.len(),
        faults.join("\n")
    );
}

#[test]
fn functions() {
    run("functions.txt");
}

#[test]
fn records() {
    run("records.txt");
}

#[test]
fn values() {
    run("values.txt");
}

#[test]
fn classes() {
    run("classes.txt");
}

#[test]
fn headers() {
    run("headers.txt");
}

#[test]
fn rules() {
    run("rules.txt");
}
