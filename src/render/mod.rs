//! Plans in, the files of debian/ out. Nothing here touches the machine.

pub mod add_on;
mod control;
mod dev_files;
mod examples;
mod install;
pub mod marker;
pub mod owned;
mod rules;
mod test_script;
mod tests;

use std::fmt::Write;

pub use control::{recorded_maintainer, recorded_suites};

use crate::debian::ARCHITECTURES;
use crate::plan::{Build, Package, Plan, Plans};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative to the source tree.
    pub path: String,
    pub text: String,
    pub mode: u32,
}

/// The code of ours that debian/ may hold, as fields `Files` of debian/copyright. The first pattern of each tells whether it does.
pub const CREDITED: [&str; 2] = [
    "debian/dh-debflavor/*",
    "debian/tests/gpu-witness* debian/tests/gpu-devices.h debian/tests/gpu-probe.c debian/tests/common.sh",
];
pub const HOLDER: &str = "2026 The debflavor developers";
pub const LICENSE: &str = include_str!("../../LICENSE-MIT");
/// Lines of debian/source/options. The bare option keeps dpkg's own patterns.
pub const WITHOUT_SAVED_FILES: &str = "tar-ignore\ntar-ignore = \"debian/before-adoption\"\nextend-diff-ignore = \"^debian/before-adoption/\"\n";
pub const SOURCE_FORMAT: &str = "3.0 (quilt)\n";

/// Every file that follows from the profiles, each with its mark.
pub fn debian(plans: &Plans, maintainer: &str) -> Vec<File> {
    let mut tree = Tree::default();
    let mut parts = Tree::default();
    let uses_add_on = add_on::add(plans, &mut parts);
    tree.add("control", control::render(plans, maintainer, uses_add_on));
    tree.add("rules", rules::render(plans));
    tree.0.extend(parts.0);
    install::add(plans, &mut tree);
    examples::add(plans, &mut tree);
    if plans.common().source.declared.dh_args.is_none()
        || !is_hand_written(plans, "debian/tests/control")
    {
        tests::add(plans, &mut tree);
    }
    tree.0.retain(|it| !is_hand_written(plans, &it.path));
    tree.0
}

/// Whether the profiles leave this path to the maintainer.
pub fn is_hand_written(plans: &Plans, path: &str) -> bool {
    let mut listed = plans.common().source.declared.hand_written.iter();
    listed.any(|it| it == path || path.strip_prefix("debian/") == Some(it))
}

/// Whether a generated `debian/tests/common.sh` of GPU tests is that of this release of ours.
pub fn is_current_test_library(text: &str) -> bool {
    text == marker::stamp(&tests::common_script(true, true), "#")
}

pub fn first_changelog(name: &str, version: &str, maintainer: &str, date: &str) -> String {
    format!(
        "{name} ({version}) unstable; urgency=medium\n\n  * Initial release.\n\n -- {maintainer}  {date}\n"
    )
}

#[derive(Default)]
struct Tree(Vec<File>);

impl Tree {
    fn add(&mut self, path: &str, text: impl AsRef<str>) {
        let text = text.as_ref();
        let is_c = path.ends_with(".c") || path.ends_with(".h");
        self.0.push(File {
            path: format!("debian/{path}"),
            text: marker::stamp(text, if is_c { "//" } else { "#" }),
            mode: if text.starts_with("#!") { 0o755 } else { 0o644 },
        });
    }
}

/// The packages that some architecture builds.
fn shipped_packages(plans: &Plans) -> impl Iterator<Item = (usize, &Package)> {
    let packages = plans.common().packages.iter().enumerate();
    packages.filter(|(index, _)| {
        !plans
            .architectures_where(|it| it.packages[*index].available)
            .is_empty()
    })
}

/// The builds that some architecture has, each as the commonest of those sees it.
fn shipped_builds(plans: &Plans) -> Vec<(usize, &Build)> {
    let builds = plans.available_builds().into_iter();
    builds.map(|index| (index, plans.typical(index))).collect()
}

/// An `Architecture` field's value.
fn architecture_field(architectures: &[&str]) -> String {
    match architectures.len() == ARCHITECTURES.len() {
        true => "any".to_owned(),
        false => architectures.join(" "),
    }
}

/// Make text for one build, under conditionals where architectures differ.
fn by_architecture(plans: &Plans, index: usize, text: impl Fn(&Plan, &Build) -> String) -> String {
    let mut groups = plans.group(|plan| {
        let build = plan.build(index);
        build.available.then(|| text(plan, build))
    });
    let Some((_, otherwise)) = groups.pop() else {
        return String::new();
    };
    if groups.is_empty() {
        return otherwise;
    }
    let mut make = String::new();
    for (architectures, text) in groups {
        let _ = write!(
            make,
            "ifneq (,$(filter {},$(DEB_HOST_ARCH)))\n{text}else ",
            architectures.join(" ")
        );
    }
    format!("{}\n{otherwise}endif\n", make.trim_end())
}

#[test]
fn plans_give_their_files() {
    use crate::buildsystem::Lack;

    crate::profile::cases::run("render.txt", |case| {
        let mut plans = crate::plan::cases::plans(case).unwrap();
        let lacks = Vec::from_iter(case.value("lacks").unwrap_or_default().split(','));
        plans.lacks = Lack::those_of(Lack::NAMES.map(|(lack, name)| (lack, lacks.contains(&name))));
        plans.breaks.extend(
            case.value("took")
                .map(|it| (it.to_owned(), "old (<< 1~)".to_owned())),
        );
        let files = debian(&plans, "M <m@example.org>").into_iter();
        match case.words.first().filter(|it| !it.contains('=')) {
            Some(name) => files
                .filter(|it| it.path == format!("debian/{name}"))
                .map(|it| it.text)
                .collect(),
            None => files.map(|it| it.path + "\n").collect(),
        }
    });
}
