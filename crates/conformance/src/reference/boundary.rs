//! Applies boundary rules, by folding an index repeatedly until it is inside the grid.

use halogrid_core::Type;
use halogrid_core::ir::{Axis, BinaryOp, Boundary, Rule, UnaryOp};

use super::Cells;
use super::arithmetic::{binary, unary};

/// Returns the cell at `[x, y]`. Rows are extended along x first, then the result along y.
pub fn read_cell(cells: &Cells, boundary: Boundary<f64>, [x, y]: [i64; 2], ty: Type) -> f64 {
    let row = |y| along(x, cells.size.nx as i64, boundary.along(Axis::X), ty, |x| cells.at([x, y]));
    along(y, cells.size.ny as i64, boundary.along(Axis::Y), ty, row)
}

fn along(mut index: i64, n: i64, rules: [Option<Rule<f64>>; 2], ty: Type, cell: impl Fn(i64) -> f64) -> f64 {
    let mut reflections = Vec::new();
    let inner = loop {
        let (rule, mirrored, inward) =
            if index < 0 { (rules[0], -1 - index, 1) } else { (rules[1], 2 * n - 1 - index, -1) };
        if (0..n).contains(&index) {
            break cell(index);
        }
        index = match rule.expect("a read across a side with no rule") {
            Rule::Halo => break cell(index),
            Rule::Constant(value) => break value,
            Rule::Edge => index.clamp(0, n - 1),
            Rule::Wrap => index.rem_euclid(n),
            Rule::Symmetric => mirrored,
            Rule::Reflect if n == 1 && rules == [Some(Rule::Reflect); 2] => 0,
            Rule::Reflect => mirrored + inward,
            rule @ (Rule::Antisymmetric | Rule::AntisymmetricAbout(_)) => {
                reflections.push(rule.value());
                mirrored
            }
        };
    };
    reflections.into_iter().rev().fold(inner, |value, rule| match rule {
        Some(about) => binary(BinaryOp::Sub, binary(BinaryOp::Add, about, about, ty), value, ty),
        None => unary(UnaryOp::Neg, value, ty),
    })
}
