//! The plan interpreter, which every back end shares.
//!
//! `PlanInterpreter` owns control flow, scalars, fusion groups, speculation, rollback and cancellation. It computes known
//! scalars at once, and only enqueues passes in a [`FusionGroup`]. It has the [`Executor`] launch that group when
//! something needs a result, or when the executor says that a longer group would be no faster.
//!
//! A back end implements [`Executor`], and calls [`interpret`] from [`Programs::run`](crate::Programs::run).

mod context;
mod executor;
mod fusion_group;
mod halt;
mod plan_interpreter;
mod rollback;
mod scalars;
mod scheduler;

pub use context::RunContext;
pub use executor::{AsyncExecutor, Executor, IterationEnd, SpeculationPolicy, WorkUnit};
pub use fusion_group::{FusedPass, FusionGroup, PassKind, SlotState, WrapMode};
pub use halt::Halt;
pub use plan_interpreter::interpret;
pub(crate) use plan_interpreter::{PlanInterpreter, RunRequest};
pub use scalars::{DeferredOp, ScalarStore, ScalarValue};
