//! The instructions of amd64.

use iced_x86::{
    CpuidFeature as Feature, Decoder, DecoderOptions, EncodingKind, FlowControl,
    InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
};

use super::instruction::{
    Extensions, FLAGS, Flow, Instruction, MEMORY, Machine, Places, Role, VECTORS,
};

pub const MACHINE: Machine = Machine {
    decode,
    arguments: &[1 << 7, 1 << 6, 1 << 2, 1 << 1, 1 << 8, 1 << 9],
    result: 1 | 1 << 2,
    preserved: 1 << 3 | 1 << 5 | 0xf << 12,
    stack: 1 << 4,
};

macro_rules! extensions {
    ($feature:expr, $($name:literal = $($member:ident)+;)+) => {
        match $feature {
            $($(Feature::$member)|+ => const { Extensions::named($name) },)+
            _ => Extensions::default(),
        }
    };
}

/// Hints that older processors pass over, and the system's own instructions, count as none.
fn extension(feature: Feature) -> Extensions {
    extensions! { feature,
        "SSE3" = SSE3; "SSSE3" = SSSE3; "SSE4.1" = SSE4_1; "SSE4.2" = SSE4_2; "SSE4a" = SSE4A; "POPCNT" = POPCNT;
        "CMPXCHG16B" = CMPXCHG16B; "AES" = AES; "PCLMUL" = PCLMULQDQ; "AVX" = AVX; "F16C" = F16C; "FMA" = FMA; "FMA4" = FMA4;
        "XOP" = XOP TBM; "BMI1" = BMI1; "BMI2" = BMI2; "LZCNT" = LZCNT; "MOVBE" = MOVBE; "AVX2" = AVX2; "ADX" = ADX;
        "RDRAND" = RDRAND RDSEED; "SHA" = SHA; "GFNI" = GFNI; "VAES" = VAES VPCLMULQDQ;
        "AVX-VNNI" = AVX_VNNI AVX_VNNI_INT8 AVX_VNNI_INT16 AVX_IFMA AVX_NE_CONVERT;
        "AVX-512" = AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL;
        "AVX-512 extensions" = AVX512_BF16 AVX512_BITALG AVX512_FP16 AVX512_IFMA AVX512_VBMI AVX512_VBMI2 AVX512_VNNI
            AVX512_VP2INTERSECT AVX512_VPOPCNTDQ AVX512ER AVX512PF;
        "AMX" = AMX_TILE AMX_BF16 AMX_INT8 AMX_FP16 AMX_COMPLEX;
    }
}

fn decode(code: &[u8], address: u64, with_places: bool, visit: &mut dyn FnMut(Instruction)) {
    let mut factory = with_places.then(InstructionInfoFactory::new);
    for decoded in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        let reference = decoded
            .is_ip_rel_memory_operand()
            .then(|| decoded.ip_rel_memory_address());
        let target = match decoded.op0_kind() {
            OpKind::NearBranch64 => Some(decoded.near_branch64()),
            _ => reference,
        };
        let flow = match decoded.flow_control() {
            FlowControl::ConditionalBranch => target.map_or(Flow::Next, Flow::Branch),
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump(target),
            FlowControl::Call | FlowControl::IndirectCall => Flow::Call(target),
            FlowControl::Return => Flow::Return,
            FlowControl::Interrupt | FlowControl::Exception => Flow::Stop,
            _ => Flow::Next,
        };
        let features = decoded.cpuid_features();
        let extensions = match decoded.mnemonic() {
            // Older processors take it for `bsf`, and compilers rely on that.
            Mnemonic::Tzcnt => Extensions::default(),
            Mnemonic::Lahf | Mnemonic::Sahf => const { Extensions::named("LAHF") },
            _ => (features.iter()).fold(Extensions::default(), |all, it| all.and(extension(*it))),
        };
        let is_vector =
            || (0..decoded.op_count()).any(|it| decoded.op_register(it).is_vector_register());
        let role = match decoded.mnemonic() {
            Mnemonic::Cpuid | Mnemonic::Xgetbv => Role::AsksCpu,
            Mnemonic::Mov if decoded.op0_register().is_gpr() && decoded.op1_register().is_gpr() => {
                Role::Copies
            }
            Mnemonic::Ldmxcsr | Mnemonic::Vldmxcsr | Mnemonic::Fldcw => Role::SetsFloatMode,
            _ if decoded.encoding() != EncodingKind::Legacy && is_vector() => Role::Wide,
            _ if matches!(features, [Feature::SSE | Feature::SSE2]) && is_vector() => Role::Narrow,
            _ => Role::Other,
        };
        let (reads, writes) = (factory.as_mut()).map_or((0, 0), |it| places(&decoded, it));
        visit(Instruction {
            address: decoded.ip(),
            flow,
            role,
            extensions,
            reference,
            reads,
            writes,
        });
    }
}

fn places(
    decoded: &iced_x86::Instruction,
    factory: &mut InstructionInfoFactory,
) -> (Places, Places) {
    let info = factory.info(decoded);
    let registers = info.used_registers().iter().map(|it| {
        let register = it.register().full_register();
        let place = match () {
            () if register.is_gpr64() => 1 << register.number(),
            () if register.is_segment_register() => 0,
            () => VECTORS,
        };
        (place, it.access())
    });
    let memory = info.used_memory().iter().map(|it| (MEMORY, it.access()));
    let mut reads = if decoded.rflags_read() == 0 { 0 } else { FLAGS };
    let mut writes = if decoded.rflags_modified() == 0 {
        0
    } else {
        FLAGS
    };
    for (place, access) in registers.chain(memory) {
        match access {
            OpAccess::Read | OpAccess::CondRead => reads |= place,
            OpAccess::Write => writes |= place,
            OpAccess::None | OpAccess::NoMemAccess => {}
            _ => (reads, writes) = (reads | place, writes | place),
        }
    }
    (reads, writes)
}
