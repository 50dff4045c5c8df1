//! What the headers of a response say about the file, and about when to ask again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use ureq::http::HeaderMap;

/// What a server says of the whole file. Pieces are joined only if it says the same of each.
#[derive(Serialize, Deserialize)]
pub struct Version {
    pub validator: Option<String>,
    pub bytes: Option<u64>,
}

impl Version {
    /// Returns whether `later` is the same version. A server that has checked `If-Range` need not repeat the validator.
    pub fn is_continued_by(&self, later: &Self) -> bool {
        (later.validator.is_none() || later.validator == self.validator)
            && (self.bytes.is_none() || later.bytes == self.bytes)
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Returns the strong tag or the date in `headers`. A weak tag cannot be used in `If-Range`.
pub fn get_validator(headers: &HeaderMap) -> Option<String> {
    let tag = header(headers, "ETag").filter(|tag| !tag.starts_with("W/"));
    tag.or(header(headers, "Last-Modified")).map(Into::into)
}

/// Returns the first byte and the whole size, from `bytes FIRST-LAST/SIZE`.
pub fn content_range(headers: &HeaderMap) -> Option<(u64, Option<u64>)> {
    let (range, size) = header(headers, "Content-Range")?.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, Some(size.parse().ok()?)))
}

/// Returns how long the server asks to be left alone, if it gives that in seconds.
pub fn retry_after(headers: &HeaderMap) -> Duration {
    Duration::from_secs(header(headers, "Retry-After").and_then(|seconds| seconds.parse().ok()).unwrap_or(0))
}
