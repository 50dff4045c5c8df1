//! Saves a simulation as a checkpoint of the command line, and restores one.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use halogrid_checkpoint::{Literals, Record, format_literals, npy, parse_literals, write_checkpoint};
use halogrid_core::ir::{Grid, ScalarDecl};
use halogrid_core::{self as core, ArrayRead, Device, Number, Selector, with_element};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::{Map, Value};
use smallvec::SmallVec;

use super::state::{Bindings, FileMetadata, Position, State};
use crate::arguments::Scalars;
use crate::array::{GridSource, UntypedArray};
use crate::definition::{Definition, Request, Source};
use crate::error::{Error, Result};
use crate::flags::get_current_flags;
use crate::gil;

type Checkpoint = halogrid_checkpoint::Checkpoint<Map<String, Value>>;

/// Converts `error` to an `OSError` if the system reported it, and otherwise to an `ArgumentError`.
fn convert_error(error: anyhow::Error) -> Error {
    let message = format!("{error:#}");
    match error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error()) {
        Some(code) => PyOSError::new_err((code, message)).into(),
        None => error.downcast::<core::Error>().map_or_else(|_| Error::argument(message), Error::Core),
    }
}

fn get_source(definition: &Definition) -> Result<&Source> {
    let message = "a checkpoint holds the text of its program, and a program made by from_bytes has none";
    definition.source.as_ref().ok_or_else(|| Error::argument(message))
}

fn write_grid(array: &UntypedArray, entry: &mut dyn Write) -> anyhow::Result<()> {
    let (element, size) = (array.element_type(), array.size());
    entry.write_all(&npy::encode_header(element.into(), &[size.ny, size.nx]))?;
    with_element!(element, T => {
        let cells = array.as_typed::<T>().download()?;
        Ok(entry.write_all(bytemuck::cast_slice(cells.as_slice().expect("a download is contiguous")))?)
    })
}

/// Writes `state` to `path`.
pub fn save_state(state: &State, path: &Path) -> Result<()> {
    state.check_consistent()?;
    let (program, source) = (&state.definition.program, get_source(&state.definition)?);
    // A trace is not bound by the limits of the language's text, but resuming is.
    if state.definition.is_traced
        && let Err(core::Error::Program(diagnostic)) = core::Program::parse(&source.text)
    {
        let cause = diagnostic.message();
        return Err(Error::argument(format!(
            "a checkpoint of this program could not be resumed, as its text is past a limit ({cause}); \
             save the arrays of snapshot() instead"
        )));
    }
    let (Bindings { compiled, size, grids, scalars }, position) = (&state.bindings, state.position);
    let format_scalars = |declared: &[ScalarDecl], values: &[(usize, Number)]| {
        format_literals(values.iter().map(|&(index, value)| (&*declared[index].name, value)))
    };
    let record = Record {
        size: [size.nx, size.ny],
        first_step: position.first_step,
        steps_done: position.steps_done,
        steps_left: position.steps_left,
        ended_by_until: position.ended_by_until,
        deterministic: compiled.flags().deterministic,
        consts: format_literals(source.consts.iter().map(|(name, value)| (&**name, *value))),
        params: format_scalars(program.params(), &scalars.params),
        vars: format_scalars(program.vars(), &scalars.vars),
        metadata: &state.metadata.fields,
    };
    let indices = (0..grids.len()).filter(|&index| state.has_value(index));
    let grids = indices.map(|index| (&*program.grids()[index].name, &grids[index]));
    write_checkpoint(path, &source.text, &record, grids, write_grid, &state.metadata.nodata_mask)
        .map_err(convert_error)
}

/// Returns the program of `checkpoint`. That is `expected` if there is one, which must have the same code and consts.
fn resolve_definition(
    py: Python<'_>,
    checkpoint: &Checkpoint,
    expected: Option<Arc<Definition>>,
) -> Result<Arc<Definition>> {
    let consts = parse_literals(&checkpoint.record.consts)?;
    let parse = |text: &String| Definition::parse(py, Source { text: text.clone(), consts: consts.clone() });
    let Some(expected) = expected else { return Ok(Arc::new(parse(&checkpoint.program)?)) };
    let (source, context) =
        (get_source(&expected)?, format!("cannot resume from {}", checkpoint.path.display()));
    checkpoint
        .check_same_program(&source.text, "`program`")
        .context(context.clone())
        .map_err(convert_error)?;
    if parse(&source.text)?.program.module() != Definition::parse(py, source.clone())?.program.module() {
        let saved_consts = &checkpoint.record.consts;
        return Err(Error::argument(format!(
            "{context}: it was made with consts={saved_consts:?}, and `program` with others"
        )));
    }
    Ok(expected)
}

/// Returns the index among `declared` and the value of each of `literals`.
fn resolve_scalars(declared: &[ScalarDecl], literals: &Literals) -> Result<SmallVec<(usize, Number), 4>> {
    let resolve = |(name, value)| {
        let index = declared.iter().position(|scalar| scalar.name == name);
        let unknown = || Error::argument(format!("the checkpoint is damaged: its program has no `{name}`"));
        Ok((index.ok_or_else(unknown)?, value))
    };
    parse_literals(literals)?.into_iter().map(resolve).collect()
}

/// Copies `grid` from `checkpoint` to `device`.
fn load_grid(
    py: Python<'_>,
    checkpoint: &mut Checkpoint,
    grid: &Grid,
    device: &Device,
) -> Result<UntypedArray> {
    let mut bytes = Vec::new();
    py.detach(|| {
        checkpoint.read_grid(&grid.name, |entry| entry.read_to_end(&mut bytes).context("it is damaged"))
    })
    .map_err(convert_error)?;
    let file = py.import("io")?.call_method1("BytesIO", (PyBytes::new(py, &std::mem::take(&mut bytes)),))?;
    let cells = py.import("numpy.lib.format")?.call_method1("read_array", (file,))?;
    let source = GridSource::extract(&cells, grid, false)?;
    gil::release(py, || source.into_owned(device))
}

/// Restores the checkpoint at `path` on the best device that `selector` names. It must be of the program `expected`, if
/// that is given.
pub fn load_state(
    py: Python<'_>,
    path: &Path,
    expected: Option<Arc<Definition>>,
    selector: Selector,
) -> Result<State> {
    let mut checkpoint = py.detach(|| Checkpoint::open(path)).map_err(convert_error)?;
    let (definition, size) = (resolve_definition(py, &checkpoint, expected)?, checkpoint.size().checked()?);
    let flags = get_current_flags(py)?.with(|flags| flags.deterministic |= checkpoint.record.deterministic);
    let compiled = definition.compile(py, Request { selector, flags, size: Some(size) })?;
    let (program, device) = (&definition.program, compiled.device());
    let load = |grid: &Grid| match checkpoint.has(grid) {
        true => load_grid(py, &mut checkpoint, grid, device),
        false => gil::release(py, || Ok(UntypedArray::zeros(device, grid.element, size)?)),
    };
    let grids = program.grids().iter().map(load).collect::<Result<_>>()?;
    let nodata_mask = checkpoint.read_nodata_mask().map_err(convert_error)?;
    let Record { first_step, steps_done, steps_left, ended_by_until, params, vars, metadata, .. } =
        checkpoint.record;
    let scalars = Scalars {
        params: resolve_scalars(program.params(), &params)?,
        vars: resolve_scalars(program.vars(), &vars)?,
    };
    let position = Position { first_step, steps_done, steps_left, ended_by_until };
    let bindings = Bindings { compiled, size, grids, scalars };
    let mut state = gil::release(py, || State::from_bindings(definition, bindings, &[], position))?;
    state.metadata = FileMetadata { fields: metadata, nodata_mask };
    Ok(state)
}
