//! Makes Cargo resolve `build-dependencies`, which it ignores in a package that has no build script.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
