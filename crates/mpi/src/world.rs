//! MPI itself. Its default error handler ends the job, so no call here returns a failure.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use halogrid_core::{Combination, Error, Parcel, Peers, Result};
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::request::{Request, StaticScope};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Source};
use mpi::{Count, Rank, Threading};

use crate::communicator::Communicator;

/// How long a rank sleeps between tests of a barrier.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Starts MPI.
pub(crate) fn start() -> Result<Box<dyn Communicator>> {
    let started = || Error::Argument("MPI was started before; ask for the ranks once in a process".into());
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).ok_or_else(started)?;
    let world = universe.world();
    let job = Rc::new(Job { universe: Some(universe), is_finished: Cell::new(false) });
    Ok(MpiCommunicator::from_communicator(world, &job))
}

/// MPI in this process. Ending it waits for every rank, so a rank that leaves early, by an error or a
/// panic, does not. The launcher then ends the others.
struct Job {
    universe: Option<Universe>,
    is_finished: Cell<bool>,
}

impl Drop for Job {
    fn drop(&mut self) {
        if !self.is_finished.get() {
            std::mem::forget(self.universe.take());
        }
    }
}

/// Its fields are dropped in this order, which MPI requires.
struct MpiCommunicator {
    /// The sends of the last exchange. Nothing waits for them until the next, so a rank may run ahead.
    sends: Vec<PendingMessage>,
    receives: Vec<PendingMessage>,
    communicator: SimpleCommunicator,
    job: Rc<Job>,
}

/// A message that MPI is reading or writing.
struct PendingMessage {
    request: Option<Request<'static, [u8]>>,
    bytes: Vec<u8>,
}

impl PendingMessage {
    fn start(mut bytes: Vec<u8>, post: impl FnOnce(&'static mut [u8]) -> Request<'static, [u8]>) -> Self {
        // SAFETY: only the request keeps the slice. The vector is neither touched nor freed until that is complete.
        let lent = unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr(), bytes.len()) };
        Self { request: Some(post(lent)), bytes }
    }

    fn wait(mut self) -> Vec<u8> {
        self.request.take().into_iter().for_each(Request::wait_without_status);
        std::mem::take(&mut self.bytes)
    }
}

impl Drop for PendingMessage {
    /// After a failure the peer may never answer, so a message that is not complete is left to MPI permanently.
    fn drop(&mut self) {
        if let Some(Err(request)) = self.request.take().map(Request::test) {
            std::mem::forget((request, std::mem::take(&mut self.bytes)));
        }
    }
}

impl MpiCommunicator {
    fn from_communicator(communicator: SimpleCommunicator, job: &Rc<Job>) -> Box<dyn Communicator> {
        Box::new(Self { sends: Vec::new(), receives: Vec::new(), communicator, job: job.clone() })
    }

    fn finish_sends(&mut self) {
        self.sends.drain(..).for_each(|send| drop(send.wait()));
    }
}

impl Peers for MpiCommunicator {
    fn start_exchange(&mut self, parcels: Vec<Parcel>) -> Result<()> {
        self.finish_sends();
        for parcel in parcels {
            let (peer, length) = (self.communicator.process_at_rank(parcel.peer as Rank), parcel.bytes.len());
            if Count::try_from(length).is_err() {
                let reason = format!("a halo of {length} bytes is past MPI's limit of 2 GiB; use more ranks");
                return Err(Error::Unsupported(reason));
            }
            let (tag, answer_tag) = (parcel.tag.into(), parcel.answer_tag().into());
            let receive = |bytes| peer.immediate_receive_into_with_tag(StaticScope, bytes, answer_tag);
            self.receives.push(PendingMessage::start(vec![0; length], receive));
            self.sends.push(PendingMessage::start(parcel.bytes, |bytes| {
                peer.immediate_send_with_tag(StaticScope, bytes, tag)
            }));
        }
        Ok(())
    }

    fn finish_exchange(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(self.receives.drain(..).map(PendingMessage::wait).collect())
    }

    fn combine(&mut self, words: &mut [i64], how: Combination) -> Result<()> {
        let operation = if how == Combination::Sum { SystemOperation::sum() } else { SystemOperation::max() };
        self.communicator.all_reduce_into(&words.to_vec(), words, operation);
        Ok(())
    }
}

impl Communicator for MpiCommunicator {
    fn index(&self) -> usize {
        self.communicator.rank() as usize
    }

    fn count(&self) -> usize {
        self.communicator.size() as usize
    }

    fn all_gather(&self, text: &str) -> Vec<String> {
        let mut lengths: Vec<Count> = vec![0; self.count()];
        self.communicator.all_gather_into(&(text.len() as Count), &mut lengths[..]);
        let starts = lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)));
        // An empty vector's address is one that Open MPI takes for `MPI_IN_PLACE`, so each has a byte to spare.
        let (own, mut all) = (format!("{text}\0"), vec![0u8; lengths.iter().sum::<Count>() as usize + 1]);
        let starts = Vec::from_iter(starts);
        let mut partition = PartitionMut::new(&mut all[..], &lengths[..], &starts[..]);
        self.communicator.all_gather_varcount_into(&own.as_bytes()[..text.len()], &mut partition);
        let text = |(&start, &length): (&Count, &Count)| {
            String::from_utf8_lossy(&all[start as usize..][..length as usize]).into_owned()
        };
        starts.iter().zip(&lengths).map(text).collect()
    }

    fn split_by_node(&self) -> Box<dyn Communicator> {
        Self::from_communicator(self.communicator.split_shared(0), &self.job)
    }

    fn subset(&self, is_member: bool) -> Option<Box<dyn Communicator>> {
        let colour = if is_member { Color::with_value(0) } else { Color::undefined() };
        Some(Self::from_communicator(self.communicator.split_by_color(colour)?, &self.job))
    }

    fn barrier(&self, timeout: Duration) -> bool {
        let (mut request, start) = (self.communicator.immediate_barrier(), Instant::now());
        while let Err(pending) = request.test() {
            if start.elapsed() > timeout {
                std::mem::forget(pending);
                return false;
            }
            std::thread::sleep(POLL_INTERVAL);
            request = pending;
        }
        true
    }

    fn finish(&self) {
        self.job.is_finished.set(true);
    }

    fn abort(&self, code: u8) -> ! {
        SimpleCommunicator::world().abort(code.into())
    }
}
