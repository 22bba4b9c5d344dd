//! Which of upstream's tests a build does not run.

use std::collections::BTreeMap;

use super::selection::Selection;
use crate::plan::Plan;
use crate::sys::text::shell_word;

/// By flavor.
pub type TestsOff = BTreeMap<String, Vec<String>>;

/// Those that the profiles and the environment turn off.
pub fn planned(plan: &Plan, selection: &Selection) -> TestsOff {
    let mut off = TestsOff::new();
    for build in &selection.builds {
        let options = &build.options;
        let words =
            |words: &[String]| Vec::from_iter(words.iter().map(|it| shell_word(it))).join(" ");
        let mut lines = Vec::new();
        if selection.is_nocheck() {
            lines.push("all, by `nocheck`".to_owned());
        } else if !options.check {
            lines.push("all, by `check = false`".to_owned());
        } else if plan.source.declared.overrides("dh_auto_test") {
            lines.push("any that the override in `rules` leaves out".to_owned());
        } else {
            let target = options.check_target.iter();
            lines.extend(target.map(|it| format!("any that `make {it}` does not run")));
            let picked = (!options.check_args.is_empty()).then(|| words(&options.check_args));
            lines.extend(picked.map(|it| format!("those that `check-args` does not pick: {it}")));
            let skipped = (!options.leave_out.is_empty()).then(|| words(&options.leave_out));
            lines.extend(skipped.map(|it| format!("any in what `leave-out` skips: {it}")));
        }
        add(
            &mut off,
            lines.into_iter().map(|it| (build.name.clone(), it)),
        );
    }
    off
}

pub fn add(off: &mut TestsOff, more: impl IntoIterator<Item = (String, String)>) {
    for (flavor, line) in more {
        off.entry(flavor).or_default().push(line);
    }
}
