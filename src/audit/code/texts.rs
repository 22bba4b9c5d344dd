//! The texts in a file's data, and whether its code hands one to a function such as `fopen`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::body::{Body, Step, written};
use super::image::Pointer;
use super::instruction::{Flow, MEMORY, Places};
use super::{Callee, Code, MAX_TABLE_BYTES};
use crate::sys::graph::reachable;

const MAX_TEXT_BYTES: usize = 4096;
/// How many calls a text is followed into, and how many returns out of.
const MAX_CALLS: usize = 5;
const MAX_RETURNS: usize = 2;
/// The imports that print a text or look at it, and keep nothing of it.
const READERS: [&str; 14] = [
    "printf", "fprintf", "vfprintf", "dprintf", "puts", "fputs", "fwrite", "perror", "syslog",
    "strlen", "strcmp", "strncmp", "getenv", "access",
];

/// A function that names a text, itself or through a table.
pub struct Mention {
    pub text: String,
    pub function: usize,
    reference: u64,
}

/// Follows texts to the imports that pass a test.
pub struct Tracer<'a> {
    code: &'a Code,
    /// For such an import, the index of the argument that matters.
    sink: fn(&str) -> Option<usize>,
    callers: Vec<Vec<usize>>,
    /// The functions whose calls lead to one.
    leading: BTreeSet<usize>,
    entered: HashMap<(usize, Places), Option<&'a str>>,
}

impl Code {
    /// Where the texts that pass a test are named.
    pub fn mentions(&self, test: impl Fn(&str) -> bool) -> Vec<Mention> {
        let mut texts: BTreeMap<u64, String> = BTreeMap::new();
        let sections = self.image.sections.iter();
        for section in sections.filter(|it| it.name.starts_with(".rodata") || it.name == ".data") {
            let bytes = self.image.bytes(section.range.clone());
            for address in self.variables.range(section.range.clone()) {
                let rest = bytes
                    .get((address - section.range.start) as usize..)
                    .unwrap_or_default();
                let length = rest
                    .iter()
                    .take(MAX_TEXT_BYTES)
                    .take_while(|it| **it >= b' ')
                    .count();
                let text = String::from_utf8_lossy(&rest[..length]);
                texts.extend(test(&text).then(|| (*address, text.into_owned())));
            }
        }
        let mut ways: HashMap<u64, Vec<&String>> =
            texts.iter().map(|it| (*it.0, vec![it.1])).collect();
        for (slot, pointer) in &self.image.pointers {
            if let Pointer::Own(address) = pointer
                && let Some(text) = texts.get(address)
                && let Some(table) = self
                    .variables
                    .range(slot.saturating_sub(MAX_TABLE_BYTES)..=*slot)
                    .next_back()
            {
                ways.entry(*table).or_default().push(text);
            }
        }
        let mut mentions = Vec::new();
        for (function, it) in self
            .functions
            .iter()
            .enumerate()
            .filter(|_| !ways.is_empty())
        {
            for reference in it.references.iter().copied() {
                // An exported variable is reached through a pointer to it.
                let exported = match self.image.pointers.get(&reference) {
                    Some(Pointer::Own(address)) if !texts.contains_key(address) => {
                        ways.get(address)
                    }
                    _ => None,
                };
                let texts = ways.get(&reference).or(exported).into_iter().flatten();
                mentions.extend(texts.map(|text| Mention {
                    text: text.to_string(),
                    function,
                    reference,
                }));
            }
        }
        mentions
    }
}

impl<'a> Tracer<'a> {
    /// Nothing if the file has no such import.
    pub fn new(code: &'a Code, sink: fn(&str) -> Option<usize>) -> Option<Self> {
        let sinks = BTreeSet::from_iter(
            code.image
                .imports
                .iter()
                .map(String::as_str)
                .filter(|it| sink(it).is_some()),
        );
        sinks.first()?;
        let is_sink = |it: Callee| matches!(it, Callee::Import(name) if sinks.contains(name));
        let direct = (0..code.functions.len()).filter(|it| code.callees(*it).any(is_sink));
        let callers = code.callers();
        let leading = reachable(direct, |it| callers[it].clone());
        Some(Self {
            code,
            sink,
            callers,
            leading,
            entered: HashMap::new(),
        })
    }

    /// The import that gets the text, or something that is made from it.
    pub fn receiver(&mut self, mention: &Mention) -> Option<&'a str> {
        let is_source = |step: &Step| step.instruction.reference == Some(mention.reference);
        self.follow(mention.function, 0, &is_source, 0, MAX_RETURNS)
    }

    /// The same, if no other function of the file comes between.
    pub fn direct_receiver(&mut self, mention: &Mention) -> Option<&'a str> {
        let is_source = |step: &Step| step.instruction.reference == Some(mention.reference);
        let opens = |it| matches!(it, Callee::Import(name) if (self.sink)(name).is_some());
        self.code
            .callees(mention.function)
            .any(opens)
            .then_some(())?;
        let body = Body::of(self.code, mention.function);
        let before = body.spread(0, 0, |_, step, marked| {
            self.after(step, marked, is_source(step)) & !MEMORY & !self.result_of(step)
        });
        body.steps
            .iter()
            .zip(before)
            .find_map(|(step, marked)| self.sink_at(step, marked?))
    }

    fn result_of(&self, step: &Step) -> Places {
        step.callee.map_or(0, |_| self.code.machine.result)
    }

    fn sink_at(&self, step: &Step<'a>, marked: Places) -> Option<&'a str> {
        let Some(Callee::Import(name)) = step.callee else {
            return None;
        };
        (marked & self.code.machine.arguments[(self.sink)(name)?] != 0).then_some(name)
    }

    /// Follows the marked arguments, and the values that the steps which are sources give.
    fn follow(
        &mut self,
        function: usize,
        arguments: Places,
        is_source: &dyn Fn(&Step) -> bool,
        calls: usize,
        returns: usize,
    ) -> Option<&'a str> {
        let (code, machine) = (self.code, self.code.machine);
        let body = Body::of(code, function);
        let buffers = self.buffers(&body);
        let before = body.spread(0, arguments, |_, step, marked| {
            let marked = self.after(step, marked, is_source(step));
            // Once it is copied, any buffer may hold it.
            let next = step.next.iter().filter_map(|it| buffers[*it]);
            marked
                | if marked & MEMORY == 0 {
                    0
                } else {
                    next.fold(0, |all, it| all | it)
                }
        });
        let mut is_returned = false;
        for (step, marked) in body.steps.iter().zip(before) {
            let marked = marked.unwrap_or(0);
            let passed = marked & machine.all_arguments();
            let found = match step.callee {
                Some(Callee::Own(callee)) if passed != 0 && calls < MAX_CALLS => {
                    self.enter(callee, passed, calls + 1)
                }
                _ => self.sink_at(step, marked),
            };
            if found.is_some() {
                return found;
            }
            is_returned |= step.instruction.flow == Flow::Return && marked & 1 != 0;
        }
        let returns = returns.checked_sub(1).filter(|_| is_returned)?;
        let is_call = |step: &Step| step.callee == Some(Callee::Own(function));
        let callers = self.callers[function].clone();
        callers
            .into_iter()
            .find_map(|it| self.follow(it, 0, &is_call, calls, returns))
    }

    fn enter(&mut self, function: usize, arguments: Places, calls: usize) -> Option<&'a str> {
        if self.leading.contains(&function) && !self.entered.contains_key(&(function, arguments)) {
            self.entered.insert((function, arguments), None);
            let found = self.follow(function, arguments, &|_| false, calls, 0);
            self.entered.insert((function, arguments), found);
        }
        *self.entered.get(&(function, arguments))?
    }

    /// The registers before each step that point into the stack, to fresh memory or to a variable.
    fn buffers(&self, body: &Body) -> Vec<Option<Places>> {
        let machine = self.code.machine;
        body.spread(0, 0, |_, step, marked| {
            let instruction = &step.instruction;
            if let Flow::Call(_) = instruction.flow {
                let is_fresh = matches!(step.callee, Some(Callee::Import(name)) if name.ends_with("alloc") || name.starts_with("_Zn"));
                return marked & machine.preserved | if is_fresh { machine.result } else { 0 };
            }
            let is_variable = instruction.reference.is_some_and(|it| self.code.image.is_variable(it));
            let is_buffer = instruction.reads & MEMORY == 0 && (is_variable || instruction.reads & (marked | machine.stack) != 0);
            written(marked, instruction.writes & u64::from(u32::MAX) & !machine.stack, is_buffer)
        })
    }

    fn after(&self, step: &Step, marked: Places, is_source: bool) -> Places {
        let (instruction, machine) = (&step.instruction, self.code.machine);
        if let Flow::Call(_) = instruction.flow {
            let only_reads = |name: &str| {
                READERS.contains(&name.trim_start_matches('_').trim_end_matches("_chk"))
                    || name.contains("ostream")
            };
            let is_kept = marked & machine.all_arguments() != 0
                && !matches!(step.callee, Some(Callee::Import(name)) if only_reads(name));
            let made = if is_kept || is_source {
                machine.result | MEMORY
            } else {
                0
            };
            return marked & (machine.preserved | MEMORY) | made;
        }
        let reads = instruction.reads
            & !if instruction.reference.is_some() {
                MEMORY
            } else {
                0
            };
        let is_marked = is_source || marked & reads != 0;
        written(marked, instruction.writes & !machine.stack, is_marked)
    }
}
