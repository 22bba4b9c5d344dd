//! What a file's symbols and debug information tell: they name the culprits, and hold the layouts that it was built with.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use gimli::{AttributeValue, Dwarf, DwarfSections, EndianSlice, RunTimeEndian};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use super::package::Binary;
use super::set::Set;
use crate::debian::symbol::{demangle, without_arguments};

/// A larger section is left unread.
const MAX_SECTION_BYTES: u64 = 256 << 20;

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;

/// It is empty for a stripped file whose -dbgsym package was not given.
#[derive(Default)]
pub struct DebugInfo {
    pub functions: BTreeMap<u64, String>,
    /// With their sizes.
    pub thread_locals: Vec<(u64, String)>,
    pub sources: Vec<Source>,
}

/// What one object file was compiled from.
pub struct Source {
    pub name: String,
    /// Where the compiler ran.
    pub folder: String,
    pub producer: String,
    ranges: Vec<Range<u64>>,
}

impl Source {
    pub fn short_name(&self) -> &str {
        self.name.trim_start_matches("./").trim_start_matches("../")
    }
}

/// The file in a -dbgsym package, or else the file itself.
fn holder<'a>(set: &Set<'a>, binary: &'a Binary) -> &'a Binary {
    let is_its = |it: &&Binary| it.elf.build_id.is_some() && it.elf.build_id == binary.elf.build_id;
    let mut all = set
        .packages
        .iter()
        .flat_map(|it| &it.binaries)
        .filter(is_its);
    all.find(|it| it.path.starts_with("usr/lib/debug"))
        .unwrap_or(binary)
}

pub fn is_given(set: &Set, binary: &Binary) -> bool {
    holder(set, binary).elf.has_compiler_notes
}

struct Sections {
    dwarf: DwarfSections<Vec<u8>>,
    endian: RunTimeEndian,
    /// The build id of the file that holds the rest.
    shared_id: Option<Vec<u8>>,
}

fn sections(path: &Path) -> Option<Sections> {
    let data = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&data).ok()?;
    let load = |id: gimli::SectionId| {
        let is_needed = !id.name().contains("loc") && !id.name().contains("mac");
        let section = file.section_by_name(id.name()).filter(|_| is_needed);
        let packed = section.and_then(|it| it.compressed_data().ok());
        let small = packed.filter(|it| it.uncompressed_size <= MAX_SECTION_BYTES);
        Ok::<_, ()>(
            small
                .and_then(|it| it.decompress().ok())
                .map_or(Vec::new(), Cow::into_owned),
        )
    };
    let endian = if file.is_little_endian() {
        RunTimeEndian::Little
    } else {
        RunTimeEndian::Big
    };
    let shared = file
        .gnu_debugaltlink()
        .ok()
        .flatten()
        .map(|it| it.1.to_vec());
    Some(Sections {
        dwarf: DwarfSections::load(load).ok()?,
        endian,
        shared_id: shared,
    })
}

/// dwz moves what several files have in common into a further one.
fn with_dwarf<T>(set: &Set, file: &Binary, read: impl FnOnce(&Dwarf<Reader>) -> T) -> Option<T> {
    let Sections {
        dwarf: own,
        endian,
        shared_id,
    } = sections(&file.on_disk)?;
    let is_shared = |it: &&Binary| {
        it.elf
            .build_id
            .as_ref()
            .zip(shared_id.as_ref())
            .is_some_and(|it| it.0.ends_with(it.1))
    };
    let shared = set
        .packages
        .iter()
        .flat_map(|it| &it.binaries)
        .find(is_shared);
    let shared = shared
        .and_then(|it| sections(&it.on_disk))
        .map(|it| it.dwarf);
    Some(read(&own.borrow_with_sup(shared.as_ref(), |it| {
        EndianSlice::new(it, endian)
    })))
}

fn units<'a>(dwarf: &Dwarf<Reader<'a>>) -> impl Iterator<Item = gimli::Unit<Reader<'a>>> {
    let headers = dwarf.units().map_while(Result::ok);
    headers.filter_map(|it| dwarf.unit(it).ok())
}

fn text<'a>(
    dwarf: &Dwarf<Reader<'a>>,
    unit: &gimli::Unit<Reader<'a>>,
    value: Option<AttributeValue<Reader<'a>>>,
) -> String {
    let found = value.and_then(|it| dwarf.attr_string(unit, it).ok());
    found.map_or(String::new(), |it| it.to_string_lossy().into_owned())
}

fn sources(dwarf: &Dwarf<Reader>) -> Vec<Source> {
    let source = |unit: gimli::Unit<Reader>| {
        let mut entries = unit.entries();
        let top = entries.next_dfs().ok()??;
        let ranges = dwarf.unit_ranges(&unit).ok()?.map_while(Result::ok);
        Some(Source {
            name: unit.name?.to_string_lossy().into_owned(),
            folder: text(dwarf, &unit, top.attr_value(gimli::DW_AT_comp_dir)),
            producer: text(dwarf, &unit, top.attr_value(gimli::DW_AT_producer)),
            ranges: ranges.map(|it| it.begin..it.end).collect(),
        })
    };
    units(dwarf).filter_map(source).collect()
}

impl DebugInfo {
    pub fn of<'a>(set: &Set, binary: &'a Binary) -> &'a Self {
        binary.debug_info.get_or_init(|| Self::read(set, binary))
    }

    fn read(set: &Set, binary: &Binary) -> Self {
        let file = holder(set, binary);
        let mut info = Self {
            sources: with_dwarf(set, file, sources).unwrap_or_default(),
            ..Self::default()
        };
        info.add_symbols(&file.on_disk);
        info.add_symbols(&binary.on_disk);
        info
    }

    fn add_symbols(&mut self, path: &Path) -> Option<()> {
        let data = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&data).ok()?;
        for symbol in file
            .symbols()
            .chain(file.dynamic_symbols())
            .filter(|it| !it.is_undefined())
        {
            let name = symbol.name().unwrap_or_default().to_owned();
            match symbol.kind() {
                SymbolKind::Text => drop(self.functions.insert(symbol.address(), name)),
                SymbolKind::Tls => self.thread_locals.push((symbol.size(), name)),
                _ => {}
            }
        }
        Some(())
    }

    /// The function at an address, as a message names it.
    pub fn describe(&self, address: u64) -> String {
        let name = self
            .functions
            .get(&address)
            .map(|it| format!("`{}`", demangle(it)));
        let source = self
            .source_of(address)
            .map(|it| format!(" in {}", it.short_name()));
        name.unwrap_or(format!("the function at {address:#x}")) + &source.unwrap_or_default()
    }

    /// The first that has it, which is the one whose copy of an inline function the linker took.
    pub fn source_of(&self, address: u64) -> Option<&Source> {
        let mut sources = self.sources.iter();
        sources.find(|it| it.ranges.iter().any(|range| range.contains(&address)))
    }
}

/// The sizes that a file was compiled with for the structs and classes of these qualified names.
pub fn record_sizes(set: &Set, binary: &Binary, names: &BTreeSet<&str>) -> BTreeSet<(String, u64)> {
    let read = |dwarf: &Dwarf<Reader>| {
        let all = [dwarf].into_iter().chain(dwarf.sup());
        all.flat_map(|dwarf| units(dwarf).flat_map(move |unit| sizes_in(dwarf, &unit, names)))
            .collect()
    };
    with_dwarf(set, holder(set, binary), read).unwrap_or_default()
}

fn sizes_in<'a>(
    dwarf: &Dwarf<Reader<'a>>,
    unit: &gimli::Unit<Reader<'a>>,
    names: &BTreeSet<&str>,
) -> Vec<(String, u64)> {
    let records = [
        gimli::DW_TAG_structure_type,
        gimli::DW_TAG_class_type,
        gimli::DW_TAG_union_type,
    ];
    let (mut entries, mut scopes, mut sizes) = (unit.entries(), Vec::new(), Vec::new());
    while let Ok(Some(entry)) = entries.next_dfs() {
        let is_typedef = entry.tag() == gimli::DW_TAG_typedef;
        scopes.retain(|(depth, _)| *depth < entry.depth());
        if !is_typedef && !records.contains(&entry.tag()) && entry.tag() != gimli::DW_TAG_namespace
        {
            continue;
        }
        scopes.push((
            entry.depth(),
            text(dwarf, unit, entry.attr_value(gimli::DW_AT_name)),
        ));
        let name =
            without_arguments(&Vec::from_iter(scopes.iter().map(|it| it.1.as_str())).join("::"));
        if names.contains(name.as_str()) {
            let size = match entry.attr_value(gimli::DW_AT_type) {
                Some(AttributeValue::UnitRef(named)) => unit
                    .entry(named)
                    .ok()
                    .and_then(|it| it.attr_value(gimli::DW_AT_byte_size)),
                _ => entry.attr_value(gimli::DW_AT_byte_size),
            };
            sizes.extend(size.and_then(|it| it.udata_value()).map(|it| (name, it)));
        }
    }
    sizes
}
