//! The encodings of the instructions that kernels use.

use halogrid_compiler::{Binary, Fusion};
use iced_x86::Code;

use crate::CodePath;
use crate::jit::config::VectorConfig;
use crate::jit::isa::LaneType;

/// An instruction's encodings for AVX2 and for AVX-512.
pub(super) type Opcode = [Code; 2];

impl VectorConfig {
    pub(super) fn is_avx512(self) -> bool {
        self.path == CodePath::Avx512
    }

    /// Returns the encoding of `opcode` for this code path.
    pub(super) fn choose(self, opcode: Opcode) -> Code {
        opcode[usize::from(self.is_avx512())]
    }
}

/// An instruction with two sources. The suffixes are those of iced's names.
macro_rules! two_sources {
    ($avx2:ident | $avx512:ident $($suffix:ident)?) => {
        pastey::paste!([Code::[<VEX_ $avx2 _ymm_ymm_ymmm256>], Code::[<EVEX_ $avx512 _zmm_k1z_zmm_zmmm512 $($suffix)?>]])
    };
    ($name:ident $($suffix:ident)?) => { two_sources!($name | $name $($suffix)?) };
}

/// An instruction with one source, as wide as its result.
macro_rules! one_source {
    ($name:ident $($suffix:ident)?) => {
        pastey::paste!([Code::[<VEX_ $name _ymm_ymmm256>], Code::[<EVEX_ $name _zmm_k1z_zmmm512 $($suffix)?>]])
    };
}

/// An instruction whose source is half as wide as its result.
macro_rules! widening {
    ($name:ident $($suffix:ident)?) => {
        pastey::paste!([Code::[<VEX_ $name _ymm_xmmm128>], Code::[<EVEX_ $name _zmm_k1z_ymmm256 $($suffix)?>]])
    };
}

pub(super) const AND: Opcode = two_sources!(Vpand | Vpandd b32);
pub(super) const AND_NOT: Opcode = two_sources!(Vpandn | Vpandnd b32);
pub(super) const OR: Opcode = two_sources!(Vpor | Vpord b32);
pub(super) const XOR: Opcode = two_sources!(Vpxor | Vpxord b32);
pub(super) const PERMUTE: Opcode = two_sources!(Vpermd b32);
pub(super) const SHUFFLE_BYTES: Opcode = two_sources!(Vpshufb);
/// Extracts from the concatenation of its operands, the second lowest: 4-byte lanes, or in AVX2 two halves.
pub(super) const ALIGN: Opcode =
    [Code::VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, Code::EVEX_Valignd_zmm_k1z_zmm_zmmm512b32_imm8];
/// Does so for the bytes within each 16.
pub(super) const ALIGN_BYTES: Opcode =
    [Code::VEX_Vpalignr_ymm_ymm_ymmm256_imm8, Code::EVEX_Vpalignr_zmm_k1z_zmm_zmmm512_imm8];
/// [`ALIGN`] in AVX-512, and [`ALIGN_BYTES`] in AVX2, on the low halves of registers.
pub(super) const ALIGN_HALVES: Opcode =
    [Code::VEX_Vpalignr_xmm_xmm_xmmm128_imm8, Code::EVEX_Valignd_ymm_k1z_ymm_ymmm256b32_imm8];
/// The whole products of the even 4-byte lanes.
pub(super) const MUL_EVEN: Opcode = two_sources!(Vpmuludq b64);
pub(super) const LOAD: Opcode = one_source!(Vmovups);

pub(super) const I32_TO_F32: Opcode = one_source!(Vcvtdq2ps b32_er);
pub(super) const F32_TO_I32: Opcode = one_source!(Vcvttps2dq b32_sae);
pub(super) const I32_TO_F64: Opcode = widening!(Vcvtdq2pd b32_er);
pub(super) const F32_TO_F64: Opcode = widening!(Vcvtps2pd b32_sae);
pub(super) const F16_TO_F32: Opcode = widening!(Vcvtph2ps _sae);
pub(super) const U8_TO_I16: Opcode = widening!(Vpmovzxbw);
pub(super) const U16_TO_I32: Opcode = widening!(Vpmovzxwd);
pub(super) const I16_TO_I32: Opcode = widening!(Vpmovsxwd);
pub(super) const U8_TO_I32: Opcode = [Code::VEX_Vpmovzxbd_ymm_xmmm64, Code::EVEX_Vpmovzxbd_zmm_k1z_xmmm128];
pub(super) const F64_TO_I32: Opcode =
    [Code::VEX_Vcvttpd2dq_xmm_ymmm256, Code::EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae];
pub(super) const F64_TO_F32: Opcode =
    [Code::VEX_Vcvtpd2ps_xmm_ymmm256, Code::EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er];
pub(super) const F32_TO_F16: Opcode =
    [Code::VEX_Vcvtps2ph_xmmm128_ymm_imm8, Code::EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae];

/// Returns the shift `op` by an immediate, for lanes of 2, 4 or 8 `bytes`. Those of 8 shift only right, unsigned.
pub(super) fn shift(op: Binary, bytes: usize, is_signed: bool) -> Opcode {
    macro_rules! by_constant {
        ($name:ident $($suffix:ident)?) => {
            pastey::paste!([Code::[<VEX_ $name _ymm_ymm_imm8>], Code::[<EVEX_ $name _zmm_k1z_zmmm512 $($suffix)? _imm8>]])
        };
    }
    match (op, bytes, is_signed) {
        (Binary::Shl, 2, _) => by_constant!(Vpsllw),
        (Binary::Shl, ..) => by_constant!(Vpslld b32),
        (_, 8, _) => by_constant!(Vpsrlq b64),
        (_, 2, true) => by_constant!(Vpsraw),
        (_, 2, false) => by_constant!(Vpsrlw),
        (.., true) => by_constant!(Vpsrad b32),
        (.., false) => by_constant!(Vpsrld b32),
    }
}

/// Returns the arithmetic or bitwise `op` on `lane`. Shifts take a count for each lane.
pub(super) fn binary(op: Binary, lane: LaneType) -> Opcode {
    use {Binary::*, LaneType::*};
    match (op, lane) {
        (And, _) => AND,
        (Or, _) => OR,
        (Xor, _) => XOR,
        (Add, U8) => two_sources!(Vpaddb),
        (Add, I16) => two_sources!(Vpaddw),
        (Add, I32 | U32) => two_sources!(Vpaddd b32),
        (Add, F32) => two_sources!(Vaddps b32_er),
        (Add, F64) => two_sources!(Vaddpd b64_er),
        (Sub, U8) => two_sources!(Vpsubb),
        (Sub, I16) => two_sources!(Vpsubw),
        (Sub, I32 | U32) => two_sources!(Vpsubd b32),
        (Sub, F32) => two_sources!(Vsubps b32_er),
        (Sub, F64) => two_sources!(Vsubpd b64_er),
        (Mul, I16) => two_sources!(Vpmullw),
        (Mul, I32 | U32) => two_sources!(Vpmulld b32),
        (Mul, F32) => two_sources!(Vmulps b32_er),
        (Mul, F64) => two_sources!(Vmulpd b64_er),
        (Div, F32) => two_sources!(Vdivps b32_er),
        (Div, F64) => two_sources!(Vdivpd b64_er),
        (Min, U8) => two_sources!(Vpminub),
        (Min, I16) => two_sources!(Vpminsw),
        (Min, I32) => two_sources!(Vpminsd b32),
        (Min, U32) => two_sources!(Vpminud b32),
        (Min, F32) => two_sources!(Vminps b32_sae),
        (Min, F64) => two_sources!(Vminpd b64_sae),
        (Max, U8) => two_sources!(Vpmaxub),
        (Max, I16) => two_sources!(Vpmaxsw),
        (Max, I32) => two_sources!(Vpmaxsd b32),
        (Max, U32) => two_sources!(Vpmaxud b32),
        (Max, F32) => two_sources!(Vmaxps b32_sae),
        (Max, F64) => two_sources!(Vmaxpd b64_sae),
        (Scale, F32) => [Code::INVALID, Code::EVEX_Vscalefps_zmm_k1z_zmm_zmmm512b32_er],
        (Scale, F64) => [Code::INVALID, Code::EVEX_Vscalefpd_zmm_k1z_zmm_zmmm512b64_er],
        (Shl, I32 | U32) => two_sources!(Vpsllvd b32),
        (Shr, I32) => two_sources!(Vpsravd b32),
        (Shr, U32) => two_sources!(Vpsrlvd b32),
        _ => unreachable!("{op:?} is not chosen for {lane:?} lanes"),
    }
}

/// Returns the fused multiply-add with `signs` on `lane`, in the forms 231, 213 and 132. The first overwrites the addend,
/// and the others a factor. The operand that may be in memory is a factor, but in the second form the addend.
pub(super) fn fma(signs: Fusion, lane: LaneType) -> [Opcode; 3] {
    macro_rules! forms {
        ($name:ident) => {
            pastey::paste!(match lane {
                LaneType::F64 => [two_sources!([<$name 231pd>] b64_er), two_sources!([<$name 213pd>] b64_er), two_sources!([<$name 132pd>] b64_er)],
                _ => [two_sources!([<$name 231ps>] b32_er), two_sources!([<$name 213ps>] b32_er), two_sources!([<$name 132ps>] b32_er)],
            })
        };
    }
    match signs {
        Fusion::Add => forms!(Vfmadd),
        Fusion::Sub => forms!(Vfmsub),
        Fusion::SubFrom => forms!(Vfnmadd),
    }
}

pub(super) fn square_root(lane: LaneType) -> Opcode {
    if lane == LaneType::F64 { one_source!(Vsqrtpd b64_er) } else { one_source!(Vsqrtps b32_er) }
}

pub(super) fn integer_abs(lane: LaneType) -> Opcode {
    if lane == LaneType::I16 { one_source!(Vpabsw) } else { one_source!(Vpabsd b32) }
}

pub(super) fn round(lane: LaneType) -> Opcode {
    match lane {
        LaneType::F64 => {
            [Code::VEX_Vroundpd_ymm_ymmm256_imm8, Code::EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae]
        }
        _ => [Code::VEX_Vroundps_ymm_ymmm256_imm8, Code::EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
    }
}

/// Returns the comparison of `lane` with a predicate. For integers, AVX2's tests only equality.
pub(super) fn compare(lane: LaneType) -> Opcode {
    match lane {
        LaneType::U8 => [Code::VEX_Vpcmpeqb_ymm_ymm_ymmm256, Code::EVEX_Vpcmpub_kr_k1_zmm_zmmm512_imm8],
        LaneType::I16 => [Code::VEX_Vpcmpeqw_ymm_ymm_ymmm256, Code::EVEX_Vpcmpw_kr_k1_zmm_zmmm512_imm8],
        LaneType::I32 => [Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256, Code::EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8],
        LaneType::U32 => [Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256, Code::EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8],
        LaneType::F32 => {
            [Code::VEX_Vcmpps_ymm_ymm_ymmm256_imm8, Code::EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae]
        }
        LaneType::F64 => {
            [Code::VEX_Vcmppd_ymm_ymm_ymmm256_imm8, Code::EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae]
        }
    }
}

/// Returns AVX2's signed greater-than for `lane`, if there is one.
pub(super) fn greater(lane: LaneType) -> Option<Code> {
    match lane {
        LaneType::I16 => Some(Code::VEX_Vpcmpgtw_ymm_ymm_ymmm256),
        LaneType::I32 => Some(Code::VEX_Vpcmpgtd_ymm_ymm_ymmm256),
        _ => None,
    }
}

/// Returns the blend of lanes of `bytes` bytes.
pub(super) fn blend(bytes: usize) -> Opcode {
    match bytes {
        1 => [Code::VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, Code::EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512],
        2 => [Code::VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, Code::EVEX_Vpblendmw_zmm_k1z_zmm_zmmm512],
        4 => [Code::VEX_Vblendvps_ymm_ymm_ymmm256_ymm, Code::EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32],
        _ => [Code::VEX_Vblendvpd_ymm_ymm_ymmm256_ymm, Code::EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64],
    }
}

/// Returns the broadcast from memory to lanes of `bytes` bytes.
pub(super) fn broadcast(bytes: usize) -> Opcode {
    match bytes {
        1 => [Code::VEX_Vpbroadcastb_ymm_xmmm8, Code::EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
        2 => [Code::VEX_Vpbroadcastw_ymm_xmmm16, Code::EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
        4 => [Code::VEX_Vpbroadcastd_ymm_xmmm32, Code::EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
        _ => [Code::VEX_Vpbroadcastq_ymm_xmmm64, Code::EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
    }
}

/// Returns the gather of lanes of `bytes` bytes at 32-bit offsets.
pub(super) fn gather(bytes: usize) -> Opcode {
    match bytes {
        8 => [Code::VEX_Vpgatherdq_ymm_vm32x_ymm, Code::EVEX_Vpgatherdq_zmm_k1_vm32y],
        _ => [Code::VEX_Vpgatherdd_ymm_vm32y_ymm, Code::EVEX_Vpgatherdd_zmm_k1_vm32z],
    }
}

/// Returns the store of a register's low `bytes`.
pub(super) fn store(bytes: usize) -> Opcode {
    match bytes {
        4 => [Code::VEX_Vmovd_rm32_xmm, Code::EVEX_Vmovd_rm32_xmm],
        8 => [Code::VEX_Vmovq_xmmm64_xmm, Code::EVEX_Vmovq_xmmm64_xmm],
        16 => [Code::VEX_Vmovups_xmmm128_xmm, Code::EVEX_Vmovups_xmmm128_k1z_xmm],
        32 => [Code::VEX_Vmovups_ymmm256_ymm, Code::EVEX_Vmovups_ymmm256_k1z_ymm],
        _ => [Code::INVALID, Code::EVEX_Vmovups_zmmm512_k1z_zmm],
    }
}

/// Returns the non-temporal store of `bytes`, which needs an address aligned to that.
pub(super) fn stream(bytes: usize) -> Option<Opcode> {
    match bytes {
        16 => Some([Code::VEX_Vmovntps_m128_xmm, Code::EVEX_Vmovntps_m128_xmm]),
        32 => Some([Code::VEX_Vmovntps_m256_ymm, Code::EVEX_Vmovntps_m256_ymm]),
        64 => Some([Code::INVALID, Code::EVEX_Vmovntps_m512_zmm]),
        _ => None,
    }
}

/// Returns AVX-512's truncation of lanes from `from` bytes to `to`.
pub(super) fn truncate(from: usize, to: usize) -> Code {
    match (from, to) {
        (2, _) => Code::EVEX_Vpmovwb_ymmm256_k1z_zmm,
        (_, 1) => Code::EVEX_Vpmovdb_xmmm128_k1z_zmm,
        _ => Code::EVEX_Vpmovdw_ymmm256_k1z_zmm,
    }
}

/// Returns `op` on AVX-512's mask registers.
pub(super) fn mask_logic(op: Binary) -> Code {
    match op {
        Binary::And => Code::VEX_Kandq_kr_kr_kr,
        Binary::Or => Code::VEX_Korq_kr_kr_kr,
        _ => Code::VEX_Kxorq_kr_kr_kr,
    }
}
