//! Reports a run's events to the caller and to the log file.

use std::fs::File;
use std::io::Write;
use std::time::SystemTime;

use derive_more::Display;

use super::layout::{LOG, Layout};
use super::report::Item;
use crate::Result;
use crate::error::IoContext;

/// A step of a run. Names are paths within the directory.
#[derive(Debug, Clone, Copy, Display)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Another run has the directory, and this one waits for it.
    #[display("waiting for another run in this directory to end")]
    Waiting,
    /// Something that the user should know, such as why a download is tried again.
    Note(&'a str),
    /// The work on a file begins.
    #[display("getting {_0}")]
    Started(&'a str),
    /// More of a download has arrived.
    #[display("{name}: {done} bytes")]
    Progress {
        /// The file.
        name: &'a str,
        /// Its bytes so far.
        done: u64,
        /// Its size, if the server says.
        total: Option<u64>,
    },
    /// A file is dealt with.
    Finished(&'a Item),
}

pub(super) struct Log<'a> {
    file: File,
    observe: &'a (dyn Fn(Event) + Sync),
}

impl<'a> Log<'a> {
    pub fn open(layout: &Layout, observe: &'a (dyn Fn(Event) + Sync)) -> Result<Self> {
        let path = layout.0.join(LOG);
        let file = File::options().create(true).append(true).open(&path).io_context("write", &path)?;
        let log = Self { file, observe };
        log.write(concat!("halogrid setup ", env!("CARGO_PKG_VERSION")));
        Ok(log)
    }

    /// Writes `text` to the file alone.
    pub fn write(&self, text: &str) {
        let entry = format!("{} {}\n", humantime::format_rfc3339_seconds(SystemTime::now()), text.trim_end());
        // A full disk will fail the files themselves, with a better message.
        let _ = (&self.file).write_all(entry.as_bytes());
    }

    pub fn emit(&self, event: Event) {
        if !matches!(event, Event::Progress { .. }) {
            self.write(&event.to_string());
        }
        (self.observe)(event);
    }

    pub fn note(&self, text: &str) {
        self.emit(Event::Note(text));
    }
}
