//! `halogrid emit`: what a device makes of a program.

use std::io::Write;

use anyhow::{Result, ensure};

use crate::devices::Target;
use crate::source::Source;

/// What a provider writes in place of a kernel's resources, before the compiler's log.
const NOT_COMPILED: &str = ": failed to compile: ";

pub fn emit(source: &Source, target: &Target, out: &mut impl Write) -> Result<()> {
    let program = source.read()?;
    let device = target.open(&program, None)?;
    let description = device.compile(&program)?.describe();
    write!(out, "plan of {} for {device:?}\n\n{description}", source.file.display())?;
    let (failures, id) = (description.matches(NOT_COMPILED).count(), device.id());
    ensure!(
        failures == 0,
        "{id} failed to compile {failures} of the kernels; each one's log is above its source"
    );
    Ok(())
}
