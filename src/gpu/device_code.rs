//! The GPU targets that a file has code for. A program may keep that in any section, so the whole file is searched.

use std::collections::BTreeSet;
use std::io::Read;

use memchr::memmem;
use object::elf;

const ELF: &[u8] = b"\x7fELF";
/// With its version and the size of its header.
const FAT_BINARY: &[u8] = b"\x50\xed\x55\xba\x01\x00\x10\x00";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
const AMD_TRIPLE: &str = "amdgcn-amd-amdhsa-";
/// The list of a bundle's contents stands at its start.
const BUNDLE_LIST_BYTES: u64 = 64 << 10;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct DeviceCode {
    /// Such as `gfx90a:xnack-`, `sm_90`, or `compute_90` for PTX.
    pub targets: BTreeSet<String>,
    /// It also has device code whose target cannot be read.
    pub has_unread: bool,
}

/// Whether a file that begins so may be device code, or hold some.
pub fn may_hold(start: &[u8]) -> bool {
    let marks = [ELF, FAT_BINARY, BUNDLE, COMPRESSED_BUNDLE];
    marks.iter().any(|it| start.starts_with(it))
}

/// What one container holds. `None` is a likeness by chance, and an empty target one that cannot be read.
type Reader = fn(&[u8]) -> Option<Vec<String>>;

pub fn read(bytes: &[u8]) -> DeviceCode {
    // Containers tell more than their contents, which are read only where they stand alone.
    let containers: [(&[u8], Reader); 3] = [
        (FAT_BINARY, fat_binary),
        (BUNDLE, bundle),
        (COMPRESSED_BUNDLE, compressed_bundle),
    ];
    let search = |(mark, reader): (&[u8], Reader)| {
        let places = memmem::find_iter(bytes, mark);
        Vec::from_iter(places.filter_map(|at| reader(&bytes[at..])).flatten())
    };
    let mut targets = BTreeSet::from_iter(containers.into_iter().flat_map(search));
    let is_told = !targets.is_empty();
    let alone = search((ELF, code_object)).into_iter();
    targets.extend(alone.filter(|it| !is_told || !it.is_empty()));
    DeviceCode {
        has_unread: targets.remove(""),
        targets,
    }
}

/// Of a text file of PTX.
pub fn read_ptx(text: &str) -> DeviceCode {
    let lines = text
        .lines()
        .filter_map(|it| it.trim().strip_prefix(".target sm_"));
    let numbers = lines.filter_map(|it| it.split([',', ' ']).next());
    DeviceCode {
        targets: numbers.map(|it| format!("compute_{it}")).collect(),
        has_unread: false,
    }
}

/// A little-endian number of `size` bytes.
fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let own = bytes.get(at..at.checked_add(size)?)?.iter().rev();
    usize::try_from(own.fold(0, |sum: u64, it| sum << 8 | u64::from(*it))).ok()
}

/// NVIDIA's.
fn fat_binary(bytes: &[u8]) -> Option<Vec<String>> {
    const ONE_CHIP: usize = 1 << 20;
    const ONE_FAMILY: usize = 1 << 21;
    let mut rest = bytes.get(16..)?.get(..number(bytes, 8, 8)?)?;
    let mut targets = Vec::new();
    while !rest.is_empty() {
        let header = number(rest, 4, 4).filter(|it| *it >= 0x30)?;
        let (capability, flags) = (number(rest, 0x1c, 4)?, number(rest, 0x28, 4)?);
        let suffix = match flags {
            _ if flags & ONE_CHIP != 0 => "a",
            _ if flags & ONE_FAMILY != 0 => "f",
            _ => "",
        };
        targets.push(match number(rest, 0, 2)? {
            1 => format!("compute_{capability}{suffix}"),
            2 => format!("sm_{capability}{suffix}"),
            _ => String::new(),
        });
        rest = rest.get(header..)?.get(number(rest, 8, 8)?..)?;
    }
    Some(targets)
}

/// clang's.
fn bundle(bytes: &[u8]) -> Option<Vec<String>> {
    let count = number(bytes, BUNDLE.len(), 8).filter(|it| *it <= 1000)?;
    let (mut rest, mut targets) = (bytes.get(BUNDLE.len() + 8..)?, Vec::new());
    for _ in 0..count {
        let (name, next) = rest.get(24..)?.split_at_checked(number(rest, 16, 8)?)?;
        let name = str::from_utf8(name).ok()?;
        if !name.starts_with("host-") {
            targets.push(amd_target(name).unwrap_or_default());
        }
        rest = next;
    }
    Some(targets)
}

fn compressed_bundle(bytes: &[u8]) -> Option<Vec<String>> {
    const ZSTD: usize = 1;
    let header = *[20, 24, 32].get(number(bytes, 4, 2)?.checked_sub(1)?)?;
    let method = number(bytes, 6, 2).filter(|it| *it <= ZSTD)?;
    let (packed, mut start) = (bytes.get(header..)?, Vec::new());
    if method != ZSTD {
        const ZLIB_START: u8 = 0x78;
        return (packed.first() == Some(&ZLIB_START)).then(|| vec![String::new()]);
    }
    packed.starts_with(b"\x28\xb5\x2f\xfd").then_some(())?;
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok();
    let read = decoder.and_then(|it| it.take(BUNDLE_LIST_BYTES).read_to_end(&mut start).ok());
    Some(
        read.and_then(|_| bundle(&start))
            .unwrap_or(vec![String::new()]),
    )
}

fn amd_target(text: &str) -> Option<String> {
    let (_, rest) = text.split_once(AMD_TRIPLE)?;
    let is_own = |c: &char| c.is_ascii_alphanumeric() || ":+-".contains(*c);
    let target = String::from_iter(rest.trim_start_matches('-').chars().take_while(is_own));
    target.starts_with("gfx").then_some(target)
}

/// An ELF file for a GPU.
fn code_object(bytes: &[u8]) -> Option<Vec<String>> {
    const ONE_CHIP: usize = 0x800;
    bytes.get(4..7).filter(|it| it == b"\x02\x01\x01")?;
    let (machine, flags) = (number(bytes, 18, 2)?, number(bytes, 48, 4)?);
    if machine == usize::from(elf::EM_CUDA.0) {
        // Later versions of its ABI move the number, and tell the rest in a note.
        return Some(vec![match bytes[8] {
            7 if flags & ONE_CHIP != 0 => format!("sm_{}a", flags & 0xff),
            7 => format!("sm_{}", flags & 0xff),
            _ => String::new(),
        }]);
    }
    (machine == usize::from(elf::EM_AMDGPU.0)).then_some(())?;
    // Its metadata comes before the table of its sections.
    let own = bytes.get(..number(bytes, 40, 8)?)?;
    let named = memmem::find_iter(own, AMD_TRIPLE)
        .find_map(|at| amd_target(&String::from_utf8_lossy(&own[at..own.len().min(at + 100)])));
    Some(vec![named.unwrap_or_default()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clang_bundle(names: &[&str]) -> Vec<u8> {
        let mut bytes = [BUNDLE, &(names.len() as u64).to_le_bytes()].concat();
        for name in names {
            bytes.extend(
                [
                    &[0; 16],
                    &(name.len() as u64).to_le_bytes()[..],
                    name.as_bytes(),
                ]
                .concat(),
            );
        }
        bytes
    }

    fn nvidia(entries: &[(u8, u8, u8)]) -> Vec<u8> {
        let mut bytes = [FAT_BINARY, &(entries.len() as u64 * 0x48).to_le_bytes()].concat();
        for (kind, capability, flags) in entries {
            let mut entry = [0; 0x48];
            (entry[0], entry[4], entry[8], entry[0x1c], entry[0x2a]) =
                (*kind, 0x40, 8, *capability, *flags);
            bytes.extend(entry);
        }
        bytes
    }

    #[test]
    fn containers_tell_their_targets_wherever_they_stand() {
        use ruzstd::encoding::{CompressionLevel, compress_to_vec};

        let plain = clang_bundle(&["host-x86_64", "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"]);
        let packed = clang_bundle(&["hipv4-amdgcn-amd-amdhsa--gfx1030"]);
        let packed = compress_to_vec(&packed[..], CompressionLevel::Fastest);
        let fat = nvidia(&[(1, 80, 0), (2, 90, 0x10)]);
        let header = [&b"CCOB\x02\0\x01\0"[..], &[0; 16]].concat();
        let file = [BUNDLE, b" as a mere word", &plain, &header, &packed, &fat].concat();
        let found = read(&file);
        let expected = ["compute_80", "gfx1030", "gfx90a:xnack-", "sm_90a"];
        assert_eq!(Vec::from_iter(found.targets), expected);
        assert!(!found.has_unread && read(&clang_bundle(&["hip-spirv64"])).has_unread);
        for at in 0..file.len() {
            let mut damaged = file.clone();
            damaged[at] = 0xff;
            assert!(read(&file[..at]).targets.len() < 4 && read(&damaged).targets.len() <= 4);
        }
    }
}
