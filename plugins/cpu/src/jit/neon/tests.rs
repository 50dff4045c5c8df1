//! Checks the encodings by disassembling them, which needs no Arm CPU.

use halogrid_compiler::Kernel;
use halogrid_sdk::{Flags, Program};

use super::encode::{Access, Condition, FRAME, Register};
use super::opcodes::Code;
use crate::jit::config::VectorConfig;
use crate::jit::emitter::Emitter;
use crate::jit::isa::Isa;
use crate::jit::{assemble, select};
use crate::target::Variant;
use crate::{CodePath, plans};

fn create_config(lane_bytes: usize) -> VectorConfig {
    let (path, variant) = (CodePath::Neon, Variant::Plain);
    VectorConfig { path, lane_bytes, row_count: 1, variant, flushes_subnormals: true }
}

fn disassemble(code: &[u8]) -> Vec<String> {
    Code::disassemble(code, 0).map(|(_, text)| text).collect()
}

/// Returns the instructions of the only kernel of the program `source`.
fn compile_only_kernel(source: &str) -> Vec<String> {
    let (plan, _) = plans::select_fastest(&Program::parse(source).unwrap(), Flags::default(), CodePath::Neon);
    let [kernel]: [Kernel; 1] = plan.kernels.try_into().unwrap();
    let config = create_config(kernel.lane_bytes());
    let (code, _) = assemble::assemble(select::select::<Code>(&kernel, config), config);
    disassemble(&code.bytes[code.entry..])
}

#[test]
fn each_operation_selects_its_instructions() {
    let cases = [
        ("f32", "a + b", "fadd.4s"),
        ("f64", "a - b", "fsub.2d"),
        ("f32", "a * b", "fmul.4s"),
        ("f64", "a / b", "fdiv.2d"),
        ("f32", "a * b + a", "fmla.4s"),
        ("f32", "a - a * b", "fmls.4s"),
        ("f64", "a * b - a", "fneg.2d fmla.2d"),
        ("f32", "min(a, b)", "fcmgt.4s bsl.16b"),
        ("f32", "sqrt(abs(a))", "fabs.4s fsqrt.4s"),
        ("f64", "floor(a) + ceil(b) + round(a)", "frintm.2d frintp.2d frintn.2d"),
        ("f64", "if a <= b { a } else { 0 }", "fcmge.2d and.16b"),
        ("f32", "if a != b { 0 } else { a }", "fcmeq.4s mvn.16b bic.16b"),
        ("f16", "a + b", "fcvtl.4s fcvtn.4h"),
        ("f64", "i32(a) + 1", "fcvtzs.2d scvtf.2d"),
        ("i32", "max(a * b, abs(a - b))", "mul.4s sub.4s abs.4s smax.4s"),
        ("u32", "min(a >> b, a ^ b)", "neg.4s ushl.4s eor.16b umin.4s"),
        ("i32", "if a < b { a >> 3 } else { a | b }", "cmgt.4s sshl.4s orr.16b"),
        ("u8", "if a < b { a } else { b & 7 }", "cmhi.16b"),
        ("u8", "(a + b) >> 1", "tbl.16b add.8h ushl.8h"),
        ("f32", "a[x * 2, y]", "ld1.s"),
    ];
    for (ty, value, expected) in cases {
        let code = compile_only_kernel(&format!(
            "input a: {ty} boundary edge\ninput b: {ty}\noutput c: {ty}\nc = {value}"
        ));
        assert!(!code.iter().any(|line| line.starts_with('(')), "{value} in {ty}: {code:#?}");
        for (name, lanes) in expected.split(' ').filter_map(|it| it.split_once('.')) {
            let is_match =
                |line: &String| line.starts_with(&format!("{name} ")) && line.contains(&format!(".{lanes}"));
            assert!(code.iter().any(is_match), "{value} in {ty} has no {name}.{lanes}: {code:#?}");
        }
    }
}

#[test]
fn rust_is_called_and_returned_to_with_the_default_fpcr() {
    let code = compile_only_kernel("input a: f32\noutput c: f32\nc = sin(a)");
    assert!(!code.iter().any(|line| line.starts_with('(')), "{code:#?}");
    let transitions =
        code.iter().zip(&code[1..]).filter_map(|(previous, line)| match line.split(' ').next() {
            Some("msr") => Some(previous.as_str()),
            Some("ret" | "blr") => Some(line.as_str()),
            _ => None,
        });
    let (flush, default) = ("movk x17, #0x100, lsl #16", "mov x17, #0x0");
    assert_eq!(Vec::from_iter(transitions), [flush, default, "ret", default, "blr x16", flush, "ret"]);
}

#[test]
fn offsets_and_jumps_have_unlimited_range() {
    let mut a = Emitter::<Code>::new(create_config(4), 1, Vec::new());
    for offset in [65520, -256, 257, -70000] {
        a.access(Access::Load, Register::Vector(7, 16), (FRAME, offset));
    }
    let expected = [
        "ldr q7, [x0, #0xfff0]",
        "ldur q7, [x0, #-0x100]",
        "mov x17, #0x101",
        "ldr q7, [x0, x17]",
        "mov x17, #0xffffffffffffee90",
        "movk x17, #0xfffe, lsl #16",
        "ldr q7, [x0, x17]",
    ];
    assert_eq!(disassemble(&a.bytes), expected);
    a.bytes.resize(1 << 20, 0);
    a.jump_back(Condition::Lt, 0);
    a.jump_back(Condition::Lt, 0);
    assert_eq!(disassemble(&a.bytes[1 << 20..]), ["b.lt $-0x100000", "b.ge $+0x8", "b $-0x100008"]);
}
