//! Plans in, the files of debian/ out. Nothing here touches the machine.

mod control;
mod examples;
mod flavors;
mod install;
pub mod marker;
pub mod owned;
mod rules;
mod tests;

use std::fmt::Write;

pub use control::{recorded_maintainer, recorded_suite};
pub use rules::VENDOR_FOLDER;

use crate::debian::{ARCHITECTURES, MULTIARCH};
use crate::plan::{Build, Package, Plan, Plans};
use crate::sys::text::recipe_words;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Relative to the source tree.
    pub path: String,
    pub text: String,
    pub mode: u32,
}

pub const SOURCE_FORMAT: &str = "3.0 (quilt)\n";

/// Every file that follows from the profiles, each with its mark.
pub fn debian(plans: &Plans, maintainer: &str) -> Vec<File> {
    let mut tree = Tree::default();
    tree.add("control", control::render(plans, maintainer));
    tree.add("rules", rules::render(plans));
    flavors::add(plans, &mut tree);
    install::add(plans, &mut tree);
    examples::add(plans, &mut tree);
    tests::add(plans, &mut tree);
    let hand_written = &plans.common().source.declared.hand_written;
    let is_ours = |file: &File| {
        !hand_written
            .iter()
            .any(|it| *it == file.path || file.path == format!("debian/{it}"))
    };
    tree.0.into_iter().filter(is_ours).collect()
}

/// Whether a generated `debian/tests/common.sh` is that of this release of ours.
pub fn is_current_test_library(text: &str) -> bool {
    text == marker::stamp(&tests::common_script(), "#")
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

/// Words of a make recipe, with the multiarch triplet filled in.
fn recipe<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    recipe_words(words).replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)")
}
