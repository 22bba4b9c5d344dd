//! Which flavors ship test programs, and what a -tests package holds for those that use it.

use super::names::package_name;
use super::{Build, Plan};
use crate::profile::schema::{Coinstall, Project};
use crate::sys::text::distinct;

/// A flavor of plugins runs the main flavor's programs, if those are all that it needs.
pub(super) fn assign(project: &Project, plan: &mut Plan) {
    let programs =
        |build: &Build| distinct(build.test_programs.iter().map(|it| it.program.clone()));
    let main = plan.flavors.iter().find(|it| it.name == plan.main_flavor);
    let lent = main.filter(|_| plan.source.coinstall == Coinstall::Plugins);
    let lent = lent.map(|it| (programs(it), it.tests_package.clone()));
    for build in plan
        .flavors
        .iter_mut()
        .filter(|it| it.tests_package.is_some())
    {
        let own = programs(build);
        match &lent {
            Some((all, package))
                if build.name != plan.main_flavor && own.iter().all(|it| all.contains(it)) =>
            {
                build.tests_package.clone_from(package);
            }
            _ => {
                let name = build
                    .tests_package
                    .as_ref()
                    .map(|it| package_name(project, it));
                build.options.tests_folder = name.map(|it| format!("usr/libexec/{it}"));
                build.options.test_programs = own;
                // The tests are built whether or not they are run.
                build.build_depends.append(&mut build.check_depends);
            }
        }
    }
}

impl Plan {
    /// The flavors whose tests run the programs of this one's package.
    fn sharing_tests_of<'a>(&'a self, build: &'a Build) -> impl Iterator<Item = &'a Build> {
        let flavors = self
            .flavors
            .iter()
            .filter(|_| build.options.tests_folder.is_some());
        flavors.filter(|it| it.tests_package == build.tests_package)
    }

    /// The files of the source that go into a flavor's -tests package.
    pub(super) fn test_files(&self, build: &Build) -> Vec<String> {
        let programs = self
            .sharing_tests_of(build)
            .flat_map(|it| &it.test_programs);
        distinct(programs.flat_map(|it| it.files.clone()))
    }

    /// The witnesses that go there, each as the APIs that it watches.
    pub fn witnesses(&self, build: &Build) -> Vec<Vec<&'static str>> {
        let tests = self
            .sharing_tests_of(build)
            .filter(|it| it.available)
            .flat_map(|it| &it.tests);
        let watching = tests.filter(|it| it.runs_programs() && !it.watched.is_empty());
        distinct(watching.map(|it| it.watched.clone()))
    }
}
