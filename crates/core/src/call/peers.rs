//! The communicator between subdomains: halo messages and an all-reduce. It is independent of arrays and devices.

use crate::Result;

/// A halo message for a neighbour, which replies with as many bytes.
#[derive(Debug)]
pub struct Parcel {
    /// The index of the neighbouring part.
    pub peer: usize,
    /// From 0 to 8. It tells apart the parcels that go to one peer in one exchange.
    pub tag: u8,
    /// The cells.
    pub bytes: Vec<u8>,
}

impl Parcel {
    /// Returns the tag of the parcel that the peer sends in return.
    pub fn answer_tag(&self) -> u8 {
        8 - self.tag
    }
}

/// The operation of an all-reduce.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Combination {
    /// Their sum.
    Sum,
    /// The greatest.
    Maximum,
}

/// A communicator: the other parts of a [`Split`](crate::Split) domain. Every part makes the same calls in the same
/// order. When one part fails, the others must be ended or get an error, or they would wait for it.
pub trait Peers {
    /// Posts the sends of `parcels` and the receives of their replies, without waiting for either.
    fn start_exchange(&mut self, parcels: Vec<Parcel>) -> Result<()>;

    /// Waits for the replies, and returns them in the order of the parcels.
    fn finish_exchange(&mut self) -> Result<Vec<Vec<u8>>>;

    /// All-reduces `words` in place over all parts, with the operation `how`.
    fn combine(&mut self, words: &mut [i64], how: Combination) -> Result<()>;
}
