//! Switches that trade speed against reproducibility and precision.

use std::cell::Cell;

use parking_lot::Mutex;

/// Settings that a program takes when it is compiled, and keeps.
///
/// ```
/// use halogrid_core::Flags;
///
/// Flags::scope(|flags| flags.deterministic = true, || assert!(Flags::current().deterministic));
/// assert!(!Flags::current().deterministic);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Flags {
    /// Use vendors' DNN libraries for models. On by default.
    pub enabled: bool,
    /// Tune by timing candidates instead of by rule. Off by default.
    pub benchmark: bool,
    /// How many candidates `benchmark` may time; 0 means all. 10 by default.
    pub benchmark_limit: u32,
    /// Give the same bits on every device and thread count. Off by default.
    pub deterministic: bool,
    /// Let models compute `f32` in TensorFloat-32. Off by default.
    pub allow_tf32: bool,
    /// Let models compute `f32` in `f16`. Off by default.
    pub allow_f16: bool,
}

static GLOBAL: Mutex<Flags> = Mutex::new(Flags::DEFAULT);

thread_local! {
    static SCOPED: Cell<Option<Flags>> = const { Cell::new(None) };
}

impl Flags {
    const DEFAULT: Self = Self {
        enabled: true,
        benchmark: false,
        benchmark_limit: 10,
        deterministic: false,
        allow_tf32: false,
        allow_f16: false,
    };

    /// Returns the flags of this thread's innermost scope, or else the global ones.
    pub fn current() -> Self {
        SCOPED.get().unwrap_or_else(|| *GLOBAL.lock())
    }

    /// Changes some flags and returns the old values. Inside a scope the change ends with the
    /// scope; elsewhere it is global.
    pub fn set(change: impl FnOnce(&mut Self)) -> Self {
        if let Some(old) = SCOPED.get() {
            SCOPED.set(Some(old.with(change)));
            return old;
        }
        let mut global = GLOBAL.lock();
        let old = *global;
        *global = old.with(change);
        old
    }

    /// Runs `body` with some flags changed on this thread alone. They are restored when it returns
    /// or panics.
    pub fn scope<R>(change: impl FnOnce(&mut Self), body: impl FnOnce() -> R) -> R {
        let previous = SCOPED.replace(Some(Self::current().with(change)));
        let _restore = std::mem::DropGuard::new(previous, |previous| SCOPED.set(previous));
        body()
    }

    /// Returns a copy with some flags changed.
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}

impl Default for Flags {
    fn default() -> Self {
        Self::DEFAULT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_is_restored_after_a_panic_and_unseen_by_other_threads() {
        let outcome = std::panic::catch_unwind(|| {
            Flags::scope(
                |flags| flags.allow_f16 = true,
                || std::panic::panic_any(std::thread::spawn(Flags::current).join().unwrap().allow_f16),
            )
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&false));
        assert!(!Flags::current().allow_f16);
    }

    #[test]
    fn setting_one_flag_leaves_the_others_and_returns_the_old_values() {
        Flags::scope(
            |flags| flags.benchmark = true,
            || {
                let old = Flags::set(|flags| flags.benchmark_limit = 3);
                assert_eq!((old.benchmark, old.benchmark_limit), (true, 10));
                assert_eq!(Flags::current(), old.with(|flags| flags.benchmark_limit = 3));
            },
        );
        assert_eq!(Flags::current().benchmark_limit, 10);
    }

    #[test]
    fn a_global_change_reaches_other_threads() {
        let old = Flags::set(|flags| flags.enabled = false);
        assert!(!std::thread::spawn(Flags::current).join().unwrap().enabled);
        Flags::set(|flags| *flags = old);
    }
}
