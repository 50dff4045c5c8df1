//! The loops over one batch of cells.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use halogrid_compiler::evaluate::{Lane, Visitor};
use halogrid_compiler::plan::Operation;
use halogrid_compiler::{Binary, Primitive};
use halogrid_core::{ElementType, f16};

use crate::frame;

/// Writes results to the first pointer, from three batches of operands of the given length.
pub(super) type Loop = Box<dyn Fn(*mut u8, [*mut u8; 3], usize) + Send + Sync>;

/// Turns a primitive's function into a [`Loop`].
pub(super) struct Vectorizer;

impl Visitor for Vectorizer {
    type Output = Loop;

    fn visit<A: Lane, B: Lane, C: Lane, R: Lane>(
        self,
        f: impl Fn(A, B, C) -> R + Send + Sync + 'static,
    ) -> Loop {
        vectorize(f)
    }
}

fn vectorize<A: Copy, B: Copy, C: Copy, R>(f: impl Fn(A, B, C) -> R + Send + Sync + 'static) -> Loop {
    /// Applies `f`. As parameters, the slices tell the compiler that `results` alias no operand.
    fn map<A: Copy, B: Copy, C: Copy, R>(
        results: &mut [R],
        a: &[A],
        b: &[B],
        c: &[C],
        f: impl Fn(A, B, C) -> R,
    ) {
        results.iter_mut().zip(a).zip(b).zip(c).for_each(|(((result, &a), &b), &c)| *result = f(a, b, c));
    }
    // SAFETY: the interpreter passes batches of these types, and that of the results is none of the others.
    Box::new(move |results, [a, b, c], count| unsafe {
        let (a, b) = (from_raw_parts(a.cast(), count), from_raw_parts(b.cast(), count));
        map(from_raw_parts_mut(results.cast(), count), a, b, from_raw_parts(c.cast(), count), &f)
    })
}

pub(super) fn convert<A: Copy, R>(f: impl Fn(A) -> R + Send + Sync + 'static) -> Loop {
    vectorize(move |a, _: A, _: A| f(a))
}

/// Returns the conversion of cells of `element` to the type that they are read as, if that differs.
pub(super) fn widen(element: ElementType) -> Option<Loop> {
    match element {
        ElementType::F16 => Some(convert(f16::to_f32)),
        ElementType::I16 => Some(convert::<i16, _>(i32::from)),
        ElementType::U16 => Some(convert::<u16, _>(i32::from)),
        ElementType::U8 => Some(convert::<u8, _>(i32::from)),
        ElementType::F32 | ElementType::F64 | ElementType::I32 | ElementType::U32 => None,
    }
}

/// Returns the conversion of values to cells of `element`.
pub(super) fn narrow(element: ElementType) -> Loop {
    match element {
        ElementType::F16 => convert(f16::from_f32),
        ElementType::I16 | ElementType::U16 => convert(|value: u32| value as u16),
        ElementType::U8 => convert(|value: u32| value as u8),
        ElementType::F32 | ElementType::I32 | ElementType::U32 => convert(|bits: u32| bits),
        ElementType::F64 => convert(|bits: u64| bits),
    }
}

/// Returns `operation` on bytes, if it is a logic gate.
pub(super) fn to_byte_gate(operation: Operation) -> Option<Loop> {
    let Operation::Primitive(Primitive::Binary(op, ..)) = operation else { return None };
    match op {
        Binary::And => Some(vectorize(|a: u8, b: u8, _: u8| a & b)),
        Binary::Or => Some(vectorize(|a: u8, b: u8, _: u8| a | b)),
        Binary::Xor => Some(vectorize(|a: u8, b: u8, _: u8| a ^ b)),
        _ => None,
    }
}

/// Returns the gather of cells of `element`. Its operands are `x`, `y`, and the table's words in the frame.
pub(super) fn gather(element: ElementType) -> Loop {
    fn create<T: Copy, R>(widen: impl Fn(T) -> R + Send + Sync + 'static) -> Loop {
        // SAFETY: the interpreter passes those operands for a live table, and the indices are clamped to it.
        Box::new(move |results, [x, y, table], count| unsafe {
            let [origin, pitch, max_x, max_y] = *table.cast::<[u64; frame::TABLE_WORDS]>();
            for cell in 0..count {
                let [x, y] = [x, y].map(|indices| u64::from(*indices.cast::<u32>().add(cell)));
                let row = frame::to_pointer::<T>(origin + y.min(max_y) * pitch);
                *results.cast::<R>().add(cell) = widen(*row.add(x.min(max_x) as usize));
            }
        })
    }
    match element {
        ElementType::F16 => create(f16::to_f32),
        ElementType::I16 => create::<i16, _>(i32::from),
        ElementType::U16 => create::<u16, _>(i32::from),
        ElementType::U8 => create::<u8, _>(i32::from),
        ElementType::F32 | ElementType::I32 | ElementType::U32 => create(|bits: u32| bits),
        ElementType::F64 => create(|bits: u64| bits),
    }
}
