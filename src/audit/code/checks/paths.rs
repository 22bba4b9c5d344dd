//! Which code a caller can reach, whatever the checks of the CPU answer.
//!
//! A branch is either the caller's to decide, since it tests only arguments and constants, or it may be a check.
//! Code is reached unchecked if the caller can get there down every side of each possible check.

use std::collections::HashMap;

use super::{Node, Program};
use crate::audit::code::Callee;
use crate::audit::code::body::{Body, Step, written};
use crate::audit::code::image::Pointer;
use crate::audit::code::instruction::{FLAGS, Flow, MEMORY, Places, Role};

/// Marks that a possible check has been passed, so that any value which is set now may record its answer.
const DECIDED: Places = 1 << 35;
const MAX_CALL_DEPTH: usize = 100;

/// The imports that cannot tell of the CPU.
const NEUTRAL: [&str; 12] = [
    "mem",
    "strlen",
    "malloc",
    "calloc",
    "realloc",
    "aligned_alloc",
    "posix_memalign",
    "free",
    "_Znw",
    "_Zna",
    "omp_get_",
    "__cxa_guard_",
];

/// Whether an import runs the function that it is handed.
pub fn runs_its_argument(import: &str) -> bool {
    import.starts_with("GOMP_parallel")
        || ["__kmpc_fork_call", "pthread_create", "pthread_once"].contains(&import)
}

pub struct Paths<'a> {
    program: &'a Program<'a>,
    /// With this, memory is taken to hold no answer of a check, and these functions are the culprits to prefer.
    sought: Option<&'a dyn Fn(Node) -> bool>,
    /// By function, and by the arguments that may hold an answer.
    known: HashMap<(Node, Places), Option<Node>>,
    depth: usize,
}

impl<'a> Paths<'a> {
    pub fn strict(program: &'a Program<'a>) -> Self {
        Self {
            program,
            sought: None,
            known: HashMap::new(),
            depth: 0,
        }
    }

    pub fn lenient(program: &'a Program<'a>, sought: &'a dyn Fn(Node) -> bool) -> Self {
        Self {
            sought: Some(sought),
            ..Self::strict(program)
        }
    }

    /// A function above the baseline that a call of this one reaches.
    pub fn culprit(&mut self, entry: Node) -> Option<Node> {
        self.called(entry, 0)
    }

    fn called(&mut self, node: Node, answers: Places) -> Option<Node> {
        if !self.program.leading.contains(&node) || self.depth == MAX_CALL_DEPTH {
            return None;
        }
        if let Some(known) = self.known.get(&(node, answers)) {
            return *known;
        }
        // A function that calls itself finds this.
        self.known.insert((node, answers), None);
        self.depth += 1;
        let culprit = self.search(node, answers);
        self.depth -= 1;
        self.known.insert((node, answers), culprit);
        culprit
    }

    fn search(&mut self, node: Node, answers: Places) -> Option<Node> {
        let (program, code) = (self.program, self.program.files[node.0]);
        let body = Body::of(code, node.1);
        // A check belongs in a function for the baseline. In another, what is read through a pointer is data.
        let is_data = self.sought.is_some() || program.function(node).is_compiled_wide();
        let first = answers | if is_data { 0 } else { MEMORY };
        let own_flags = self.flags_of_its_own(node, &body);
        let before = body.spread(0, first, |_, step, marked| {
            self.after(node, step, marked, &own_flags)
        });
        let (mut culprits, mut is_check, mut handed) = (Vec::new(), Vec::new(), None);
        for (step, marked) in body.steps.iter().zip(&before) {
            let instruction = &step.instruction;
            let pointee = instruction
                .reference
                .and_then(|it| program.resolve(node.0, code.callee(it)));
            handed = pointee.filter(|_| step.callee.is_none()).or(handed);
            let callee = match step.callee {
                Some(Callee::Import(name)) if runs_its_argument(name) => handed,
                callee => callee.and_then(|it| program.resolve(node.0, it)),
            };
            let tests_answer = marked.is_some_and(|it| it & instruction.reads != 0);
            let is_checked_call = tests_answer && matches!(instruction.flow, Flow::Branch(_));
            culprits.push(marked.and_then(|marked| {
                match instruction.extensions.without(program.allowed).is_empty() {
                    true if is_checked_call => None,
                    true => self.called(callee?, marked & code.machine.all_arguments()),
                    false => Some(node),
                }
            }));
            let refuses = !is_data && callee.is_some_and(|it| self.may_refuse(it));
            is_check.push(if refuses { None } else { Some(tests_answer) });
        }
        let reached = certain(&body, &culprits, &is_check);
        let sought = reached
            .iter()
            .find(|it| self.sought.is_some_and(|sought| sought(**it)));
        sought.or(reached.first()).copied()
    }

    /// The variables that only have something run once: C++'s guards, and what a function that never asks the CPU sets itself.
    fn flags_of_its_own(&self, node: Node, body: &Body) -> Vec<u64> {
        let (program, mut flags, mut last) = (self.program, Vec::new(), None);
        let (function, image) = (program.function(node), &program.files[node.0].image);
        let is_unaware =
            function.is_compiled_wide() || image.constructors.contains(&function.range.start);
        let is_unaware = is_unaware && !program.asking.contains(&node);
        for Step {
            instruction,
            callee,
            ..
        } in &body.steps
        {
            let is_guard = |it: &u64| matches!(image.pointers.get(it), Some(Pointer::Own(to)) if image.guards.contains(to));
            let is_set = is_unaware && instruction.writes & MEMORY != 0;
            flags.extend(instruction.reference.filter(|it| is_set || is_guard(it)));
            flags.extend(last.filter(|_| *callee == Some(Callee::Import("__cxa_guard_acquire"))));
            last = instruction.reference.or(last);
        }
        flags
    }

    /// Whether it may be a check that ends the program, or throws, on a processor that will not do.
    fn may_refuse(&self, node: Node) -> bool {
        let (code, function) = (self.program.files[node.0], self.program.function(node));
        let is_variable = |it: &u64| code.image.is_variable(*it);
        let is_deliberate = |it: Callee| {
            matches!(
                it,
                Callee::Import("abort" | "exit" | "_exit" | "__cxa_throw" | "__assert_fail")
            )
        };
        // The compiler moves such a call to a function of its own.
        let leads_to_one =
            |it: Callee| matches!(it, Callee::Own(cold) if code.callees(cold).any(is_deliberate));
        code.callees(node.1)
            .any(|it| is_deliberate(it) || leads_to_one(it))
            && (self.program.asking.contains(&node) || function.references.iter().any(is_variable))
    }

    /// The places that may hold an answer after a step.
    fn after(&self, node: Node, step: &Step, marked: Places, own_flags: &[u64]) -> Places {
        let (program, instruction) = (self.program, &step.instruction);
        let code = program.files[node.0];
        if let (Flow::Call(_), Some(callee)) = (instruction.flow, step.callee) {
            let is_neutral = matches!(callee, Callee::Import(name) if NEUTRAL.iter().any(|it| name.starts_with(it)));
            let asks = match program.resolve(node.0, callee) {
                Some(callee) => program.asking.contains(&callee),
                None => matches!(callee, Callee::Import(name) if super::tells_of_cpu(name)),
            };
            let kept = marked & (code.machine.preserved | MEMORY | DECIDED);
            return kept
                | if is_neutral { 0 } else { code.machine.result }
                | if asks { MEMORY } else { 0 };
        }
        let is_answer = match instruction.reference {
            Some(address) => {
                let is_variable = code.image.is_variable(address);
                is_variable && !own_flags.contains(&address)
                    || marked & instruction.reads & !MEMORY != 0
            }
            None => instruction.role == Role::AsksCpu || marked & instruction.reads != 0,
        };
        if step.next.len() > 1 && is_answer {
            return marked | DECIDED;
        }
        let writes = instruction.writes & !code.machine.stack;
        let is_set_by_check = marked & DECIDED != 0 && instruction.role != Role::Copies;
        written(marked, writes, is_answer) | if is_set_by_check { writes & !FLAGS } else { 0 }
    }
}

/// The culprits that the first step is sure to lead to, nearest first, if the caller chooses at each branch that is
/// no check. A step with no `is_check` may be the last.
fn certain(body: &Body, culprits: &[Option<Node>], is_check: &[Option<bool>]) -> Vec<Node> {
    let count = body.steps.len();
    let mut earlier = vec![Vec::new(); count + 1];
    for (index, step) in body
        .steps
        .iter()
        .enumerate()
        .filter(|it| culprits[it.0].is_none())
    {
        step.next.iter().for_each(|next| earlier[*next].push(index));
    }
    let mut is_open =
        Vec::from_iter((0..count).map(|it| is_check[it].is_some() || culprits[it].is_some()));
    is_open.push(false);
    loop {
        let (mut leads, mut pending) = (
            vec![false; count + 1],
            Vec::from_iter((0..count).filter(|it| culprits[*it].is_some())),
        );
        while let Some(index) = pending.pop() {
            if is_open[index] && !std::mem::replace(&mut leads[index], true) {
                pending.extend(&earlier[index]);
            }
        }
        let mut closed = Vec::from_iter((0..=count).filter(|it| !leads[*it]));
        while let Some(index) = closed.pop() {
            for step in &earlier[index] {
                let has_no_choice =
                    is_check[*step] == Some(true) || body.steps[*step].next.len() == 1;
                if has_no_choice && std::mem::take(&mut leads[*step]) {
                    closed.push(*step);
                }
            }
        }
        if !leads[0] {
            return Vec::new();
        } else if std::mem::replace(&mut is_open, leads) == is_open {
            break;
        }
    }
    let (mut pending, mut reached) = (std::collections::VecDeque::from([0]), Vec::new());
    while let Some(index) = pending.pop_front() {
        if std::mem::take(&mut is_open[index]) {
            match culprits[index] {
                Some(culprit) => reached.push(culprit),
                None => pending.extend(&body.steps[index].next),
            }
        }
    }
    reached
}
