//! Runs a compiled program: naming its arguments, checking them once, and crossing the ABI.

mod arguments;
mod buffer_swap;
mod compiled;
mod control;
mod halo_exchange;
mod launch;
mod peers;
mod report;
mod split;

use std::time::Instant;

pub use compiled::Compiled;
pub use control::Control;
use halo_exchange::Part;
pub use peers::{Combination, Parcel, Peers};
pub use report::{Report, Stop};
pub use split::Split;

use crate::array::Binding;
use crate::error::{find_name, require};
use crate::ir::{Role, ScalarDecl, Target};
use crate::{Error, FloatMode, Number, ReadArgument, Result, Scalar, Size, Stream, WriteArgument};

/// The arguments of a run, gathered by name. A wrong one is reported by [`Call::run`], before any
/// array changes.
///
/// A state with an initial value, and an output, may be left out. It then lives for this call only.
#[must_use = "a call does nothing until `run`"]
pub struct Call<'a> {
    compiled: &'a Compiled,
    grids: Vec<Option<Binding<'a>>>,
    params: Vec<Option<Scalar>>,
    vars: Vec<Option<Scalar>>,
    /// The bound states that are to get their initial values.
    fresh: Vec<Target>,
    size: Option<Size>,
    first_step: i64,
    stream: Option<&'a Stream>,
    control: Option<&'a Control>,
    part: Option<Part<'a>>,
    error: Option<Error>,
}

/// Stores `value` under the param or var called `name`.
fn set_scalar(
    what: &str,
    declared: &[ScalarDecl],
    values: &mut [Option<Scalar>],
    name: &str,
    value: Number,
) -> Result<()> {
    let index = find_name(what, declared.iter().map(|scalar| &*scalar.name), name)?;
    let ty = declared[index].ty;
    let _mode = FloatMode::enter(false);
    values[index] =
        value.fit(ty).filter(|fitted| fitted.to_f64().is_infinite() == value.to_f64().is_infinite());
    require!(values[index].is_some(), "{what} `{name}` has type {ty}, which cannot hold {value}");
    Ok(())
}

impl Compiled {
    /// Starts to collect the arguments of a run.
    pub fn call(&self) -> Call<'_> {
        let program = self.program();
        Call {
            compiled: self,
            grids: program.grids().iter().map(|_| None).collect(),
            params: vec![None; program.params().len()],
            vars: vec![None; program.vars().len()],
            fresh: Vec::new(),
            size: None,
            first_step: 0,
            stream: None,
            control: None,
            part: None,
            error: None,
        }
    }
}

impl<'a> Call<'a> {
    fn try_update(mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if self.error.is_none() {
            self.error = change(&mut self).err();
        }
        self
    }

    fn bind(self, role: Role, name: &str, array: Result<Binding<'a>>) -> Self {
        self.try_update(|call| call.try_bind(role, name, array).map(drop))
    }

    fn try_bind(&mut self, role: Role, name: &str, array: Result<Binding<'a>>) -> Result<Target> {
        let grids = self.compiled.program().grids();
        let index = find_name("grid", grids.iter().map(|grid| &*grid.name), name)?;
        let declared = grids[index].role;
        require!(declared == role, "`{name}` is declared as `{declared}`; bind it with `.{declared}(...)`");
        require!(self.grids[index].replace(array?).is_none(), "`{name}` is bound twice");
        Ok(Target::Grid(index as u32))
    }

    /// Binds an `input`.
    pub fn input(self, name: &str, array: &'a (impl ReadArgument + ?Sized)) -> Self {
        let binding = array.bind_read(self.compiled.device());
        self.bind(Role::Input, name, binding)
    }

    /// Binds a `table`.
    pub fn table(self, name: &str, array: &'a (impl ReadArgument + ?Sized)) -> Self {
        let binding = array.bind_read(self.compiled.device());
        self.bind(Role::Table, name, binding)
    }

    /// Binds a `state`, which starts from what the array holds.
    pub fn state(self, name: &str, array: &'a mut (impl WriteArgument + ?Sized)) -> Self {
        let binding = array.bind_write(self.compiled.device(), true);
        self.bind(Role::State, name, binding)
    }

    /// Binds a `state`, which starts from the initial value that the program gives it.
    pub fn fresh_state(self, name: &str, array: &'a mut (impl WriteArgument + ?Sized)) -> Self {
        let binding = array.bind_write(self.compiled.device(), false);
        self.try_update(|call| call.try_bind(Role::State, name, binding).map(|state| call.fresh.push(state)))
    }

    /// Binds an `output`.
    pub fn output(self, name: &str, array: &'a mut (impl WriteArgument + ?Sized)) -> Self {
        let binding = array.bind_write(self.compiled.device(), false);
        self.bind(Role::Output, name, binding)
    }

    /// Binds a grid of any role, for code that is handed its programs. `fresh` matters only to a state.
    pub fn grid(
        self,
        role: Role,
        name: &str,
        array: &'a mut (impl WriteArgument + ?Sized),
        fresh: bool,
    ) -> Self {
        match role {
            Role::Input => {
                let binding = array.bind_with_writable_halo(self.compiled.device());
                self.bind(role, name, binding)
            }
            Role::Table => self.table(name, array),
            Role::State if fresh => self.fresh_state(name, array),
            Role::State => self.state(name, array),
            Role::Output => self.output(name, array),
        }
    }

    /// Sets a `param`.
    pub fn param(self, name: &str, value: impl Into<Number>) -> Self {
        self.try_update(|call| {
            set_scalar("param", call.compiled.program().params(), &mut call.params, name, value.into())
        })
    }

    /// Gives a `var` its initial value.
    pub fn var(self, name: &str, value: impl Into<Number>) -> Self {
        let value = value.into();
        self.try_update(|call| {
            require!(!value.to_f64().is_nan(), "var `{name}` cannot start as NaN");
            set_scalar("var", call.compiled.program().vars(), &mut call.vars, name, value)
        })
    }

    /// Continues where the run `earlier` stopped: with its vars, at its next step.
    pub fn resume(self, earlier: &Report) -> Self {
        earlier.vars().fold(self, |call, (name, value)| call.var(name, value)).first_step(earlier.next_step())
    }

    /// Sets the domain's size, which is needed where no array but tables is bound.
    pub fn size(self, size: Size) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Sets the value of `step` in the first step. The default is 0.
    pub fn first_step(self, first_step: i64) -> Self {
        Self { first_step, ..self }
    }

    /// Runs after the work in `stream`, instead of the default stream's.
    pub fn on(self, stream: &'a Stream) -> Self {
        Self { stream: Some(stream), ..self }
    }

    /// Lets another thread watch and cancel the run.
    pub fn control(self, control: &'a Control) -> Self {
        Self { control: Some(control), ..self }
    }

    /// Computes only the part of a domain with this index, while `peers` do the others in the same call.
    /// The program sees the positions and the size of the whole, and its reductions cover the whole.
    ///
    /// Tables are bound whole. Every other array has the part's [`extent`](Split::extent) and the
    /// split's [`halo`](Split::halo), which the run overwrites. So an input is bound with [`Call::grid`].
    pub fn part(self, split: Split, index: usize, peers: &'a mut (impl Peers + 'static)) -> Self {
        self.size(split.domain()).try_update(|call| {
            require!(index < split.parts(), "there is no part {index} among {}", split.parts());
            call.part = (split.parts() > 1).then_some(Part { split, index, peers });
            Ok(())
        })
    }

    /// Computes initial values, runs up to `steps` steps, and waits for the device to finish.
    ///
    /// It returns [`Error::StepOverflow`] instead of running a step that reads a `step` outside the range of `i32`.
    /// Where neither `until` nor a [`Control`] could end the run earlier, it does so before any array changes.
    pub fn run(mut self, steps: u64) -> Result<Report> {
        self.error.take().map_or(Ok(()), Err)?;
        let (compiled, control) = (self.compiled, self.control);
        let _mode = FloatMode::enter(false);
        if control.is_none() {
            compiled.program().check_step_range(self.first_step, steps)?;
        }
        let (mut launch, fresh) = self.validate()?;
        if !fresh.is_empty() {
            let started = Instant::now();
            let initialisers = compiled.initialisers(fresh)?;
            launch.compiling += started.elapsed();
            for initialiser in initialisers.iter() {
                launch.run(initialiser, 1, None)?;
            }
        }
        let (steps, stop) =
            if steps == 0 { (0, Stop::Steps) } else { launch.run(compiled, steps, control)? };
        for (binding, grid) in launch.grids.into_iter().zip(compiled.program().grids()) {
            // Only a step defines an output.
            if steps > 0 || grid.role != Role::Output {
                binding.write_back()?;
            }
        }
        Ok(Report {
            program: compiled.program().clone(),
            params: launch.params,
            vars: launch.vars,
            first_step: launch.first_step,
            compiling: launch.compiling,
            steps,
            stop,
        })
    }
}
