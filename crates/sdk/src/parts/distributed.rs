//! The executor that runs another on one subdomain.
//!
//! To the interpreter, its fusion groups are *exchange epochs*: passes whose radii add up to no more than the halo's
//! depth, so that one halo exchange serves them all. Each pass also computes the ghost zone that later ones read. The
//! inner executor may therefore cut an epoch into its own fusion groups at any pass.

use std::marker::PhantomData;

use halogrid_compiler::Plan;
use halogrid_compiler::plan::Slot;

use super::agreement::{PassRadii, all_reduce_radii, plans_agree};
use super::cancellation::CancellationPoller;
use super::subdomain::Subdomain;
use crate::interpreter::{
    Executor, FusedPass, FusionGroup, Halt, IterationEnd, PassKind, SlotState, SpeculationPolicy, WrapMode,
    interpret,
};
use crate::{ArrayId, Device, Error, Outcome, ReductionAccumulator, Result, Run};

/// The most passes and loop iterations in an epoch. A run can be cancelled only between epochs.
const MAX_EPOCH_LENGTH: usize = 128;

/// Runs `plan` on the subdomain of the run of `executor`, in step with the other ranks, and delivers the results.
///
/// `executor` must be synchronous. Each of its launches computes at least [`Subdomain::get_compute_area`], reduces only
/// [`Subdomain::own`], and calls [`Subdomain::finish_exchange`] before it computes anything outside
/// [`Subdomain::get_interior`]. Its first pass may be a point probe.
pub fn conduct<'r, D: Device, E: Executor<Context: AsMut<Run<'r, D>>>>(
    plan: &Plan,
    executor: &mut E,
) -> Result<Outcome> {
    let run = executor.get_context().as_mut();
    if !plans_agree(plan, run)? {
        let reason =
            "the parts' providers cut the program into different passes; use one release of them all";
        return Err(Error::Unsupported(reason.into()));
    }
    let subdomain = run.subdomain.as_ref().expect("the run has a subdomain");
    let mut distributed = DistributedExecutor {
        plan,
        radii: all_reduce_radii(plan, subdomain)?,
        halo: subdomain.halo,
        depths: Vec::new(),
        iteration_ends: Vec::new(),
        valid_halos: Vec::new(),
        poller: CancellationPoller::new(),
        inner: executor,
        run: PhantomData,
    };
    interpret(plan, &mut distributed)
}

struct DistributedExecutor<'a, 'r, D: Device, E> {
    plan: &'a Plan,
    inner: &'a mut E,
    run: PhantomData<Run<'r, D>>,
    radii: Vec<PassRadii>,
    halo: [usize; 2],
    /// For each pass of the epoch, the sum of the radii up to and including its own.
    depths: Vec<[usize; 2]>,
    /// The ends of the epoch's loop iterations, each with the number of passes before it.
    iteration_ends: Vec<(usize, IterationEnd)>,
    /// The arrays whose halos hold the neighbours' current cells, and to which depth.
    valid_halos: Vec<(ArrayId, [usize; 2])>,
    poller: CancellationPoller,
}

/// The inner executor's progress through an epoch.
struct EpochCursor<'a> {
    /// The inner executor's current group.
    group: FusionGroup<'a>,
    /// The inputs of the epoch's passes in order, then its stores. Those from `first_live` on are still to be read.
    slots: Vec<Slot>,
    states: Vec<SlotState>,
    first_live: usize,
    /// The split axes along which the epoch is [`WrapMode::Mixed`].
    mixed_axes: [bool; 2],
    accumulators: Vec<ReductionAccumulator>,
}

impl<'r, D: Device, E: Executor<Context: AsMut<Run<'r, D>>>> DistributedExecutor<'_, 'r, D, E> {
    fn get_run(&mut self) -> &mut Run<'r, D> {
        self.inner.get_context().as_mut()
    }

    fn get_subdomain(&mut self) -> &mut Subdomain {
        self.get_run().subdomain.as_mut().expect("the run has a subdomain")
    }

    fn get_radius(&self, pass: FusedPass) -> [usize; 2] {
        if let PassKind::Plan(index) = pass.kind { self.radii[index].max } else { [0; 2] }
    }

    /// Returns the sum of the radii of the epoch's first `pass_count` passes.
    fn get_depth(&self, pass_count: usize) -> [usize; 2] {
        self.depths[..pass_count].last().copied().unwrap_or_default()
    }

    /// Returns whether the epoch can take passes whose radii add up to `radius`.
    fn has_capacity(&self, radius: [usize; 2]) -> bool {
        let depth = self.get_depth(self.depths.len());
        self.depths.len() + self.iteration_ends.len() < MAX_EPOCH_LENGTH
            && (0..2).all(|axis| depth[axis] + radius[axis] <= self.halo[axis])
    }

    /// Starts to exchange the halos that `epoch` reads and that are stale.
    fn start_exchange(&mut self, epoch: &FusionGroup) -> Result<()> {
        let (epoch_depth, mut exchange_depth, mut stale_arrays) =
            (self.get_depth(epoch.len()), [0; 2], Vec::new());
        for (pass, depth) in epoch.list_passes().zip(&self.depths) {
            let PassKind::Plan(index) = pass.kind else { continue };
            for (input, radius) in pass.inputs.iter().zip(&self.radii[index].sources) {
                let SlotState::Array(array) = *input else { continue };
                let required = [0, 1].map(|axis| epoch_depth[axis] - depth[axis] + radius[axis]);
                let valid = self.valid_halos.iter().rfind(|it| it.0 == array).map_or([0; 2], |it| it.1);
                // A stale array is exchanged to the depth of its deepest read.
                if stale_arrays.contains(&array) || required[0] > valid[0] || required[1] > valid[1] {
                    exchange_depth =
                        [0, 1].map(|axis| exchange_depth[axis].max(required[axis]).max(valid[axis]));
                    stale_arrays.extend(Some(array).filter(|array| !stale_arrays.contains(array)));
                }
            }
        }
        self.valid_halos.extend(stale_arrays.iter().map(|&array| (array, exchange_depth)));
        self.valid_halos.retain(|&(array, _)| epoch.list_live_arrays().any(|live| live == array));
        if stale_arrays.is_empty() {
            return Ok(());
        }
        let arrays =
            Vec::from_iter(stale_arrays.into_iter().map(|array| self.get_run().arrays.to_abi(array)));
        // SAFETY: they are the run's, and the inner executor finishes the exchange before it reads a halo.
        unsafe { self.get_subdomain().start_exchange(&arrays, exchange_depth) }
    }

    /// Launches the inner executor's group within `epoch`.
    fn launch_inner(&mut self, epoch: &FusionGroup, cursor: &mut EpochCursor) -> Result<(), Halt> {
        let EpochCursor { group, slots, states, first_live, mixed_axes, accumulators } = cursor;
        // The stores come first, so that a result goes to an array of the grid that finally holds it.
        let first_store = states.len() - epoch.stores.len();
        for index in (first_store..states.len()).chain(*first_live..first_store) {
            group.retain(slots[index], states[index]);
        }
        epoch.list_live_arrays().for_each(|array| group.retain_array(SlotState::Array(array)));
        group.preserves_rollback_point = epoch.preserves_rollback_point;
        // Boundary rules differ on the two sides of a mixed edge, so the ghost zone past it takes launches of its own.
        // They read the same arrays, which therefore cannot be updated in place.
        let (own, images) =
            (self.get_subdomain().own.clone(), self.get_subdomain().list_wrapped_images(*mixed_axes));
        if !images.is_empty() {
            let inputs = Vec::from_iter(group.list_passes().flat_map(|pass| pass.inputs).copied());
            inputs.into_iter().for_each(|input| group.retain_array(input));
        }
        accumulators.extend(self.inner.launch(group)?);
        for image in images {
            self.get_subdomain().own = image;
            group.list_passes().for_each(|pass| self.inner.enqueue(pass));
            self.inner.launch(group)?;
        }
        self.get_subdomain().own = own;
        states[*first_live..].iter_mut().for_each(|state| group.resolve(state));
        group.clear();
        Ok(())
    }

    /// Has the inner executor compute `epoch`, and returns the accumulators of this rank's cells.
    fn run_epoch(&mut self, epoch: &mut FusionGroup) -> Result<Vec<ReductionAccumulator>, Halt> {
        let (is_split, epoch_depth) = (self.get_subdomain().is_split, self.get_depth(epoch.len()));
        let find_axes = |mode| [0, 1].map(|axis| is_split[axis] && epoch.get_wrap_modes()[axis] == mode);
        self.get_subdomain().periodic = find_axes(WrapMode::Periodic);
        let inputs = epoch
            .list_passes()
            .flat_map(|pass| Vec::from_iter(pass.list_slots().zip(pass.inputs.iter().copied())));
        let (slots, states) =
            inputs.chain(epoch.stores.iter().map(|store| (store.slot, store.destination))).unzip();
        let (group, mixed_axes) = (FusionGroup::new(self.plan), find_axes(WrapMode::Mixed));
        let mut cursor =
            EpochCursor { group, slots, states, first_live: 0, mixed_axes, accumulators: Vec::new() };
        let mut iteration_ends = std::mem::take(&mut self.iteration_ends).into_iter().peekable();
        for (pass, pass_count) in epoch.list_passes().zip(1..) {
            loop {
                let live_states = &cursor.states[cursor.first_live..];
                let can_fuse = |group: &FusionGroup, pass: FusedPass| {
                    (0..2).all(|axis| !mixed_axes[axis] || pass.wrap_modes[axis] == WrapMode::None)
                        && self.inner.can_fuse(group, pass, live_states)
                };
                let inputs = live_states[..pass.inputs.len()].iter().copied();
                if let Some(pass) =
                    cursor.group.try_append(pass.kind, inputs, pass.scalars.iter().copied(), can_fuse)
                {
                    break self.inner.enqueue(pass);
                }
                self.launch_inner(epoch, &mut cursor)?;
            }
            cursor.first_live += pass.inputs.len();
            let depth = self.get_depth(pass_count);
            let subdomain = self.get_subdomain();
            (subdomain.enqueued_depth, subdomain.ghost_width) =
                (depth, [0, 1].map(|axis| epoch_depth[axis] - depth[axis]));
            let (remaining_pass_count, mut should_flush) =
                ((epoch.len() - pass_count) as u64, pass_count == epoch.len());
            while let Some((_, end)) = iteration_ends.next_if(|&(position, _)| position == pass_count) {
                let end = IterationEnd { loop_id: None, remaining_pass_count, ..end };
                should_flush = should_flush || self.inner.should_flush(&cursor.group, end);
            }
            if should_flush {
                self.launch_inner(epoch, &mut cursor)?;
            }
        }
        for (store, &state) in epoch.stores.iter_mut().zip(&cursor.states[cursor.first_live..]) {
            store.destination = state;
        }
        Ok(cursor.accumulators)
    }
}

impl<'r, D: Device, E: Executor<Context: AsMut<Run<'r, D>>>> Executor for DistributedExecutor<'_, 'r, D, E> {
    type Context = E::Context;

    /// Some rank may compile a kernel for each distinct group.
    const SPECULATION: SpeculationPolicy = SpeculationPolicy::AllOrNothing;

    /// The number of scalar operations differs between back ends, so it must not end an epoch.
    const MAX_DEFERRED_OPS: usize = usize::MAX;

    fn get_context(&mut self) -> &mut E::Context {
        self.inner.get_context()
    }

    fn can_fuse(&self, _: &FusionGroup, pass: FusedPass, _: &[SlotState]) -> bool {
        self.has_capacity(self.get_radius(pass))
    }

    fn enqueue(&mut self, pass: FusedPass) {
        let (depth, radius) = (self.get_depth(self.depths.len()), self.get_radius(pass));
        self.depths.push([0, 1].map(|axis| depth[axis] + radius[axis]));
    }

    /// Ends an epoch that holds a whole iteration and has no capacity for another, so that the same epochs recur.
    fn should_flush(&mut self, epoch: &FusionGroup, end: IterationEnd) -> bool {
        self.iteration_ends.push((epoch.len(), end));
        let start = epoch.len().checked_sub(end.pass_count).unwrap_or(epoch.len());
        !self.has_capacity([0, 1].map(|axis| self.get_depth(epoch.len())[axis] - self.get_depth(start)[axis]))
    }

    fn launch(&mut self, epoch: &mut FusionGroup) -> Result<Vec<ReductionAccumulator>, Halt> {
        self.start_exchange(epoch)?;
        let mut accumulators = self.run_epoch(epoch)?;
        self.depths.clear();
        self.poller.epoch_count += 1;
        self.get_subdomain().finish_exchange()?;
        self.get_run().arrays.synchronize()?;
        self.get_subdomain().all_reduce_accumulators(&mut accumulators)?;
        Ok(accumulators)
    }

    /// Broadcasts the cell from the rank that owns it. Every rank has the whole of a table.
    fn read_cell(&mut self, array: ArrayId, index: [i64; 2]) -> Result<u64> {
        if self.get_run().arrays.is_table(array) {
            return self.inner.read_cell(array, index);
        }
        let (own, mut bits) = (self.get_subdomain().own.clone(), [i64::MIN]);
        if (0..2).all(|axis| own[axis].contains(&index[axis])) {
            bits = [self.inner.read_cell(array, [0, 1].map(|axis| index[axis] - own[axis].start))? as i64];
        }
        self.get_subdomain().all_reduce_max(&mut bits)?;
        Ok(bits[0] as u64)
    }

    fn poll_cancellation(&mut self) -> Result<bool> {
        // A program without passes has no epochs, so a step that starts with none in progress counts as one.
        self.poller.epoch_count += u64::from(self.depths.is_empty());
        let run = self.inner.get_context().as_mut();
        self.poller.poll(run.subdomain.as_ref().expect("the run has a subdomain"), run.is_cancelled())
    }

    fn add_progress(&mut self, step_count: u64) {
        self.inner.add_progress(step_count);
    }
}
