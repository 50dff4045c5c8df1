//! Every operation, on values that are held in `f64`. One `f64` operation on two `f32`s, rounded to
//! `f32`, gives what `f32` arithmetic gives.

use halogrid_core::ir::{BinaryOp, ReduceOp, UnaryOp};
use halogrid_core::{Element, ElementType, Type, with_element};

fn rounded(value: f64, ty: Type) -> f64 {
    if ty == Type::F32 { (value as f32).into() } else { value }
}

fn wrapped(value: i64, ty: Type) -> f64 {
    if ty == Type::U32 { (value as u32).into() } else { (value as i32).into() }
}

pub fn stored(value: f64, element: ElementType) -> f64 {
    let whole = if element.range().is_some() { value.round_ties_even() } else { value };
    with_element!(element, T => <T as Element>::from_f64(whole).to_f64())
}

pub fn cast(value: f64, from: Type, to: Type) -> f64 {
    match to {
        Type::I32 | Type::U32 if !from.is_float() => wrapped(value as i64, to),
        Type::I32 => (value as i32).into(),
        Type::U32 => (value as u32).into(),
        _ => rounded(value, to),
    }
}

pub fn unary(op: UnaryOp, a: f64, ty: Type) -> f64 {
    let value = match op {
        UnaryOp::Not if ty == Type::Bool => 1.0 - a,
        UnaryOp::Not => -1.0 - a,
        UnaryOp::Neg => -a,
        UnaryOp::Abs => a.abs(),
        UnaryOp::Sign if a == 0.0 => a,
        UnaryOp::Sign => a.signum(),
        UnaryOp::Floor => a.floor(),
        UnaryOp::Ceil => a.ceil(),
        UnaryOp::Round => a.round_ties_even(),
        UnaryOp::Sqrt => a.sqrt(),
        UnaryOp::Exp => a.exp(),
        UnaryOp::Log => a.ln(),
        UnaryOp::Sin => a.sin(),
        UnaryOp::Cos => a.cos(),
        UnaryOp::Tan => a.tan(),
        UnaryOp::Tanh => a.tanh(),
        UnaryOp::IsNan => a.is_nan().into(),
    };
    if ty.is_float() { rounded(value, ty) } else { wrapped(value as i64, ty) }
}

pub fn binary(op: BinaryOp, a: f64, b: f64, ty: Type) -> f64 {
    let (i, j) = (a as i64, b as i64);
    let quotient = || if j < 0 { (-i).div_euclid(-j) } else { i.div_euclid(j) };
    match op {
        BinaryOp::Eq => (a == b).into(),
        BinaryOp::Ne => (a != b).into(),
        BinaryOp::Lt => (a < b).into(),
        BinaryOp::Le => (a <= b).into(),
        BinaryOp::Gt => (a > b).into(),
        BinaryOp::Ge => (a >= b).into(),
        BinaryOp::Min if a < b => a,
        BinaryOp::Max if a > b => a,
        BinaryOp::Min | BinaryOp::Max => b,
        BinaryOp::Div => rounded(a / b, ty),
        BinaryOp::Hypot => rounded(a.hypot(b), ty),
        BinaryOp::Pow => rounded(a.powf(b), ty),
        BinaryOp::Atan2 => rounded(a.atan2(b), ty),
        BinaryOp::Add if ty.is_float() => rounded(a + b, ty),
        BinaryOp::Sub if ty.is_float() => rounded(a - b, ty),
        BinaryOp::Mul if ty.is_float() => rounded(a * b, ty),
        BinaryOp::FloorDiv if ty.is_float() => rounded(a / b, ty).floor(),
        BinaryOp::Rem if ty.is_float() => rounded(a - rounded(b * rounded(a / b, ty).floor(), ty), ty),
        BinaryOp::FloorDiv | BinaryOp::Rem if j == 0 => 0.0,
        BinaryOp::Add => wrapped(i + j, ty),
        BinaryOp::Sub => wrapped(i - j, ty),
        BinaryOp::Mul => wrapped(i.wrapping_mul(j), ty),
        BinaryOp::FloorDiv => wrapped(quotient(), ty),
        BinaryOp::Rem => wrapped(i - j * quotient(), ty),
        BinaryOp::Shl => wrapped(i << j.rem_euclid(32), ty),
        BinaryOp::Shr => wrapped(i >> j.rem_euclid(32), ty),
        BinaryOp::And => wrapped(i & j, ty),
        BinaryOp::Or => wrapped(i | j, ty),
        BinaryOp::Xor => wrapped(i ^ j, ty),
    }
}

pub fn reduce(op: ReduceOp, values: &[f64], ty: Type) -> f64 {
    match op {
        _ if values.iter().any(|value| value.is_nan()) => f64::NAN,
        ReduceOp::Min => values.iter().copied().min_by(f64::total_cmp).expect("a domain has cells"),
        ReduceOp::Max => values.iter().copied().max_by(f64::total_cmp).expect("a domain has cells"),
        ReduceOp::Sum if ty.is_float() => rounded(float_sum(values), ty),
        ReduceOp::Sum => values.iter().map(|&value| value as i128).sum::<i128>() as f64,
    }
}

/// Returns the sum, to within a rounding of its last bit. It keeps what each addition loses, and adds that in too.
fn float_sum(values: &[f64]) -> f64 {
    let plain: f64 = values.iter().sum();
    if !plain.is_finite() {
        return plain;
    }
    let mut parts: Vec<f64> = Vec::new();
    for &value in values {
        let mut sum = value;
        parts.retain_mut(|part| {
            let (large, small) = if sum.abs() > part.abs() { (sum, *part) } else { (*part, sum) };
            sum = large + small;
            *part = small - (sum - large);
            *part != 0.0
        });
        parts.push(sum);
    }
    parts.iter().fold(0.0, |sum, part| sum + part)
}
