//! Ends a job. A rank that fails cannot know whether the others fail in the same way or are waiting
//! for it, so it waits briefly at a barrier, and then aborts them.

use std::time::Duration;

use crate::Ranks;

const FAILURE_BARRIER_TIMEOUT: Duration = Duration::from_secs(1);

/// Why a rank failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// The status that the job is to exit with; not 0.
    pub code: u8,
    /// What went wrong.
    pub message: String,
}

/// Returns each distinct message once, with the first rank that has it unless all do.
fn format_report(messages: &[&str]) -> String {
    let is_new =
        |&(rank, message): &(usize, &&str)| !message.is_empty() && !messages[..rank].contains(message);
    let line = |(rank, message): (usize, &&str)| match messages.iter().all(|other| other == message) {
        true => format!("error: {message}\n"),
        false => format!("error: rank {rank}: {message}\n"),
    };
    messages.iter().enumerate().filter(is_new).map(line).collect()
}

impl Ranks {
    /// Waits for the other ranks to finish, and ends MPI. Failures are written to stderr, each once, and
    /// the result is the code of the first, or 0.
    ///
    /// A rank with a failure waits only for a second. Then it writes its own, and ends the whole job.
    pub fn finish(self, failure: Option<Failure>) -> u8 {
        let ranks = &self.shutdown_communicator;
        let timeout = if failure.is_some() { FAILURE_BARRIER_TIMEOUT } else { Duration::MAX };
        let Failure { code, message } = failure.unwrap_or(Failure { code: 0, message: String::new() });
        if !ranks.barrier(timeout) {
            eprintln!("error: rank {}: {message}", self.index());
            ranks.abort(code);
        }
        let (codes, messages) = (ranks.all_gather(&code.to_string()), ranks.all_gather(&message));
        if self.index() == 0 {
            eprint!("{}", format_report(&Vec::from_iter(messages.iter().map(String::as_str))));
        }
        // The launcher ends all ranks when the first exits with a failure, which must come after the report.
        ranks.barrier(Duration::MAX);
        ranks.finish();
        codes.iter().filter_map(|code| code.parse().ok()).find(|&code| code != 0).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_is_reported_once() {
        assert_eq!(format_report(&["", ""]), "");
        assert_eq!(format_report(&["a", "a"]), "error: a\n");
        assert_eq!(format_report(&["", "a", "a", "b"]), "error: rank 1: a\nerror: rank 3: b\n");
    }
}
