//! The C header of the provider interface, from its Rust definition.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use crate::root;

pub fn path() -> PathBuf {
    root().join("crates/core/include/halogrid.h")
}

pub fn generate() -> Result<String> {
    let core = root().join("crates/core");
    let mut config =
        cbindgen::Config::from_file(core.join("cbindgen.toml")).map_err(|error| anyhow!(error))?;
    // cbindgen has one prefix, and C spells those of types and of constants differently.
    for file in core.join("src/abi").read_dir()? {
        let text = std::fs::read_to_string(file?.path())?;
        let constants =
            text.lines().filter_map(|line| Some(line.strip_prefix("pub const ")?.split_once(':')?.0));
        config.export.rename.extend(constants.map(|name| (name.into(), format!("HG_{name}"))));
    }
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(core.join("src/abi/mod.rs"))
        .generate()?
        .write(&mut header);
    Ok(String::from_utf8(header)?)
}

#[test]
fn the_header_is_not_stale() {
    assert!(std::fs::read_to_string(path()).unwrap() == generate().unwrap(), "run `cargo xtask header`");
}
