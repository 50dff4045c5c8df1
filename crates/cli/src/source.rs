//! A program's file, and the values that the command line gives to its names.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use halogrid_core::{Number, Program, limits};

#[derive(Args)]
pub struct Source {
    /// The program
    #[arg(value_name = "FILE.halo")]
    pub file: PathBuf,
    /// Give a const another value
    #[arg(long = "const", value_name = "NAME=VALUE", value_parser = parse_setting)]
    pub consts: Vec<Setting>,
}

/// A name and its value. Of two for one name, the later holds.
pub type Setting = (String, Number);

pub fn parse_setting(text: &str) -> Result<Setting> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.parse()?)),
        _ => bail!("write NAME=VALUE, such as alpha=0.1"),
    }
}

impl Source {
    pub fn read(&self) -> Result<Program> {
        self.parse(&self.text()?, &self.consts)
    }

    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        // Enough to pass the limit in any encoding, and no more, whatever the file's size.
        let max_bytes = 2 * limits::SOURCE_BYTES as u64 + 8;
        File::open(&self.file)
            .and_then(|file| file.take(max_bytes).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", self.file.display()))?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
    }

    pub fn parse(&self, text: &str, consts: &[Setting]) -> Result<Program> {
        let consts: Vec<_> = consts.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        Program::parse_with(text, &consts).with_context(|| self.file.display().to_string())
    }
}
