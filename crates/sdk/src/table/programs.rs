//! The entries that compile and run programs.

use halogrid_core::abi;

use super::entry::{borrow, entry, infallible_entry, into_handle, release};
use crate::{Flags, Program, Programs, Result, Run, Size};

/// What a handle to a compiled program points to.
struct Compiled<D: Programs> {
    program: Program,
    code: D::Compiled,
}

/// # Safety
/// `source` must be the one that an entry received.
unsafe fn decode(source: *const abi::Source) -> Result<(Program, Flags)> {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let source = abi::read(source);
        Ok((Program::from_bytes(abi::slice(source.data, source.length))?, source.flags.into()))
    }
}

pub(super) fn table<D: Programs>() -> abi::ProgramTable {
    abi::ProgramTable {
        size: size_of::<abi::ProgramTable>(),
        accepts: entry!(D: Programs, device, (source: *const abi::Source, cells: *const usize) => {
            let ((program, flags), size) = (decode(source)?, Size::new(*cells, *cells.add(1)));
            device.accepts(&program, (size.nx > 0).then_some(size), flags)
        }),
        compile: entry!(D: Programs, device, (source: *const abi::Source, compiled: *mut *mut abi::Compiled) => {
            let (program, flags) = decode(source)?;
            device.accepts(&program, None, flags)?;
            device.compile(&program, flags).map(|code| *compiled = into_handle(Compiled::<D> { program, code }))
        }),
        destroy: release::<Compiled<D>, _>,
        describe: infallible_entry!(D: Programs, device, (compiled: *mut abi::Compiled, sink: *const abi::Sink) => {
            let text = device.describe(&borrow::<Compiled<D>>(compiled).code);
            ((*sink).write)((*sink).context, abi::Text::new(&text))
        }),
        reach: infallible_entry!(D: Programs, device, (compiled: *mut abi::Compiled, cells: *mut usize) => {
            *cells.cast() = device.reach(&borrow::<Compiled<D>>(compiled).code)
        }),
        run: entry!(D: Programs, device, (compiled: *mut abi::Compiled, run: *mut abi::Run) => {
            let Compiled { program, code } = borrow::<Compiled<D>>(compiled);
            let mut ours = abi::read(run);
            let mut arguments = Run::from_abi(device, program, &ours);
            let outcome = device.run(code, &mut arguments)?;
            ours.compile_nanoseconds += arguments.compiling.get().as_nanos() as u64;
            outcome.store(&mut ours);
            abi::write_back(run, &ours);
            Ok(())
        }),
    }
}
