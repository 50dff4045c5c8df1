//! What must hold however the product is used: at its limits, on any input, and for a long time.

#[cfg(target_os = "linux")]
mod endurance;
mod initial_values;
#[cfg(target_os = "linux")]
mod limits;
mod properties;
