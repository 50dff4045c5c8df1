//! Runs on one subdomain of a decomposed domain, which the C interface calls a part.
//!
//! The ranks of a run may use different back ends, and must still reach the same collective calls. So each wraps its
//! executor in a `DistributedExecutor`, whose decisions depend on nothing but the plan and the depth of the halo.

mod agreement;
mod cancellation;
mod distributed;
mod subdomain;

pub use agreement::plans_agree;
pub use distributed::conduct;
pub use subdomain::{Area, Subdomain};
