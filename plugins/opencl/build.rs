//! ocl asks the linker for a library called OpenCL. Where `src/driver.rs` supplies its functions
//! instead, this gives the linker an empty one, so that neither building nor loading needs OpenCL.

use std::path::Path;
use std::{env, fs};

fn main() {
    let variable = |name| env::var(name).expect("cargo sets it");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(late_binding)");
    // OpenCL is a part of Apple's systems.
    if variable("CARGO_CFG_TARGET_VENDOR") != "apple"
        && ["x86_64", "aarch64"].contains(&variable("CARGO_CFG_TARGET_ARCH").as_str())
    {
        let directory = variable("OUT_DIR");
        for name in ["libOpenCL.a", "OpenCL.lib"] {
            fs::write(Path::new(&directory).join(name), "!<arch>\n").expect("OUT_DIR can be written");
        }
        println!("cargo::rustc-link-search=native={directory}");
        println!("cargo::rustc-cfg=late_binding");
    }
}
