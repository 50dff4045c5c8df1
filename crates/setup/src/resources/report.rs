//! The outcome of a run, file by file.

use std::fmt;

use derive_more::Display;

/// What became of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[display("{}", format!("{self:?}").to_lowercase())]
#[non_exhaustive]
pub enum Outcome {
    /// It was fetched.
    Downloaded,
    /// Vela made it.
    Compiled,
    /// It was up to date.
    Skipped,
    /// Cleaning removed it.
    Removed,
    /// It is stale or unwanted, and was left all the same.
    Kept,
    /// It could not be brought up to date. Whatever had its name is still there.
    Failed,
}

/// A file, and what became of it.
#[derive(Debug, Clone, Display)]
#[display("{outcome:10}  {name} ({reason})")]
#[non_exhaustive]
pub struct Item {
    /// Its path within the directory, with `/` between the parts.
    pub name: String,
    /// What became of it.
    pub outcome: Outcome,
    /// Why.
    pub reason: String,
}

/// Every file that a run looked at.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// What was cleaned, then the downloads and the compiled models in the manifest's order.
    pub items: Vec<Item>,
}

impl Report {
    /// Returns the files with this outcome.
    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.outcome == outcome)
    }

    /// Returns how many files had this outcome.
    pub fn count(&self, outcome: Outcome) -> usize {
        self.with(outcome).count()
    }

    /// Returns the counts, on one line.
    pub fn summary(&self) -> String {
        use Outcome::*;
        let counts = [Downloaded, Compiled, Skipped, Removed, Kept, Failed].map(|it| (self.count(it), it));
        let counts =
            Vec::from_iter(counts.iter().filter(|it| it.0 > 0).map(|(count, it)| format!("{count} {it}")));
        if counts.is_empty() { "there are no files to set up".into() } else { counts.join(", ") }
    }

    /// Returns the failures, a line for each.
    pub(crate) fn failures(&self) -> String {
        self.with(Outcome::Failed).map(|item| format!("\n  {}: {}", item.name, item.reason)).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.items.iter().try_for_each(|item| writeln!(formatter, "{item}"))?;
        formatter.write_str(&self.summary())
    }
}
