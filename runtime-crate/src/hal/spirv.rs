//! Reads the kernels' signatures from a SPIR-V module. Drivers do not report them, and some crash
//! on a module that is cut short.

use std::collections::{BTreeMap, HashMap};

use super::driver::Parameter;
use crate::{Error, ErrorKind, Result};

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_ENTRY_POINT: u32 = 15;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_TYPE_VECTOR: u32 = 23;
const OP_TYPE_IMAGE: u32 = 25;
const OP_TYPE_SAMPLER: u32 = 26;
const OP_TYPE_POINTER: u32 = 32;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_PARAMETER: u32 = 55;
const OP_FUNCTION_END: u32 = 56;

const MODEL_KERNEL: u32 = 6;
const STORAGE_WORKGROUP: u32 = 4;
const STORAGE_FUNCTION: u32 = 7;

/// The parameters of each kernel, by name.
pub(crate) type Signatures = BTreeMap<String, Vec<Parameter>>;

fn malformed(why: &str) -> Error {
    Error::new(
        ErrorKind::Build,
        format!("this is not a SPIR-V module of kernels: {why}"),
    )
}

fn name(words: &[u32]) -> String {
    let bytes = words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}

pub(crate) fn signatures(module: &[u8]) -> Result<Signatures> {
    let (words, extra) = module.as_chunks();
    let words: Vec<u32> = words.iter().map(|word| u32::from_ne_bytes(*word)).collect();
    if words.len() < HEADER_WORDS || words[0] != MAGIC {
        return Err(malformed("it does not begin with SPIR-V's header"));
    }
    let mut entries = Vec::new();
    let mut types = HashMap::new();
    let mut finished: HashMap<u32, Vec<Parameter>> = HashMap::new();
    let mut open = None;
    let mut rest = &words[HEADER_WORDS..];
    while let Some(first) = rest.first() {
        let instruction = rest.split_off(..(first >> 16) as usize).unwrap_or_default();
        let operands = instruction
            .get(1..)
            .ok_or_else(|| malformed("an instruction is cut short"))?;
        match (first & 0xffff, operands) {
            (OP_ENTRY_POINT, [MODEL_KERNEL, id, text @ ..]) => entries.push((name(text), *id)),
            (OP_TYPE_INT | OP_TYPE_FLOAT, &[id, bits, ..]) => {
                types.insert(id, Parameter::Value(Some(bits as usize / 8)));
            }
            (OP_TYPE_VECTOR, &[id, element, count @ 2..=16]) => {
                if let Some(&Parameter::Value(Some(size))) = types.get(&element) {
                    let size = size.checked_mul(count.next_power_of_two() as usize);
                    types.insert(id, Parameter::Value(size));
                }
            }
            (OP_TYPE_IMAGE | OP_TYPE_SAMPLER, &[id, ..]) => {
                types.insert(id, Parameter::Opaque);
            }
            (OP_TYPE_POINTER, &[id, storage, _]) => {
                let parameter = match storage {
                    STORAGE_WORKGROUP => Parameter::Local,
                    // A structure passed by value.
                    STORAGE_FUNCTION => Parameter::Value(None),
                    _ => Parameter::Pointer,
                };
                types.insert(id, parameter);
            }
            (OP_FUNCTION, &[_, id, ..]) => open = Some((id, Vec::new())),
            (OP_FUNCTION_PARAMETER, [kind, _]) => {
                if let Some((_, parameters)) = &mut open {
                    parameters.push(types.get(kind).copied().unwrap_or(Parameter::Value(None)));
                }
            }
            (OP_FUNCTION_END, _) => finished.extend(open.take()),
            _ => {}
        }
    }
    if entries.is_empty() {
        return Err(malformed("it has no kernel"));
    }
    let signature = |(name, id)| match finished.get(&id) {
        Some(parameters) if open.is_none() && extra.is_empty() => Ok((name, parameters.clone())),
        _ => Err(malformed("it is cut short")),
    };
    entries.into_iter().map(signature).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `kernel void f(global int *, local int *, int3)`.
    fn module() -> Vec<u32> {
        let instructions: [&[u32]; 10] = [
            &[OP_ENTRY_POINT, MODEL_KERNEL, 9, u32::from(b'f')],
            &[OP_TYPE_INT, 1, 32, 0],
            &[OP_TYPE_VECTOR, 2, 1, 3],
            &[OP_TYPE_POINTER, 3, 5, 1],
            &[OP_TYPE_POINTER, 4, STORAGE_WORKGROUP, 1],
            &[OP_FUNCTION, 7, 9, 0, 8],
            &[OP_FUNCTION_PARAMETER, 3, 10],
            &[OP_FUNCTION_PARAMETER, 4, 11],
            &[OP_FUNCTION_PARAMETER, 2, 12],
            &[OP_FUNCTION_END],
        ];
        let mut words = vec![MAGIC, 0x1_0000, 0, 13, 0];
        for instruction in instructions {
            words.push((instruction.len() as u32) << 16 | instruction[0]);
            words.extend(&instruction[1..]);
        }
        words
    }

    #[test]
    fn reads_parameters_and_refuses_every_cut() {
        let words = module();
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        let wanted = [
            Parameter::Pointer,
            Parameter::Local,
            Parameter::Value(Some(16)),
        ];
        assert_eq!(signatures(bytes).unwrap()["f"], wanted);
        assert!((0..bytes.len()).all(|len| signatures(&bytes[..len]).is_err()));
    }

    #[test]
    fn damage_gives_an_answer_or_a_build_error() {
        let mut seed = 1_u64;
        for _ in 0..20_000 {
            let mut words = module();
            for _ in 0..3 {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let place = (seed >> 40) as usize % words.len();
                words[place] ^= (seed >> 8) as u32 >> (seed >> 59);
            }
            let answer = signatures(bytemuck::cast_slice(&words));
            assert!(answer.map_or_else(|it| it.kind() == ErrorKind::Build, |it| !it.is_empty()));
        }
    }
}
