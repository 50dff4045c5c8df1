//! Defines correctness for a provider: a [`reference`](mod@reference) evaluator that shares no
//! code with the compiler, and one [`suite`] that checks any device against it.

mod check;
mod generator;
pub mod reference;
mod runner;
mod suite;
mod test_case;

pub(crate) use check::ensure;
pub use check::{Check, CheckResult, Failure};
pub use generator::random_program;
pub use runner::run_all;
pub use suite::suite;
pub use test_case::{Decomposition, TestCase, ThreadPeers, Tolerance};
