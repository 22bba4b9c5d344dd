//! The instructions of one function, and how a mark on some of its registers spreads through them.

use super::instruction::{Flow, Instruction, MEMORY, Places, VECTORS};
use super::{Callee, Code};

/// The imports after which nothing runs.
const ENDINGS: [&str; 10] = [
    "abort",
    "exit",
    "_exit",
    "__assert_fail",
    "__stack_chk_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "_Unwind_Resume",
    "longjmp",
    "__longjmp_chk",
];

pub struct Body<'a> {
    pub steps: Vec<Step<'a>>,
}

pub struct Step<'a> {
    pub instruction: Instruction,
    /// It may be a jump to another function, or a branch.
    pub callee: Option<Callee<'a>>,
    /// The steps that may follow. A way out of the function is the index past the last.
    pub next: Vec<usize>,
}

fn ends_the_caller(import: &str) -> bool {
    ENDINGS.contains(&import) || import.starts_with("_ZSt") && import.contains("__throw_")
}

impl<'a> Body<'a> {
    pub fn of(code: &'a Code, function: usize) -> Self {
        let (range, mut all) = (&code.functions[function].range, Vec::new());
        code.decode(range, true, &mut |it| all.push(it));
        let exit = all.len();
        let index_of = |address| {
            all.binary_search_by_key(&address, |it| it.address)
                .unwrap_or(exit)
        };
        let step = |(index, instruction): (usize, &Instruction)| {
            let callee =
                |target: Option<u64>| Some(target.map_or(Callee::Unknown, |it| code.callee(it)));
            let (callee, next) = match instruction.flow {
                Flow::Next => (None, vec![index + 1]),
                Flow::Branch(to) if range.contains(&to) => (None, vec![index + 1, index_of(to)]),
                Flow::Branch(to) => (callee(Some(to)), vec![index + 1, exit]),
                Flow::Jump(Some(to)) if range.contains(&to) => (None, vec![index_of(to)]),
                Flow::Jump(target) => (callee(target), vec![exit]),
                Flow::Call(target) => match callee(target) {
                    Some(Callee::Import(name)) if ends_the_caller(name) => (None, vec![exit]),
                    callee => (callee, vec![index + 1]),
                },
                Flow::Return | Flow::Stop => (None, vec![exit]),
            };
            Step {
                instruction: *instruction,
                callee,
                next,
            }
        };
        let mut steps = Vec::from_iter(all.iter().enumerate().map(step));
        // A `switch` jumps through a register, to the steps that no other leads to.
        let mut is_led_to = vec![false; exit + 1];
        for next in steps.iter().flat_map(|it| &it.next).chain([&0]) {
            is_led_to[*next] = true;
        }
        let cases = Vec::from_iter((0..exit).filter(|it| !is_led_to[*it]));
        let switches = steps
            .iter_mut()
            .filter(|it| it.instruction.flow == Flow::Jump(None));
        switches
            .take(MAX_SWITCHES)
            .for_each(|it| it.next.extend(&cases));
        Self { steps }
    }

    /// The marked places before each step that `start` leads to. `after` gives those after a step.
    pub fn spread(
        &self,
        start: usize,
        marked: Places,
        mut after: impl FnMut(usize, &Step<'a>, Places) -> Places,
    ) -> Vec<Option<Places>> {
        let mut before = vec![None; self.steps.len() + 1];
        before[start] = Some(marked);
        let mut pending = std::collections::BTreeSet::from([start]);
        while let Some(index) = pending.pop_first() {
            let (Some(step), Some(marked)) = (self.steps.get(index), before[index]) else {
                continue;
            };
            let marked = after(index, step, marked);
            for next in &step.next {
                let merged = Some(before[*next].unwrap_or(0) | marked);
                if std::mem::replace(&mut before[*next], merged) != merged {
                    pending.insert(*next);
                }
            }
        }
        before
    }
}

/// An interpreter's loop may have hundreds, all to the same steps.
const MAX_SWITCHES: usize = 16;

/// The marks after these places were written, with a marked value or another.
pub fn written(marked: Places, places: Places, is_marked: bool) -> Places {
    match is_marked {
        true => marked | places,
        false => marked & !(places & !(MEMORY | VECTORS)),
    }
}
