//! What `check` evaluates or links sees the packages, their dependencies and a toolchain, and can change nothing.

use std::net::TcpListener;
use std::process::Command;

use crate::audit_support::{check, errors, found, is_sound, packages};
use crate::support::outcome;

const BROKEN: [&str; 1] = ["broken-cmake-config foo-config.cmake"];

#[test]
fn a_config_runs_programs_but_reaches_nothing_of_the_hosts() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let scratch = packages(&format!(
        r#"config; echo private >kept; mkdir -p libfoo-dev/usr/bin
        printf '#!/bin/sh\necho ran' >libfoo-dev/usr/bin/foo-config; chmod +x libfoo-dev/usr/bin/foo-config
        cat >>$cmake <<END
execute_process(COMMAND foo-config OUTPUT_VARIABLE said)
execute_process(COMMAND touch $PWD/ran)
execute_process(COMMAND touch /usr/include/foo/foo.h RESULT_VARIABLE package)
execute_process(COMMAND test -w /usr/include/stdio.h RESULT_VARIABLE host)
execute_process(COMMAND chroot / true RESULT_VARIABLE privilege)
file(DOWNLOAD http://127.0.0.1:{port}/ got TIMEOUT 1)
if(NOT said MATCHES ran OR NOT package OR NOT host OR NOT privilege OR EXISTS $PWD/kept OR EXISTS /etc/passwd)
  message(FATAL_ERROR "\${{said}} \${{package}} \${{host}} \${{privilege}}")
endif()
END"#
    ));
    let outcome = check(&scratch, &[]).exits(0);
    assert!(found(&outcome, "not-checked").is_empty());
    assert!(!scratch.path("ran").exists() && listener.accept().is_err());
}

#[test]
fn only_declared_dependencies_are_found() {
    for (plant, expected) in [
        (
            "config; echo 'find_package(ZLIB REQUIRED)' >>$cmake",
            BROKEN,
        ),
        (
            "config; echo 'target_link_libraries(foo::foo INTERFACE z)' >>$cmake",
            BROKEN,
        ),
        (
            "sed -i 's/-lfoo/-lfoo -lz/' $pc",
            ["broken-pkg-config foo.pc"],
        ),
        (
            "echo '#include <zlib.h>' >>$header",
            ["missing-include zlib.h"],
        ),
    ] {
        errors(plant, &expected);
        is_sound(&format!(
            "{plant}; DEPENDS='libfoo1, zlib1g-dev' pack libfoo-dev"
        ));
    }
}

#[test]
fn a_package_may_replace_a_library_of_the_tools() {
    let plant = "config; mkdir -p libz/$lib; compile libz/$lib/libz.so.1 libz.so.1; mv libz libz1
                 DEPENDS='libfoo1, libz1' pack libfoo-dev";
    let outcome = check(&packages(plant), &[]);
    let all = [found(&outcome, "error"), found(&outcome, "not-checked")].concat();
    assert!(
        !all.iter()
            .any(|it| it.contains("config") || it.contains("headers")),
        "{}",
        outcome.stdout
    );
}

#[test]
fn without_namespaces_nothing_is_evaluated() {
    let scratch = packages("config; echo \"file(WRITE $PWD/wrote x)\" >>$cmake");
    let script =
        "for kind in user mnt; do echo 0 >/proc/sys/user/max_${kind}_namespaces; done; exec \"$@\"";
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "sh",
        "-ec",
        script,
        "sh",
        env!("CARGO_BIN_EXE_debflavor"),
    ]);
    command
        .args(["check", "--no-lintian", "--json", "debs"])
        .current_dir(scratch.path(""));
    let outcome = outcome(&mut command).exits(0).says("cannot make a sandbox");
    let unchecked = found(&outcome, "not-checked");
    for name in [
        BROKEN[0],
        "broken-pkg-config foo.pc",
        "missing-include headers",
    ] {
        assert!(unchecked.contains(&name.to_owned()), "{unchecked:?}");
    }
    assert!(!scratch.path("wrote").exists());
}

#[test]
fn it_has_a_loopback_of_its_own() {
    is_sound(
        r#"config; cat >>$cmake <<'END'
execute_process(COMMAND bash -c ": </dev/tcp/127.0.0.1/9" ERROR_VARIABLE said)
if(NOT said MATCHES refused)
  message(FATAL_ERROR "${said}")
endif()
END"#,
    );
}
