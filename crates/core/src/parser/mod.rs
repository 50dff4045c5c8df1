//! The kernel language as text: tokens, then a syntax tree, then calls of the builder.

mod builtins;
mod expressions;
mod grammar;
mod lexer;
mod lower;
mod scope;
mod suggestions;
mod syntax;
mod tokens;
mod values;

use crate::{Diagnostic, Error, FloatMode, Number, Program, Result, limits};

/// Enough for the deepest nesting that the limits allow, whatever stack the caller has.
const STACK_BYTES: usize = 32 << 20;

/// Returns whether a program can declare `name`.
pub(crate) fn is_valid_name(name: &str) -> bool {
    tokens::Tokens::new(name).and_then(|mut tokens| tokens.parse_name()).is_ok_and(|found| found.text == name)
}

impl Program {
    /// Reads a program in the kernel language.
    pub fn parse(source: &str) -> Result<Self> {
        Self::parse_with(source, &[])
    }

    /// Reads a program, giving other values to some of its `const`s.
    pub fn parse_with(source: &str, consts: &[(&str, Number)]) -> Result<Self> {
        if source.len() > limits::SOURCE_BYTES {
            let message = "the program is past the limit of 1 MiB of source";
            return Err(Diagnostic::new(message, "move data out of the text, into a `table`").into());
        }
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        std::thread::scope(|scope| {
            let work = || {
                // A new thread may inherit the caller's floating-point mode.
                let _mode = FloatMode::enter(false);
                lower::lower(source, &grammar::parse(source)?, consts)
            };
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let thread =
                thread.map_err(|error| Error::OutOfMemory(format!("cannot start the parser: {error}")))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
