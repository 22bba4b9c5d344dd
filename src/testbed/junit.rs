//! The report as JUnit XML, which CI services show.

use super::{Report, Status};

/// One file, from the elements that `Report::junit_suite` gives.
pub(super) fn document(suites: &str) -> String {
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

impl Report {
    pub fn junit(&self) -> String {
        document(&self.junit_suite("autopkgtest"))
    }

    pub(super) fn junit_suite(&self, suite: &str) -> String {
        let seconds: f64 = self.tests.iter().map(|test| test.seconds).sum();
        let totals = format!(
            r#"tests="{}" failures="{}" errors="0" skipped="{}" time="{seconds:.3}""#,
            self.tests.len(),
            self.failed,
            self.skipped
        );
        let suite = escape(suite);
        let mut xml = format!("  <testsuite name=\"{suite}\" {totals}>\n");
        for test in &self.tests {
            let (name, seconds) = (escape(&test.name), test.seconds);
            let reason = escape(test.reason.as_deref().unwrap_or_default());
            xml += &format!(
                "    <testcase classname=\"{suite}\" name=\"{name}\" time=\"{seconds:.3}\">\n"
            );
            xml += &match test.status {
                Status::Passed => String::new(),
                Status::Skipped => format!("      <skipped message=\"{reason}\"/>\n"),
                Status::Failed => format!("      <failure message=\"{reason}\"/>\n"),
            };
            let output = escape(&test.output);
            xml += &format!("      <system-out>{output}</system-out>\n    </testcase>\n");
        }
        xml + "  </testsuite>\n"
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\t' | '\n' | '\r' => escaped.push(character),
            // XML has no way to write these, not even as references.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push('\u{fffd}'),
            _ => escaped.push(character),
        }
    }
    escaped
}
