//! The machine code of a file of amd64 or arm64: its functions, and what each uses and calls. None of it is run.

mod amd64;
mod arm64;
mod body;
pub mod checks;
pub mod image;
pub mod instruction;
pub mod texts;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;

use self::image::{Image, Pointer};
use self::instruction::{Extensions, Flow, Instruction, Machine, Role};
use crate::sys::error::{Error, Result};

/// A table of pointers is taken to end after so many bytes.
const MAX_TABLE_BYTES: u64 = 1 << 16;
const MAX_CODE_BYTES: u64 = 1 << 30;

pub struct Code {
    pub image: Image,
    machine: &'static Machine,
    /// In the order of their addresses.
    pub functions: Vec<Function>,
    /// The pointer that each entry of the PLT jumps through.
    stubs: HashMap<u64, u64>,
    /// Each address of data that code or a pointer names. A variable is taken to reach to the next.
    variables: BTreeSet<u64>,
}

#[derive(Default)]
pub struct Function {
    pub range: Range<u64>,
    pub extensions: Extensions,
    pub asks_cpu: bool,
    pub float_mode_changes: usize,
    is_wide: bool,
    is_narrow: bool,
    /// What it calls or jumps to.
    targets: Vec<u64>,
    /// The other addresses that it names.
    references: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee<'a> {
    /// By its index among the functions.
    Own(usize),
    Import(&'a str),
    Unknown,
}

fn machine(architecture: &str) -> Option<&'static Machine> {
    match architecture {
        "amd64" => Some(&amd64::MACHINE),
        "arm64" => Some(&arm64::MACHINE),
        _ => None,
    }
}

pub fn can_read(architecture: &str) -> bool {
    machine(architecture).is_some()
}

impl Code {
    pub fn read(path: &Path, architecture: &str) -> Result<Self> {
        let unknown = || Error::input("only the code of amd64 and arm64 is read");
        let mut code = Self {
            machine: machine(architecture).ok_or_else(unknown)?,
            image: Image::read(path)?,
            functions: Vec::new(),
            stubs: HashMap::new(),
            variables: BTreeSet::new(),
        };
        let sections = code.image.sections.iter().filter(|it| it.is_code);
        let (tables, texts): (Vec<_>, Vec<_>) = sections.partition(|it| it.name.contains("plt"));
        match texts.iter().map(|it| it.range.end - it.range.start).sum() {
            0 => return Err(Error::input("it has no section of code")),
            MAX_CODE_BYTES.. => return Err(Error::input("its code is over the limit of 1 GiB")),
            _ => {}
        }
        let stubs = HashMap::from_iter(tables.iter().flat_map(|it| code.stubs_in(&it.range)));
        let (mut functions, mut gaps) = (Vec::new(), Vec::new());
        for text in texts {
            let mut end = text.range.start;
            for extent in code.image.extents.iter().filter(|it| !it.is_empty()) {
                if extent.start >= end && extent.end <= text.range.end {
                    gaps.push(end..extent.start);
                    functions.push(code.survey(extent.clone(), true));
                    end = extent.end;
                }
            }
            gaps.push(end..text.range.end);
        }
        functions.extend(code.without_tables(gaps, &functions));
        functions.sort_by_key(|it| it.range.start);
        let referenced = functions.iter().flat_map(|it| it.references.clone());
        code.variables = referenced.chain(code.pointed_at()).collect();
        (code.functions, code.stubs) = (functions, stubs);
        Ok(code)
    }

    fn pointed_at(&self) -> impl Iterator<Item = u64> {
        self.image.pointers.values().filter_map(|it| match it {
            Pointer::Own(address) => Some(*address),
            _ => None,
        })
    }

    fn decode(&self, range: &Range<u64>, with_places: bool, visit: &mut dyn FnMut(Instruction)) {
        let bytes = self.image.bytes(range.clone());
        (self.machine.decode)(&bytes, range.start, with_places, visit);
    }

    fn stubs_in(&self, table: &Range<u64>) -> Vec<(u64, u64)> {
        let (mut stubs, mut starts) = (Vec::new(), Vec::new());
        self.decode(table, false, &mut |it| {
            starts.push(it.address);
            if let Flow::Jump(slot) = it.flow {
                stubs.extend(starts.drain(..).filter_map(|start| Some((start, slot?))));
            }
        });
        stubs
    }

    /// Code with no unwinding table is cut into functions at each address that something leads to.
    fn without_tables(&self, mut gaps: Vec<Range<u64>>, known: &[Function]) -> Vec<Function> {
        let image = &self.image;
        let mut starts = BTreeSet::from_iter(self.pointed_at().chain([image.entry]));
        starts.extend(image.exports.values().map(|it| it.address));
        starts.extend(image.constructors.iter().chain(&image.destructors));
        starts.extend(
            known
                .iter()
                .flat_map(|it| it.targets.iter().chain(&it.references)),
        );
        gaps.retain(|it| !it.is_empty());
        for gap in &gaps {
            self.decode(gap, false, &mut |it| match it.flow {
                Flow::Call(target) => starts.extend(target),
                _ => starts.extend(it.reference),
            });
        }
        let pieces = gaps.into_iter().flat_map(|gap| {
            let inner = starts.range(gap.start + 1..gap.end).copied();
            let cuts = Vec::from_iter([gap.start].into_iter().chain(inner).chain([gap.end]));
            Vec::from_iter(cuts.windows(2).map(|it| it[0]..it[1]))
        });
        pieces.map(|it| self.survey(it, false)).collect()
    }

    /// Unless the range `is_exact`, data may follow the last instruction that a branch leads to.
    fn survey(&self, range: Range<u64>, is_exact: bool) -> Function {
        let mut function = Function::default();
        let (mut furthest, mut is_over) = (range.start, false);
        self.decode(&range, false, &mut |it| {
            function.asks_cpu |= it.role == Role::AsksCpu;
            if is_over {
                return;
            }
            function.extensions = function.extensions.and(it.extensions);
            function.float_mode_changes += usize::from(it.role == Role::SetsFloatMode);
            function.is_wide |= it.role == Role::Wide;
            function.is_narrow |= it.role == Role::Narrow;
            match it.flow {
                Flow::Branch(to) | Flow::Jump(Some(to)) if range.contains(&to) => {
                    furthest = furthest.max(to)
                }
                Flow::Branch(to) | Flow::Jump(Some(to)) | Flow::Call(Some(to)) => {
                    function.targets.push(to)
                }
                _ => function.references.extend(it.reference),
            }
            let is_last = matches!(it.flow, Flow::Jump(_) | Flow::Return | Flow::Stop);
            is_over = !is_exact && is_last && it.address >= furthest;
        });
        for addresses in [&mut function.targets, &mut function.references] {
            addresses.sort_unstable();
            addresses.dedup();
            addresses.shrink_to_fit();
        }
        Function { range, ..function }
    }

    /// The function that begins at an address.
    pub fn function_at(&self, address: u64) -> Option<usize> {
        let found = self
            .functions
            .binary_search_by_key(&address, |it| it.range.start);
        found.ok()
    }

    /// What is at an address of code, or of a pointer to code.
    fn callee(&self, target: u64) -> Callee<'_> {
        let target = self.stubs.get(&target).map_or(target, |slot| *slot);
        match self
            .image
            .pointers
            .get(&target)
            .copied()
            .unwrap_or(Pointer::Own(target))
        {
            Pointer::Own(address) => self
                .function_at(address)
                .map_or(Callee::Unknown, Callee::Own),
            Pointer::Import(index) => Callee::Import(&self.image.imports[index]),
            Pointer::Chosen => Callee::Unknown,
        }
    }

    pub fn callees(&self, function: usize) -> impl Iterator<Item = Callee<'_>> {
        let targets = self.functions[function].targets.iter();
        targets.map(|it| self.callee(*it))
    }

    /// The functions whose addresses one takes, also by way of tables such as vtables.
    fn pointees(&self, function: usize) -> Vec<Callee<'_>> {
        let mut seen = BTreeSet::new();
        let (mut pending, mut found) = (self.functions[function].references.clone(), Vec::new());
        while let Some(address) = pending.pop() {
            if let Some(index) = self.function_at(address) {
                found.push(Callee::Own(index));
            } else if seen.insert(address) {
                let limit = address.saturating_add(MAX_TABLE_BYTES);
                let next = self
                    .variables
                    .range(address.saturating_add(1)..limit)
                    .next();
                for (_, pointer) in self.image.pointers.range(address..*next.unwrap_or(&limit)) {
                    match pointer {
                        Pointer::Own(target) => pending.push(*target),
                        Pointer::Import(index) => {
                            found.push(Callee::Import(&self.image.imports[*index]))
                        }
                        Pointer::Chosen => {}
                    }
                }
            }
        }
        found
    }

    /// For each function, those that call it.
    fn callers(&self) -> Vec<Vec<usize>> {
        let mut callers = vec![Vec::new(); self.functions.len()];
        for caller in 0..self.functions.len() {
            for callee in self.callees(caller) {
                if let Callee::Own(index) = callee {
                    callers[index].push(caller);
                }
            }
        }
        callers
    }

    /// Where a program begins: its entry hands the C library the address of `main`.
    pub fn main(&self) -> Vec<usize> {
        let entry = self.function_at(self.image.entry).into_iter();
        let pointees = entry.flat_map(|it| self.pointees(it));
        let own = pointees.filter_map(|it| match it {
            Callee::Own(index) => Some(index),
            _ => None,
        });
        own.collect()
    }
}

impl Function {
    /// A compiler was free to use an extension anywhere in it.
    fn is_compiled_wide(&self) -> bool {
        self.is_wide && !self.is_narrow
    }
}
