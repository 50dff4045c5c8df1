//! All that the driver knows, behind one lock, and which GPU each thread is on.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::memory::Allocation;
use crate::modules::{Function, Module};
use crate::settings::{self, MAX_GPUS};
use crate::streams::{Event, Stream};
use crate::{ApiError, Status, give};

/// Things that have handles. Each belongs to the GPU that was current when it was made.
pub struct Handles<T>(BTreeMap<usize, (usize, T)>);

#[derive(Default)]
pub struct Machine {
    pub allocations: BTreeMap<usize, Allocation>,
    pub streams: Handles<Stream>,
    /// Each GPU's legacy default stream, once it has been used.
    pub default_streams: [Option<usize>; MAX_GPUS],
    pub events: Handles<Event>,
    pub modules: Handles<Arc<Module>>,
    pub functions: Handles<Function>,
    /// How many more copies and launches succeed.
    pub fault_after: Option<u64>,
    pub lost: bool,
    /// References to each GPU's primary context.
    references: [u32; MAX_GPUS],
}

static MACHINE: Mutex<Option<Machine>> = Mutex::new(None);

thread_local! {
    static CURRENT: Cell<Option<usize>> = Cell::new(settings::is_hip().then_some(0));
}

/// A context's handle is this plus its GPU.
const CONTEXTS: usize = 0xc00;

/// Returns the GPU that this thread is on.
pub fn current() -> usize {
    CURRENT.get().expect("the call needs a current context")
}

/// Returns the machine, for a call that needs no context.
pub fn started() -> MappedMutexGuard<'static, Machine> {
    MutexGuard::map(MACHINE.lock(), |machine| machine.as_mut().expect("the driver was initialised"))
}

/// Returns the machine, for a call on the current GPU.
pub fn gpu() -> Status<MappedMutexGuard<'static, Machine>> {
    let machine = started();
    assert!(machine.references[current()] > 0, "the current context has been released");
    if machine.lost { Err(ApiError::IllegalAddress) } else { Ok(machine) }
}

pub fn to_gpu_index(ordinal: i32) -> usize {
    usize::try_from(ordinal).ok().filter(|&gpu| gpu < settings::gpus()).expect("there is such a device")
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Handles<T> {
    /// No handle is given twice, so a stale one is always noticed.
    pub fn add(&mut self, thing: T) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let handle = NEXT.fetch_add(16, Ordering::Relaxed);
        self.0.insert(handle, (current(), thing));
        handle
    }

    pub fn get(&mut self, handle: usize) -> &mut T {
        let what = std::any::type_name::<T>();
        let (gpu, thing) = self.0.get_mut(&handle).unwrap_or_else(|| panic!("{handle:#x} is no live {what}"));
        assert_eq!(*gpu, current(), "the {what} belongs to a GPU that is not current");
        thing
    }

    pub fn remove(&mut self, handle: usize) -> T {
        self.get(handle);
        self.0.remove(&handle).expect("it was just found").1
    }

    pub fn contains(&self, handle: usize) -> bool {
        self.0.contains_key(&handle)
    }

    pub fn on(&self, gpu: usize) -> Vec<usize> {
        self.0.iter().filter(|(_, (owner, _))| *owner == gpu).map(|(&handle, _)| handle).collect()
    }
}

impl Machine {
    fn release(&mut self, gpu: usize) {
        self.references[gpu] = self.references[gpu].checked_sub(1).expect("the context was retained");
        if let Some(stream) = self.default_streams[gpu].take_if(|_| self.references[gpu] == 0) {
            self.streams.0.remove(&stream);
        }
        let memory = self.allocations.values().filter(|allocation| allocation.gpu == gpu).count();
        let left =
            [memory, self.streams.on(gpu).len(), self.events.on(gpu).len(), self.modules.on(gpu).len()];
        assert!(
            self.references[gpu] > 0 || self.lost || left == [0; 4],
            "the context ends with {left:?} allocations, streams, events and modules"
        );
    }
}

entries! {
    [cuInit, hipInit](flags: u32) {
        assert_eq!(flags, 0);
        if settings::gpus() == 0 {
            return Err(ApiError::NoDevice);
        }
        // HIP has no contexts to retain.
        let references = [settings::is_hip().into(); MAX_GPUS];
        let fault_after = settings::fault_after();
        MACHINE.lock().get_or_insert_with(|| Machine { references, fault_after, ..Machine::default() });
        Ok(())
    }
    [cuDevicePrimaryCtxRetain](context: *mut usize, device: i32) {
        started().references[to_gpu_index(device)] += 1;
        give(context, CONTEXTS + to_gpu_index(device))
    }
    [cuDevicePrimaryCtxRelease_v2](device: i32) {
        started().release(to_gpu_index(device));
        Ok(())
    }
    [cuCtxGetCurrent](context: *mut usize) {
        give(context, CURRENT.get().map_or(0, |gpu| CONTEXTS + gpu))
    }
    [cuCtxSetCurrent](context: usize) {
        CURRENT.set((context != 0).then(|| to_gpu_index(context.wrapping_sub(CONTEXTS) as i32)));
        Ok(())
    }
    [hipGetDevice](device: *mut i32) {
        give(device, current() as i32)
    }
    [hipSetDevice](device: i32) {
        CURRENT.set(Some(to_gpu_index(device)));
        Ok(())
    }
}
