//! What a rule reports.

use serde::Serialize;

macro_rules! rules {
    ($($rule:ident = $name:literal,)*) => {
        /// The kinds of finding. Their names stand in waivers, and so never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[non_exhaustive]
        pub enum Rule { $(#[doc = $name] #[serde(rename = $name)] $rule,)* }

        impl Rule {
            pub(crate) const NAMES: &[&str] = &[$($name,)*];
        }
    };
}

rules! {
    DeclaredNotExported = "declared-not-exported",
    UndefinedSymbol = "undefined-symbol",
    NeededLibraryMissing = "needed-library-missing",
    SonameMalformed = "soname-malformed",
    SonameProfileMismatch = "soname-profile-mismatch",
    SonameFileMismatch = "soname-file-mismatch",
    SonamePackageMismatch = "soname-package-mismatch",
    CopyInsteadOfSymlink = "copy-instead-of-symlink",
    BrokenSymlink = "broken-symlink",
    BuildRunpath = "build-runpath",
    MissingInclude = "missing-include",
    BrokenPkgConfig = "broken-pkg-config",
    BrokenCmakeConfig = "broken-cmake-config",
    FileConflict = "file-conflict",
    FlavorSymbolClash = "flavor-symbol-clash",
    FlavorHeaderMixup = "flavor-header-mixup",
    RuntimeUnwanted = "runtime-unwanted",
    RuntimeMissing = "runtime-missing",
    ExperimentalSymbol = "experimental-symbol",
    NativeCpuFlags = "native-cpu-flags",
    WrongSection = "wrong-section",
    GpuTargetMissing = "gpu-target-missing",
    GpuTargetUndeclared = "gpu-target-undeclared",
    AdoptionDifference = "adoption-difference",
    PackageGone = "package-gone",
    CpuAboveBaseline = "cpu-above-baseline",
    StaticTls = "static-tls",
    ExecutableStack = "executable-stack",
    OpensDevName = "opens-dev-name",
    OpensUndeclaredLibrary = "opens-undeclared-library",
    ChangesFloatMode = "changes-float-mode",
    TwoOpenmpRuntimes = "two-openmp-runtimes",
    BundledLibraryExported = "bundled-library-exported",
    BuildPath = "build-path",
    LayoutDependsOnMacro = "layout-depends-on-macro",
    UnknownVersion = "unknown-version",
    Lintian = "lintian",
}

impl Rule {
    /// As reports and waivers spell it.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// An error about `subject`, which is what a waiver names.
    pub(crate) fn error(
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
            subjects: Vec::new(),
            place: None,
        }
    }

    /// What this host cannot judge, and why.
    pub(crate) fn not_checked(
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

/// Only an error fails the audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Users will meet it.
    Error,
    /// It looks like a fault, and there is a sign that it is meant.
    Warning,
    /// A waiver covers it.
    Waived,
    /// This host cannot judge it.
    NotChecked,
}

/// One fault of one package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// How much it counts.
    pub severity: Severity,
    /// Its kind.
    #[serde(rename = "name")]
    pub rule: Rule,
    /// The name of the package that has it.
    pub package: String,
    /// What a waiver names, such as a symbol or a file.
    pub subject: String,
    /// The fault, or why it was not checked.
    pub message: String,
    /// What would mend it.
    pub fix: Option<String>,
    /// Why it is waived, or why it is only a warning.
    pub reason: Option<String>,
    /// For an error, the command or the flag that waives just it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waive: Option<String>,
    /// Of a warning that stands for many like ones, all their subjects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
    /// What like findings have in common, such as their header. It is the subject of their group.
    #[serde(skip)]
    pub(crate) place: Option<String>,
}

impl Finding {
    pub(crate) fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    pub(crate) fn within(mut self, place: impl Into<String>) -> Self {
        self.place = Some(place.into());
        self
    }

    /// Makes it a warning, if there is a sign that it is meant or harmless.
    pub(crate) fn warning_if(mut self, sign: Option<impl Into<String>>) -> Self {
        if let Some(sign) = sign.filter(|_| self.severity == Severity::Error) {
            self.severity = Severity::Warning;
            self.reason = Some(sign.into());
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
