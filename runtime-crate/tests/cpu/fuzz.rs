//! Damaged problem strings get an error, or are problems that run correctly.

use primula::op::Op;

use crate::support::{self, Random, problems};
use crate::{count, queue, seed};

const NUMBERS: &[&str] = &[
    "0",
    "0",
    "1",
    "1",
    "2",
    "3",
    "17",
    "65537",
    "16777216",
    "2147483648",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "18446744073709551616",
    "-1",
    "1e99",
    "nan",
    "inf",
    "",
];
const PIECES: &[&str] = &[
    ":",
    "x",
    "=",
    " ",
    ",",
    ".",
    "\r\n",
    "\0",
    "é",
    "\u{feff}",
    ":ba",
    ":acdb",
    "@0x0",
    "@1x0x0x1",
    "x1",
    "f64",
    "s64",
    " post=sum",
    " axis=5",
    " groups=0",
];

fn damage(r: &mut Random, text: &mut String) {
    let place = r.between(0, text.len());
    let Some((before, after)) = text.split_at_checked(place) else {
        return;
    };
    let is_digit = |letter: char| letter.is_ascii_digit();
    *text = match r.between(0, 5) {
        0 => [before, r.pick(PIECES), after].concat(),
        1 => [before, after.get(r.between(1, 9)..).unwrap_or("")].concat(),
        // A size changes in every operand, so that the problem may stay valid.
        2 | 3 => {
            let old = after.split(|it| !is_digit(it)).find(|it| !it.is_empty());
            let new = r.pick(NUMBERS);
            let parts = text.split_inclusive(|it| !is_digit(it));
            let replace = |part: &str| match old.and_then(|old| part.strip_prefix(old)) {
                Some(rest) if !rest.starts_with(is_digit) => [new, rest].concat(),
                _ => part.to_owned(),
            };
            parts.map(replace).collect()
        }
        _ => {
            let (before, after) = (
                before.trim_end_matches(is_digit),
                after.trim_start_matches(is_digit),
            );
            [before, r.pick(NUMBERS), after].concat()
        }
    };
}

#[test]
fn problem_strings() {
    let (queue, r) = (queue(), &mut Random::new(seed()));
    let (mut refused, mut run) = (0, 0);
    for problem in problems::all(seed(), count()) {
        for _ in 0..10 {
            let mut text = problem.clone();
            (0..r.between(1, 2)).for_each(|_| damage(r, &mut text));
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                let op = text.parse::<Op>().ok()?;
                assert_eq!(op.to_string().parse::<Op>().as_ref().ok(), Some(&op));
                let small = op.operands().iter().all(|(_, desc)| {
                    desc.len().max(desc.size_in_bytes()) < 10_000
                        && desc.dims().iter().all(|&dim| dim < 10_000)
                });
                // Test data can hold no values in a matrix without places.
                let fillable = !matches!(&op, Op::SparseMatmul(op) if op.matrix.rows().min(op.matrix.columns()) == 0);
                Some(small && fillable && text != problem && support::check(&queue, &text).is_ok())
            }));
            match outcome.unwrap_or_else(|_| panic!("{text:?}")) {
                None => refused += 1,
                Some(ran) => run += usize::from(ran),
            }
        }
    }
    assert!(refused > count() && run > count(), "{refused} and {run}");
}
