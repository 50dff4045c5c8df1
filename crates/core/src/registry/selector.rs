//! How a user names a device.

use std::fmt;
use std::str::FromStr;

use super::Listed;
use crate::{DeviceKind, Error, Result};

/// Names one device, or several of which the best is taken.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Selector {
    /// `best`: any device.
    #[default]
    Best,
    /// `discrete:N`, `integrated:N`, `virtual:N`, or `cpu` for the first CPU: the Nth physical device of a
    /// kind, or if there is none, the Nth of kind *other*.
    Kind(DeviceKind, usize),
    /// `PROVIDER` or `PROVIDER:N`.
    Provider(String, Option<usize>),
    /// `name:TEXT`: a device whose name holds the text, in either case.
    Name(String),
}

/// Returns the kind that a word selects when an index may follow. `cpu:N` names the provider instead.
fn parse_indexed_kind(word: &str) -> Option<DeviceKind> {
    DeviceKind::ALL.into_iter().find(|&kind| kind != DeviceKind::Cpu && kind.name() == word)
}

/// Returns whether a selector would take `word` as the name of a provider.
pub(crate) fn names_provider(word: &str) -> bool {
    let plain = word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
    plain && !matches!(word, "" | "best" | "name") && parse_indexed_kind(word).is_none()
}

impl Selector {
    /// Returns the ranked devices that it names.
    pub(super) fn filter(&self, ranked: &[Listed]) -> Vec<Listed> {
        let nth_device = |kind, index: usize| {
            let is_candidate = |device: &&Listed| device.info.kind == kind && device.same_as.is_none();
            ranked.iter().filter(is_candidate).nth(index).map(Listed::id)
        };
        let matches = |device: &&Listed| match self {
            Self::Best => true,
            Self::Kind(kind, index) => nth_device(*kind, *index)
                .or_else(|| nth_device(DeviceKind::Other, *index))
                .is_some_and(|physical_id| device.physical_id() == physical_id),
            Self::Provider(name, index) => {
                device.provider == *name && index.is_none_or(|index| index == device.index)
            }
            Self::Name(text) => device.info.name.to_lowercase().contains(&text.to_lowercase()),
        };
        ranked.iter().filter(matches).cloned().collect()
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || {
            Error::Argument(format!(
                "`{text}` is not a device selector; write best, discrete:N, integrated:N, virtual:N, cpu, \
                 PROVIDER, PROVIDER:N or name:TEXT"
            ))
        };
        let (word, rest) = text.split_once(':').map_or((text, None), |(word, rest)| (word, Some(rest)));
        let word = word.to_ascii_lowercase();
        let index = || rest.map(str::parse).transpose().map_err(|_| invalid());
        match (&*word, rest, parse_indexed_kind(&word)) {
            ("best", None, _) => Ok(Self::Best),
            ("cpu", None, _) => Ok(Self::Kind(DeviceKind::Cpu, 0)),
            ("name", Some(name), _) if !name.is_empty() => Ok(Self::Name(name.into())),
            (_, _, Some(kind)) => Ok(Self::Kind(kind, index()?.unwrap_or(0))),
            _ if names_provider(&word) => Ok(Self::Provider(word.clone(), index()?)),
            _ => Err(invalid()),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Best => f.write_str("best"),
            Self::Kind(DeviceKind::Cpu, 0) => f.write_str("cpu"),
            Self::Kind(kind, index) => write!(f, "{kind}:{index}"),
            Self::Provider(name, None) => f.write_str(name),
            Self::Provider(name, Some(index)) => write!(f, "{name}:{index}"),
            Self::Name(text) => write!(f, "name:{text}"),
        }
    }
}
