//! One program, run on a device and by the reference from the same data.

mod enlarged;
mod guarded_array;
mod split;
mod threads;
mod tolerance;

use halogrid_core::ir::Target;
use halogrid_core::{
    Compiled, Device, Element, ElementType, Error, Features, Flags, Halo, Program, Role, Size, Split, Stop,
    with_element,
};
pub use split::Decomposition;
pub use threads::ThreadPeers;
pub use tolerance::Tolerance;

use crate::reference::{self, Cells, Ending, State};
use crate::{CheckResult, Failure, ensure};

/// Gives the initial value of a cell, from the grid's index and type and the cell's index in its array.
pub type DataGenerator = fn(&mut fastrand::Rng, usize, ElementType, usize) -> f64;

/// The state that a run ends with, and why it ended.
type Outcome = (State, Ending);

/// A program and how to run it. The default is a small grid with odd sides, for a few steps.
#[derive(Debug, Clone)]
pub struct TestCase {
    /// The program.
    pub source: String,
    /// The domains, which share one compilation.
    pub sizes: Vec<Size>,
    /// The steps of each call. Each goes on from the one before.
    pub calls: Vec<u64>,
    /// The value of `step` at first.
    pub first_step: i64,
    /// The size of every table.
    pub table: Size,
    /// The halo of every array.
    pub halo: Halo,
    /// Whether to compile with the `deterministic` flag, where the device can keep it.
    pub deterministic: bool,
    /// The permitted difference from the reference.
    pub tolerance: Tolerance,
    /// The grids' initial values, where the program gives none.
    pub data: DataGenerator,
}

/// Generates eighths between -4 and 4, and small integers: sums and short products of them are exact.
fn generate_exact_value(random: &mut fastrand::Rng, _: usize, element: ElementType, _: usize) -> f64 {
    match element.range() {
        Some((low, high)) => random.i64(low.max(-300)..=high.min(300)) as f64,
        None => f64::from(random.i32(-32..=32)) / 8.0,
    }
}

impl TestCase {
    /// Creates a test case for `source` that expects exact results.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            sizes: vec![Size::new(71, 13)],
            calls: vec![3],
            first_step: 0,
            table: Size::new(9, 5),
            halo: Halo::NONE,
            deterministic: false,
            tolerance: Tolerance::Exact,
            data: generate_exact_value,
        }
    }

    /// Sets the domains to `sizes`, each as columns and rows.
    pub fn on(self, sizes: &[(usize, usize)]) -> Self {
        Self { sizes: sizes.iter().map(|&(nx, ny)| Size::new(nx, ny)).collect(), ..self }
    }

    /// Sets the step counts of the `calls`.
    pub fn calls(self, calls: &[u64]) -> Self {
        Self { calls: calls.into(), ..self }
    }

    /// Sets the generator of the grids' initial values to `data`.
    pub(crate) fn with_data(self, data: DataGenerator) -> Self {
        Self { data, ..self }
    }

    /// Permits results to differ within `tolerance`.
    pub fn within(self, tolerance: Tolerance) -> Self {
        Self { tolerance, ..self }
    }

    /// Runs it, and compares every grid and var.
    pub fn check(&self, device: &Device) -> CheckResult {
        let compiled = self.compile(device)?;
        for (index, &size) in self.sizes.iter().enumerate() {
            let start = self.create_initial_state(compiled.program(), size);
            let expected = self.run_reference(compiled.program(), &start);
            // Views and whole arrays alternate, since only a whole array can swap its buffer.
            self.check_from(&compiled, &start, &expected, index % 2 == 1)?;
        }
        Ok(())
    }

    /// Runs `compiled` from `start`, and compares its outcome with `expected`.
    fn check_from(&self, compiled: &Compiled, start: &State, expected: &Outcome, views: bool) -> CheckResult {
        let actual = self.run_on_device(compiled, start, views, None);
        let arrays = format!("{} of {}", if views { "views" } else { "whole arrays" }, start.size);
        let compared = actual.and_then(|actual| self.compare(compiled, &actual, expected));
        compared.map_err(|failure| failure.with_context(&arrays, &self.source))
    }

    /// Returns what the device alone gives on each domain.
    pub fn results(&self, device: &Device) -> CheckResult<Vec<(State, Ending)>> {
        let compiled = self.compile(device)?;
        let initial_states =
            self.sizes.iter().map(|&size| self.create_initial_state(compiled.program(), size));
        initial_states.map(|start| self.run_on_device(&compiled, &start, false, None)).collect()
    }

    fn compile(&self, device: &Device) -> CheckResult<Compiled> {
        let program = Program::parse(&self.source)
            .map_err(|error| Failure::Wrong(format!("{error}\nin\n{}", self.source)))?;
        let deterministic = self.deterministic && device.info().features.contains(Features::BIT_EXACT);
        Ok(Flags::scope(|flags| flags.deterministic = deterministic, || device.compile(&program))?)
    }

    fn create_initial_state(&self, program: &Program, size: Size) -> State {
        let mut random = fastrand::Rng::with_seed((size.nx * 1000 + size.ny) as u64);
        let grids = program.grids().iter().enumerate().map(|(index, grid)| {
            let size = if grid.role == Role::Table { self.table } else { size };
            let value = |cell| {
                let value = (self.data)(&mut random, index, grid.element, cell);
                with_element!(grid.element, T => <T as Element>::from_f64(value).to_f64())
            };
            Cells { size, halo: self.halo, values: (0..self.halo.around(size).cells()).map(value).collect() }
        });
        let params = (0..program.params().len()).map(|index| index as f64 + 2.0).collect();
        let vars = vec![1.0; program.vars().len()];
        State { size, grids: grids.collect(), params, vars, step: self.first_step }
    }

    fn run_reference(&self, program: &Program, start: &State) -> Outcome {
        let mut state = start.clone();
        reference::initialise(program, &mut state);
        let mut endings = self.calls.iter().map(|&steps| reference::run(program, &mut state, steps));
        let ending = endings.find(|&ending| ending != Ending::Steps).unwrap_or(Ending::Steps);
        (state, ending)
    }

    fn run_on_device(
        &self,
        compiled: &Compiled,
        start: &State,
        as_views: bool,
        mut part: Option<(Split, usize, &mut ThreadPeers)>,
    ) -> CheckResult<Outcome> {
        let (program, mut state, mut ending) = (compiled.program(), start.clone(), Ending::Steps);
        let mut arrays = Vec::new();
        for (grid, cells) in program.grids().iter().zip(&start.grids) {
            arrays.push(guarded_array::allocate(compiled.device(), grid.element, cells, as_views)?);
        }
        for (call_index, &steps) in self.calls.iter().enumerate() {
            let is_fresh = |target| call_index == 0 && program.initialises(target);
            let mut borrowed =
                arrays.iter_mut().map(|array| array.borrow()).collect::<CheckResult<Vec<_>>>()?;
            let mut call = compiled.call().size(state.size).first_step(state.step);
            if let Some((split, index, peers)) = &mut part {
                call = call.part(*split, *index, *peers);
            }
            for ((array, grid), index) in borrowed.iter_mut().zip(program.grids()).zip(0..) {
                call = array.bind(call, grid, is_fresh(Target::Grid(index)));
            }
            for (param, &value) in program.params().iter().zip(&state.params) {
                call = call.param(&param.name, value);
            }
            for ((var, &value), index) in program.vars().iter().zip(&state.vars).zip(0..) {
                call = if is_fresh(Target::Var(index)) { call } else { call.var(&var.name, value) };
            }
            let report = match call.run(steps) {
                Err(Error::NotANumber { line, step, .. }) => {
                    return Ok((State { step, ..state }, Ending::NotANumber(line)));
                }
                report => report?,
            };
            state.step = report.next_step();
            state.vars = report.vars().map(|(_, value)| value.to_f64()).collect();
            if report.stop == Stop::Until {
                ending = Ending::Until;
                break;
            }
        }
        for (cells, array) in state.grids.iter_mut().zip(&arrays) {
            cells.values = array.values()?;
        }
        Ok((state, ending))
    }

    fn compare(&self, compiled: &Compiled, actual: &Outcome, expected: &Outcome) -> CheckResult {
        let ((actual, ending), (expected, expected_ending)) = (actual, expected);
        let (program, step, expected_step) = (compiled.program(), actual.step, expected.step);
        ensure!(
            (ending, step) == (expected_ending, expected_step),
            "it ended with {ending:?} at step {step}, not {expected_ending:?} at step {expected_step}"
        );
        if let Ending::NotANumber(_) = ending {
            return Ok(());
        }
        let flags = Flags::default().with(|flags| flags.deterministic = self.deterministic);
        let tier = compiled.device().info().features.tier(flags);
        let find_difference = |actual: &[f64], expected: &[f64], element| {
            self.tolerance.find_first_difference(actual, expected, element, tier)
        };
        for ((grid, actual), expected) in program.grids().iter().zip(&actual.grids).zip(&expected.grids) {
            if let Some(index) = find_difference(&actual.values, &expected.values, grid.element) {
                let columns = actual.halo.around(actual.size).nx;
                let x = (index % columns) as i64 - actual.halo.x as i64;
                let y = (index / columns) as i64 - actual.halo.y as i64;
                let (name, actual, expected) = (&grid.name, actual.values[index], expected.values[index]);
                return Err(Failure::Wrong(format!("{name}[{x}, {y}] is {actual:?}, not {expected:?}")));
            }
        }
        for (var, (&actual, &expected)) in program.vars().iter().zip(actual.vars.iter().zip(&expected.vars)) {
            let difference = find_difference(&[actual], &[expected], var.ty.element());
            ensure!(difference.is_none(), "{} is {actual:?}, not {expected:?}", var.name);
        }
        Ok(())
    }
}
