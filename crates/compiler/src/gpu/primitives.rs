//! Lowers primitives and the plan's straight-line kernels to the IR.

use std::rc::Rc;

use halogrid_core::ir::Axis;
use halogrid_core::{ElementType, Scalar, Type};

use super::angle::{is_large_angle, reduce_angle};
use super::division;
use super::ir::{Expr, Intrinsic, Node, count_words};
use super::kernel_builder::KernelBuilder;
use super::signed_zeros::{find_sign_sensitive, get_float_zero};
use super::target::Dialect;
use crate::plan::Operation;
use crate::{Binary, Fusion, Kernel, Primitive, Unary};

/// An input of a kernel, whose value the enclosing generator provides.
pub(super) enum Leaf {
    Load(usize, [i32; 2]),
    Uniform(usize),
    Position(Axis),
    Gather(usize, [Expr; 2]),
}

/// Estimates the cost of one cell of `kernel`, with its inputs in registers, in units of the cheapest operation.
pub fn estimate_operation_count(kernel: &Kernel) -> u32 {
    let costs = kernel.instructions.iter().map(|instruction| match instruction.operation {
        Operation::Primitive(primitive) => primitive.cost() * count_words(instruction.ty) as u32,
        Operation::Gather(..) => 12,
        Operation::Load(..) | Operation::Uniform(_) | Operation::Position(_) | Operation::Slide(..) => 0,
    });
    costs.sum::<u32>() + 2 * kernel.inputs.len() as u32
}

impl KernelBuilder<'_> {
    fn lower_unary(&self, op: Unary, a: &Expr, ty: Type) -> Expr {
        match op {
            Unary::Neg => -a,
            Unary::Not => !a,
            Unary::Abs if ty == Type::I32 => a.lt(0).select((0 - &a.to_u32()).to_i32(), a),
            Unary::Abs => a.apply(Intrinsic::Abs),
            Unary::Sqrt => a.apply(Intrinsic::Sqrt),
            Unary::Floor => a.apply(Intrinsic::Floor),
            Unary::Ceil => a.apply(Intrinsic::Ceil),
            Unary::Round => self.round(a),
            Unary::Convert | Unary::Reinterpret => a.cast(ty),
            Unary::TopBits => a.top_word().to_i32(),
            Unary::FromTopBits => Expr::from_top_word(ty, a),
            Unary::RoundToHalf => Expr::intrinsic(Intrinsic::F32FromHalfBits, ty, &[&self.to_half_bits(a)]),
        }
    }

    fn lower_binary(&self, op: Binary, a: &Expr, b: &Expr) -> Expr {
        let ty = a.scalar_type();
        match op {
            // In C, only unsigned arithmetic wraps.
            Binary::Add | Binary::Sub | Binary::Mul if ty == Type::I32 => {
                self.lower_binary(op, &a.to_u32(), &b.to_u32()).to_i32()
            }
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            // NVIDIA's shader compiler cancels `v * b / b` even for a `b` of 0, unless the divisor looks different.
            Binary::Div if ty.is_float() && self.dialect == Dialect::Wgsl => {
                let mut words = b.to_words();
                words[0] = &words[0] + self.opaque_zero();
                self.divide(a, &Expr::from_words(ty, &words))
            }
            Binary::Div => self.divide(a, b),
            Binary::Min => a.lt(b).select(a, b),
            Binary::Max => a.gt(b).select(a, b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor if ty == Type::Bool => a.ne(b),
            Binary::Xor => a ^ b,
            Binary::Shl if ty == Type::U32 && self.hides_left_shifts => {
                a * ((Expr::from(1u32) << (b & 31)) + self.opaque_zero())
            }
            Binary::Shl => (a.to_u32() << (b.to_u32() & 31)).cast(ty),
            Binary::Shr => a >> (b.to_u32() & 31),
            Binary::Eq => a.eq(b),
            Binary::Ne if ty.is_float() && Rc::ptr_eq(&a.node, &b.node) => self.is_nan(a),
            Binary::Ne => !a.eq(b),
            Binary::Lt => a.lt(b),
            Binary::Le => a.le(b),
            Binary::ReduceAngle(reduction) => match &*self.large_angle_flag.borrow() {
                Some(flag) => {
                    self.assign(flag, flag | is_large_angle(&b.apply(Intrinsic::Abs)).to_u32());
                    a.clone()
                }
                None => reduce_angle(self, reduction, a, b),
            },
            Binary::Scale | Binary::MulHigh => unreachable!("the options of a GPU's plan exclude {op:?}"),
        }
    }

    /// Defines a variable that holds the result of `primitive`, which has type `ty`.
    pub fn emit_primitive(&self, primitive: Primitive<Expr>, ty: Type) -> Expr {
        let is_special = |value: f64| value == 0.0 || !value.is_finite();
        let result = match &primitive {
            &Primitive::Const(bits) => match Scalar::from_bits(ty, bits) {
                // A shader compiler may assume that values are finite, and so drop `v * 0` or a test for infinity.
                float if self.dialect == Dialect::Wgsl && ty.is_float() && is_special(float.to_f64()) => {
                    Expr::from_bits(float, Some(self.opaque_zero()))
                }
                constant => constant.into(),
            },
            Primitive::Unary(op, a) => self.lower_unary(*op, a, ty),
            Primitive::Binary(op, a, b) => self.lower_binary(*op, a, b),
            Primitive::Select(condition, a, b) => condition.select(a, b),
            Primitive::Fma(Fusion::Add, a, b, c) => a.fma(b, c),
            Primitive::Fma(Fusion::Sub, a, b, c) => a.fma(b, -c),
            Primitive::Fma(Fusion::SubFrom, a, b, c) => (-a).fma(b, c),
        };
        debug_assert_eq!(result.scalar_type(), ty);
        self.define("v", result)
    }

    /// Computes `kernel` for `cell_count` cells, and returns each cell's outputs as a load would give them.
    /// `get_leaf` provides an input, given the index of the cell and the input's type.
    pub fn emit_cells(
        &self,
        kernel: &Kernel,
        cell_count: usize,
        get_leaf: impl Fn(usize, Leaf, Type) -> Expr,
    ) -> Vec<Vec<Expr>> {
        let (instructions, is_cuda) = (&kernel.instructions, self.dialect == Dialect::Cuda);
        let is_sign_sensitive = self.dialect.may_run_on_nvidia().then(|| find_sign_sensitive(kernel));
        let emit_instruction = |index: usize, cell: usize, values: &[Expr]| {
            let leaf = match instructions[index].operation {
                Operation::Primitive(primitive) => {
                    let hides_zeros = is_sign_sensitive.as_ref().is_some_and(|flags| flags[index]);
                    let get_operand = |operand| match get_float_zero(kernel, operand) {
                        Some(zero) if hides_zeros => Expr::from_bits(zero, Some(self.opaque_zero())),
                        _ => values[operand].clone(),
                    };
                    return self.emit_primitive(primitive.map(get_operand), instructions[index].ty);
                }
                Operation::Load(input, offset) => Leaf::Load(input, offset),
                Operation::Uniform(uniform) => Leaf::Uniform(uniform),
                Operation::Position(axis) => Leaf::Position(axis),
                Operation::Gather(table, xy) => Leaf::Gather(table, xy.map(|it| values[it].clone())),
                Operation::Slide(..) => unreachable!("the options of a GPU's plan exclude sliding windows"),
            };
            let value = get_leaf(cell, leaf, instructions[index].ty);
            if let Node::Variable(_) = *value.node { value } else { self.define("v", value) }
        };
        // Batches are not in the order of the instructions, so `cells` starts with placeholders.
        let mut cells = vec![vec![Expr::from(false); instructions.len()]; cell_count];
        let batches = is_cuda.then(|| division::schedule_batches(kernel));
        for batch in batches.unwrap_or_else(|| vec![(0..instructions.len()).collect()]) {
            let guarded = is_cuda.then(|| division::emit_group(self, kernel, &batch, &cells)).flatten();
            let mut results = guarded.into_iter().flatten();
            for (cell, values) in cells.iter_mut().enumerate() {
                for &index in &batch {
                    values[index] = results.next().unwrap_or_else(|| emit_instruction(index, cell, values));
                }
            }
        }
        let read_output = |values: &[Expr], &(index, element): &(usize, ElementType)| match element {
            ElementType::F16 => {
                self.define("v", self.lower_unary(Unary::RoundToHalf, &values[index], Type::F32))
            }
            _ => values[index].clone(),
        };
        cells.iter().map(|values| kernel.outputs.iter().map(|it| read_output(values, it)).collect()).collect()
    }
}
