//! An ELF file as it lies in memory: its sections, its pointers and where its functions begin.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use gimli::{CieOrFde, UnwindSection};
use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as Le, ReadCache, elf};

use crate::sys::error::{Error, Result};
use crate::sys::files::IoContext;

pub struct Image {
    /// It is opened for each read, since a set may have thousands of files.
    path: PathBuf,
    pub sections: Vec<Section>,
    /// What the dynamic linker stores at each address.
    pub pointers: BTreeMap<u64, Pointer>,
    /// The names of the imports.
    pub imports: Vec<String>,
    /// The functions that it exports, but for ifuncs.
    pub exports: HashMap<String, Export>,
    /// The exported variables by which C++ has an object made only once.
    pub guards: HashSet<u64>,
    /// The functions that unwinding tables describe.
    pub extents: Vec<Range<u64>>,
    /// What runs as it is loaded, and as the process ends.
    pub constructors: Vec<u64>,
    pub destructors: Vec<u64>,
    pub entry: u64,
}

pub struct Section {
    pub name: String,
    pub range: Range<u64>,
    offset: Option<u64>,
    pub is_code: bool,
    is_writable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointer {
    Own(u64),
    Import(usize),
    /// The dynamic linker asks a function of the file's, an ifunc, which one it is.
    Chosen,
}

#[derive(Clone, Copy)]
pub struct Export {
    pub address: u64,
    pub is_weak: bool,
}

impl Image {
    /// The file is one of 64 bits, with the low byte first.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).doing("read", path)?;
        let mut image = Self {
            path: path.to_owned(),
            sections: Vec::new(),
            pointers: BTreeMap::new(),
            imports: Vec::new(),
            exports: HashMap::new(),
            guards: HashSet::new(),
            extents: Vec::new(),
            constructors: Vec::new(),
            destructors: Vec::new(),
            entry: 0,
        };
        let length = file.metadata().doing("read", path)?.len();
        let parsed = image.parse(&ReadCache::new(file), length);
        parsed.map_err(|cause| Error::input(format!("it is a damaged ELF file: {cause}")))?;
        Ok(image)
    }

    fn parse(&mut self, data: &ReadCache<File>, length: u64) -> object::Result<()> {
        let header = elf::FileHeader64::<Le>::parse(data)?;
        let table = header.sections(Le, data)?;
        self.entry = header.e_entry(Le);
        for section in table.iter() {
            let (start, flags) = (section.sh_addr(Le), section.sh_flags(Le));
            let place = section.file_range(Le);
            let is_inside = place.is_none_or(|it| it.0.saturating_add(it.1) <= length);
            if flags.contains(elf::SHF_ALLOC) && !flags.contains(elf::SHF_TLS) && is_inside {
                self.sections.push(Section {
                    name: String::from_utf8_lossy(table.section_name(Le, section)?).into_owned(),
                    range: start..start.saturating_add(section.sh_size(Le)),
                    offset: place.map(|it| it.0),
                    is_code: flags.contains(elf::SHF_EXECINSTR) && place.is_some(),
                    is_writable: flags.contains(elf::SHF_WRITE),
                });
            }
        }
        let symbols = table.symbols(Le, data, elf::SHT_DYNSYM)?;
        let mut meanings = Vec::new();
        for symbol in symbols.iter() {
            let name = String::from_utf8_lossy(symbols.symbol_name(Le, symbol)?).into_owned();
            let address = symbol.st_value(Le);
            self.guards
                .extend(name.starts_with("_ZGV").then_some(address));
            meanings.push(if symbol.is_undefined(Le) {
                self.imports.push(name);
                Pointer::Import(self.imports.len() - 1)
            } else if symbol.st_type() == elf::STT_GNU_IFUNC {
                Pointer::Chosen
            } else {
                if self.section(address).is_some_and(|it| it.is_code)
                    && symbol.st_type() != elf::STT_OBJECT
                {
                    let is_weak = symbol.is_weak();
                    self.exports.insert(name, Export { address, is_weak });
                }
                Pointer::Own(address)
            });
        }
        for section in table
            .iter()
            .filter(|it| it.sh_flags(Le).contains(elf::SHF_ALLOC))
        {
            for relocation in section.rela(Le, data)?.into_iter().flat_map(|it| it.0) {
                let addend = relocation.r_addend(Le);
                let pointer = match (relocation.r_type(Le, false), relocation.symbol(Le, false)) {
                    (elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE, _) => {
                        Some(Pointer::Chosen)
                    }
                    (elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE, _) => {
                        Some(Pointer::Own(addend as u64))
                    }
                    (_, symbol) => symbol
                        .and_then(|it| meanings.get(it.0))
                        .map(|it| match *it {
                            Pointer::Own(address) => {
                                Pointer::Own(address.wrapping_add_signed(addend))
                            }
                            other => other,
                        }),
                };
                self.pointers
                    .extend(pointer.map(|it| (relocation.r_offset(Le), it)));
            }
            for slot in section.relr(Le, data)?.into_iter().flatten() {
                self.pointers
                    .insert(slot, Pointer::Own(self.stored_at(slot)));
            }
        }
        self.constructors = self.listed_in(".init_array", ".init");
        self.destructors = self.listed_in(".fini_array", ".fini");
        self.extents = self.unwound();
        Ok(())
    }

    fn stored_at(&self, slot: u64) -> u64 {
        let bytes = self.bytes(slot..slot.saturating_add(8));
        bytes.try_into().map_or(0, u64::from_le_bytes)
    }

    fn named(&self, name: &str) -> Option<&Section> {
        let mut sections = self.sections.iter();
        sections.find(|it| it.name == name && it.offset.is_some())
    }

    fn listed_in(&self, array: &str, code: &str) -> Vec<u64> {
        let slots = self
            .named(array)
            .into_iter()
            .flat_map(|it| it.range.clone().step_by(8));
        let listed = slots.map(|slot| match self.pointers.get(&slot) {
            Some(Pointer::Own(address)) => *address,
            _ => self.stored_at(slot),
        });
        listed
            .chain(self.named(code).map(|it| it.range.start))
            .collect()
    }

    fn unwound(&self) -> Vec<Range<u64>> {
        let Some(section) = self.named(".eh_frame") else {
            return Vec::new();
        };
        let bytes = self.bytes(section.range.clone());
        let frames = gimli::EhFrame::new(&bytes, gimli::LittleEndian);
        let bases = gimli::BaseAddresses::default().set_eh_frame(section.range.start);
        let (mut entries, mut extents) = (frames.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(function) = partial.parse(gimli::EhFrame::cie_from_offset)
            {
                extents.push(function.initial_address()..function.end_address());
            }
        }
        extents.sort_by_key(|it| it.start);
        extents
    }

    pub fn section(&self, address: u64) -> Option<&Section> {
        self.sections.iter().find(|it| it.range.contains(&address))
    }

    pub fn is_variable(&self, address: u64) -> bool {
        self.section(address).is_some_and(|it| it.is_writable)
    }

    /// As many of them as the section of the first has in the file.
    pub fn bytes(&self, range: Range<u64>) -> Vec<u8> {
        let read = |section: &Section| {
            let offset = section.offset? + (range.start - section.range.start);
            let length = range.end.min(section.range.end).checked_sub(range.start)?;
            let mut bytes = vec![0; length as usize];
            File::open(&self.path)
                .ok()?
                .read_exact_at(&mut bytes, offset)
                .ok()?;
            Some(bytes)
        };
        self.section(range.start).and_then(read).unwrap_or_default()
    }
}
