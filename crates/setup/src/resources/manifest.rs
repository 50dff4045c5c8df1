//! The manifest format of Arm's ML Embedded Evaluation Kit, with an optional `sha256` for each file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{http, layout};
use crate::error::IoContext;
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(expecting = "a use case, with `name`, `url_prefix` and `resources`")]
struct UseCaseText {
    name: String,
    url_prefix: Option<Vec<String>>,
    resources: Vec<ResourceText>,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a resource, with `name` and `url`")]
struct ResourceText {
    name: String,
    url: String,
    sub_folder: Option<String>,
    sha256: Option<String>,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

/// A file to download.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Resource {
    pub use_case: String,
    /// Its path within the directory.
    pub name: String,
    pub url: String,
    pub sha256: Option<String>,
}

/// A manifest whose every name stays within the directory, and whose every address is complete.
#[derive(Debug, Clone)]
pub struct Manifest {
    pub(super) path: PathBuf,
    pub(super) resources: Vec<Resource>,
    use_cases: Vec<String>,
    pub(super) unknown_fields: BTreeSet<String>,
}

impl Manifest {
    /// Reads and checks a file, which is UTF-8 unless a byte order mark says otherwise.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).io_context("read", path)?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(Error::invalid(path, "it is not UTF-8 text; save it as that"));
        }
        let use_cases: Vec<UseCaseText> = serde_json::from_str(&text).map_err(|cause| {
            Error::invalid(path, format!("it cannot be read as a JSON list of use cases: {cause}"))
        })?;

        let (mut resources, mut unknown_fields) = (Vec::new(), BTreeSet::new());
        for use_case in &use_cases {
            unknown_fields.extend(use_case.unknown.keys().cloned());
            for resource in &use_case.resources {
                unknown_fields.extend(resource.unknown.keys().cloned());
                let context = format!("resource {:?} of {:?}", resource.name, use_case.name);
                let invalid = |reason| Error::invalid(path, format!("{context}: {reason}"));
                resources.push(resource.check(use_case).map_err(invalid)?);
            }
        }
        let use_cases = use_cases.into_iter().map(|use_case| use_case.name).collect();
        Ok(Self { path: path.into(), resources, use_cases, unknown_fields })
    }

    /// Returns the names of its use cases, in order.
    pub fn use_cases(&self) -> &[String] {
        &self.use_cases
    }
}

impl ResourceText {
    fn check(&self, use_case: &UseCaseText) -> Result<Resource, String> {
        let (top, file) = (layout::name(&use_case.name)?, layout::name(&self.name)?);
        let directory = layout::name(self.sub_folder.as_deref().unwrap_or_default())?;
        if top.is_empty() || file.is_empty() {
            return Err("a use case and a resource must each have a name".into());
        }
        if layout::is_reserved(&top) {
            return Err(format!("the name {top:?} is reserved; give the use case another"));
        }
        let name =
            if directory.is_empty() { [top, file].join("/") } else { [top, directory, file].join("/") };

        let sha256 = self.sha256.as_ref().map(|digits| digits.trim().to_ascii_lowercase());
        let is_digest =
            |digits: &&String| digits.len() == 64 && digits.bytes().all(|it| it.is_ascii_hexdigit());
        if let Some(digits) = sha256.as_ref().filter(|digits| !is_digest(digits)) {
            return Err(format!("its sha256 is {digits:?}; give 64 hexadecimal digits, or leave it out"));
        }
        let url =
            http::address(&expand_prefixes(&self.url, use_case.url_prefix.as_deref().unwrap_or_default())?)?;
        Ok(Resource { use_case: use_case.name.clone(), name, url, sha256 })
    }
}

/// Replaces each `{url_prefix:N}`.
fn expand_prefixes(url: &str, prefixes: &[String]) -> Result<String, String> {
    let mut pieces = url.split("{url_prefix");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let numbered = piece.strip_prefix(':').and_then(|piece| piece.split_once('}'));
        let found = numbered
            .and_then(|(index, rest)| Some((prefixes.get(index.trim().parse::<usize>().ok()?)?, rest)));
        let Some((prefix, rest)) = found else {
            let count = prefixes.len();
            return Err(format!(
                "{url:?} needs {{url_prefix:N}} with N from 0, and url_prefix has {count} entries"
            ));
        };
        expanded.extend([prefix.trim(), rest]);
    }
    Ok(expanded)
}
