//! Whether a 32-bit library was built with 64-bit `time_t` and file offsets. Its headers do not say.

use std::collections::BTreeSet;

use super::dependencies::Suite;
use crate::abi::names::is_in;
use crate::debian::deb::Deb;
use crate::debian::elf::Import;
use crate::debian::suite;
use crate::debian::version_satisfies;

const TIME: &str = "_TIME_BITS";
const OFFSETS: &str = "_FILE_OFFSET_BITS";

/// glibc has a twin of each for the wider type, such as `__time64` and `open64`.
const TIME_CALLS: &str = "time clock_gettime gettimeofday localtime localtime_r gmtime gmtime_r \
    mktime timegm ctime difftime nanosleep select pthread_cond_timedwait stat fstat lstat stat64 fstat64 lstat64";
const FILE_CALLS: &str = "open openat fopen lseek stat fstat lstat mmap pread pwrite readdir fseeko \
    ftello ftruncate mkstemp tmpfile fcntl";

/// The first glibc of the releases that make both wide on all 32-bit architectures but i386.
const FIRST_WIDE_GLIBC: &str = "2.38";

/// The macros that must be 64 for headers to read as the libraries saw them.
pub fn of(
    architecture: &str,
    imports: &[&Import],
    debs: &[&Deb],
    suite: Suite,
) -> BTreeSet<String> {
    let mut of_glibc = imports.to_vec();
    of_glibc.retain(|it| {
        it.version
            .as_ref()
            .is_none_or(|it| it.starts_with("GLIBC_"))
    });
    let has_narrow = |calls| of_glibc.iter().any(|it| is_in(&it.name, calls));
    let has_wide_time = of_glibc.iter().any(|it| {
        let twin = it.name.strip_prefix("__").filter(|it| it.contains("64"));
        twin.is_some_and(|twin| {
            it.version.as_deref() == Some("GLIBC_2.34")
                || twin.ends_with("time64")
                || is_in(&twin.replace("64", ""), TIME_CALLS) && it.version.is_none()
        })
    });
    let has_wide_offsets = of_glibc.iter().any(|it| {
        let twin = it.name.trim_start_matches('_').split_once("64");
        twin.is_some_and(|(call, _)| {
            let call = call.trim_start_matches("fx").trim_start_matches("lx");
            is_in(call.trim_start_matches('x'), FILE_CALLS)
        })
    });
    // A library that calls none of them has its distribution's default.
    let is_default = architecture != "i386"
        && !has_narrow(TIME_CALLS)
        && !has_narrow(FILE_CALLS)
        && is_wide_by_default(debs, suite);
    let time = has_wide_time || is_default;
    let offsets = time || has_wide_offsets && !has_narrow(FILE_CALLS);
    let wide = [time.then_some(TIME), offsets.then_some(OFFSETS)];
    wide.into_iter().flatten().map(str::to_owned).collect()
}

fn is_wide_by_default(debs: &[&Deb], suite: Suite) -> bool {
    let is_recent = |version: &str| version_satisfies(version, ">=", FIRST_WIDE_GLIBC);
    match suite {
        Suite::Fetched(archive) => archive
            .index
            .get("libc6")
            .is_some_and(|it| is_recent(it.version)),
        Suite::Named(supply) => !suite::traits(&suite::named(&supply.suite).series).narrow_time,
        Suite::Unknown => debs.iter().any(|deb| {
            let mut needs = deb.depends().into_iter().flatten();
            deb.name.ends_with("t64")
                || needs.any(|it| it.name == "libc6" && it.version().is_some_and(is_recent))
        }),
    }
}
