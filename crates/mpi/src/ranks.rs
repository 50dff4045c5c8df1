//! The ranks of a job, or some of them.

use halogrid_core::{Combination, Compiled, Error, Halo, Parcel, Peers, Result, Size, Split};

use crate::communicator::Communicator;
use crate::launcher::LaunchInfo;

/// This process and the others of its job. Every method but the first three must be called by all of
/// them, in the same order. As [`Peers`], a rank's index is that of its part.
pub struct Ranks {
    pub(crate) communicator: Box<dyn Communicator>,
    /// The same ranks, for [`Ranks::finish`] alone, which some may reach while others are in any other call.
    pub(crate) shutdown_communicator: Box<dyn Communicator>,
    traffic: Traffic,
}

/// What a rank has sent as one of [`Peers`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// How often it exchanged halos.
    pub exchanges: u64,
    /// The messages of those exchanges.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
    /// How often all ranks combined a few words.
    pub combines: u64,
}

#[cfg(feature = "mpi")]
fn start(launch: LaunchInfo) -> Result<Box<dyn Communicator>> {
    let world = crate::world::start()?;
    if world.count() == 1 {
        return Err(Error::Unsupported(format!(
            "{launch}, and its MPI library finds no other; use the launcher of the MPI that it was built with, \
             or give srun `--mpi=pmix`"
        )));
    }
    Ok(world)
}

#[cfg(not(feature = "mpi"))]
fn start(launch: LaunchInfo) -> Result<Box<dyn Communicator>> {
    Err(Error::Unsupported(format!(
        "{launch}, and was built without MPI, so each would do all the work; build it with the `mpi` feature, \
         or for runs that have nothing to do with each other, unset {}",
        launch.variable
    )))
}

impl Ranks {
    /// Returns this rank's index, from 0.
    pub fn index(&self) -> usize {
        self.communicator.index()
    }

    /// Returns the number of ranks.
    pub fn count(&self) -> usize {
        self.communicator.count()
    }

    /// Returns what this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// Starts MPI if a launcher started this process as one of several. It can be called once.
    pub fn launched() -> Result<Option<Self>> {
        let launch = LaunchInfo::find(|name| std::env::var(name).ok()).filter(|launch| launch.ranks > 1);
        launch.map(|launch| start(launch).map(Self::from_communicator)).transpose()
    }

    fn from_communicator(communicator: Box<dyn Communicator>) -> Self {
        let shutdown_communicator = communicator.subset(true).expect("this rank is a member");
        Self { communicator, shutdown_communicator, traffic: Traffic::default() }
    }

    /// Returns the first `count` ranks, if this is one of them.
    pub fn first(&self, count: usize) -> Option<Self> {
        self.communicator.subset(self.index() < count).map(Self::from_communicator)
    }

    /// Returns the `text` of each rank, in rank order.
    pub fn gather(&self, text: &str) -> Vec<String> {
        self.communicator.all_gather(text)
    }

    /// Returns the [decomposition](crate::decompose) of a domain that suits every rank's compiled program. It
    /// has fewer parts than there are ranks only where the domain is too small for more.
    pub fn split(&mut self, compiled: &Compiled, domain: Size) -> Result<Split> {
        compiled.program().check_splittable()?;
        let (Halo { x, y }, Size { nx, ny }) = (compiled.reach(), domain);
        let mut words = [x as i64, y as i64, nx as i64, ny as i64, -(nx as i64), -(ny as i64)];
        self.communicator.combine(&mut words, Combination::Maximum)?;
        if words[2..4] != [-words[4], -words[5]] {
            return Err(Error::Argument("the ranks' domains differ in size; give all the same".into()));
        }
        crate::decompose(domain, self.count(), Halo::new(words[0] as usize, words[1] as usize))
    }
}

impl Peers for Ranks {
    fn start_exchange(&mut self, parcels: Vec<Parcel>) -> Result<()> {
        self.traffic.exchanges += 1;
        self.traffic.messages += parcels.len() as u64;
        self.traffic.bytes += parcels.iter().map(|parcel| parcel.bytes.len() as u64).sum::<u64>();
        self.communicator.start_exchange(parcels)
    }

    fn finish_exchange(&mut self) -> Result<Vec<Vec<u8>>> {
        self.communicator.finish_exchange()
    }

    fn combine(&mut self, words: &mut [i64], how: Combination) -> Result<()> {
        self.traffic.combines += 1;
        self.communicator.combine(words, how)
    }
}
