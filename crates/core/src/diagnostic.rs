//! What is wrong with a program, where, and how to fix it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// How many characters of a long line are shown on each side of the caret.
const CONTEXT: usize = 80;

/// An error in a program. It prints with the source line and a caret when it came from text or a trace.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostic {
    message: String,
    help: String,
    location: Option<Box<Location>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Location {
    file: Option<Arc<str>>,
    line: usize,
    column: usize,
    excerpt: String,
    /// The marked characters of the excerpt.
    marked: Range<usize>,
}

/// A part of one line of source code in another language. Cloning is cheap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceSpan {
    file: Arc<str>,
    line: u32,
    text: Arc<str>,
    bytes: Range<usize>,
}

impl SourceSpan {
    /// Creates the span of `bytes` within `text`, which is that `line` of `file`, or empty if it is unknown.
    pub fn new(file: &str, line: u32, text: &str, bytes: Range<usize>) -> Self {
        let bytes = text.floor_char_boundary(bytes.start)..text.floor_char_boundary(bytes.end);
        Self { file: file.into(), line, text: text.into(), bytes }
    }

    pub(crate) fn file(&self) -> &str {
        &self.file
    }

    pub(crate) fn line(&self) -> u32 {
        self.line
    }
}

impl Diagnostic {
    /// Creates an error with no location, from a `message` on what is wrong and `help` on how to fix it.
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), location: None }
    }

    /// Points at the bytes `span` of `source`, which start on `line`, unless a location is known already.
    pub(crate) fn at(mut self, source: &str, span: Range<usize>, line: u32) -> Self {
        if self.location.is_some() {
            return self;
        }
        let (before, rest) = source.split_at(span.start);
        let head = &before[before.rfind(['\n', '\r']).map_or(0, |newline| newline + 1)..];
        let tail = rest.split(['\n', '\r']).next().unwrap_or(rest);
        let column = head.chars().count();
        let shown = column.min(CONTEXT);
        let excerpt = head.chars().skip(column - shown).chain(tail.chars().take(CONTEXT));
        let width = tail[..span.len().min(tail.len())].chars().count().clamp(1, CONTEXT);
        self.location = Some(Box::new(Location {
            file: None,
            line: line as usize,
            column: column + 1,
            excerpt: excerpt.map(|c| if c.is_control() { ' ' } else { c }).collect(),
            marked: shown..shown + width,
        }));
        self
    }

    /// Points at `span`, in place of any earlier location.
    #[must_use]
    pub fn at_span(self, span: &SourceSpan) -> Self {
        let mut located = Self { location: None, ..self }.at(&span.text, span.bytes.clone(), span.line);
        located.location.iter_mut().for_each(|location| location.file = Some(span.file.clone()));
        located
    }

    /// Replaces the advice with `help`, for a front end whose syntax differs from the language's.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Adds to the message where the error was reached from.
    pub(crate) fn with_context(mut self, context: &str) -> Self {
        self.message = format!("{} ({context})", self.message);
        self
    }

    /// Returns what is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Returns how to fix it.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// Returns the line and column, counted from 1, for a program that came from text or a trace.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.location.as_ref().map(|location| (location.line, location.column))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(location) = &self.location else {
            return write!(f, "{}\nhelp: {}", self.message, self.help);
        };
        let Location { file, line, column, excerpt, marked } = &**location;
        if let Some(file) = file {
            write!(f, "{file}, ")?;
            if excerpt.is_empty() {
                return write!(f, "line {line}: {}\nhelp: {}", self.message, self.help);
            }
        }
        let gutter = " ".repeat(line.to_string().len());
        writeln!(f, "line {line}, column {column}: {}", self.message)?;
        writeln!(f, " {line} | {excerpt}")?;
        writeln!(f, " {gutter} | {}{}", " ".repeat(marked.start), "^".repeat(marked.len()))?;
        write!(f, "help: {}", self.help)
    }
}

/// Returns a [`Diagnostic`] with the formatted `message` and `help` unless `condition` holds.
macro_rules! ensure {
    ($condition:expr, $message:literal, $help:expr) => {
        if !$condition {
            return Err($crate::Diagnostic::new(format!($message), $help));
        }
    };
}
pub(crate) use ensure;

/// Returns the candidate that `name` is most likely a misspelling of.
pub(crate) fn find_nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let close =
        candidates.into_iter().filter(|other| other.len().abs_diff(name.len()) <= 2 && name.len() < 64);
    let (distance, best) = close.map(|other| (strsim::damerau_levenshtein(name, other), other)).min()?;
    (distance <= name.len().div_ceil(3) && distance < name.len()).then_some(best)
}
