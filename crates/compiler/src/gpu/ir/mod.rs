//! The typed statement IR of GPU kernels.
//!
//! An [`Expr`] is an immutable tree that Rust's operators build, and is evaluated where a statement uses it. A
//! [`Builder`] appends the statements. Operands have one type, except that an integer literal takes the type of the
//! other operand, and a shift count is converted to `u32`:
//!
//! ```text
//! let x = &builder.define("x", x0 + lane * 4);               const i32 x = x0 + lane * 4;
//! builder.if_then(x.lt(nx), || builder.assign(seen, 1));     if (x < nx) { seen = 1u; }
//! ```

mod builder;
mod expr;
mod nodes;

pub(super) use builder::{Builder, call_helper};
pub(super) use expr::{SIGN_BIT, count_words, u32x4};
pub(super) use nodes::*;
