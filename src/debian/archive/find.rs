//! Which suite some packages are for.

use super::{Archive, Package};
use crate::debian::deb::Deb;
use crate::debian::deb_fields::outer_depends;
use crate::debian::suite;
use crate::sys::error::Result;
use crate::sys::ui;

impl Archive {
    /// The suite that has these packages, or else the first that meets their dependencies.
    pub fn of_packages(debs: &[&Deb], architecture: &str) -> Result<Self> {
        let host = Self::open(&suite::of_this_machine(), architecture)?;
        let holds = |archive: &Self| debs.iter().any(|it| archive.index.holds(it));
        let meets = |archive: &Self| {
            outer_depends(debs).iter().all(|clause| {
                let is_virtual = |it: &Package| clause.iter().all(|own| own.name != it.name);
                let is_met =
                    |it: &Package| clause.iter().any(|own| own.matches(it.name, it.version));
                let supplier = archive.index.supplier(clause);
                supplier.is_some_and(|it| is_met(&it) || is_virtual(&it))
            })
        };
        let is_unpublished = debs.iter().all(|it| host.index.get(&it.name).is_none());
        if holds(&host) || is_unpublished && meets(&host) {
            return Ok(host);
        }
        let mut fitting = None;
        for suite in ["stable", "unstable", "testing", "oldstable"] {
            match Self::open(suite, architecture) {
                Ok(archive) if holds(&archive) => return Ok(archive),
                Ok(archive) => fitting = fitting.or(Some(archive).filter(meets)),
                Err(error) => ui::detail(error),
            }
        }
        Ok(fitting.filter(|_| !meets(&host)).unwrap_or(host))
    }
}
