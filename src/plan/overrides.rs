//! Refuses settings that the `rules` of an adopted source would keep from the build.

use super::Plan;
use crate::buildsystem::Step;
use crate::profile::Profiles;
use crate::sys::error::Faults;

pub(super) fn check(profiles: &Profiles, plan: &Plan, faults: &mut Faults) {
    let (declared, key) = (
        &plan.source.declared,
        profiles.document.key(["source", "rules"]),
    );
    for step in Step::ALL.into_iter().filter(|_| declared.dh_args.is_some()) {
        let command = format!("dh_auto_{}", step.verb());
        let has_arguments = plan
            .flavors
            .iter()
            .any(|it| !plan.system().arguments(step, &it.options).is_empty());
        let lost = match () {
            () if !declared.overrides(&command) => continue,
            () if plan.flavors.len() > 1 => "the flavors would not be built",
            () if has_arguments => "the profiles' arguments of that step would be ignored",
            () => continue,
        };
        let error = key.error(format!("`rules` overrides {command}, so {lost}"));
        faults.add(error.hint(format!("move its arguments into the profiles, and its other commands to execute_before_{command} or execute_after_{command}")));
    }
}
