//! Runs the tests of the CPU under qemu-user, on the oldest processor that the packages are for.

use super::control::{Kind, Test};
use super::run::Options;
use super::test_tree::TestTree;
use crate::debian::{cpu_baseline, target};
use crate::sys::error::{Error, Result};
use crate::sys::ui;

const EMULATOR: &str = "DEBFLAVOR_EMULATOR";

/// Takes out the tests that cannot run so, and returns them.
pub fn prepare(tree: &mut TestTree, options: &mut Options) -> Result<Vec<Test>> {
    let architecture = tree.target.host.clone();
    let Some(model) = cpu_baseline::named(&architecture).and_then(|it| it.qemu.as_ref()) else {
        return Err(Error::input(format!(
            "--cpu-baseline knows no processor for {architecture}"
        ))
        .hint("it is for amd64 and arm64"));
    };
    let can_run = |test: &Test| {
        test.kind == Kind::Plain
            && [EMULATOR, "/common.sh"]
                .iter()
                .any(|it| tree.script(test).contains(it))
    };
    let (mut kept, left_out): (Vec<_>, Vec<_>) = tree.runnable.iter().cloned().partition(can_run);
    if kept.is_empty() {
        return Err(Error::input("none of these tests can run on an emulated processor")
            .hint(format!("a test of your own starts its programs with ${EMULATOR}, and prints `CPU: $QEMU_CPU`")));
    } else if !left_out.is_empty() {
        let names = Vec::from_iter(left_out.iter().map(|it| it.name.as_str())).join(", ");
        ui::progress(format!(
            "Left out, since they do not run on an emulated processor: {names}"
        ));
    }
    kept.iter_mut().for_each(|it| it.kind = Kind::Emulated);
    tree.runnable = kept;
    // Our testbed for another architecture runs all under qemu already.
    let emulator = match tree.target.is_cross() && options.server.is_empty() {
        true => "env".to_owned(),
        false => {
            tree.depend_on("qemu-user");
            let triplet = target::gnu_type(&architecture)?.unwrap_or_default();
            format!("qemu-{}", triplet.split('-').next().unwrap_or_default())
        }
    };
    options.env.splice(
        ..0,
        [
            format!("{EMULATOR}={emulator}"),
            format!("QEMU_CPU={model}"),
        ],
    );
    ui::progress(format!(
        "Emulating the oldest processor that each flavor is for on {architecture}"
    ));
    Ok(left_out)
}
