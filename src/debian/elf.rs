//! What the dynamic linker sees of an ELF file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader, Rel, Rela, SectionHeader, Sym};
use object::{Endianness, ReadCache, ReadRef, elf};

use super::symbol::{Symbol, SymbolKind};
use crate::sys::error::{Error, Result};
use crate::sys::files::IoContext;

/// Where compilers leave their command lines.
pub const NOTE_SECTIONS: [&str; 2] = [".debug_str", ".GCC.command.line"];

#[derive(Clone, Debug, Default)]
pub struct Elf {
    /// The Debian architecture, such as `amd64`.
    pub architecture: String,
    /// A shared library or a plugin, and not a program or an object file.
    pub is_shared_object: bool,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// The folders of RUNPATH and RPATH.
    pub runpath: Vec<String>,
    /// The version nodes that it defines, oldest first.
    pub versions: Vec<String>,
    /// Sorted. The symbols that only name a version node are left out.
    pub exports: Vec<Symbol>,
    /// Sorted. It includes the variables that a program copies from a library.
    pub imports: Vec<Import>,
    /// Its own exports that it reaches through the dynamic linker, which may hand it another file's.
    pub interposable: BTreeSet<String>,
    /// It has sections in which compilers record their flags.
    pub has_compiler_notes: bool,
    /// The size of its thread-local data, if that must lie at a fixed place in each thread.
    pub static_tls_bytes: u64,
    pub has_executable_stack: bool,
    /// What a file of debug information shares with the file that it is for.
    pub build_id: Option<Vec<u8>>,
}

impl Elf {
    pub fn export(&self, name: &str) -> Option<&Symbol> {
        let found = self
            .exports
            .binary_search_by(|it| it.name.as_str().cmp(name));
        self.exports.get(found.ok()?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub name: String,
    pub version: Option<String>,
    /// The soname that the version is asked of.
    pub library: Option<String>,
    pub weak: bool,
}

/// Reads a file, or returns nothing if it does not begin as ELF does. A damaged one is an error.
pub fn read(path: &Path) -> Result<Option<Elf>> {
    let file = File::open(path).doing("read", path)?;
    let (mut start, mut head) = (Vec::new(), (&file).take(5));
    head.read_to_end(&mut start).doing("read", path)?;
    let data = ReadCache::new(file);
    let parsed = match start[..] {
        [0x7f, b'E', b'L', b'F', 1] => parse::<elf::FileHeader32<Endianness>>(&data),
        [0x7f, b'E', b'L', b'F', ..] => parse::<elf::FileHeader64<Endianness>>(&data),
        _ => return Ok(None),
    };
    let damaged = |cause| format!("{} is a damaged ELF file: {cause}", path.display());
    parsed.map(Some).map_err(|it| Error::input(damaged(it)))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn parse<'data, Header: FileHeader<Endian = Endianness>>(
    data: impl ReadRef<'data>,
) -> object::Result<Elf> {
    let header = Header::parse(data)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, data)?;
    let mut file = Elf {
        architecture: architecture(header, endian),
        ..Elf::default()
    };

    let dynamic = sections.dynamic_table(endian, data)?;
    for entry in dynamic.iter() {
        match entry.tag {
            elf::DT_SONAME => file.soname = Some(text(dynamic.string(entry)?)),
            elf::DT_NEEDED => file.needed.push(text(dynamic.string(entry)?)),
            elf::DT_RUNPATH | elf::DT_RPATH => {
                let folders = text(dynamic.string(entry)?);
                file.runpath.extend(folders.split(':').map(str::to_owned));
            }
            _ => {}
        }
    }
    let segments = header.program_headers(endian, data)?;
    let segment = |kind| segments.iter().find(|it| it.p_type(endian) == kind);
    let runs = segment(elf::PT_INTERP).is_some();
    let tls_bytes = segment(elf::PT_TLS).map_or(0, |it| it.p_memsz(endian).into());
    file.has_executable_stack = match segment(elf::PT_GNU_STACK) {
        Some(stack) => stack.p_flags(endian).contains(elf::PF_X),
        None => ["amd64", "i386", "x32", "armhf"].contains(&file.architecture.as_str()),
    };
    file.is_shared_object =
        header.e_type(endian) == elf::ET_DYN && (file.soname.is_some() || !runs);

    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
    let versions = sections.versions(endian, data)?.unwrap_or_default();
    if let Some((definitions, strings)) = sections.gnu_verdef(endian, data)? {
        let strings = sections.strings(endian, data, strings)?;
        // The first definition is the file's own name.
        for definition in definitions.skip(1) {
            if let Some(name) = definition?.1.next()? {
                file.versions.push(text(name.name(endian, strings)?));
            }
        }
    }
    let (mut copied, kinds) = (BTreeSet::new(), relocations(header.e_machine(endian)));
    for section in sections.iter() {
        let name = text(sections.section_name(endian, section).unwrap_or_default());
        file.has_compiler_notes |= NOTE_SECTIONS.contains(&name.as_str());
        if name == ".note.gnu.build-id" {
            file.build_id = Some(section.data(endian, data)?.to_vec());
        }
        if symbols.is_empty() || section.link(endian) != symbols.section() {
            continue;
        }
        let is_mips = header.is_mips64el(endian);
        let plain = section.rel(endian, data)?.into_iter().flat_map(|it| it.0);
        let plain = plain.map(|it| (it.symbol(endian), it.r_type(endian)));
        let with_addend = section.rela(endian, data)?.into_iter().flat_map(|it| it.0);
        let with_addend =
            with_addend.map(|it| (it.symbol(endian, is_mips), it.r_type(endian, is_mips)));
        for (index, kind) in plain.chain(with_addend) {
            let symbol = index.map(|it| symbols.symbol(it)).transpose()?;
            if kinds.is_some_and(|it| it.static_tls == kind)
                && symbol.is_none_or(|it| !it.is_undefined(endian))
            {
                file.static_tls_bytes = tls_bytes;
            }
            let Some((index, symbol)) = index.zip(symbol) else {
                continue;
            };
            if kinds.is_some_and(|it| it.copy == kind) {
                copied.insert(index.0);
            } else if !symbol.is_undefined(endian) && symbol.st_visibility() == elf::STV_DEFAULT {
                file.interposable
                    .insert(text(symbols.symbol_name(endian, symbol)?));
            }
        }
    }
    for (index, symbol) in symbols.enumerate().filter(|(_, it)| !it.is_local()) {
        let name = text(symbols.symbol_name(endian, symbol)?);
        let version_index = versions.version_index(endian, index);
        let node = versions.version(version_index.index())?;
        let version = node.map(|node| text(node.name()));
        let library = node.and_then(|node| node.file()).map(text);
        let weak = symbol.is_weak();
        if symbol.is_undefined(endian) || library.is_some() || copied.contains(&index.0) {
            file.imports.push(Import {
                name,
                version,
                library,
                weak,
            });
        } else if !(symbol.is_absolute(endian) && file.versions.contains(&name)) {
            let kind = match symbol.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC => SymbolKind::Function,
                elf::STT_OBJECT | elf::STT_COMMON => SymbolKind::Variable,
                elf::STT_TLS => SymbolKind::ThreadLocal,
                _ => SymbolKind::Untyped,
            };
            let is_data = matches!(kind, SymbolKind::Variable | SymbolKind::ThreadLocal);
            let size = symbol.st_size(endian).into();
            file.exports.push(Symbol {
                name,
                version,
                is_default: !version_index.is_hidden(),
                kind,
                size: if is_data { size } else { 0 },
                weak: weak || symbol.st_bind() == elf::STB_GNU_UNIQUE,
            });
        }
    }
    file.exports.sort();
    file.imports.sort();
    Ok(file)
}

fn architecture(header: &impl FileHeader<Endian = Endianness>, endian: Endianness) -> String {
    let (wide, little) = (header.is_class_64(), header.is_little_endian());
    let name = match header.e_machine(endian) {
        elf::EM_X86_64 if wide => "amd64",
        elf::EM_X86_64 => "x32",
        elf::EM_386 => "i386",
        elf::EM_AARCH64 => "arm64",
        elf::EM_ARM => "armhf",
        elf::EM_PPC64 if little => "ppc64el",
        elf::EM_PPC64 => "ppc64",
        elf::EM_S390 => "s390x",
        elf::EM_RISCV => "riscv64",
        elf::EM_LOONGARCH => "loong64",
        elf::EM_MIPS if wide => "mips64el",
        elf::EM_MIPS => "mipsel",
        other => return format!("machine-{}", other.0),
    };
    name.to_owned()
}

#[derive(Clone, Copy)]
struct Relocations {
    /// By this a program takes a library's variable into its own memory.
    copy: elf::RelocationType,
    /// This asks for a thread-local variable's fixed distance from the thread.
    static_tls: elf::RelocationType,
}

fn relocations(machine: elf::Machine) -> Option<Relocations> {
    let (copy, static_tls) = match machine {
        elf::EM_X86_64 => (elf::R_X86_64_COPY, elf::R_X86_64_TPOFF64),
        elf::EM_386 => (elf::R_386_COPY, elf::R_386_TLS_TPOFF),
        elf::EM_AARCH64 => (elf::R_AARCH64_COPY, elf::R_AARCH64_TLS_TPREL),
        elf::EM_ARM => (elf::R_ARM_COPY, elf::R_ARM_TLS_TPOFF32),
        elf::EM_PPC64 => (elf::R_PPC64_COPY, elf::R_PPC64_TPREL64),
        elf::EM_S390 => (elf::R_390_COPY, elf::R_390_TLS_TPOFF),
        elf::EM_RISCV => (elf::R_RISCV_COPY, elf::R_RISCV_TLS_TPREL64),
        elf::EM_LOONGARCH => (elf::R_LARCH_COPY, elf::R_LARCH_TLS_TPREL64),
        elf::EM_MIPS => (elf::R_MIPS_COPY, elf::R_MIPS_TLS_TPREL32),
        _ => return None,
    };
    Some(Relocations { copy, static_tls })
}

/// The names in a file's table of dynamic symbols, each ended by a zero. It is far quicker than `read`.
pub fn dynamic_names(path: &Path) -> Option<Vec<u8>> {
    use object::{Object, ObjectSection};
    let data = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&data).ok()?;
    Some(file.section_by_name(".dynstr")?.data().ok()?.to_vec())
}
