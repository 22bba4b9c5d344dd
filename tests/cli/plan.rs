//! What profiles resolve to, and which ones are refused.

use serde_json::{Value, json};

use crate::projects::sample;
use crate::support::{Scratch, checkout};

const PROJECT: &str = "profiles/project.toml";

fn plan(project: &Scratch, arguments: &[&str]) -> Value {
    let arguments = [&["plan", "--json"], arguments].concat();
    project.run(&arguments).exits(0).json()
}

/// Whether `now` holds all that `then` did. Objects may have gained fields.
fn keeps(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then
            .iter()
            .all(|(key, it)| now.get(key).is_some_and(|now| keeps(it, now))),
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(a, b)| keeps(a, b))
        }
        _ => then == now,
    }
}

#[test]
fn profiles_of_format_1_give_the_plan_that_they_gave() {
    let then = std::fs::read(checkout().join("tests/fixtures/format-1/plan.json")).unwrap();
    let now = plan(&sample(), &["--suite=trixie", "--arch=amd64"]);
    assert!(
        keeps(&serde_json::from_slice(&then).unwrap(), &now),
        "{now:#}"
    );
}

#[test]
fn values_follow_architecture_suite_and_version() {
    let project = sample();
    let options =
        |arch| plan(&project, &["default", "--arch", arch])["flavors"][0]["options"].clone();
    assert_eq!(options("amd64")["cmake"]["SOLVER_UKERNEL"], "ON");
    assert_eq!(options("arm64")["cmake"]["SOLVER_UKERNEL"], "OFF");
    assert_eq!(options("arm64")["cflags"], json!(["-mno-outline-atomics"]));
    assert_eq!(options("amd64")["cmake"].get("SOLVER_LEGACY"), None);
    project
        .run(&["plan", "cuda", "--suite=bookworm"])
        .exits(0)
        .says("its compiler is too old");
    project.set("project", &["source.version=1.9"]);
    assert_eq!(options("amd64")["cmake"]["SOLVER_LEGACY"], "OFF");
    project
        .run(&["plan", "cuda"])
        .exits(0)
        .says("needs upstream 2.0 or later");
}

#[test]
fn explain_names_origins_and_judges_examples() {
    (sample()
        .run(&["plan", "default", "--explain", "--arch=amd64"])
        .exits(0))
    .says("through `cpu-runtime = \"tbb\"` at profiles/default.toml:2")
    .says("out: it needs `opencl`")
    .says("its ABI is not promised");
}

#[test]
fn faulty_flavors_are_refused_with_place_cause_and_hint() {
    let cases = [
        (
            "\ncpu-runtim = \"seq\"",
            "new.toml:2",
            "did you mean `cpu-runtime`?",
        ),
        (
            "cpu-runtime = \"tbbb\"",
            "new.toml:1",
            "did you mean `tbb`?",
        ),
        ("cpu-runtime = \"none\"", "new.toml:1", "no runtime at all"),
        (
            "inherits = \"opencl\"\nfeatures.ukernel = \"why\"",
            "new.toml:2",
            "needs a CPU runtime",
        ),
        ("features.ukernel = true", "new.toml:1", "without a reason"),
        (
            "cmake.UKERNEL = true",
            "new.toml:1",
            "belongs to the feature `ukernel`",
        ),
        (
            "cmake.SOLVER_CPU = \"TBB\"",
            "new.toml:1",
            "write `cpu-runtime = \"tbb\"`",
        ),
        (
            "inherits = \"new\"",
            "new.toml:1",
            "inheritance cycle: new -> new",
        ),
        (
            "library-name = \"solver\"",
            "new.toml:1",
            "have one soname, libsolver.so.2",
        ),
        (
            "library-name = \"solver_ocl\"",
            "opencl.toml:3",
            "two packages are named `libsolver-ocl2`",
        ),
        (
            "library-name = \"a b\"",
            "new.toml:1",
            "is not valid for `library-name`",
        ),
        (
            "examples = [\"interop\"]",
            "new.toml:1",
            "works only with `opencl`",
        ),
        ("gpu-targets = [\"90\"]", "new.toml:1", "would be ignored"),
        ("format = 2", "new.toml:1", "a newer debflavor"),
        (
            "summary = \u{201c}a\u{201d}",
            "new.toml:1",
            "straight quotes",
        ),
    ];
    for (text, place, cause) in cases {
        let project = sample();
        project.write("profiles/new.toml", text);
        project
            .run(&["plan"])
            .exits(2)
            .says(place)
            .says(cause)
            .says("hint: ");
    }
}

#[test]
fn one_run_reports_all_faults() {
    let project = sample();
    project.replace(
        PROJECT,
        "name = \"solver\"\nversion",
        "name = \"Solver\"\nversion",
    );
    project.replace(PROJECT, "links =", "link =");
    project.write("profiles/a.toml", "cpu-runtime = \"none\"");
    project.write("profiles/b.toml", "lto = \"no\"");
    (project.run(&["plan"]).exits(2))
        .says("a Debian name")
        .says("did you mean `links`?")
        .says("`lto` must be true or false");
    project.replace(PROJECT, "\"Solver\"", "\"solver\"");
    project
        .run(&["plan"])
        .exits(2)
        .says("`link`")
        .says("no runtime at all")
        .says("`lto`");
}

#[test]
fn paths_stay_inside_the_tree() {
    for path in [
        "../x.c",
        "/etc/x.c",
        "a/../../x.c",
        "-o.c",
        "$(x).c",
        "a b.c",
    ] {
        let project = sample();
        project.replace(PROJECT, "examples/basic.c", path);
        project
            .run(&["plan"])
            .exits(2)
            .says("is not valid for `source`");
    }
}

#[test]
fn unseen_characters_are_named() {
    let project = sample();
    for (text, cause) in [
        ("# One.\rlto = false\r", "carriage return"),
        ("# One.\nlto\u{a0}= false\n", "no-break space"),
        ("```toml\nlto = false\n```\n", "Markdown fence"),
    ] {
        project.write("profiles/default.toml", text);
        project.run(&["plan"]).exits(2).says(cause);
    }
}

#[test]
fn crlf_a_byte_order_mark_and_the_case_of_a_choice_change_nothing() {
    let project = sample();
    project.replace(
        PROJECT,
        "\"Solves equations.\"",
        "\"\"\"\nSolves\n\nequations.\n\"\"\"",
    );
    let clean = plan(&project, &["--explain"]);
    project.run(&["generate"]).exits(0);
    project.replace(PROJECT, "\"cmake\"", "\"CMake\"").replace(
        "profiles/default.toml",
        "\"tbb\"",
        "\"TBB\"",
    );
    for name in ["project", "default", "gpu", "opencl", "cuda"] {
        let path = format!("profiles/{name}.toml");
        project.write(
            &path,
            format!("\u{feff}{}", project.read(&path).replace('\n', "\r\n")),
        );
    }
    assert_eq!(plan(&project, &["--explain"]), clean);
    project.run(&["generate", "--check"]).exits(0);
}

#[test]
fn past_the_limits_profiles_are_refused_under_a_memory_cap() {
    let refuses = |project: &Scratch, cause: &str| {
        let binary = env!("CARGO_BIN_EXE_debflavor");
        let said = project.sh(&format!(
            "ulimit -d 100000; '{binary}' plan 2>&1 || echo exit $?"
        ));
        assert!(said.contains(cause) && said.ends_with("exit 2\n"), "{said}");
    };
    let large = sample();
    large.sh("truncate -s 4G profiles/large.toml");
    refuses(&large, "limit of 256 KiB");
    let nested = sample();
    nested.write(
        "profiles/nested.toml",
        format!("a = {}", "[".repeat(100_000)),
    );
    refuses(&nested, "not valid TOML");
    let many = sample();
    many.sh("for i in $(seq 65); do : >profiles/f$i.toml; done");
    refuses(&many, "limit of 64 flavors");
    let deep = sample();
    deep.sh(": >profiles/f0.toml; for i in $(seq 9); do echo \"inherits = 'f$((i - 1))'\" >profiles/f$i.toml; done");
    refuses(&deep, "limit of 8");
}
