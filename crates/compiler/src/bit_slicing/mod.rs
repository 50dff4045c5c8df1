//! Bit slicing: turns a kernel on small integers into logic gates on *bit planes*, rows that hold one bit of each cell.
//!
//! A cellular automaton's cells have a bit or two, and its sums a few more. A register then holds one cell for each of
//! its bits, at the cost of a few gates for each operation.

mod arithmetic;
mod circuit;

use crate::plan::{Instruction, Operation};
use crate::{Binary, Kernel, Primitive};
use arithmetic::{BitVector, count_bits};
use circuit::{BYTE, Circuit};

/// Bit slicing is abandoned at this many gates, including unused ones.
const MAX_GATES: usize = 4000;
/// The terms of one carry-save sum. The sums that it replaces still add their unused gates.
const MAX_TERMS: usize = 9;

/// A kernel as a circuit of gates on bytes.
pub struct BitSliced {
    /// Its inputs are the planes of each original input in turn, from the lowest; likewise its outputs.
    pub kernel: Kernel,
    /// How those planes divide among the original inputs and outputs.
    pub planes: PlaneCounts,
}

/// The plane counts of a [`BitSliced`] kernel.
#[derive(Debug, Clone)]
pub struct PlaneCounts {
    /// For each input of the original kernel.
    pub inputs: Vec<usize>,
    /// For each output of the original kernel.
    pub outputs: Vec<usize>,
}

/// Returns the planes of `instruction`, which is loaded or stored, if its value fits a byte.
fn count_planes(instruction: &Instruction) -> Option<usize> {
    let bounds = instruction.get_integer_bounds();
    bounds.within(BYTE).then(|| count_bits(bounds).max(1))
}

impl BitSliced {
    /// Bit-slices `kernel`, if it computes on integers and depends only on its inputs' cells.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let mut inputs = vec![0; kernel.inputs.len()];
        for instruction in &kernel.instructions {
            if instruction.ty.is_float() {
                return None;
            }
            if let Operation::Load(input, _) = instruction.operation {
                inputs[input] = inputs[input].max(count_planes(instruction)?);
            }
        }
        let outputs = kernel.outputs.iter().map(|&(value, _)| count_planes(&kernel.instructions[value]));
        let planes = PlaneCounts { inputs, outputs: outputs.collect::<Option<_>>()? };
        let (mut circuit, mut values) = (Circuit::new(), Vec::<BitVector>::new());
        let use_counts = kernel.uses();
        for instruction in &kernel.instructions {
            let bounds = instruction.get_integer_bounds();
            values.push(match instruction.operation {
                Operation::Primitive(Primitive::Binary(Binary::Add, a, b)) => {
                    let terms = collect_terms(kernel, &use_counts, [a, b]);
                    circuit.sum_terms(&Vec::from_iter(terms.into_iter().map(|term| &values[term])), bounds)
                }
                Operation::Load(input, offset) => {
                    let first: usize = planes.inputs[..input].iter().sum();
                    BitVector::from_fn(bounds, |bit| circuit.add_gate(Operation::Load(first + bit, offset)))
                }
                Operation::Slide(value, cells) => {
                    BitVector::from_fn(bounds, |bit| circuit.slide(values[value].bit(bit), cells))
                }
                Operation::Primitive(primitive) => {
                    let get = |it: usize| (&values[it], kernel.instructions[it].get_integer_bounds());
                    circuit.primitive(primitive.map(get), instruction.ty, bounds)?
                }
                Operation::Uniform(_) | Operation::Position(_) | Operation::Gather(..) => return None,
            });
            if circuit.gates.len() > MAX_GATES {
                return None;
            }
        }
        let stored = kernel.outputs.iter().zip(&planes.outputs);
        let bits = stored.flat_map(|(&(value, _), &count)| (0..count).map(move |bit| (value, bit)));
        let bits: Vec<_> = bits.map(|(value, bit)| values[value].bit(bit)).collect();
        Some(Self { kernel: circuit.to_kernel(planes.inputs.iter().sum(), &bits), planes })
    }
}

/// Flattens the sum of `operands` through the additions that nothing else uses, up to [`MAX_TERMS`] terms.
fn collect_terms(kernel: &Kernel, use_counts: &[u32], operands: [usize; 2]) -> Vec<usize> {
    let mut terms = Vec::from(operands);
    let mut index = 0;
    while index < terms.len() && terms.len() < MAX_TERMS {
        match kernel.instructions[terms[index]].operation {
            Operation::Primitive(Primitive::Binary(Binary::Add, a, b)) if use_counts[terms[index]] == 1 => {
                terms.splice(index..=index, [a, b]);
            }
            _ => index += 1,
        }
    }
    terms
}
