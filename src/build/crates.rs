//! Names the crates that a suite lacks, before apt fails on the first of them.

use crate::debian::archive::Archive;
use crate::debian::installed::Installed;
use crate::debian::relation;
use crate::plan::{Plan, Plans};
use crate::sys::error::{Error, Result};
use crate::sys::{signals, ui};

pub fn require_in_suite(plans: &Plans, plan: &Plan) -> Result<()> {
    if plans.crates.is_empty() {
        return Ok(());
    }
    let installed = Installed::read(&plan.architecture)?;
    let unmet = installed.unmet(&plans.crates);
    if unmet.is_empty() {
        return Ok(());
    }
    let archive = match Archive::of_supply(&plan.supply(plan.builds()), &plan.architecture) {
        Ok(archive) => archive,
        // apt then names what it cannot install.
        Err(error) => {
            ui::detail(&error);
            return signals::check();
        }
    };
    let is_lacking = |text: &&str| {
        !relation::parse(text)
            .concat()
            .iter()
            .any(|it| archive.index.meets(it))
    };
    let listed = String::from_iter(
        unmet
            .into_iter()
            .filter(is_lacking)
            .map(|it| format!("\n  {it}")),
    );
    match listed.is_empty() {
        true => Ok(()),
        false => Err(Error::input(format!("{} lacks these crates of Cargo.toml:{listed}", plan.suite))
            .hint("package them with debcargo, change Cargo.toml to the suite's versions, or set `crates = \"vendored\"`")),
    }
}
