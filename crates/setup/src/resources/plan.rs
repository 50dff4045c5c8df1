//! Lists the files that a run is to produce, before anything is modified.

use std::collections::{BTreeMap, BTreeSet};

use super::manifest::Resource;
use super::vela::Requirements;
use super::{Manifest, Options};
use crate::{Error, Result};

/// A model to compile for one NPU.
pub struct Compilation<'a> {
    pub model: &'a Resource,
    pub name: String,
    pub options: Vec<String>,
}

pub struct Plan<'a> {
    pub manifest: &'a Manifest,
    pub downloads: Vec<&'a Resource>,
    pub compilations: Vec<Compilation<'a>>,
    pub requirements: Option<Requirements>,
}

impl<'a> Plan<'a> {
    pub fn new(manifest: &'a Manifest, options: &Options) -> Result<Self> {
        if let Some(unknown) = options.use_cases.iter().find(|name| !manifest.use_cases().contains(name)) {
            let names = manifest.use_cases().join(", ");
            return Err(Error::Argument(format!("the manifest has no use case {unknown:?}; it has {names}")));
        }
        let (mut names, npus) = (BTreeMap::new(), BTreeSet::from_iter(&options.npus));
        let mut reserve = |name: &str, contents| {
            reserve_name(&mut names, name, contents).map_err(|reason| Error::invalid(&manifest.path, reason))
        };
        let (mut downloads, mut compilations) = (Vec::new(), Vec::new());
        for resource in &manifest.resources {
            let digest = resource.sha256.as_ref().map(|digest| format!(" with sha256 {digest}"));
            let is_new = reserve(&resource.name, format!("{}{}", resource.url, digest.unwrap_or_default()))?;
            if !is_new || !(options.use_cases.is_empty() || options.use_cases.contains(&resource.use_case)) {
                continue;
            }
            downloads.push(resource);
            let model =
                resource.name.rsplit_once('.').filter(|(_, kind)| kind.eq_ignore_ascii_case("tflite"));
            let Some((stem, _)) = model else { continue };
            for npu in &npus {
                let name = format!("{stem}_vela_{}.tflite", npu.id());
                reserve(&name, format!("{} compiled for {npu}", resource.name))?;
                let options = npu.vela_options(options.arena_cache_size);
                compilations.push(Compilation { model: resource, name, options });
            }
        }
        let requirements = options.requirements_file.as_deref().filter(|_| !npus.is_empty());
        let requirements = requirements.map(Requirements::read).transpose()?;
        Ok(Self { manifest, downloads, compilations, requirements })
    }
}

/// Records in `names` that `name` is to hold `contents`, and returns whether it is new. A name may be reserved
/// again only for the same contents.
fn reserve_name(names: &mut BTreeMap<String, String>, name: &str, contents: String) -> Result<bool, String> {
    if let Some((parent, _)) = name.rsplit_once('/') {
        reserve_name(names, parent, "a directory".into())?;
    }
    // The usual file systems of Windows and macOS ignore case.
    let key = if cfg!(any(windows, target_os = "macos")) { name.to_lowercase() } else { name.into() };
    match names.insert(key, contents.clone()) {
        Some(earlier) if earlier != contents => {
            Err(format!("{name} would be both {earlier} and {contents}; rename one"))
        }
        earlier => Ok(earlier.is_none()),
    }
}
