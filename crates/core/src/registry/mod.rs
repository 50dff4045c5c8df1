//! Finds providers at run time, and lists their devices.

mod builder;
mod discovery;
mod entry;
pub mod probe;
mod probe_cache;
mod ranking;
mod selection;
mod selector;

pub use builder::RegistryBuilder;
use entry::{Entry, Lister};
pub use ranking::Listed;
pub use selection::{Choice, ModelChoice};
pub use selector::Selector;
pub(crate) use selector::names_provider;

use crate::Library;

/// The providers that were found. No driver is touched until its devices are asked for.
pub struct Registry {
    /// In order of precedence, with unique names.
    entries: Vec<Entry>,
    unusable: Vec<Unavailable>,
}

/// A plugin that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unavailable {
    /// Its path, or the name of a provider that is linked in.
    pub plugin: String,
    /// Why, and what to do about it.
    pub reason: String,
}

/// Everything that a registry has to offer.
#[derive(Debug, Clone)]
pub struct Survey {
    /// The devices, best first.
    pub devices: Vec<Listed>,
    /// The plugins that offer none.
    pub unavailable: Vec<Unavailable>,
}

impl Registry {
    /// Returns the name of each provider, and where it came from.
    pub fn providers(&self) -> Vec<(String, String)> {
        self.entries.iter().map(|entry| (entry.name.clone(), entry.label())).collect()
    }

    /// Returns the vendors' libraries that each provider uses, whether or not it has a device.
    pub fn libraries(&self) -> Vec<Library> {
        map_in_parallel(&self.entries, Entry::libraries).concat()
    }

    /// Returns the library called `name`, in either case, if a provider uses it.
    pub fn library(&self, name: &str) -> Option<Library> {
        self.libraries().into_iter().find(|library| library.name.eq_ignore_ascii_case(name))
    }

    /// Asks every provider for its devices, whatever an earlier process found.
    pub fn survey(&self) -> Survey {
        self.survey_of(&self.entries, Entry::list)
    }

    fn survey_of<'e>(&self, entries: impl IntoIterator<Item = &'e Entry>, list: Lister) -> Survey {
        let entries = Vec::from_iter(entries);
        let (mut devices, mut unavailable) = (Vec::new(), self.unusable.clone());
        for (entry, listed) in entries.iter().zip(map_in_parallel(&entries, |entry| list(entry))) {
            match listed {
                Ok(infos) => devices.extend(Listed::of(&entry.name, entry.priority, infos)),
                Err(reason) => unavailable.push(Unavailable { plugin: entry.label(), reason }),
            }
        }
        Survey { devices: ranking::rank(devices), unavailable }
    }
}

/// Applies `work` to every item at once, since each may wait long for a driver.
fn map_in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let work = &work;
    std::thread::scope(|scope| {
        let spawn = |item| std::thread::Builder::new().spawn_scoped(scope, move || work(item)).ok();
        // The first item runs on this thread, as does any whose thread cannot start.
        let threads = Vec::from_iter(std::iter::once(None).chain(items.iter().skip(1).map(spawn)));
        let finish = |(item, thread): (&T, Option<std::thread::ScopedJoinHandle<R>>)| match thread {
            Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => work(item),
        };
        items.iter().zip(threads).map(finish).collect()
    })
}
