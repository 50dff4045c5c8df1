//! Files as the command line names them: `NAME=PATH`, `{step}`, and the format that an extension stands for.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap_lex::OsStrExt;

use super::staged::get_directory;
use crate::usage::usage_error;

const STEP: &str = "{step}";

/// A file, and the grids that are its channels. Only a NetCDF file may have no names.
#[derive(Clone)]
pub struct GridFile {
    pub names: Vec<String>,
    pub path: PathBuf,
    /// The `KEY` of an input's `FILE:KEY`: a variable, an array or a column.
    pub key: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Tiff,
    Png,
    Jpeg,
    Gif,
    NetCdf,
}

impl Format {
    fn from_path(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Self::Npy,
            "tif" | "tiff" => Self::Tiff,
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "gif" => Self::Gif,
            "nc" => Self::NetCdf,
            _ => return None,
        })
    }

    fn holds_many_frames(self) -> bool {
        matches!(self, Self::Gif | Self::NetCdf)
    }
}

/// Splits `NAME=PATH`. The path may be in any encoding, and may start with the `~` that most shells leave there.
pub fn named_path(text: OsString) -> Result<(String, PathBuf)> {
    let parts = text.split_once("=").filter(|(name, path)| !name.is_empty() && !path.is_empty());
    let (name, path) = parts.context("write NAME=PATH, such as u=u.npy")?;
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    Ok((name.to_string_lossy().into(), in_home.unwrap_or(path.into())))
}

/// Returns a path in which `step` replaces each `{step}`.
pub fn insert_step(path: &Path, step: i64) -> PathBuf {
    Vec::from_iter(path.as_os_str().split(STEP)).join(OsStr::new(&step.to_string())).into()
}

/// Rejects paths of which two lead to one file.
pub fn check_distinct<'a>(paths: impl IntoIterator<Item = &'a Path>, advice: &str) -> Result<()> {
    let mut seen = Vec::new();
    for path in paths {
        let in_directory = || Some(get_directory(path).canonicalize().ok()?.join(path.file_name()?));
        let real = path.canonicalize().ok().or_else(in_directory).unwrap_or(path.into());
        if seen.contains(&real) {
            return Err(usage_error(format!("{} {advice}", path.display())));
        }
        seen.push(real);
    }
    Ok(())
}

impl GridFile {
    pub fn is_npy(&self) -> bool {
        Format::from_path(&self.path) == Some(Format::Npy)
    }

    pub fn is_netcdf(&self) -> bool {
        Format::from_path(&self.path) == Some(Format::NetCdf)
    }

    /// Reads `a,b=PATH`.
    fn parse(text: OsString) -> Result<Self> {
        let (names, path) = named_path(text)?;
        let names: Vec<String> = names.split(',').map(|name| name.trim().into()).collect();
        ensure!(names.iter().all(|name| !name.is_empty()), "write NAME=PATH, such as r,g,b=photo.png");
        Ok(Self { names, path, key: None })
    }

    /// Reads `a,b=PATH` or `a,b=PATH:KEY`. Both parts may contain colons, so the path is the longest that exists.
    pub fn parse_input(text: OsString) -> Result<Self> {
        let file = Self::parse(text)?;
        let parts = Vec::from_iter(file.path.as_os_str().split(":"));
        let join_parts = |parts: &[&OsStr]| parts.join(OsStr::new(":"));
        let path_part_count =
            (1..=parts.len()).rfind(|&count| Path::new(&join_parts(&parts[..count])).exists());
        let (path, key) = parts.split_at(path_part_count.unwrap_or(parts.len()));
        let key = Some(join_parts(key).to_string_lossy().into_owned()).filter(|key| !key.is_empty());
        Ok(Self { path: join_parts(path).into(), key, names: file.names })
    }

    /// Reads `a,b=PATH`, or the bare path of a NetCDF file.
    pub fn parse_output(text: OsString) -> Result<Self> {
        let has_names = text.split_once("=").is_some_and(|(names, _)| !names.contains("/"));
        if !has_names && Format::from_path(text.as_ref()) == Some(Format::NetCdf) {
            return Ok(Self { names: Vec::new(), path: text.into(), key: None });
        }
        Self::parse(text)
    }

    /// Returns the format that it is written in.
    pub(super) fn format(&self) -> Result<Format> {
        let path = self.path.display();
        match Format::from_path(&self.path) {
            Some(format) if format.holds_many_frames() && self.is_numbered() => {
                Err(usage_error(format!("one file holds every frame; remove {STEP} from {path}")))
            }
            Some(format) => Ok(format),
            None => Err(usage_error(format!(
                "cannot tell the format of {path}; end it with .nc, .tif, .jpg, .npy, .png or .gif"
            ))),
        }
    }

    fn is_numbered(&self) -> bool {
        self.path.as_os_str().contains(STEP)
    }

    /// Returns whether `--every` writes frames to it.
    pub fn takes_frames(&self) -> Result<bool> {
        Ok(self.format()?.holds_many_frames() || self.is_numbered())
    }

    /// Returns the start of a message about a failure to read or write it.
    pub(super) fn describe_failure(&self, verb: &str, preposition: &str) -> String {
        match &self.names[..] {
            [] => format!("cannot {verb} {}", self.path.display()),
            names => format!("cannot {verb} `{}` {preposition} {}", names.join(","), self.path.display()),
        }
    }
}
