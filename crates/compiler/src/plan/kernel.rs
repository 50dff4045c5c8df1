//! A kernel: the straight-line code of one stage, for one cell.

use halogrid_core::ir::{Axis, ReduceOp};
use halogrid_core::{ElementType, Scalar, Type};

use crate::{Binary, Bounds, Primitive, Unary};

/// Code with no branches and no boundary tests. It names its arguments by number, so stages that
/// do the same thing to different fields share one kernel.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// Operands are indices of earlier instructions.
    pub instructions: Vec<Instruction>,
    /// The element type of each input.
    pub inputs: Vec<ElementType>,
    /// The element type of each table.
    pub tables: Vec<ElementType>,
    /// The instruction of each output, and the type that it is stored as. Integers are in range;
    /// an `f32` is rounded to `f16`.
    pub outputs: Vec<(usize, ElementType)>,
}

/// One value of a kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// How it is computed.
    pub operation: Operation,
    /// Its type. Only comparisons and logic give a `bool`.
    pub ty: Type,
    /// The values that it can have in cells that matter.
    pub bounds: Bounds,
}

/// How a value of a kernel is computed from other values, which are named by `A`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation<A = usize> {
    /// From other values.
    Primitive(Primitive<A>),
    /// From the input with this number, at an offset.
    Load(usize, [i32; 2]),
    /// The scalar with this number.
    Uniform(usize),
    /// `x` or `y`.
    Position(Axis),
    /// From the table with this number, at two indices that lie inside it.
    Gather(usize, [A; 2]),
    /// Another value, as it is this many cells to the left. Only with [`Options::sliding_window`](crate::Options::sliding_window).
    Slide(A, u8),
}

impl Instruction {
    /// Returns its bounds as an integer, which for a `bool` are 0 and 1.
    pub(crate) fn get_integer_bounds(&self) -> Bounds {
        if self.ty == Type::Bool { Bounds(0, 1) } else { self.bounds }
    }
}

impl<A: Copy> Operation<A> {
    /// Lists the instructions that it reads.
    pub fn operands(self) -> impl Iterator<Item = A> {
        match self {
            Self::Primitive(primitive) => primitive.operands(),
            Self::Gather(_, [x, y]) => [Some(x), Some(y), None].into_iter().flatten(),
            Self::Slide(value, _) => [Some(value), None, None].into_iter().flatten(),
            Self::Load(..) | Self::Uniform(_) | Self::Position(_) => [None; 3].into_iter().flatten(),
        }
    }

    /// Returns the same operation with `f` applied to each operand.
    pub fn map<B>(self, mut f: impl FnMut(A) -> B) -> Operation<B> {
        match self {
            Self::Primitive(primitive) => Operation::Primitive(primitive.map(f)),
            Self::Load(input, offset) => Operation::Load(input, offset),
            Self::Uniform(uniform) => Operation::Uniform(uniform),
            Self::Position(axis) => Operation::Position(axis),
            Self::Gather(table, index) => Operation::Gather(table, index.map(f)),
            Self::Slide(value, cells) => Operation::Slide(f(value), cells),
        }
    }
}

impl Kernel {
    /// Estimates the cost of one cell, in the cheapest vector operations.
    pub fn cost(&self) -> u32 {
        let each = self.instructions.iter().map(|instruction| match instruction.operation {
            Operation::Primitive(primitive) => primitive.cost(),
            Operation::Load(..) | Operation::Position(_) | Operation::Slide(..) => 1,
            Operation::Uniform(_) => 0,
            Operation::Gather(..) => 100,
        });
        each.sum::<u32>() + 2 * self.outputs.len() as u32
    }

    /// Returns the narrowest vector lanes in which it can be computed, in bytes. Narrow lanes shift only by constants.
    /// Those of 1 byte are unsigned and have no multiplication; those of 2 are signed
    /// wherever that matters to anything but a shift.
    pub fn lane_bytes(&self) -> usize {
        let elements = self.inputs.iter().chain(self.outputs.iter().map(|(_, element)| element));
        let computed = self.instructions.iter().map(|instruction| self.compute_lane_bytes(instruction));
        computed.chain(elements.map(|element| element.bytes())).fold(1, usize::max)
    }

    fn compute_lane_bytes(&self, instruction: &Instruction) -> usize {
        use {Binary::*, Operation::Primitive as Apply};
        let is_constant =
            |index: usize| matches!(self.instructions[index].operation, Apply(Primitive::Const(_)));
        // The narrowest lanes that have the operation, and whether it depends on the order of its operands' values.
        let (min_bytes, is_ordered) = match instruction.operation {
            _ if instruction.ty.is_float() => return instruction.ty.element().bytes(),
            Operation::Position(_) | Operation::Gather(..) => return 4,
            Apply(Primitive::Binary(Shl | Shr, _, count)) if !is_constant(count) => return 4,
            Apply(Primitive::Binary(Mul, ..)) => (2, false),
            Apply(Primitive::Unary(Unary::Abs, _)) => (2, true),
            Apply(Primitive::Binary(op, ..)) => (1, op.compares() || matches!(op, Min | Max | Div)),
            _ => (1, false),
        };
        let fits_i16 =
            |it: usize| self.instructions[it].get_integer_bounds().within(Bounds::of(ElementType::I16));
        let can_narrow = !is_ordered || instruction.operation.operands().all(fits_i16);
        let narrow = instruction.get_integer_bounds().find_narrow_element().filter(|_| can_narrow);
        narrow.map_or(4, ElementType::bytes).max(min_bytes)
    }

    /// Returns the kernel with only the instructions at the indices in `order`, which lists operands before their users.
    pub fn reorder(&self, order: impl IntoIterator<Item = usize>) -> Self {
        let (mut kernel, mut new_indices) = (self.clone(), vec![0; self.instructions.len()]);
        kernel.instructions.clear();
        for index in order {
            let Instruction { operation, ty, bounds } = self.instructions[index];
            new_indices[index] = kernel.push_bounded(operation.map(|it| new_indices[it]), ty, bounds);
        }
        kernel.outputs.iter_mut().for_each(|(value, _)| *value = new_indices[*value]);
        kernel
    }

    /// Removes the instructions that no output needs.
    pub(crate) fn without_dead_code(self) -> Self {
        let use_counts = self.uses();
        self.reorder((0..use_counts.len()).filter(|&index| use_counts[index] > 0))
    }

    /// Lists the input and the offset of each load.
    pub fn loads(&self) -> impl Iterator<Item = (usize, [i32; 2])> {
        self.instructions.iter().filter_map(|instruction| match instruction.operation {
            Operation::Load(input, offset) => Some((input, offset)),
            _ => None,
        })
    }

    /// Counts its [sliding-window shifts](Operation::Slide).
    pub fn count_slides(&self) -> usize {
        self.instructions.iter().filter(|it| matches!(it.operation, Operation::Slide(..))).count()
    }

    /// Counts the times that each instruction is used, as an operand or as an output.
    pub fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.instructions.len()];
        self.outputs.iter().for_each(|&(output, _)| uses[output] += 1);
        for (index, instruction) in self.instructions.iter().enumerate().rev() {
            if uses[index] > 0 {
                instruction.operation.operands().for_each(|operand| uses[operand] += 1);
            }
        }
        uses
    }
}

/// Appending instructions. Each method returns the index of what it appends.
impl Kernel {
    pub(crate) fn push_bounded(&mut self, operation: Operation, ty: Type, bounds: Bounds) -> usize {
        self.instructions.push(Instruction { operation, ty, bounds });
        self.instructions.len() - 1
    }

    pub(crate) fn push(&mut self, operation: Operation, ty: Type) -> usize {
        self.push_bounded(operation, ty, Bounds::of(ty.element()))
    }

    pub(crate) fn push_binary(&mut self, op: Binary, a: usize, b: usize) -> usize {
        let ty = if op.compares() { Type::Bool } else { self.instructions[a].ty };
        self.push(Operation::Primitive(Primitive::Binary(op, a, b)), ty)
    }

    pub(crate) fn push_select(&mut self, condition: usize, a: usize, b: usize) -> usize {
        self.push(Operation::Primitive(Primitive::Select(condition, a, b)), self.instructions[a].ty)
    }

    pub(crate) fn push_constant(&mut self, ty: Type, value: f64) -> usize {
        self.push(Operation::Primitive(Primitive::Const(Scalar::from_f64(ty, value).bits())), ty)
    }

    /// Adds an output that is the first input where `mask` holds, and elsewhere the identity element of `op`.
    pub(crate) fn push_masked_load(&mut self, mask: usize, op: ReduceOp) -> usize {
        let ty = self.inputs[0].read_as();
        let range = ty.element().range();
        let identity = match op {
            ReduceOp::Sum => 0.0,
            ReduceOp::Min => range.map_or(f64::INFINITY, |(_, max)| max as f64),
            ReduceOp::Max => range.map_or(f64::NEG_INFINITY, |(min, _)| min as f64),
        };
        let (cell, identity) = (self.push(Operation::Load(0, [0, 0]), ty), self.push_constant(ty, identity));
        let masked = self.push_select(mask, cell, identity);
        self.outputs.push((masked, ty.element()));
        masked
    }
}
