//! The printer for WGSL. Its arrays have one element type, which is no narrower than a word, so narrow elements are
//! stored with atomics.

use std::cell::Cell;
use std::rc::Rc;

use super::printer::Printer;
use crate::gpu::ir::*;
use crate::gpu::target::KERNEL_NAME;

const PRELUDE: &str = "alias address = u32;
alias u32x2 = vec2<u32>;
alias u32x4 = vec4<u32>;
fn u32x2FromWords(x: u32, y: u32) -> u32x2 { return u32x2(x, y); }
fn u32x4FromWords(x: u32, y: u32, z: u32, w: u32) -> u32x4 { return u32x4(x, y, z, w); }
fn computeAddress(low: u32, high: u32, pitch: u32, x: i32, y: i32) -> address { return low + u32(y) * pitch + u32(x); }
fn f32FromWords(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn f32Word0(value: f32) -> u32 { return bitcast<u32>(value); }
fn f32FromHalfBits(bits: u32) -> f32 { return unpack2x16float(bits).x; }
fn sharedBarrier() { workgroupBarrier(); }
fn globalBarrier() { storageBarrier(); workgroupBarrier(); }
";

const F64_PRELUDE: &str = "enable wgpu_f64;
fn f64FromWords(low: u32, high: u32) -> f64 { return bitcast<f64>((u64(high) << 32u) | u64(low)); }
fn f64Word0(value: f64) -> u32 { return u32(bitcast<u64>(value)); }
fn f64Word1(value: f64) -> u32 { return u32(bitcast<u64>(value) >> 32u); }
";

const INDICES: &str =
    "@builtin(local_invocation_index) threadIndex: u32, @builtin(workgroup_id) groupId: vec3<u32>";
const SUBGROUP_INDICES: &str =
    ", @builtin(subgroup_invocation_id) laneIndex: u32, @builtin(subgroup_id) subgroupIndex: u32";

struct WgslPrinter {
    uses_f64: Cell<bool>,
}

pub fn print_module(module: &Module) -> String {
    let (mut globals, mut locals, mut binding) = (String::new(), String::new(), 0);
    for Array { name, space, element } in module.arrays.iter().map(|array| &**array) {
        let element = match *element {
            ElementKind::Word => "u32".into(),
            ElementKind::Atomic => "atomic<u32>".into(),
            ElementKind::Vector(count) => format!("u32x{count}"),
        };
        let mut bind = |space, element: &str| {
            globals += &format!("@group(0) @binding({binding}) var<{space}> {name}: array<{element}>;\n");
            binding += 1;
        };
        match *space {
            AddressSpace::Input => bind("storage, read", &element),
            AddressSpace::Output | AddressSpace::Coherent => bind("storage, read_write", &element),
            AddressSpace::Arguments(length) => bind("uniform", &format!("u32x4, {}", length / 4)),
            AddressSpace::Shared(size) => {
                globals += &format!("var<workgroup> {name}: array<{element}, {size}>;\n")
            }
            AddressSpace::Private(size) => locals += &format!("\n  var {name}: array<{element}, {size}>;"),
        }
    }
    let (threads, printer) = (module.threads, WgslPrinter { uses_f64: false.into() });
    let parameters = [INDICES, if module.subgroup_size.is_some() { SUBGROUP_INDICES } else { "" }].concat();
    let signature = format!("@compute @workgroup_size({threads})\nfn {KERNEL_NAME}({parameters})");
    let functions = printer.print_functions(module, &signature, &locals);
    [if printer.uses_f64.get() { F64_PRELUDE } else { "" }, PRELUDE, &globals, &functions].concat()
}

/// Returns the word of `array` that holds the element of `bytes` bytes at `index`, and the element's first bit in it.
fn locate_narrow(array: &Rc<Array>, bytes: usize, index: &Expr) -> (Expr, Expr) {
    (array.at(index / (4 / bytes)), index % (4 / bytes) * (8 * bytes))
}

impl Printer for WgslPrinter {
    const KEYWORDS: [&str; 2] = ["let ", "var "];

    fn f64_flag(&self) -> &Cell<bool> {
        &self.uses_f64
    }

    fn print_declarator(&self, variable: &Expr) -> String {
        match (self.print(variable), variable.ty) {
            (name, ValueType::Pointer(ty)) => format!("{name}: ptr<function, {ty}>"),
            (name, ty) => format!("{name}: {ty}"),
        }
    }

    fn print_signature(&self, function: &Function, parameters: String) -> String {
        format!("fn {}({parameters}) -> {}", function.name, function.result)
    }

    fn print_special(&self, expr: &Expr) -> Option<String> {
        Some(match &*expr.node {
            Node::Builtin(Builtin::GroupIndex) => "groupId.x".into(),
            Node::Cast(value) => self.print_call(&expr.ty.to_string(), [value]),
            Node::Select(test, if_true, if_false) => self.print_call("select", [if_false, if_true, test]),
            Node::Intrinsic(Intrinsic::Shuffle, arguments) => {
                self.print_call("subgroupShuffle", [&arguments[0], &arguments[1].to_u32()])
            }
            Node::Unary(UnaryOp::AddressOf, target) if let Node::Element(array, _, index) = &*target.node => {
                format!("&{}", self.print_element(array, index))
            }
            Node::Element(array, bytes, index) => match (*bytes, array.element) {
                _ if let AddressSpace::Arguments(_) = array.space => {
                    let word = index.as_integer_literal().expect("arguments have constant indices");
                    format!("{}[{}][{}]", array.name, word / 4, word % 4)
                }
                (..4, _) => {
                    let (word, shift) = locate_narrow(array, *bytes, index);
                    self.print_operand(&(word >> shift))
                }
                (8, ElementKind::Word) => {
                    self.print_call("u32x2", &[0, 1].map(|it| array.at(index * 2 + it)))
                }
                (_, ElementKind::Atomic) => self.print_call("atomicLoad", [&expr.address_of()]),
                _ => return None,
            },
            _ => return None,
        })
    }

    fn print_special_statement(&self, statement: &Statement) -> Option<String> {
        let Statement::Assign(target, value) = statement else { return None };
        let Node::Element(array, bytes, index) = &*target.node else { return None };
        let update = |name, word: &Expr, value| self.print_call(name, [&word.address_of(), &value]) + ";";
        match (*bytes, array.element) {
            (..4, _) => {
                let (word, shift) = &locate_narrow(array, *bytes, index);
                let mask = Expr::from((1u32 << (8 * bytes)) - 1) << shift;
                Some(update("atomicAnd", word, !mask) + " " + &update("atomicOr", word, value << shift))
            }
            (8, ElementKind::Word | ElementKind::Atomic) => {
                let [low, high] =
                    [0, 1].map(|it| Statement::Assign(array.at(index * 2 + it), value.word(it)));
                Some(self.print_statement(&low, 0)? + " " + &self.print_statement(&high, 0)?)
            }
            (_, ElementKind::Atomic) => Some(update("atomicStore", target, value.clone())),
            _ => None,
        }
    }
}
