//! Another tool that uses the guard and the audit through the library.

#[allow(dead_code, reason = "the tests of the command line use the rest")]
#[path = "cli/audit_support.rs"]
mod audit_support;
#[allow(dead_code, reason = "the tests of the command line use the rest")]
#[path = "cli/support.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use debflavor::ErrorKind;
use debflavor::api::{audit, guard};

/// Names the part that this program plays, in the folder that it is started in.
const PART: &str = "API_TEST_PART";

const TWO_RELEASES: &str = "config; pack libfoo1; pack libfoo-dev; mv debs old; library foo; config
    sed -i 's/foo_run(void)/foo_run(int)/; $aint foo_gone(void);' $header
    mkdir profiles; echo 'no profile' >profiles/project.toml";

fn main() {
    let part = std::env::var(PART).unwrap_or_default();
    if part == "forgetful" {
        assert_eq!(std::env::args().count(), 1, "it was started again");
        return forgets_to_serve();
    }
    debflavor::serve_children();
    if part == "tool" {
        assert_eq!(std::env::args().count(), 1, "a child has reached main");
        compares();
        return audits();
    }
    let scratch = audit_support::packages(TWO_RELEASES);
    for part in ["tool", "forgetful"] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let outcome = support::outcome(command.env(PART, part).current_dir(scratch.path("")));
        let outcome = outcome.exits(0);
        assert_eq!(outcome.stdout + &outcome.stderr, "", "it is not quiet");
    }
}

fn compare(options: &guard::Options) -> Result<guard::Report, debflavor::Error> {
    guard::compare(Path::new("old"), Path::new("debs"), options)
}

fn compares() {
    let mut options = guard::Options::default();
    let report = compare(&options).unwrap();
    assert_eq!(report.verdict, guard::Verdict::Break);
    assert_eq!(Vec::from_iter(report.broken_sonames()), ["libfoo.so.1"]);
    let change = &report.changes[0];
    assert_eq!(
        (change.subject, &*change.name),
        (guard::Subject::Function, "foo_run")
    );
    assert_eq!(
        report.require_no_break().unwrap_err().kind,
        ErrorKind::Judged
    );

    options.private_headers.push("foo.h".to_owned());
    assert_eq!(
        compare(&options).unwrap().verdict,
        guard::Verdict::Compatible
    );
    assert!(
        options
            .add_override("no-harm", "foo_run", true, " ")
            .is_err()
    );

    let error = guard::compare(Path::new("old"), Path::new("/no/such"), &options).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Input);
    let error: Box<dyn std::error::Error + Send + Sync> = error.into();
    assert!(error.to_string().contains("/no/such"));
}

fn audits() {
    let mut options = audit::Options::default();
    options.no_lintian = true;
    let report = audit::check(&["debs".into()], &options).unwrap();
    let [finding] = &report.findings[..] else {
        panic!("{report}");
    };
    assert_eq!(finding.rule, audit::Rule::DeclaredNotExported);
    assert_eq!(
        (finding.severity, &*finding.subject),
        (audit::Severity::Error, "foo_gone")
    );
    assert!(report.judge().is_err());
    // So the headers were read, and programs linked, in the sandbox.
    assert_eq!(report.not_checked, []);

    assert!(options.waive("no-such-finding", "why").is_err());
    options
        .waive("declared-not-exported:foo_g*", "gone")
        .unwrap();
    let report = audit::check(&["debs".into()], &options).unwrap();
    assert_eq!(report.findings[0].severity, audit::Severity::Waived);
    report.judge().unwrap();
}

fn forgets_to_serve() {
    for error in [
        compare(&guard::Options::default()).unwrap_err(),
        audit::check(&["debs".into()], &audit::Options::default()).unwrap_err(),
    ] {
        assert!(error.to_string().contains("serve_children()"), "{error}");
    }
}
