//! Downloads one file to a temporary name, from which a dropped connection or a killed run is resumed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use derive_more::From;
use sha2::{Digest, Sha256};
use ureq::http::StatusCode;

use super::headers::{Version, content_range, get_validator, retry_after};
use super::http;
use super::log::{Event, Log};
use super::manifest::Resource;
use crate::error::IoContext;
use crate::{Error, Result, disk};

/// A download fails after this many consecutive attempts without progress. A stall counts twice.
const MAX_ATTEMPTS: u32 = 5;
/// This doubles with each such attempt.
const INITIAL_BACKOFF: Duration = Duration::from_millis(200);
/// The upper limit for any delay, a server's `Retry-After` included.
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// Where a server gives no way to tell versions of a file apart, this much is fetched again and compared.
const OVERLAP_BYTES: u64 = 4096;

/// Why an attempt ended early.
#[derive(From)]
enum DownloadError {
    /// A retry would not help.
    #[from]
    Fatal(Error),
    /// A retry may succeed, after this delay.
    Transient(String, Duration),
    Stalled,
    /// What was kept is not the start of what the server has now.
    Changed,
}

type AttemptResult<T> = Result<T, DownloadError>;

pub struct Download<'a> {
    pub resource: &'a Resource,
    /// The temporary file, whose directory exists.
    pub partial: &'a Path,
    pub timeout: Duration,
    pub log: &'a Log<'a>,
}

/// Returns the file stem of the temporary files of `resource`.
pub fn get_partial_stem(resource: &Resource) -> String {
    hex::encode(Sha256::digest(format!("{}\n{}", resource.name, resource.url)))
}

impl Download<'_> {
    fn version_file(&self) -> PathBuf {
        self.partial.with_extension("version")
    }

    fn count_partial_bytes(&self) -> u64 {
        self.partial.metadata().map_or(0, |metadata| metadata.len())
    }

    fn discard(&self) {
        for path in [&self.version_file(), self.partial] {
            // It may not have been made yet.
            let _ = fs::remove_file(path);
        }
    }

    fn failure(&self, reason: impl ToString) -> Error {
        Error::Download { url: self.resource.url.clone(), reason: reason.to_string() }
    }

    /// Completes the temporary file, and returns its SHA-256.
    pub fn run(&self) -> Result<String> {
        let agent = http::agent(&self.resource.url, self.timeout);
        let (mut failed_attempts, mut max_bytes_received) = (0, 0);
        loop {
            let (reason, weight, min_delay) = match self.attempt(&agent) {
                Ok(sha256) => {
                    fs::remove_file(self.version_file()).io_context("remove", &self.version_file())?;
                    return Ok(sha256);
                }
                Err(DownloadError::Fatal(error)) => return Err(error),
                Err(DownloadError::Transient(reason, delay)) => (reason, 1, delay),
                Err(DownloadError::Stalled) => {
                    (format!("the server stalled for {:?}", self.timeout), 2, Duration::ZERO)
                }
                Err(DownloadError::Changed) => {
                    self.discard();
                    ("the part that had arrived does not fit the rest".into(), 1, Duration::ZERO)
                }
            };
            let bytes_received = self.count_partial_bytes();
            failed_attempts = if bytes_received > max_bytes_received { 0 } else { failed_attempts + weight };
            max_bytes_received = max_bytes_received.max(bytes_received);
            if failed_attempts >= MAX_ATTEMPTS {
                return Err(self.failure(reason));
            }
            self.log.note(&format!("{}: {reason}; trying again", self.resource.name));
            let backoff = INITIAL_BACKOFF * (1 << failed_attempts) / 2;
            std::thread::sleep(backoff.max(min_delay).min(MAX_BACKOFF));
        }
    }

    fn attempt(&self, agent: &ureq::Agent) -> AttemptResult<String> {
        let saved =
            fs::read(self.version_file()).ok().and_then(|text| serde_json::from_slice::<Version>(&text).ok());
        let partial_bytes = if saved.is_some() { self.count_partial_bytes() } else { 0 };
        let validator = saved.as_ref().and_then(|saved| saved.validator.as_ref());
        let is_verifiable = validator.is_some() || self.resource.sha256.is_some();
        let overlap = if is_verifiable { 0 } else { OVERLAP_BYTES.min(partial_bytes / 2) };

        let mut request = agent.get(&self.resource.url);
        if partial_bytes > 0 {
            request = request.header("Range", format!("bytes={}-", partial_bytes - overlap));
            if let Some(validator) = validator {
                request = request.header("If-Range", validator);
            }
        }
        let (head, body) = request.call().map_err(|error| self.classify_error(error))?.into_parts();
        let (start, bytes) = match head.status {
            StatusCode::OK => (0, body.content_length()),
            StatusCode::PARTIAL_CONTENT => content_range(&head.headers).ok_or(DownloadError::Changed)?,
            StatusCode::RANGE_NOT_SATISFIABLE if partial_bytes > 0 => return Err(DownloadError::Changed),
            status => {
                let reason = format!("the server answered {status}");
                return Err(match status.as_u16() {
                    408 | 429 | 500..600 => DownloadError::Transient(reason, retry_after(&head.headers)),
                    _ => self.failure(reason).into(),
                });
            }
        };
        let version = Version { validator: get_validator(&head.headers), bytes };
        let mut body = body.into_reader();
        let mut file = match start {
            0 => self.create_partial(&version)?,
            _ if start <= partial_bytes && saved.is_some_and(|saved| saved.is_continued_by(&version)) => {
                self.verify_overlap(&mut body, start..partial_bytes)?
            }
            _ => return Err(DownloadError::Changed),
        };
        self.receive(&mut body, &mut file, bytes)?;

        let sha256 = disk::sha256(self.partial)?;
        match &self.resource.sha256 {
            Some(expected) if *expected != sha256 && start > 0 => Err(DownloadError::Changed),
            Some(expected) if *expected != sha256 => {
                self.discard();
                let reason = format!("its sha256 is {sha256}, and the manifest's hash is {expected}");
                Err(self.failure(reason).into())
            }
            _ => Ok(sha256),
        }
    }

    fn create_partial(&self, version: &Version) -> Result<File> {
        let file = File::create(self.partial).io_context("create", self.partial)?;
        disk::write(&self.version_file(), &serde_json::to_string(version).expect("it is plain data"))?;
        Ok(file)
    }

    /// Checks that the body begins with the end of what was kept, and returns the file to append the rest to.
    fn verify_overlap(&self, body: &mut impl Read, overlap: Range<u64>) -> AttemptResult<File> {
        let bytes = overlap.end - overlap.start;
        if bytes > OVERLAP_BYTES {
            return Err(DownloadError::Changed);
        }
        let (mut local, mut remote) = (Vec::new(), vec![0; bytes as usize]);
        body.read_exact(&mut remote).map_err(|error| self.classify_error(error.into()))?;
        let mut open = || {
            let mut file = File::options().read(true).write(true).open(self.partial)?;
            file.seek(SeekFrom::Start(overlap.start))?;
            file.read_to_end(&mut local).map(|_| file)
        };
        let file = open().io_context("read", self.partial)?;
        if local == remote { Ok(file) } else { Err(DownloadError::Changed) }
    }

    fn receive(&self, body: &mut impl Read, file: &mut File, total: Option<u64>) -> AttemptResult<()> {
        let (mut buffer, mut done) = (vec![0; 1 << 17], self.count_partial_bytes());
        loop {
            let count = body.read(&mut buffer).map_err(|error| self.classify_error(error.into()))?;
            if count == 0 {
                break;
            }
            file.write_all(&buffer[..count]).io_context("write", self.partial)?;
            done += count as u64;
            self.log.emit(Event::Progress { name: &self.resource.name, done, total });
        }
        match total {
            Some(total) if done < total => {
                Err(DownloadError::Transient(format!("only {done} of {total} bytes came"), Duration::ZERO))
            }
            Some(total) if done > total => Err(DownloadError::Changed),
            _ => Ok(()),
        }
    }

    fn classify_error(&self, error: ureq::Error) -> DownloadError {
        use ureq::Error::*;
        match error {
            Timeout(_) => DownloadError::Stalled,
            // That is how a certificate is rejected.
            Io(cause) if cause.kind() == io::ErrorKind::InvalidData => self.failure(cause).into(),
            Io(cause) => DownloadError::Transient(format!("the connection failed: {cause}"), Duration::ZERO),
            Protocol(_) | ConnectionFailed | HostNotFound => {
                DownloadError::Transient(error.to_string(), Duration::ZERO)
            }
            _ => self.failure(error).into(),
        }
    }
}
