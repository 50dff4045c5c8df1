//! A program that a device has compiled.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::device::{Resource, invoke};
use crate::ir::Target;
use crate::{Device, ElementType, Error, Features, Flags, Halo, Program, Result, Size, abi};

/// A program in a device's own code, for every size. Several threads may call it at once.
pub struct Compiled {
    device: Device,
    pub(super) entries: &'static abi::ProgramTable,
    pub(super) handle: Resource<abi::Compiled>,
    program: Program,
    flags: Flags,
    /// The code for initial values, by the states and vars that needed them.
    initialisers: Mutex<FxHashMap<Vec<Target>, Arc<[Compiled]>>>,
}

impl Features {
    /// Rejects a program that a device with these features cannot run, without opening it.
    pub(crate) fn check_supported(self, program: &Program, flags: Flags) -> Result<()> {
        let stores_f16 = || program.grids().iter().any(|grid| grid.element == ElementType::F16);
        let reason = match () {
            () if !self.contains(Self::F64) && program.needs_f64() => {
                "it has no f64, which the program uses per cell"
            }
            () if !self.contains(Self::F16) && stores_f16() => "it has no f16, which the program stores",
            () if !self.contains(Self::BIT_EXACT) && flags.deterministic => {
                "it cannot keep the `deterministic` flag"
            }
            () => return Ok(()),
        };
        Err(Error::Unsupported(reason.into()))
    }
}

impl Device {
    /// Checks that the device has the features for `program` and `flags`, and calls `body` with its program table and
    /// the serialised program.
    fn with_source<T>(
        &self,
        program: &Program,
        flags: Flags,
        body: impl FnOnce(&'static abi::ProgramTable, &abi::Source) -> Result<T>,
    ) -> Result<T> {
        let no_programs = || Error::Unsupported("its provider runs no grid programs".into());
        let entries = self.connection().provider.programs.ok_or_else(no_programs)?;
        self.info().features.check_supported(program, flags)?;
        let (bytes, size) = (program.to_bytes(), size_of::<abi::Source>());
        body(entries, &abi::Source { size, data: bytes.as_ptr(), length: bytes.len(), flags: flags.into() })
    }

    /// Succeeds if the device can run `program` with the current [`Flags`], on a domain of `size`
    /// where that is known. Otherwise the error gives the reason.
    pub fn accepts(&self, program: &Program, size: Option<Size>) -> Result<()> {
        let cells = size.map_or([0; 2], |size| [size.nx, size.ny]);
        // SAFETY: the device is open, and the source and the size outlive the call.
        self.with_source(program, Flags::current(), |entries, source| unsafe {
            invoke!(self.connection(), entries.accepts, source, cells.as_ptr())
        })
    }

    /// Compiles `program` with the current [`Flags`].
    pub fn compile(&self, program: &Program) -> Result<Compiled> {
        self.compile_with(program.clone(), Flags::current())
    }

    fn compile_with(&self, program: Program, flags: Flags) -> Result<Compiled> {
        let connection = self.connection();
        let compiled = self.with_source(&program, flags, |entries, source| {
            // SAFETY: the device is open, and the source outlives the call.
            let compile = |out| unsafe { invoke!(connection, entries.compile, source, out) };
            // SAFETY: `destroy` accepts what `compile` writes.
            Ok((entries, unsafe { connection.create(entries.destroy, compile) }?))
        });
        let (entries, handle) = compiled.map_err(|error| match error {
            Error::Unsupported(reason) => {
                Error::Unsupported(format!("{} cannot run the program: {reason}", self.id()))
            }
            other => other,
        })?;
        Ok(Compiled { device: self.clone(), entries, handle, program, flags, initialisers: Mutex::default() })
    }
}

impl Compiled {
    /// Returns the device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the program that it was compiled from.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Returns the flags that it was compiled with.
    pub fn flags(&self) -> Flags {
        self.flags
    }

    /// Returns the plan and the generated code, for people to read.
    pub fn describe(&self) -> String {
        let Resource { connection, raw, .. } = &self.handle;
        // SAFETY: the program belongs to the device, and both are alive.
        abi::Sink::collect(|text| unsafe { (self.entries.describe)(connection.raw, *raw, text) }).1
    }

    /// Returns the stencil footprint of one pass: the minimum halo that a part of a larger domain needs.
    pub fn reach(&self) -> Halo {
        let mut cells = [0; 2];
        // SAFETY: as in `describe`, and there is room for both numbers.
        unsafe { (self.entries.reach)(self.handle.connection.raw, self.handle.raw, cells.as_mut_ptr()) };
        Halo::new(cells[0], cells[1])
    }

    pub(super) fn initialisers(&self, targets: Vec<Target>) -> Result<Arc<[Self]>> {
        let mut cache = self.initialisers.lock();
        if let Some(compiled) = cache.get(&targets) {
            return Ok(compiled.clone());
        }
        let requested: FxHashSet<_> = targets.iter().copied().collect();
        // A program that runs once is not worth tuning.
        let flags = self.flags.with(|flags| flags.benchmark = false);
        let programs = self.program.initialisers(|target| requested.contains(&target))?;
        let compiled = programs.into_iter().map(|program| self.device.compile_with(program, flags));
        Ok(cache.entry(targets).or_insert(compiled.collect::<Result<_>>()?).clone())
    }
}
