//! `set`, and seeded properties of it and of resolution.

use std::collections::BTreeMap;

use crate::projects::sample;

const DEFAULT: &str = "profiles/default.toml";

#[test]
fn comments_layout_and_line_ends_stay() {
    for (mark, end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let project = sample();
        let before = format!("{mark}{}", project.read(DEFAULT).replace('\n', end));
        project.write(DEFAULT, &before);
        let report = project.run(&[
            "set",
            "default",
            "cpu-runtime=seq",
            "cmake.X=1.10",
            "--json",
        ]);
        assert_eq!(
            report.json(),
            serde_json::json!({"format": 1, "file": DEFAULT, "changed": true})
        );
        assert_eq!(
            project.read(DEFAULT),
            format!("{}cmake.X = \"1.10\"{end}", before.replace("tbb", "seq"))
        );
    }
}

#[test]
fn an_edit_that_would_break_the_profiles_is_refused() {
    let project = sample();
    let before = project.read(DEFAULT);
    for bad in [
        "cpu-runtime=none",
        "cpu-runtime=tb",
        "features.ukernel=true",
        "features=3",
        "library-name=solver-ocl",
        "lto",
    ] {
        project
            .run(&["set", "default", bad])
            .exits(2)
            .says("hint: ");
        assert_eq!(project.read(DEFAULT), before);
    }
    project
        .run(&["set", "defualt", "lto=true"])
        .exits(2)
        .says("did you mean `default`?");
}

struct Random(u64);

impl Random {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        items[(self.0 >> 33) as usize % items.len()]
    }
}

/// After any series of edits, an option has the value that the nearest profile gives it,
/// the most specific table of a profile winning; and undoing the edits gives the same bytes.
#[test]
fn random_edits_resolve_as_a_model_does_and_undo_cleanly() {
    let layers = [
        ("project", "build."),
        ("gpu", ""),
        ("gpu", "arch.arm64."),
        ("opencl", ""),
        ("opencl", "suite.trixie."),
        ("opencl", "arch.arm64."),
    ];
    let values = [
        "plain", "a b", "it's", "$(x) `y`", "-x", "a=b", "#", "\\", "é\"", "x;y",
    ];
    for seed in 1..=3 {
        let (project, mut random) = (sample(), Random(seed));
        let files =
            || ["project", "gpu", "opencl"].map(|it| project.read(&format!("profiles/{it}.toml")));
        let (before, mut model) = (files(), BTreeMap::new());
        for _ in 0..15 {
            let (layer, option, value) = (
                random.pick(&[0, 1, 2, 3, 4, 5]),
                random.pick(&["A", "B"]),
                random.pick(&values),
            );
            let (file, table) = layers[layer];
            project.set(file, &[&format!("{table}cmake.{option}={value}")]);
            model.insert((option, layer), value);

            let (arch, suite) = (
                random.pick(&["amd64", "arm64"]),
                random.pick(&["bookworm", "trixie"]),
            );
            let plan = project
                .run(&["plan", "opencl", "--json", "--arch", arch, "--suite", suite])
                .exits(0)
                .json();
            let holds = |table: &str| {
                !table.contains("arm64") && !table.contains("trixie")
                    || table.contains(arch)
                    || table.contains(suite)
            };
            let expected = model
                .iter()
                .rfind(|((name, layer), _)| *name == option && holds(layers[*layer].1));
            assert_eq!(
                plan["flavors"][0]["options"]["cmake"][option].as_str(),
                expected.map(|(_, it)| *it),
                "seed {seed}"
            );
        }
        for (option, layer) in model.keys() {
            let (file, table) = layers[*layer];
            project.set(file, &["--unset", &format!("{table}cmake.{option}")]);
        }
        assert_eq!(files(), before, "seed {seed}");
    }
}

/// No damage to a profile makes us panic, or refuse it without a hint.
#[test]
fn damaged_profiles_are_planned_or_refused() {
    let (project, mut random) = (sample(), Random(7));
    let whole = project.read("profiles/project.toml");
    let lines: Vec<&str> = whole.lines().collect();
    let positions: Vec<usize> = (0..lines.len()).collect();
    for _ in 0..120 {
        let mut damaged: Vec<String> = lines.iter().map(|it| (*it).to_owned()).collect();
        let at = random.pick(&positions);
        let key = lines[at].split('=').next().unwrap();
        damaged[at] = match random.pick(&[0, 1, 2, 2]) {
            0 => String::new(),
            1 => random.pick(&lines).to_owned(),
            _ => format!(
                "{key}= {}",
                random.pick(&["\"\"", "[]", "{}", "-1", "true", "[[1]]", "\"é\"", "[\"\"]"])
            ),
        };
        project.write("profiles/project.toml", damaged.join("\n"));
        let outcome = project.run(&["generate", "--check"]);
        let is_refused = outcome.code == 2 && outcome.stderr.contains("hint: ");
        assert!(
            outcome.code == 1 || is_refused,
            "{}\n{}",
            damaged[at],
            outcome.stderr
        );
    }
}
