//! An open device: its one shared client, with the pool and the default stream.

mod block;
mod connection;
mod event;
mod host_buffer;
mod info;
mod pool;
mod queue;
mod stream;

use std::sync::{Arc, Weak};

pub(crate) use block::Block;
pub(crate) use connection::{Connection, Resource, invoke};
pub use event::Event;
pub use host_buffer::HostBuffer;
pub use info::{DeviceInfo, DeviceKind, Features, Tier};
use parking_lot::Mutex;
pub use pool::MemoryUsage;
pub(crate) use pool::Pool;
pub(crate) use queue::Queue;
pub use stream::{Stream, Transfer};

use crate::provider::Provider;
use crate::{Error, Result};

/// A device that holds arrays and runs programs. Clones share one client, and so does every other
/// opening of the same device in the process.
#[derive(Clone, derive_more::Debug)]
#[debug("{} ({})", self.id(), self.info().name)]
pub struct Device(Arc<Client>);

struct Client {
    id: String,
    index: usize,
    info: DeviceInfo,
    pool: Pool,
    queue: Arc<Queue>,
}

static CLIENTS: Mutex<Vec<Weak<Client>>> = Mutex::new(Vec::new());

impl Device {
    pub(crate) fn open(provider: &Arc<Provider>, index: usize) -> Result<Self> {
        let id = format!("{}:{index}", provider.name);
        let not_found = || Error::NoDevice(format!("{id} was listed, but its driver no longer reports it"));
        let info = provider.list()?.get(index).ok_or_else(not_found)?.clone();
        let mut clients = CLIENTS.lock();
        clients.retain(|client| client.strong_count() > 0);
        let is_same_device = |client: &Arc<Client>| {
            Arc::ptr_eq(&client.queue.connection.provider, provider) && client.index == index
        };
        if let Some(client) = clients.iter().filter_map(Weak::upgrade).find(is_same_device) {
            return Ok(Self(client));
        }
        let connection = Connection::open(provider.clone(), index)?;
        let (pool, queue) = (Pool::new(connection.clone(), info.memory_bytes), Queue::new(&connection)?);
        let client = Arc::new(Client { id, index, info, pool, queue });
        clients.push(Arc::downgrade(&client));
        Ok(Self(client))
    }

    /// Returns `PROVIDER:N`, which selects this device.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Returns its name, kind and features.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Returns how much memory its arrays and its pool hold.
    pub fn memory_usage(&self) -> MemoryUsage {
        self.pool().usage()
    }

    /// Gives the memory that no array uses back to the driver.
    pub fn trim(&self) {
        self.pool().trim();
    }

    /// Sets how many unused bytes the pool may keep, and returns the old cap. The default is a
    /// quarter of the device's memory.
    pub fn set_pool_cap(&self, bytes: usize) -> usize {
        self.pool().set_cap(bytes)
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.0.queue
    }

    pub(crate) fn connection(&self) -> &Arc<Connection> {
        &self.0.queue.connection
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}
