//! The table through which providers share the host's logging, directories and thread budget.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use tracing::Level;
use tracing::level_filters::LevelFilter;

use crate::{Error, Result, abi};

const MAX_THREADS: u32 = 4096;

/// Returns `variable` if it is set, else `halogrid` in the platform's directory for such files.
fn directory(variable: &str, platform: Option<PathBuf>) -> Option<PathBuf> {
    let chosen = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    chosen.or(platform.map(|base| base.join("halogrid")))
}

/// Returns where runtimes and the user's own plugins are installed: `HALOGRID_HOME`, or the platform's data directory.
pub fn home() -> Option<PathBuf> {
    directory("HALOGRID_HOME", dirs::data_local_dir())
}

pub(crate) fn cache_dir() -> Option<PathBuf> {
    directory("HALOGRID_CACHE_DIR", dirs::cache_dir())
}

static DEFAULT_THREADS: OnceLock<NonZero<usize>> = OnceLock::new();

/// Sets how many threads compute where `HALOGRID_THREADS` does not say, instead of one for each core.
/// Only the first call counts, and only if no provider has been used yet.
pub fn set_default_threads(threads: NonZero<usize>) {
    DEFAULT_THREADS.get_or_init(|| threads);
}

fn threads() -> Result<u32> {
    let Some(text) = std::env::var_os("HALOGRID_THREADS").filter(|text| !text.is_empty()) else {
        let count = DEFAULT_THREADS.get().copied().or_else(|| std::thread::available_parallelism().ok());
        return Ok(count.map_or(1, |count| count.get().min(MAX_THREADS as usize) as u32));
    };
    let count = text.to_str().and_then(|text| text.trim().parse().ok());
    count.filter(|count| (1..=MAX_THREADS).contains(count)).ok_or_else(|| {
        Error::Argument(format!(
            "HALOGRID_THREADS is {text:?}; give a count from 1 to {MAX_THREADS}, or unset it"
        ))
    })
}

extern "C" fn log_enabled(level: u32) -> bool {
    let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
    levels[level.clamp(1, 5) as usize - 1] <= LevelFilter::current()
}

unsafe extern "C" fn log(level: u32, target: abi::Text, message: abi::Text) {
    // SAFETY: the provider lends both texts for this call.
    let (from, message) = unsafe { (target.to_string(), message.to_string()) };
    match level {
        ..=1 => tracing::error!(target: "halogrid_provider", from, "{message}"),
        2 => tracing::warn!(target: "halogrid_provider", from, "{message}"),
        3 => tracing::info!(target: "halogrid_provider", from, "{message}"),
        4 => tracing::debug!(target: "halogrid_provider", from, "{message}"),
        5.. => tracing::trace!(target: "halogrid_provider", from, "{message}"),
    }
}

unsafe extern "C" fn resolve_shared_value(key: abi::Text, proposal: abi::Text, answer: *const abi::Sink) {
    static VALUES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
    // SAFETY: the provider lends both texts and the sink for this call.
    unsafe {
        let mut values = VALUES.lock();
        let value = values.entry(key.to_string()).or_default();
        if value.is_empty() {
            *value = proposal.to_string();
        }
        ((*answer).write)((*answer).context, abi::Text::new(value));
    }
}

/// Returns the one host table. The environment is read when it is first needed.
pub(crate) fn host() -> Result<&'static abi::Host> {
    static HOST: LazyLock<Result<abi::Host>> = LazyLock::new(|| {
        let text = |path: Option<PathBuf>| {
            let path = path.and_then(|path| path.into_os_string().into_string().ok());
            abi::Text::new(path.unwrap_or_default().leak())
        };
        Ok(abi::Host {
            size: size_of::<abi::Host>(),
            log_enabled,
            log,
            threads: threads()?,
            home: text(home()),
            cache_dir: text(cache_dir()),
            settle: Some(resolve_shared_value),
        })
    });
    HOST.as_ref().map_err(Clone::clone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_proposal_for_each_key_wins() {
        let ask = |(key, proposal)| {
            // SAFETY: the texts and the sink outlive the call.
            abi::Sink::collect(|answer| unsafe {
                resolve_shared_value(abi::Text::new(key), abi::Text::new(proposal), answer)
            })
            .1
        };
        let proposals = [("a", ""), ("a", "one"), ("a", "two"), ("b", "two"), ("a", "")];
        assert_eq!(proposals.map(ask), ["", "one", "one", "two", "one"]);
    }
}
