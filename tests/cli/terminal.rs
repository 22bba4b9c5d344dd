//! Help, colours, pipes and manuals.

use crate::projects::sample;
use crate::support::{Scratch, debflavor, outcome};

fn check_help(path: &[&str]) -> usize {
    let help = outcome(debflavor().args(path).arg("--help"))
        .exits(0)
        .says("Example")
        .stdout;
    let commands = help
        .lines()
        .skip_while(|it| *it != "Commands:")
        .skip(1)
        .take_while(|it| !it.is_empty());
    let names = commands
        .filter_map(|it| it.split_whitespace().next())
        .filter(|it| *it != "help");
    1 + names
        .map(|name| check_help(&[path, &[name]].concat()))
        .sum::<usize>()
}

#[test]
fn every_command_has_an_example_and_a_man_page() {
    let (commands, scratch) = (check_help(&[]), Scratch::new());
    scratch.run(&["manual", "."]).exits(0);
    assert_eq!(
        scratch.sh("ls man/man1 | wc -l").trim(),
        commands.to_string()
    );
    assert!(
        scratch
            .read("man/man1/debflavor-abi-diff.1")
            .contains("OLD")
    );
    scratch
        .sh("bash -n bash-completion/completions/debflavor; grep -q install-deps zsh/*/* fish/*/*");
}

#[test]
fn a_terminal_gets_colours_unless_no_color_is_set() {
    let binary = env!("CARGO_BIN_EXE_debflavor");
    let on_terminal = |variable: &str| {
        Scratch::new().sh(&format!(
            "env -u NO_COLOR TERM=xterm {variable} script -qc \"'{binary}' plan\" /dev/null"
        ))
    };
    assert!(on_terminal("").contains('\u{1b}'));
    assert!(!on_terminal("NO_COLOR=1").contains('\u{1b}'));
    assert!(
        !Scratch::new()
            .run(&["plan"])
            .exits(2)
            .says("debflavor init")
            .stderr
            .contains('\u{1b}')
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (project, (reader, writer)) = (sample(), std::io::pipe().unwrap());
    drop(reader);
    let said = outcome(
        debflavor()
            .current_dir(project.path(""))
            .arg("plan")
            .stdout(writer),
    )
    .exits(0);
    assert_eq!(said.stderr, "");
}
