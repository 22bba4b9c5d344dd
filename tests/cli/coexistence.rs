//! The four ways for flavors to coexist, each installed with apt, used and removed.

use crate::projects::{PROJECT, greet};
use crate::support::FROZEN;
use crate::support::Scratch;

/// `run FLAVOR` builds the example with its Makefile; `found NAME` builds it with CMake's config.
const PROGRAMS: &str = r#"
apt-get install -qq --no-install-recommends pkgconf cmake >&2
run() { make -sBf /usr/share/libgreet-examples/Makefile FLAVOR=$1; $1/hello; }
found() {
    rm -rf user; mkdir user
    echo "cmake_minimum_required(VERSION 3.19)
          project(user C)
          find_package($1 REQUIRED)
          add_executable(hello ../examples/hello.c)
          target_link_libraries(hello greet::greet)" >user/CMakeLists.txt
    { cmake -S user -B user/b && make -C user/b; } >&2
    user/b/hello
}
says() { grep -x "library $1, header $2"; }
"#;

fn check(project: &Scratch, model: &str, script: &str) {
    project.set("project", &[&format!("source.coinstall={model}")]);
    let lintian = "lintian --fail-on error,warning target/debflavor/debs/*.changes >&2";
    project.build(&[]).exits(0);
    project.sh(lintian);
    let purged =
        "apt-get purge -qq '?name(libgreet)' >&2; test -z \"$(find /usr /etc -name '*greet*')\"";
    project.in_root(&format!("{PROGRAMS}{script}\n{purged}"));
}

#[test]
fn renamed_libraries() {
    let script = "
        get libgreet-loud1 libgreet-loud-dev libgreet-quiet1 libgreet-quiet-dev libgreet-common-dev libgreet-examples
        run loud | says loud loud
        run quiet | says quiet quiet
        found greet-loud | says loud loud
        apt-get remove -qq libgreet-loud1
        found greet-quiet | says quiet quiet";
    check(&greet(), "rename", script);
}

#[test]
fn a_renamed_flavor_beside_the_default_gets_its_own_headers() {
    let project = greet();
    project.sh("mv debian/profiles/quiet.toml debian/profiles/default.toml");
    let script = "
        get libgreet-loud1 libgreet-loud-dev libgreet1 libgreet-dev libgreet-common-dev
        found greet-loud | says loud loud
        found greet | says quiet quiet
        cc examples/hello.c $(pkg-config --cflags --libs greet-loud | sed 's/-I/-isystem /')
        ./a.out | says loud loud";
    check(&project, "rename", script);
    // Only a numbered clang is left, whose link leads into a folder that the sandbox mounts whole.
    project.freeze_packages().sh(&format!(
        "sed -i '/^Package: clang$/,/^$/d' {FROZEN}/status"
    ));
    let audit = project.build(&["--json"]).exits(0).json()["audit"].take();
    assert_eq!(audit["not_checked"], serde_json::json!([]));
}

#[test]
fn renamed_libraries_that_export_a_variable_need_symbol_versions() {
    let project = greet();
    let counter = "int greet_calls;\nint greet_call(void) { return ++greet_calls; }\n";
    project.append("greet.c", counter);
    project
        .build(&[])
        .exits(1)
        .says("would use the other's greet_calls")
        .says("`symbol-versions = true`");
    project.set("project", &["library.0.symbol-versions=true"]);
    project.build(&[]).exits(0);
}

#[test]
fn alternatives() {
    let script = "
        get libgreet1-loud libgreet-loud-dev libgreet1-quiet libgreet-quiet-dev libgreet-common-dev libgreet-examples
        run loud | says loud loud
        run quiet | says quiet quiet
        found greet | says loud loud
        cc examples/hello.c $(pkg-config --cflags --libs greet)
        ./a.out | says loud loud
        dpkg-shlibdeps -O a.out | grep -F 'libgreet1-loud (>= 1.0) | libgreet.so.1'
        apt-get remove -qq libgreet1-loud
        ./a.out | says quiet loud
        found greet | says quiet quiet";
    check(&greet(), "alternatives", script);
}

#[test]
fn conflicts() {
    let script = "
        get libgreet1-loud libgreet-loud-dev libgreet-common-dev libgreet-examples
        run loud | says loud loud
        get libgreet1-quiet libgreet-quiet-dev
        if dpkg -s libgreet1-loud | grep 'ok installed'; then false; fi
        loud/hello | says quiet loud
        found greet | says quiet quiet";
    check(&greet(), "conflicts", script);
}

#[test]
fn plugins() {
    let project = greet();
    project.append(
        PROJECT,
        "\n[[library]]\nname = \"voice\"\nsoversion = \"0\"\nkind = \"plugin\"\n",
    );
    project.append(
        PROJECT,
        "\n[build]\ncmake.GREET_PLUGIN = true\ncmake.GREET_PLUGIN_DIR = \"{plugin-dir}\"\n",
    );
    let script = "
        get libgreet1 libgreet-dev libgreet1-loud libgreet1-quiet libgreet-examples
        test \"$(run quiet | grep plugin | xargs)\" = 'plugin loud plugin quiet'
        apt-get remove -qq libgreet1-loud
        test \"$(quiet/hello | grep plugin)\" = 'plugin quiet'";
    check(&project, "plugins", script);
    assert!(
        project
            .field("libgreet1-quiet", "Depends")
            .contains("libgreet1 (= 1.0-1)")
    );
}
