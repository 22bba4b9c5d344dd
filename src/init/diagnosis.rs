//! Reads a failed build's log: which files it lacked, and which flags would mend it.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::Settings;
use crate::debian::contents::Need;
use crate::sys::text::distinct;

type Rules<T> = LazyLock<Vec<(Regex, T)>>;

fn compile<T, const N: usize>(rules: [(&str, T); N]) -> Vec<(Regex, T)> {
    let compiled = rules
        .into_iter()
        .map(|(pattern, it)| (Regex::new(pattern).expect("the pattern is valid"), it));
    compiled.collect()
}

static LACKS: Rules<fn(String) -> Need> = LazyLock::new(|| {
    compile::<fn(String) -> Need, _>([
        (
            r"fatal error: '?([\w./+-]+)(?:: No such file|' file not found)",
            Need::Header,
        ),
        (r"cannot find -l([\w.+-]+)", Need::Library),
        (r"(?:^|: )([\w.+-]+): (?:command )?not found", Need::Program),
        (
            r"(?:env|make\S*): \W?([\w.+-]+)\W?: No such file",
            Need::Program,
        ),
        (r"No module named '(\w+)", Need::Python),
        (r"Package '([\w.+-]+)',.* not found", Need::Module),
        (
            r"The file `([\w.+-]+)\.pc` needs to be installed",
            Need::Module,
        ),
        (r"is `([\w.+-]+)` not installed", Need::Program),
        (r"No CMAKE_(Fortran)_COMPILER could be found", |_| {
            Need::Program("gfortran".to_owned())
        }),
        (r"No CMAKE_(ASM_NASM)_COMPILER could be found", |_| {
            Need::Program("nasm".to_owned())
        }),
    ])
});

pub fn needs(log: &str) -> Vec<Need> {
    let telling = log.lines().filter(|it| {
        ["found", "No such", "No module", "find", "installed"]
            .iter()
            .any(|word| it.contains(word))
    });
    let found = telling.flat_map(|line| {
        LACKS
            .iter()
            .filter_map(move |(pattern, need)| Some(need(pattern.captures(line)?[1].to_owned())))
    });
    distinct(found)
}

#[derive(Clone, Copy)]
enum Remedy {
    /// For the language of the file that failed.
    Flag(&'static str),
    CFlag(&'static str),
    CxxFlag(&'static str),
    Option(&'static str, &'static str),
    /// A library for every link.
    Link(&'static str),
}

/// A message, its remedy, in which `$1` is what the message names, and the fault in words.
static FAULTS: Rules<(Remedy, &str)> = LazyLock::new(|| {
    use Remedy::*;
    compile([
        (
            r"error: .*\[-fpermissive\]",
            (CxxFlag("-fpermissive"), "its C++ is not standard"),
        ),
        (
            r"error: .*\[-Werror=([\w+-]+)=?\]",
            (Flag("-Wno-error=$1"), "a warning is taken for an error"),
        ),
        (
            r"error: .*\[-Werror\]",
            (Flag("-w"), "a warning is taken for an error"),
        ),
        (
            r"error: .*\[-W(narrowing|register|implicit-[\w-]+|int-conversion|incompatible-pointer-types|return-mismatch)\]",
            (Flag("-Wno-$1"), "today's compilers refuse its code"),
        ),
        (
            r"note: .*(?:is defined in header|include) .<([\w./]+)>",
            (Flag("--include=$1"), "it forgets an #include"),
        ),
        (
            r"error: .numeric_limits. is not a member of",
            (CxxFlag("--include=limits"), "it forgets an #include"),
        ),
        (
            r"error: ISO C\+\+17 does not allow|error: reference to .byte. is ambiguous",
            (CxxFlag("-std=gnu++14"), "it is older than C++17"),
        ),
        (
            r"note: .std::\w+. is only available from C\+\+17",
            (
                Option("CMAKE_CXX_STANDARD", "17"),
                "it asks for too old a C++",
            ),
        ),
        (
            r"error: #error.*C\+\+ versions less than C\+\+14",
            (
                Option("CMAKE_CXX_STANDARD", "17"),
                "it asks for too old a C++",
            ),
        ),
        (
            r"multiple definition of",
            (CFlag("-fcommon"), "its headers define variables"),
        ),
        (
            r"recompile with -fPIC",
            (
                Option("CMAKE_POSITION_INDEPENDENT_CODE", "ON"),
                "static code goes into a shared library",
            ),
        ),
        (
            r"Compatibility with CMake < 3\.5 has been removed",
            (
                Option("CMAKE_POLICY_VERSION_MINIMUM", "3.5"),
                "it is written for an old CMake",
            ),
        ),
        (
            r"undefined reference to (?:symbol )?.(?:a?(?:sin|cos|tan)h?|atan2|sincos|sqrt|cbrt|pow|exp2?|log(?:2|10|1p)?|floor|ceil|l*round|l*rint|fmod|hypot|erfc?|cexp|cabs)[fl]?['@]",
            (Link("-lm"), "it forgets to link libm"),
        ),
        (
            r"undefined reference to .__atomic_",
            (Link("-latomic"), "it forgets to link libatomic"),
        ),
    ])
});

/// Adds the flags that the log calls for, and says what each mends.
pub fn mend(log: &str, settings: &mut Settings) -> Vec<String> {
    let mut mended = Vec::new();
    let has_errors = log.contains("error: ");
    for line in log.lines().filter(|it| {
        [
            "error",
            "note: ",
            "definition",
            "fPIC",
            "removed",
            "undefined",
        ]
        .iter()
        .any(|word| it.contains(word))
    }) {
        for (pattern, (remedy, fault)) in FAULTS.iter() {
            let Some(captures) = pattern
                .captures(line)
                .filter(|_| has_errors || !line.contains("note: "))
            else {
                continue;
            };
            let add = |flags: &mut Vec<String>, template: &str| {
                let flag = template.replace("$1", captures.get(1).map_or("", |it| it.as_str()));
                (!flags.contains(&flag)).then(|| {
                    flags.push(flag.clone());
                    flag
                })
            };
            let file = line.split(':').next().unwrap_or_default();
            let is_c =
                file.ends_with(".c") || (file.ends_with(".h") && log.contains(".c.o] Error"));
            let added = match *remedy {
                Remedy::CFlag(flag) => add(&mut settings.cflags, flag),
                Remedy::Flag(flag) if is_c => add(&mut settings.cflags, flag),
                Remedy::Flag(flag) | Remedy::CxxFlag(flag) => add(&mut settings.cxxflags, flag),
                Remedy::Option(name, value) => settings
                    .propose(name, value, fault)
                    .then(|| name.to_owned()),
                Remedy::Link(flag) => {
                    link_everywhere(settings, flag, fault).then(|| flag.to_owned())
                }
            };
            mended.extend(added.map(|it| {
                format!("upstream's build fails as it is, since {fault}: `{it}` mends that")
            }));
        }
    }
    let complaint = log
        .split_once("CMake Error")
        .map_or("", |it| it.1)
        .to_lowercase();
    let reason = "upstream refuses debhelper's build type";
    if complaint.replace('_', " ").contains("build type")
        && settings.propose("CMAKE_BUILD_TYPE", "Release", reason)
    {
        mended.push(format!("{reason}, so it gets Release"));
    }
    // Upstream may throw our flags away.
    if mended.is_empty()
        && log.contains("[-Werror")
        && !settings.drop_flags.iter().any(|it| it == "-Werror")
    {
        settings.drop_flags.push("-Werror".to_owned());
        mended.push("upstream insists on -Werror, which `drop-flags` takes out".to_owned());
    }
    mended
}

/// These variables end each link line, where `ldflags` would stand too early to count.
fn link_everywhere(settings: &mut Settings, flag: &str, fault: &str) -> bool {
    let mut is_new = false;
    for name in ["CMAKE_C_STANDARD_LIBRARIES", "CMAKE_CXX_STANDARD_LIBRARIES"] {
        settings.propose(name, "", fault);
        let value = &mut settings.cmake[name].value;
        if !value.split(' ').any(|it| it == flag) {
            *value = format!("{value} {flag}").trim().to_owned();
            is_new = true;
        }
    }
    is_new
}

/// The lines that tell why a build failed.
pub fn telling_lines(log: &str) -> Vec<&str> {
    const SHOWN: usize = 12;
    let lines: Vec<&str> = log.lines().filter(|it| !it.trim().is_empty()).collect();
    let is_error = |line: &&str| {
        [
            "error:",
            "error[",
            "CMake Error",
            "undefined reference",
            "***",
        ]
        .iter()
        .any(|it| line.contains(it))
    };
    let first = lines
        .iter()
        .position(is_error)
        .unwrap_or(lines.len().saturating_sub(SHOWN));
    lines[first..].iter().copied().take(SHOWN).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lacks_are_read() {
        let log = "a.c:1:10: fatal error: CL/cl.h: No such file or directory\n/usr/bin/ld: cannot find -lz: No such file\n\
                   /bin/sh: 1: xxd: not found\nModuleNotFoundError: No module named 'numpy'";
        let names: Vec<String> = needs(log).iter().map(Need::mark).collect();
        assert_eq!(
            names,
            ["/CL/cl.h", "/libz.", "bin/xxd", "dist-packages/numpy"]
        );
    }

    #[test]
    fn a_remedy_is_offered_once_and_for_the_right_language() {
        let log = "a.c:3:1: error: unused [-Werror=unused-result]\nb.cpp:1:1: error: invalid conversion [-fpermissive]";
        let mut settings = Settings::default();
        assert_eq!(mend(log, &mut settings).len(), 2);
        assert_eq!(settings.cflags, ["-Wno-error=unused-result"]);
        assert_eq!(settings.cxxflags, ["-fpermissive"]);
        assert_eq!(mend(log, &mut settings).len(), 1);
        assert_eq!(settings.drop_flags, ["-Werror"]);
        assert!(mend(log, &mut settings).is_empty());
    }
}
