//! The builder for front ends in other languages, such as Python's traced functions.
//!
//! A [`Builder`](crate::Builder)'s values borrow it, and take their locations from Rust's call stack. A [`Tracer`]
//! instead takes one [`Instruction`] at a time with a [`SourceSpan`], and returns a plain [`Handle`] or an error.
//!
//! ```
//! use halogrid_core::trace::{Builtin, Instruction, SourceSpan, Tracer};
//! use halogrid_core::{Type, ir::BinaryOp};
//!
//! let (mut tracer, span) = (Tracer::default(), SourceSpan::new("count.py", 1, "n += 1", 0..6));
//! let n = tracer.push(Instruction::Var { name: "n".into(), ty: Type::I32, initial: None }, &span)?;
//! let operands = vec![n.into(), halogrid_core::Number::Int(1).into()];
//! let sum = tracer.push(Instruction::Call(Builtin::Binary(BinaryOp::Add), operands), &span)?;
//! tracer.push(Instruction::Assign(n, sum.into()), &span)?;
//! let (_program, text) = tracer.finish()?;
//! assert_eq!(text, "var n: i32\nn = n + 1\n");
//! # Ok::<(), halogrid_core::Diagnostic>(())
//! ```

mod boundary;
mod instruction;
mod printer;
mod tracer;

pub use boundary::{create_boundary, find_rule};
pub use instruction::{Handle, Instruction, Operand};
pub use tracer::Tracer;

pub use crate::builder::Builtin;
pub use crate::diagnostic::SourceSpan;
