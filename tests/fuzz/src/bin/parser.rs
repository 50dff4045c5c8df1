//! Any text, through the parser and the planner.

#![no_main]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

libfuzzer_sys::fuzz_target!(|source: &str| {
    // The programs that it accepts are the decoder's seeds.
    if let Some(program) = halogrid_fuzz::parse(source)
        && let Some(directory) = std::env::var_os("HALOGRID_FUZZ_PROGRAMS")
    {
        let bytes = program.to_bytes();
        let name = format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(&bytes));
        std::fs::write(Path::new(&directory).join(name), bytes).expect("the directory can be written");
    }
});
