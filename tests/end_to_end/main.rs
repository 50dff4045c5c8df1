//! The product as its users meet it: through the command line, plugin directories and halogrid-core.

mod bad_input;
mod bench;
mod cancelling;
mod cases;
mod command_line;
mod compatibility;
mod cpu;
mod devices;
mod divergence;
#[cfg(target_os = "linux")]
mod driver_messages;
mod examples;
mod files;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod float_mode;
mod formats;
mod fusing;
mod georeferenced_outputs;
#[cfg(unix)]
mod help;
#[cfg(unix)]
mod host_views;
mod image_outputs;
mod inferred_precision;
mod language;
mod large_angles;
mod layout;
#[cfg(unix)]
mod long_runs;
mod manual;
mod models;
mod parts;
mod planes;
mod plugins;
mod portable;
mod probe_cache;
mod ranking;
#[cfg(target_os = "linux")]
mod ranks;
mod readers;
#[cfg(unix)]
mod resuming;
mod scalars;
mod setup;
mod step_overflow;
mod stored_programs;
mod support;
mod trust;
mod vendors;
