//! Any bytes, through the decoder of programs and the planner.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    halogrid_fuzz::decode(bytes);
});
