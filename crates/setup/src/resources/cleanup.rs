//! Finds and removes the files of earlier runs that this one does not produce.

use std::collections::BTreeSet;

use super::install_metadata::Origin;
use super::run::{PARTIAL_DIRECTORY, Run};
use super::{Item, Outcome, download};

impl Run<'_> {
    /// Reports the models that were compiled from an earlier source, for an NPU that this run was not asked for.
    pub fn find_outdated(&self, handled: &[Item]) -> Vec<Item> {
        let (entries, handled) =
            (self.metadata.entries(), BTreeSet::from_iter(handled.iter().map(|it| &it.name)));
        let is_outdated = |Origin { source, vela }: &Origin| {
            let versions = vela.as_ref().zip(entries.get(source));
            versions.is_some_and(|(compiled, model)| compiled.source_sha256 != model.sha256)
        };
        let outdated =
            entries.iter().filter(|(name, entry)| !handled.contains(name) && is_outdated(&entry.origin));
        let reason = "stale: its source has changed, and this run does not compile it";
        outdated.map(|(name, _)| self.report_item(name, Ok((Outcome::Kept, reason)))).collect()
    }

    /// Removes the files that the whole manifest does not list, whichever use cases or NPUs are selected.
    pub fn clean(&self) -> Vec<Item> {
        let resources = &self.plan.manifest.resources;
        let stems: BTreeSet<_> = resources.iter().map(download::get_partial_stem).collect();
        for file in self.layout.private(PARTIAL_DIRECTORY).read_dir().into_iter().flatten().flatten() {
            if !stems.contains(&*file.path().file_stem().unwrap_or_default().to_string_lossy()) {
                // It only wastes space.
                let _ = std::fs::remove_file(file.path());
            }
        }
        let listed: BTreeSet<_> = resources.iter().map(|resource| &resource.name).collect();
        let is_listed = |name: &String, origin: &Origin| {
            listed.contains(name) || origin.vela.is_some() && listed.contains(&origin.source)
        };
        let remove = |name: &String| {
            let outcome = self.metadata.remove(name).map(|left| match left {
                true => (Outcome::Kept, "no longer in the manifest, but not as this tool wrote it"),
                false => (Outcome::Removed, "no longer in the manifest"),
            });
            self.report_item(name, outcome)
        };
        let entries = self.metadata.entries();
        let unlisted = entries.iter().filter(|(name, entry)| !is_listed(name, &entry.origin));
        unlisted.map(|(name, _)| remove(name)).collect()
    }
}
