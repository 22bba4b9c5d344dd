//! What a rule reports.

use serde::Serialize;

/// The kinds of finding. Their names stand in waivers, and so never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    DeclaredNotExported,
    UndefinedSymbol,
    NeededLibraryMissing,
    SonameMalformed,
    SonameProfileMismatch,
    SonameFileMismatch,
    SonamePackageMismatch,
    CopyInsteadOfSymlink,
    BrokenSymlink,
    BuildRunpath,
    MissingInclude,
    BrokenPkgConfig,
    BrokenCmakeConfig,
    FileConflict,
    FlavorSymbolClash,
    FlavorHeaderMixup,
    RuntimeUnwanted,
    RuntimeMissing,
    ExperimentalSymbol,
    NativeCpuFlags,
    Lintian,
}

impl Rule {
    pub const NAMES: [&str; 21] = [
        "declared-not-exported",
        "undefined-symbol",
        "needed-library-missing",
        "soname-malformed",
        "soname-profile-mismatch",
        "soname-file-mismatch",
        "soname-package-mismatch",
        "copy-instead-of-symlink",
        "broken-symlink",
        "build-runpath",
        "missing-include",
        "broken-pkg-config",
        "broken-cmake-config",
        "file-conflict",
        "flavor-symbol-clash",
        "flavor-header-mixup",
        "runtime-unwanted",
        "runtime-missing",
        "experimental-symbol",
        "native-cpu-flags",
        "lintian",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// An error about `subject`, which is what a waiver names.
    pub fn error(
        self,
        package: &str,
        subject: impl ToString,
        message: impl Into<String>,
    ) -> Finding {
        Finding {
            rule: self,
            severity: Severity::Error,
            package: package.to_owned(),
            subject: subject.to_string(),
            message: message.into(),
            fix: None,
            reason: None,
            waive: None,
        }
    }

    /// What this host cannot judge, and why.
    pub fn not_checked(
        self,
        package: &str,
        subject: impl ToString,
        why: impl Into<String>,
    ) -> Finding {
        Finding {
            severity: Severity::NotChecked,
            ..self.error(package, subject, why)
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
    Waived,
    NotChecked,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(rename = "name")]
    pub rule: Rule,
    pub package: String,
    pub subject: String,
    pub message: String,
    pub fix: Option<String>,
    /// Why it is waived, or why it is only a warning.
    pub reason: Option<String>,
    /// For an error, the command or the flag that waives just it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waive: Option<String>,
}

impl Finding {
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// Makes it a warning, if there is ground to think that it is meant or harmless.
    pub fn excused(mut self, excuse: Option<impl Into<String>>) -> Self {
        if let Some(excuse) = excuse.filter(|_| self.severity == Severity::Error) {
            self.severity = Severity::Warning;
            self.reason = Some(excuse.into());
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_in_the_manual() {
        assert_eq!(Rule::Lintian as usize + 1, Rule::NAMES.len());
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/audit.md");
        let manual = std::fs::read_to_string(manual).unwrap();
        for name in Rule::NAMES {
            assert!(manual.contains(&format!("| `{name}` |")), "{name}");
        }
    }
}
