//! Whether a program reaches code above its baseline with no check of the CPU.
//!
//! Where no code can ask the CPU, all that a function calls or points at is reached. Elsewhere `paths` decides.

mod paths;

use std::collections::{BTreeSet, HashMap};

use self::paths::Paths;
use super::image::Pointer;
use super::instruction::Extensions;
use super::{Callee, Code, Function};
use crate::abi::names::{has_any, parts};
use crate::debian::symbol::demangle;
use crate::sys::graph::reachable;

/// The words of another library's function or variable that may tell of the CPU.
const OF_CPUS: &str = "cpu cpuid cpuinfo getauxval hwcap hwcaps isa simd avx sse neon sve hardware processor machine arch \
    accel feature features target targets cap caps capabilities sigsetjmp";

/// A function: the index of its file, and its own there.
pub type Node = (usize, usize);

/// A file, and after it those of its libraries that are under audit.
pub struct Program<'a> {
    pub files: Vec<&'a Code>,
    /// The extensions that its users have.
    allowed: Extensions,
    callers: HashMap<Node, Vec<Node>>,
    /// The functions whose calls lead to code above the baseline, and those that lead to a check.
    leading: BTreeSet<Node>,
    asking: BTreeSet<Node>,
    pub can_check: bool,
}

/// Code above the baseline that is reached.
#[derive(Clone, Copy)]
pub struct Reach {
    pub culprit: Node,
    /// The way passes through a pointer, which may have been chosen.
    pub is_indirect: bool,
}

fn tells_of_cpu(import: &str) -> bool {
    let name = demangle(import);
    let name = name.split('(').next().unwrap_or_default();
    let is_of_scheduler = ["sched_", "affinity", "pthread_"]
        .iter()
        .any(|it| name.contains(it));
    !is_of_scheduler && has_any(&parts(&name.replace("::", "_")), OF_CPUS)
}

impl Code {
    pub fn can_check_cpu(&self) -> bool {
        let is_text = |name: &str| name.starts_with(".rodata");
        let mut texts = self.image.sections.iter().filter(|it| is_text(&it.name));
        let names_cpuinfo =
            |bytes: Vec<u8>| memchr::memmem::find(&bytes, b"/proc/cpuinfo").is_some();
        self.functions.iter().any(|it| it.asks_cpu)
            || self
                .image
                .pointers
                .values()
                .any(|it| *it == Pointer::Chosen)
            || self.image.imports.iter().any(|it| tells_of_cpu(it))
            || texts.any(|it| names_cpuinfo(self.image.bytes(it.range.clone())))
    }
}

impl<'a> Program<'a> {
    /// Nothing if all its code keeps to the baseline.
    pub fn new(files: Vec<&'a Code>, allowed: Extensions) -> Option<Self> {
        let counts = files.iter().map(|it| it.functions.len()).enumerate();
        let nodes =
            Vec::from_iter(counts.flat_map(|(file, count)| (0..count).map(move |it| (file, it))));
        let mut program = Self {
            files,
            allowed,
            callers: HashMap::new(),
            leading: BTreeSet::new(),
            asking: BTreeSet::new(),
            can_check: false,
        };
        let high = Vec::from_iter(
            nodes
                .iter()
                .copied()
                .filter(|it| !program.excess(*it).is_empty()),
        );
        high.first()?;
        let imports = program.files.iter().flat_map(|it| &it.image.imports);
        let telling =
            BTreeSet::from_iter(imports.map(String::as_str).filter(|it| tells_of_cpu(it)));
        let mut askers = Vec::new();
        for node in nodes {
            let code = program.files[node.0];
            let imports = |test: &dyn Fn(&str) -> bool| {
                code.callees(node.1)
                    .any(|it| matches!(it, Callee::Import(name) if test(name)))
            };
            if program.function(node).asks_cpu || imports(&|it| telling.contains(it)) {
                askers.push(node);
            }
            let handed =
                imports(&paths::runs_its_argument).then(|| &program.function(node).references);
            let handed = Vec::from_iter(handed.into_iter().flatten().map(|it| code.callee(*it)));
            for callee in code.callees(node.1).chain(handed) {
                if let Some(callee) = program.resolve(node.0, callee) {
                    program.callers.entry(callee).or_default().push(node);
                }
            }
        }
        program.leading = reachable(high, |it| program.callers_of(it).to_vec());
        program.asking = reachable(askers, |it| program.callers_of(it).to_vec());
        program.can_check = program.files.iter().any(|it| it.can_check_cpu());
        Some(program)
    }

    pub fn function(&self, node: Node) -> &'a Function {
        &self.files[node.0].functions[node.1]
    }

    /// What a function itself uses beyond the baseline.
    pub fn excess(&self, node: Node) -> Extensions {
        self.function(node).extensions.without(self.allowed)
    }

    fn callers_of(&self, node: Node) -> &[Node] {
        self.callers.get(&node).map_or(&[], Vec::as_slice)
    }

    fn resolve(&self, file: usize, callee: Callee) -> Option<Node> {
        match callee {
            Callee::Own(index) => Some((file, index)),
            Callee::Import(name) => self.files.iter().enumerate().find_map(|(file, code)| {
                Some((
                    file,
                    code.function_at(code.image.exports.get(name)?.address)?,
                ))
            }),
            Callee::Unknown => None,
        }
    }

    /// What each of these functions of the first file reaches. `is_inline` tells the functions that several
    /// source files may each have compiled.
    pub fn unchecked(
        &self,
        entries: &[usize],
        is_inline: &dyn Fn(Node) -> bool,
    ) -> Vec<Option<Reach>> {
        if !self.can_check {
            let all = self.all_reached();
            return entries
                .iter()
                .map(|it| all.get(&(0, *it)).copied())
                .collect();
        }
        let is_leaked = |node| is_inline(node) && self.is_high_with_several_callers(node);
        let (mut strict, mut lenient) = (Paths::strict(self), Paths::lenient(self, &is_leaked));
        let reach = |entry: &usize| {
            let leaked = lenient
                .culprit((0, *entry))
                .filter(|it| is_leaked(*it) && *it != (0, *entry));
            let culprit = leaked.or_else(|| strict.culprit((0, *entry)))?;
            Some(Reach {
                culprit,
                is_indirect: false,
            })
        };
        entries.iter().map(reach).collect()
    }

    /// The inline functions above the baseline that code compiled for the baseline calls, each with such a caller.
    /// This finds them where that caller is itself reached through a pointer.
    pub fn leaked(&self, is_inline: &dyn Fn(Node) -> bool) -> Vec<(Node, Node)> {
        let is_leaked = |node| is_inline(node) && self.is_high_with_several_callers(node);
        let mut lenient = Paths::lenient(self, &is_leaked);
        let is_for_baseline =
            |it: &&Node| it.0 == 0 && self.function(**it).is_narrow && self.excess(**it).is_empty();
        let callers = self.leading.iter().filter(is_for_baseline);
        let found = callers.filter_map(|caller| Some((lenient.culprit(*caller)?, *caller)));
        found
            .filter(|it| self.function(it.0).is_wide && is_leaked(it.0))
            .collect()
    }

    /// A file with higher flags has its copy of an inline function only if it calls that too.
    fn is_high_with_several_callers(&self, node: Node) -> bool {
        !self.excess(node).is_empty()
            && self
                .callers_of(node)
                .iter()
                .filter(|it| **it != node)
                .count()
                > 1
    }

    /// For each function, the nearest one above the baseline that it calls, or failing that points at.
    fn all_reached(&self) -> HashMap<Node, Reach> {
        let high = self
            .leading
            .iter()
            .filter(|it| !self.excess(**it).is_empty());
        let mut found = HashMap::from_iter(high.map(|it| {
            (
                *it,
                Reach {
                    culprit: *it,
                    is_indirect: false,
                },
            )
        }));
        let mut pointers: HashMap<Node, Vec<Node>> = HashMap::new();
        for (file, code) in self.files.iter().enumerate() {
            for index in 0..code.functions.len() {
                let pointees = code.pointees(index).into_iter();
                for pointee in pointees.filter_map(|it| self.resolve(file, it)) {
                    pointers.entry(pointee).or_default().push((file, index));
                }
            }
        }
        for is_indirect in [false, true] {
            let mut pending =
                std::collections::VecDeque::from_iter(BTreeSet::from_iter(found.keys().copied()));
            while let Some(node) = pending.pop_front() {
                let reach = Reach {
                    is_indirect,
                    ..found[&node]
                };
                let pointing = pointers
                    .get(&node)
                    .filter(|_| is_indirect)
                    .into_iter()
                    .flatten();
                for user in self.callers_of(node).iter().chain(pointing) {
                    found.entry(*user).or_insert_with(|| {
                        pending.push_back(*user);
                        reach
                    });
                }
            }
        }
        found
    }
}
