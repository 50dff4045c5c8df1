//! A communicator between subdomains that run on threads of one process.

use std::sync::mpsc::{Receiver, Sender, channel};

use halogrid_core::{Combination, Error, Parcel, Peers, Result};

/// The tag and bytes of a halo message. The operands of an all-reduce have no tag.
type Message = (Option<u8>, Vec<u8>);

/// One part's channels to and from every part. Dropping it gives an error to those that wait for it.
pub struct ThreadPeers {
    to: Vec<Sender<Message>>,
    from: Vec<Receiver<Message>>,
    /// The peer and the tag of each pending reply.
    pending_receives: Vec<(usize, u8)>,
    /// How many exchanges it has started.
    pub exchanges: usize,
}

const DISCONNECTED: &str = "another part has ended";

fn mismatched_calls_error() -> Error {
    Error::Provider("the parts did not make the same calls".into())
}

impl ThreadPeers {
    /// Connects the communicators of `parts` parts.
    pub fn connect(parts: usize) -> Vec<Self> {
        let alone = |_| Self { to: Vec::new(), from: Vec::new(), pending_receives: Vec::new(), exchanges: 0 };
        let mut all = Vec::from_iter((0..parts).map(alone));
        for (from, to) in (0..parts).flat_map(|from| (0..parts).map(move |to| (from, to))) {
            let (sender, receiver) = channel();
            all[from].to.push(sender);
            all[to].from.push(receiver);
        }
        all
    }

    /// Returns whether `failure` is only a consequence of another part's.
    pub(super) fn is_disconnection(failure: &impl ToString) -> bool {
        failure.to_string().contains(DISCONNECTED)
    }

    fn send(&self, peer: usize, message: Message) -> Result<()> {
        self.to[peer].send(message).map_err(|_| Error::Provider(DISCONNECTED.into()))
    }

    fn receive(&self, peer: usize) -> Result<Message> {
        self.from[peer].recv().map_err(|_| Error::Provider(DISCONNECTED.into()))
    }
}

impl Peers for ThreadPeers {
    fn start_exchange(&mut self, parcels: Vec<Parcel>) -> Result<()> {
        self.exchanges += 1;
        self.pending_receives = parcels.iter().map(|parcel| (parcel.peer, parcel.answer_tag())).collect();
        parcels.into_iter().try_for_each(|parcel| self.send(parcel.peer, (Some(parcel.tag), parcel.bytes)))
    }

    fn finish_exchange(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut replies = vec![Vec::new(); self.pending_receives.len()];
        for &(peer, _) in &self.pending_receives {
            let (tag, bytes) = self.receive(peer)?;
            let index = self.pending_receives.iter().position(|it| it.0 == peer && Some(it.1) == tag);
            replies[index.ok_or_else(mismatched_calls_error)?] = bytes;
        }
        Ok(replies)
    }

    fn combine(&mut self, words: &mut [i64], how: Combination) -> Result<()> {
        let own: Vec<u8> = bytemuck::cast_slice(words).into();
        (0..self.to.len()).try_for_each(|peer| self.send(peer, (None, own.clone())))?;
        words.fill(if how == Combination::Sum { 0 } else { i64::MIN });
        for peer in 0..self.from.len() {
            let (tag, bytes) = self.receive(peer)?;
            if tag.is_some() || bytes.len() != own.len() {
                return Err(mismatched_calls_error());
            }
            for (word, theirs) in words.iter_mut().zip(bytemuck::pod_collect_to_vec::<u8, i64>(&bytes)) {
                *word = if how == Combination::Sum { *word + theirs } else { theirs.max(*word) };
            }
        }
        Ok(())
    }
}
