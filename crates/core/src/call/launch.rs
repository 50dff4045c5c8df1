//! A run with checked arguments, on its way across the ABI.

use std::ffi::c_void;
use std::time::Duration;

use smallvec::SmallVec;

use super::buffer_swap::{as_swappable, swap_buffers};
use super::halo_exchange::{HaloExchange, Part};
use super::{Compiled, Control, Stop};
use crate::array::{Binding, Storage};
use crate::device::{Queue, invoke};
use crate::{Device, ElementType, Error, Halo, Result, Size, abi};

pub(super) struct Launch<'a> {
    pub queue: &'a Queue,
    /// The cells that are computed.
    pub size: Size,
    pub part: Option<Part<'a>>,
    pub grids: Vec<Binding<'a>>,
    pub params: Vec<u64>,
    pub vars: Vec<u64>,
    pub first_step: i64,
    /// What its runs have spent compiling.
    pub compiling: Duration,
}

/// The arrays that a provider has borrowed from the pool.
struct Leases<'a> {
    device: &'a Device,
    queue: &'a Queue,
    arrays: Vec<Storage>,
}

impl Leases<'_> {
    fn lease(&mut self, array: &mut abi::Array) -> Result<()> {
        let unknown = || Error::Provider("the provider asked for an array of an unknown type".into());
        let element = *ElementType::ALL.get(array.element as usize).ok_or_else(unknown)?;
        let (size, halo) =
            (Size::new(array.cells[0], array.cells[1]), Halo::new(array.halo[0], array.halo[1]));
        let storage = Storage::new(self.device, element, size, halo)?;
        self.queue.wait_for_hazards(&storage.block, true)?;
        *array = storage.region().to_abi();
        self.arrays.push(storage);
        Ok(())
    }
}

unsafe extern "C" fn lease(
    context: *mut c_void,
    array: *mut abi::Array,
    error: *const abi::Sink,
) -> abi::Status {
    // SAFETY: `context` is the `Leases` of the run in progress on this thread, and the provider lends the rest.
    unsafe { (*error).report((*context.cast::<Leases>()).lease(&mut *array)) }
}

impl Launch<'_> {
    /// Runs `compiled`, which has the declarations that the arguments were checked against.
    pub fn run(&mut self, compiled: &Compiled, steps: u64, control: Option<&Control>) -> Result<(u64, Stop)> {
        let valid_steps = compiled.program().count_valid_steps(self.first_step).min(steps);
        let (steps_done, stop) = if valid_steps == 0 {
            (0, Stop::Steps)
        } else {
            self.run_on_provider(compiled, valid_steps, control)?
        };
        if stop == Stop::Steps && valid_steps < steps {
            return Err(Error::StepOverflow { step: self.first_step.wrapping_add_unsigned(valid_steps) });
        }
        Ok((steps_done, stop))
    }

    fn run_on_provider(
        &mut self,
        compiled: &Compiled,
        steps: u64,
        control: Option<&Control>,
    ) -> Result<(u64, Stop)> {
        let default_control = Control::new();
        let control = control.unwrap_or(&default_control);
        let mut bindings = SmallVec::<_, 4>::with_capacity(self.grids.len());
        for binding in &mut self.grids {
            self.queue.wait_for_hazards(binding.region().block(), !matches!(binding, Binding::Read(_)))?;
            bindings.push(abi::Binding {
                array: binding.region().to_abi(),
                exchangeable: as_swappable(binding).is_some(),
            });
        }
        let mut leases = Leases { device: compiled.device(), queue: self.queue, arrays: Vec::new() };
        let mut exchange =
            self.part.as_mut().map(|part| HaloExchange::new(part, self.queue, compiled.program()));
        let part = exchange.as_mut().map(HaloExchange::as_abi);
        let mut run = abi::Run {
            size: size_of::<abi::Run>(),
            stream: self.queue.raw,
            cells: [self.size.nx, self.size.ny],
            bindings: bindings.as_mut_ptr(),
            params: self.params.as_ptr(),
            vars: self.vars.as_mut_ptr(),
            first_step: self.first_step,
            steps,
            cancel: control.cancelled.as_ptr().cast(),
            progress: control.steps.as_ptr(),
            context: (&raw mut leases).cast(),
            lease,
            part: part.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
            steps_done: 0,
            stop: abi::STOP_STEPS,
            failed_check: 0,
            compile_nanoseconds: 0,
        };
        // SAFETY: the arguments were checked against the program, and all outlive the call, which blocks.
        unsafe { invoke!(compiled.handle.connection, compiled.entries.run, compiled.handle.raw, &mut run) }?;
        self.compiling += Duration::from_nanos(run.compile_nanoseconds);
        swap_buffers(&mut self.grids, &bindings, &mut leases.arrays)?;
        let stop = match (run.stop, compiled.program().module().checks.get(run.failed_check as usize)) {
            (abi::STOP_STEPS, _) => Stop::Steps,
            (abi::STOP_UNTIL, _) => Stop::Until,
            (abi::STOP_CANCELLED, _) => Stop::Cancelled,
            (abi::STOP_CHECK, Some(check)) => {
                let step = self.first_step.wrapping_add_unsigned(run.steps_done);
                return Err(Error::NotANumber { line: check.line, step, cause: check.cause.clone() });
            }
            (other, _) => {
                return Err(Error::Provider(format!("the provider stopped for an unknown reason ({other})")));
            }
        };
        Ok((run.steps_done, stop))
    }
}
