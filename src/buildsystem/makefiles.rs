//! What Autotools and Make share: the arguments of `configure` and of make.

use super::{Options, Plain, Request, Step, recipe, stand_ins};

pub(super) const KEYS: &[&str] = &[
    "configure",
    "configure-args",
    "make",
    "build-args",
    "install-args",
    "check-options",
    "check-target",
    "force-flags",
];

pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase()) || name.contains("_cv_")
}

/// An option as `configure` takes it. A switch that has no opposite is left out when it is off.
pub fn configure_word(name: &str, value: &str) -> Option<String> {
    Some(match (value, name.split_once('-')) {
        _ if is_variable(name) => format!("{name}={value}"),
        ("true", _) => format!("--{name}"),
        ("false", Some(("enable", rest))) => format!("--disable-{rest}"),
        ("false", Some(("with", rest))) => format!("--without-{rest}"),
        ("false", _) => return None,
        _ => format!("--{name}={value}"),
    })
}

/// The reverse: the name and value in a profile.
pub fn configure_option(word: &str) -> Option<(String, &str)> {
    let (name, value) = word.split_once('=').unwrap_or((word, "true"));
    let option = match name.strip_prefix("--").map(|it| (it, it.split_once('-'))) {
        None => (name.to_owned(), value),
        Some((_, Some(("disable", rest)))) => (format!("enable-{rest}"), "false"),
        Some((_, Some(("without", rest)))) => (format!("with-{rest}"), "false"),
        Some((name, _)) => (name.to_owned(), value),
    };
    (configure_word(&option.0, option.1)? == word).then_some(option)
}

pub(super) fn configure_words(options: &Options) -> impl Iterator<Item = String> {
    let named = options
        .configure
        .iter()
        .filter_map(|it| configure_word(it.0, it.1));
    named.chain(options.configure_args.clone())
}

/// `tools` are variables that make gets on its command line, before the build's own.
pub(super) fn arguments(step: Step, options: &Options, tools: Vec<String>) -> Vec<String> {
    let words = |words: &[String]| Vec::from_iter(words.iter().map(|it| recipe([it])));
    let variables = options
        .make
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let variables = words(&Vec::from_iter(tools.into_iter().chain(variables)));
    match step {
        Step::Configure => {
            let checks = options
                .check_options
                .iter()
                .filter(|it| !options.configure.contains_key(*it));
            let word = |name, value| configure_word(name, value).unwrap_or_default();
            let checks = checks.map(|it| options.check_word(word(it, "true"), word(it, "false")));
            checks
                .chain(words(&Vec::from_iter(configure_words(options))))
                .collect()
        }
        Step::Build => [variables, words(&options.build_args)].concat(),
        Step::Test if !options.check => Vec::new(),
        Step::Test => {
            let target = options
                .check_target
                .iter()
                .flat_map(|it| ["--".to_owned(), it.clone()]);
            [variables, options.test_words(step), target.collect()].concat()
        }
        Step::Install => [variables, words(&options.install_args)].concat(),
    }
}

pub(super) fn environment(options: &Options) -> Vec<String> {
    let folders = recipe([options.leave_out.join(" ")]);
    let skipped = (!options.leave_out.is_empty()).then(|| format!("DEBFLAVOR_LEAVE_OUT={folders}"));
    skipped
        .into_iter()
        .chain(stand_ins::for_compilers(options))
        .collect()
}

/// dh_auto_test knows only the targets `test` and `check`, in that order.
pub(super) fn plain(build: &Request) -> Plain {
    let test = build
        .options
        .check_target
        .as_ref()
        .map(|_| (Step::Test, "dh_auto_build --".to_owned(), None));
    Plain {
        commands: Vec::from_iter(test),
        ..Plain::default()
    }
}

/// The variables that make or a compiler reads, though no file of upstream's names them.
const BUILT_IN: &str = "AR ARFLAGS AS ASFLAGS CC CFLAGS CPP CPPFLAGS CXX CXXFLAGS FC FFLAGS LDFLAGS LDLIBS LEX LFLAGS SHELL VPATH YACC YFLAGS";

pub(super) fn variables_to_find(options: &Options) -> impl Iterator<Item = (&str, &str)> {
    let names = options
        .make
        .keys()
        .filter(|it| !super::probe::is_among(it, BUILT_IN));
    names.map(|it| (it.as_str(), it.as_str()))
}

#[test]
fn options_of_configure_read_back() {
    for word in [
        "--enable-a",
        "--disable-a-b",
        "--without-c",
        "--with-c=/x=y",
        "--shared",
        "CC=gcc -m32",
        "ac_cv_a=no",
    ] {
        let (name, value) = configure_option(word).unwrap();
        assert_eq!(configure_word(&name, value).unwrap(), word);
    }
    for other in [
        "generic",
        "-q",
        "--enable-a=false",
        "--disable-a=1",
        "lower=case",
    ] {
        assert_eq!(configure_option(other), None, "{other}");
    }
}
