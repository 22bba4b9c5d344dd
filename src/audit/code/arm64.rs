//! The instructions of arm64.

use disarm64::InsnOpcode;
use disarm64_defn::{InsnClass as Class, InsnFeatureSet as Feature, InsnOperandClass as Operand};

use super::instruction::{
    Extensions, FLAGS, Flow, Instruction, MEMORY, Machine, Places, Role, VECTORS,
};

pub const MACHINE: Machine = Machine {
    decode,
    arguments: &[1, 1 << 1, 1 << 2, 1 << 3, 1 << 4, 1 << 5, 1 << 6, 1 << 7],
    result: 1 | 1 << 1,
    preserved: 0x7ff << 19,
    stack: 1 << 31,
};

/// SVE and SME each have a range of encodings to themselves.
fn extension(feature: Feature, word: u32) -> Extensions {
    use Feature::*;
    match feature {
        _ if bits(word, 25, 4) == 0b0010 => const { Extensions::named("SVE") },
        _ if bits(word, 25, 4) == 0 => const { Extensions::named("SME") },
        AES => const { Extensions::named("AES") },
        SHA2 | SHA3 | SM4 => const { Extensions::named("SHA") },
        CRC => const { Extensions::named("CRC32") },
        LSE | LSE128 | LOR => const { Extensions::named("LSE") },
        RCPC | RCPC2 | RCPC3 => const { Extensions::named("RCPC") },
        RDMA => const { Extensions::named("RDM") },
        FP_F16 | SIMD_F16 | FP_16_V8_2A => const { Extensions::named("FP16") },
        DOTPROD => const { Extensions::named("DotProd") },
        COMPNUM => const { Extensions::named("FCMA") },
        JSCVT => const { Extensions::named("JSCVT") },
        PAUTH => const { Extensions::named("PAuth") },
        FLAGM | FLAGMANIP => const { Extensions::named("FlagM") },
        FRINTTS => const { Extensions::named("FRINTTS") },
        BFLOAT16 => const { Extensions::named("BF16") },
        I8MM => const { Extensions::named("I8MM") },
        MOPS => const { Extensions::named("MOPS") },
        CSSC => const { Extensions::named("CSSC") },
        _ => Extensions::default(),
    }
}

fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

fn signed(value: u32, width: u32) -> i64 {
    i64::from(value) << (64 - width) >> (64 - width)
}

fn flow(word: u32, address: u64) -> Flow {
    let to =
        |first, count| address.wrapping_add_signed(4 * signed(bits(word, first, count), count));
    match word {
        _ if word & 0xfc00_0000 == 0x1400_0000 => Flow::Jump(Some(to(0, 26))),
        _ if word & 0xfc00_0000 == 0x9400_0000 => Flow::Call(Some(to(0, 26))),
        _ if word & 0xff00_0000 == 0x5400_0000 => Flow::Branch(to(5, 19)),
        _ if word & 0x7e00_0000 == 0x3400_0000 => Flow::Branch(to(5, 19)),
        _ if word & 0x7e00_0000 == 0x3600_0000 => Flow::Branch(to(5, 14)),
        _ if word & 0xfee0_0000 == 0xd600_0000 => Flow::Jump(None),
        _ if word & 0xfee0_0000 == 0xd620_0000 => Flow::Call(None),
        _ if word & 0xffe0_0000 == 0xd640_0000 => Flow::Return,
        _ if word & 0xffe0_0000 == 0xd420_0000 || word >> 16 == 0 => Flow::Stop,
        _ => Flow::Next,
    }
}

/// An address is made in two steps, so the registers that hold one are followed in the order of the code.
#[derive(Default)]
struct Addresses {
    held: [Option<u64>; 32],
    /// Where each register was loaded from.
    origins: [Option<u64>; 32],
}

impl Addresses {
    /// Returns the whole address that the instruction computes or uses.
    fn step(&mut self, word: u32, address: u64, writes: Places) -> Option<u64> {
        let (target, base) = (
            bits(word, 0, 5) as usize,
            self.held[bits(word, 5, 5) as usize],
        );
        let distance = signed(bits(word, 5, 19) << 2 | bits(word, 29, 2), 21);
        let plus = |offset: u32| base.map(|it| it.wrapping_add(offset.into()));
        let (reference, held) = match word {
            _ if word & 0x9f00_0000 == 0x9000_0000 => (
                None,
                Some((address & !0xfff).wrapping_add_signed(distance << 12)),
            ),
            _ if word & 0x9f00_0000 == 0x1000_0000 => {
                [Some(address.wrapping_add_signed(distance)); 2].into()
            }
            // add, with a constant
            _ if word & 0xffc0_0000 == 0x9100_0000 => [plus(bits(word, 10, 12)); 2].into(),
            // A load or a store, with a constant offset in units of its size
            _ if word & 0x3b00_0000 == 0x3900_0000 => {
                let is_whole_vector = word & 0x0480_0000 == 0x0480_0000;
                let scale = if is_whole_vector { 4 } else { word >> 30 };
                (plus(bits(word, 10, 12) << scale), None)
            }
            _ => (None, None),
        };
        for register in (0..32).filter(|it| writes >> it & 1 == 1) {
            self.held[register] = held.filter(|_| register == target);
            self.origins[register] = reference.filter(|_| held.is_none());
        }
        reference
    }
}

fn decode(code: &[u8], start: u64, _: bool, visit: &mut dyn FnMut(Instruction)) {
    let mut addresses = Addresses::default();
    for (word, address) in code
        .as_chunks()
        .0
        .iter()
        .zip((0..).map(|it| start.wrapping_add(4 * it)))
    {
        let word = u32::from_le_bytes(*word);
        let decoded = disarm64::decoder::decode(word).map(|it| it.definition());
        let origin = addresses.origins[bits(word, 5, 5) as usize];
        let flow = match flow(word, address) {
            Flow::Jump(None) => Flow::Jump(origin),
            Flow::Call(None) => Flow::Call(origin),
            flow => flow,
        };
        let (reads, mut writes) = decoded.map_or((0, 0), |it| places(word, it));
        if let Flow::Call(_) = flow {
            writes = u64::from(u32::MAX) & !MACHINE.preserved;
        }
        // Older processors pass over all hints, such as those that sign the return address.
        let is_hint = word & 0xffff_f01f == 0xd503_201f;
        let decoded = decoded.filter(|_| !is_hint && flow != Flow::Stop);
        let extensions = decoded.map(|it| extension(it.feature_set, word));
        let role = match word {
            // mrs, of the registers that identify the processor
            _ if word & 0xffff_f000 == 0xd538_0000 => Role::AsksCpu,
            _ if word & 0x7fe0_ffe0 == 0x2a00_03e0 => Role::Copies,
            // msr fpcr
            _ if word & 0xffff_ffe0 == 0xd51b_4400 => Role::SetsFloatMode,
            _ if extensions == Some(const { Extensions::named("SVE") }) => Role::Wide,
            _ => Role::Other,
        };
        visit(Instruction {
            address,
            flow,
            role,
            extensions: extensions.unwrap_or_default(),
            reference: addresses.step(word, address, writes),
            reads,
            writes,
        });
    }
}

fn places(word: u32, definition: &disarm64::Insn) -> (Places, Places) {
    let name = definition.mnemonic;
    let is_access = word & 0x0a00_0000 == 0x0800_0000;
    let is_store = is_access && name.starts_with("st");
    let only_reads = is_store
        || matches!(
            definition.class,
            Class::COMPBRANCH | Class::TESTBRANCH | Class::BRANCH_REG
        )
        || ["ccmp", "ccmn", "fccmp", "fcmp", "fcmpe", "msr"].contains(&name);
    let (mut reads, mut writes) = (0, 0);
    for (index, operand) in definition.operands.iter().enumerate() {
        let number = operand
            .bit_fields
            .first()
            .map(|it| bits(word, it.lsb.into(), 5));
        let is_stack = matches!(operand.kind, disarm64_defn::InsnOperandKind::Rn_SP);
        let place = match operand.class {
            Operand::INT_REG => number
                .filter(|it| *it < 31 || is_stack)
                .map_or(0, |it| 1 << it),
            Operand::MODIFIED_REG => 1 << bits(word, 16, 5) & !MACHINE.stack,
            Operand::ADDRESS if is_access => 1 << bits(word, 5, 5),
            Operand::FP_REG
            | Operand::SIMD_REG
            | Operand::SISD_REG
            | Operand::SIMD_ELEMENT
            | Operand::SIMD_REGLIST => VECTORS,
            _ => 0,
        };
        let is_result = index == 0 || is_access && operand.class != Operand::ADDRESS;
        match is_result && !only_reads {
            true => writes |= place,
            false => reads |= place,
        }
    }
    if ["movk", "bfm"].contains(&name) {
        reads |= writes;
    }
    match (is_access, is_store) {
        (true, true) => writes |= MEMORY,
        (true, false) => reads |= MEMORY,
        _ => {}
    }
    let setters = [
        "adds", "subs", "ands", "bics", "adcs", "sbcs", "ccmp", "ccmn", "fccmp", "fcmp", "fcmpe",
    ];
    let users = [
        "csel", "csinc", "csinv", "csneg", "fcsel", "ccmp", "ccmn", "fccmp", "adc", "adcs", "sbc",
        "sbcs",
    ];
    if setters.contains(&name) {
        writes |= FLAGS;
    }
    if users.contains(&name) || definition.class == Class::CONDBRANCH {
        reads |= FLAGS;
    }
    (reads, writes)
}
