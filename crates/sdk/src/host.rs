//! What the host provides: its thread budget, its directories and its log.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use halogrid_core::abi;
use tracing::field::Field;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber, span};

/// The settings of the process that loaded the provider.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Host {
    /// The maximum number of threads that may compute at once.
    pub threads: usize,
    /// The directory of installed runtimes.
    pub home: Option<PathBuf>,
    /// The directory for compiled kernels. It may not exist yet.
    pub cache_dir: Option<PathBuf>,
}

impl Host {
    /// Registers the `host` that calls an entry, and returns its settings. The first is kept for the life of the process.
    ///
    /// # Safety
    /// The table must be a host's.
    pub(crate) unsafe fn register(host: *const abi::Host) -> Self {
        // SAFETY: guaranteed by the caller.
        HOST.get_or_init(|| unsafe { abi::read(host) });
        Self::current()
    }

    pub(crate) fn current() -> Self {
        let host = HOST.get().expect("a host lists before it opens");
        let path = |text: abi::Text| {
            // SAFETY: a host's texts live as long as the process.
            Some(unsafe { text.to_string() }).filter(|text| !text.is_empty()).map(PathBuf::from)
        };
        Self { threads: host.threads as usize, home: path(host.home), cache_dir: path(host.cache_dir) }
    }

    /// Returns the path that all providers of the process use for `key`. The first to propose calls `choose`.
    pub fn resolve_shared_path<E>(
        &self,
        key: &str,
        choose: impl FnOnce() -> Result<PathBuf, E>,
    ) -> Result<PathBuf, E> {
        let propose = |proposal: &str| {
            let (settle, key, proposal) =
                (HOST.get()?.settle?, abi::Text::new(key), abi::Text::new(proposal));
            // SAFETY: any thread may call the host's entries, and both texts outlive the call.
            let ((), value) = abi::Sink::collect(|value| unsafe { settle(key, proposal, value) });
            (!value.is_empty()).then(|| value.into())
        };
        propose("").map_or_else(|| choose().map(|path| path.to_str().and_then(propose).unwrap_or(path)), Ok)
    }
}

/// The first host that listed a provider of this library.
pub(crate) static HOST: OnceLock<abi::Host> = OnceLock::new();

/// Sends this library's events to the host. Only a plugin may install it: a provider that is linked
/// in shares the host's subscriber already.
pub(crate) struct Forward;

fn to_level_code(level: Level) -> u32 {
    [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG].iter().take_while(|&&other| other != level).count()
        as u32
        + 1
}

impl Subscriber for Forward {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        // The host can change its level at any time.
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // SAFETY: any thread may call the host's entries.
        metadata.is_event()
            && HOST.get().is_some_and(|host| unsafe { (host.log_enabled)(to_level_code(*metadata.level())) })
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            let _ = if field.name() == "message" {
                write!(text, "{value:?} ")
            } else {
                write!(text, "{field}={value:?} ")
            };
        });
        let (metadata, message) = (event.metadata(), abi::Text::new(text.trim_end()));
        if let Some(host) = HOST.get() {
            // SAFETY: as in `enabled`, and both texts outlive the call.
            unsafe {
                (host.log)(to_level_code(*metadata.level()), abi::Text::new(metadata.target()), message)
            }
        }
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
