//! One provider of a registry. A plugin that has a probe enters this process only when one of
//! its devices is about to be opened.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::Listed;
use super::probe::{Identity, Listing, Probe};
use crate::provider::Provider;
use crate::{DeviceInfo, Library, ProviderTable, Result};

/// [`Entry::list`] or [`Entry::list_cached`].
pub(super) type Lister = fn(&Entry) -> Listing;

pub(super) struct Entry {
    pub name: String,
    pub priority: i32,
    origin: Origin,
    listed: OnceLock<Listing>,
}

enum Origin {
    Linked(Arc<Provider>),
    Plugin(PathBuf, Option<Probe>),
}

impl Entry {
    fn new(Identity { name, priority }: Identity, origin: Origin) -> Self {
        Self { name, priority, origin, listed: OnceLock::new() }
    }

    pub fn linked(table: ProviderTable) -> Result<Self> {
        let provider = Provider::linked(table)?;
        Ok(Self::new(Identity::of(&provider), Origin::Linked(provider)))
    }

    pub fn plugin(path: &Path, probe: Option<Probe>) -> Result<Self, String> {
        let identity = match &probe {
            Some(probe) => probe.identify(path)?,
            None => Identity::of(&*Provider::load(path).map_err(|error| error.to_string())?),
        };
        Ok(Self::new(identity, Origin::Plugin(path.into(), probe)))
    }

    /// Returns how it is shown in a listing.
    pub fn label(&self) -> String {
        match &self.origin {
            Origin::Linked(_) => format!("the linked provider `{}`", self.name),
            Origin::Plugin(path, _) => path.display().to_string(),
        }
    }

    pub fn provider(&self) -> Result<Arc<Provider>> {
        match &self.origin {
            Origin::Linked(provider) => Ok(provider.clone()),
            Origin::Plugin(path, _) => Provider::load(path),
        }
    }

    /// Returns its libraries, or one that stands for them all and says why they cannot be described.
    pub fn libraries(&self) -> Vec<Library> {
        let described = match &self.origin {
            Origin::Plugin(path, Some(probe)) => probe.libraries(path),
            _ => self.provider().and_then(|it| it.describe_libraries()).map_err(|error| error.to_string()),
        };
        described.unwrap_or_else(|problem| {
            let all = Library::missing(&format!("the libraries of `{}`", self.name), problem);
            vec![Library { provider: self.name.clone(), ..all }]
        })
    }

    /// Returns its devices, of which there is at least one, or why there are none.
    pub fn list(&self) -> Listing {
        let listed = self.listed.get_or_init(|| match &self.origin {
            Origin::Plugin(path, Some(probe)) => probe.list(path),
            _ => self.list_in_process(),
        });
        listed.clone().and_then(require_devices)
    }

    fn list_in_process(&self) -> Listing {
        self.provider().and_then(|provider| provider.list()).map_err(|error| error.to_string())
    }

    /// Lists the devices as [`Entry::list`] does, but accepts an earlier process's cached response.
    pub fn list_cached(&self) -> Listing {
        let cached = match (&self.origin, self.listed.get()) {
            (Origin::Plugin(path, Some(_)), None) => Probe::list_cached(path),
            _ => None,
        };
        cached.map_or_else(|| self.list(), |cached| require_devices(cached?))
    }

    /// Returns whether a device that may have been cached is really there. It is about to be opened, so its
    /// driver can be asked in this process. If it is not, the plugin is probed again.
    pub fn confirm(&self, device: &Listed) -> bool {
        let holds =
            |listing: Listing| listing.is_ok_and(|infos| infos.get(device.index) == Some(&device.info));
        (self.listed.get().is_none() && holds(self.list_in_process())) || holds(self.list())
    }
}

fn require_devices(devices: Vec<DeviceInfo>) -> Listing {
    (!devices.is_empty()).ok_or("its driver reports no device; check that one is installed")?;
    Ok(devices)
}
