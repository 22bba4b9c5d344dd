//! `placeholder` and `self-sized`: room that a release keeps for later ones.

use super::Support;
use crate::abi::names::{self, has_any, is_in, parts};

const PLACEHOLDERS: &str = "reserved reserve rsvd rsv resv pad padding unused spare future \
    dummy filler placeholder rfu mbz";

fn holds_place(part: &str) -> bool {
    is_in(part, PLACEHOLDERS) || part.starts_with("reserved")
}

/// `pad_token_id` may, as much as `pad0`.
pub fn may_hold_place(name: &str) -> bool {
    parts(name).iter().any(|it| holds_place(it))
}

/// It ends as `reserved3` or `_pad` does. A bare `padding` or `future` is also the name of real fields.
pub fn surely_holds_place(name: &str) -> bool {
    let parts = parts(name);
    let is_numbered = |part: &&String| part.starts_with(|c: char| c.is_ascii_digit());
    let is_marked = name.starts_with('_') || parts.last().iter().any(is_numbered);
    let last = parts.iter().rfind(|it| !is_numbered(it));
    last.is_some_and(|it| {
        holds_place(it) && (is_marked || is_in(it, "reserved rsvd resv unused rfu mbz"))
    })
}

/// An enumerator that programs may have been told not to rely on.
pub fn may_be_provisional(name: &str) -> bool {
    names::is_experimental(name) || has_any(&parts(name), "internal private obsolete")
}

/// As a struct's first field, it tells the library how much of the struct a program has.
pub fn tells_extent(name: &str) -> Support {
    let parts = parts(name);
    let is_sure = has_any(&parts, "size") && has_any(&parts, "struct structure cb self")
        || has_any(&parts, "sizeof")
        || has_any(&parts, "version") && has_any(&parts, "struct structure api abi interface i");
    Support::of(is_sure || has_any(&parts, "version"), || is_sure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_no_sure_placeholders() {
        for name in [
            "_reserved1",
            "__pad",
            "pReserved",
            "pad0",
            "_gtk_reserved3",
            "unused",
        ] {
            assert!(surely_holds_place(name), "{name}");
        }
        for name in [
            "pad_token_id",
            "padding",
            "reserved_bytes",
            "future",
            "keypad",
        ] {
            assert!(!surely_holds_place(name), "{name}");
        }
    }
}
