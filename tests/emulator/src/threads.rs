//! Runs a launch. Groups go one after another, and a group's threads are fibers. Each subgroup runs as far
//! as it can before the next one starts, so a missing barrier gives wrong results.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use parking_lot::Mutex;

use crate::memory::POISON;
use crate::settings;

const STACK_BYTES: usize = 256 << 10;

/// How to call a kernel: `EmulatedEntry` of the prelude.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entry {
    call: unsafe extern "C" fn(parameters: *const *const u8),
    pub sizes: *const usize,
    /// 0 if there are none.
    pub launch_bounds: usize,
    place: *mut Place,
    shared: [*mut u8; 2],
}

// SAFETY: it points into a library, which any thread may use.
unsafe impl Send for Entry {}

/// What a thread knows of itself: `EmulatedPlace` of the prelude.
#[repr(C)]
struct Place {
    thread: [u32; 3],
    group: [u32; 3],
    threads: [u32; 3],
    groups: [u32; 3],
    fiber: *const Yielder<u64, State>,
    wait: extern "C" fn(&Yielder<u64, State>, i32, u64) -> u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It can go on, with this result of its wait.
    Ready(u64),
    Shuffling {
        lane: usize,
        value: u64,
    },
    AtBarrier,
    Returned,
}

type Fiber = Coroutine<u64, State, ()>;

extern "C" fn wait(fiber: &Yielder<u64, State>, lane: i32, value: u64) -> u64 {
    fiber.suspend(usize::try_from(lane).map_or(State::AtBarrier, |lane| State::Shuffling { lane, value }))
}

impl Entry {
    pub fn shared_bytes(&self) -> usize {
        self.shared[1] as usize - self.shared[0] as usize
    }
}

/// Returns every index below `counts`, with x changing fastest.
fn indices([nx, ny, nz]: [u32; 3]) -> impl DoubleEndedIterator<Item = [u32; 3]> {
    (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
}

/// Runs a subgroup until each of its threads has returned or is at a barrier.
fn advance(fibers: &mut [Fiber], states: &mut [State]) {
    loop {
        // A lane that has no thread in the shuffle gives anything.
        let (mut values, mut shuffling) = ([u64::from_ne_bytes([POISON; 8]); 64], false);
        for ((fiber, state), offered) in fibers.iter_mut().zip(&mut *states).zip(&mut values) {
            let State::Ready(result) = *state else { continue };
            *state = match fiber.resume(result) {
                CoroutineResult::Yield(state) => state,
                CoroutineResult::Return(()) => State::Returned,
            };
            if let State::Shuffling { value, .. } = *state {
                (*offered, shuffling) = (value, true);
            }
        }
        if !shuffling {
            return;
        }
        for state in &mut *states {
            assert!(*state != State::AtBarrier, "a shuffle waits for a thread that is at a barrier");
            if let State::Shuffling { lane, .. } = *state {
                *state = State::Ready(values[lane]);
            }
        }
    }
}

/// # Safety
/// The entry's library must be loaded, with no other launch running, and the parameters must be the kernel's.
pub unsafe fn run(entry: Entry, groups: [u32; 3], threads: [u32; 3], parameters: *const *const u8) {
    static STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());
    let (mut stacks, lanes, mut fibers) = (STACKS.lock(), settings::lanes(), Vec::new());
    let Entry { call, place, .. } = entry;
    // A GPU promises no order, so this is the one that code is least likely to count on.
    for group in indices(groups).rev() {
        // SAFETY: guaranteed by the caller.
        unsafe { entry.shared[0].write_bytes(POISON, entry.shared_bytes()) };
        fibers.extend(indices(threads).map(|thread| {
            let stack = stacks
                .pop()
                .unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("the stack can be allocated"));
            // SAFETY: guaranteed by the caller.
            Fiber::with_stack(stack, move |fiber, _| unsafe {
                place.write(Place { thread, group, threads, groups, fiber, wait });
                call(parameters);
            })
        }));
        let mut states = vec![State::Ready(0); fibers.len()];
        while states.iter().any(|&state| state != State::Returned) {
            fibers
                .chunks_mut(lanes)
                .zip(states.chunks_mut(lanes))
                .for_each(|(fibers, states)| advance(fibers, states));
            states
                .iter_mut()
                .filter(|state| **state == State::AtBarrier)
                .for_each(|state| *state = State::Ready(0));
        }
        stacks.extend(fibers.drain(..).map(Fiber::into_stack));
    }
}
