//! `halogrid check`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use crate::declarations::{self, Declaration};
use crate::source::Source;

pub fn check(source: &Source, as_json: bool, out: &mut impl Write) -> Result<()> {
    let program = source.read()?;
    let declared = Vec::from_iter(declarations::grids(&program).chain(declarations::scalars(&program)));
    if as_json {
        return Ok(writeln!(out, "{}", json!({"declarations": declared, "until": program.has_until()}))?);
    }
    writeln!(out, "{} is valid", source.file.display())?;
    Ok(declared.iter().try_for_each(|Declaration { role, name, ty, required }| {
        writeln!(out, "  {role} {name}: {ty}{}", if *required { " (required)" } else { "" })
    })?)
}
