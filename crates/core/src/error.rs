//! The one error type of the library.

use crate::Diagnostic;

/// The result of a Halogrid operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Every message says what was asked, what was found and what to do.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program is not valid.
    #[error("{0}")]
    Program(Box<Diagnostic>),
    /// An argument does not fit: a shape, type, extent, name or selector.
    #[error("{0}")]
    Argument(String),
    /// No device matches the request.
    #[error("{0}")]
    NoDevice(String),
    /// The device cannot do this work.
    #[error("{0}")]
    Unsupported(String),
    /// The device has too little memory, even after its pool was emptied.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// The device has stopped working, and its arrays are gone.
    #[error("device lost: {0}")]
    DeviceLost(String),
    /// The provider or its driver failed.
    #[error("{0}")]
    Provider(String),
    /// A var became NaN, or `until` compared one.
    #[error("line {line}, step {step}: {cause}")]
    NotANumber {
        /// The line of the statement.
        line: u32,
        /// The value of `step` at the time.
        step: i64,
        /// What became NaN.
        cause: String,
    },
    /// A program that reads `step` was to run a step whose number does not fit in an `i32`.
    #[error(
        "`step` would overflow: the program reads it, and step {step} is outside the range of i32 \
         (-2147483648 to 2147483647); run fewer steps, start from a lower first step, or count steps in a `var` of type f64"
    )]
    StepOverflow {
        /// The number of the first such step.
        step: i64,
    },
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Program(Box::new(diagnostic))
    }
}

/// Returns [`Error::Argument`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Argument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Returns the index of `name` among the program's `names` of one `kind`. The error lists them.
pub(crate) fn find_name<'a>(
    kind: &str,
    names: impl Iterator<Item = &'a str> + Clone,
    name: &str,
) -> Result<usize> {
    names.clone().position(|other| other == name).ok_or_else(|| {
        let valid_names = match Vec::from_iter(names).as_slice() {
            [] => format!("it has no {kind}s"),
            names => format!("its {kind}s are: {}", names.join(", ")),
        };
        Error::Argument(format!("the program has no {kind} `{name}`; {valid_names}"))
    })
}
