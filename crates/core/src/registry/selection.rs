//! Chooses a device: the best that a selector names and that can do the work.

use std::path::Path;

use super::entry::{Entry, Lister};
use super::{Listed, Registry, Selector, Survey};
use crate::model::Request;
use crate::{Device, DeviceKind, Error, Flags, Model, Program, Result, Size};

/// The name of the CPU's own provider.
const CPU_PROVIDER: &str = "cpu";

/// A device that was chosen for some work.
#[derive(Debug, Clone)]
pub struct Choice {
    /// The device.
    pub device: Device,
    /// The ids of better devices that could not do the work, each with the reason.
    pub passed_over: Vec<(String, String)>,
}

/// A model on the device that was chosen for it.
#[derive(Debug, Clone)]
pub struct ModelChoice {
    /// The model.
    pub model: Model,
    /// The ids of better devices that could not load it, each with the reason.
    pub passed_over: Vec<(String, String)>,
}

/// The ids of devices that could not do some work, each with the reason.
type PassedOver = Vec<(String, String)>;

impl Registry {
    /// Opens the device with the highest rank.
    pub fn best(&self) -> Result<Device> {
        self.open(&Selector::Best)
    }

    /// Opens the best device that accepts `program` with the current [`Flags`]. Better ones that were
    /// passed over are logged as warnings; [`Registry::choose`] returns them.
    pub fn best_for(&self, program: &Program) -> Result<Device> {
        let Choice { device, passed_over } = self.choose(&Selector::Best, program, None)?;
        log_passed_over(&passed_over);
        Ok(device)
    }

    /// Opens the best device that `selector` names.
    pub fn open(&self, selector: &Selector) -> Result<Device> {
        self.open_listed(&self.candidates(selector)?[0])
    }

    /// Opens the best device that `selector` names and that accepts `program`, on a domain of `size`
    /// where that is known.
    pub fn choose(&self, selector: &Selector, program: &Program, size: Option<Size>) -> Result<Choice> {
        let (device, passed_over) = self.select_first(selector, "run the program", |listed| {
            listed.info.features.check_supported(program, Flags::current())?;
            let device = self.open_listed(listed)?;
            device.accepts(program, size).map(|()| device)
        })?;
        Ok(Choice { device, passed_over })
    }

    /// Loads a model on the best device that can, with the current [`Flags`]. Better ones
    /// that were passed over are logged as warnings; [`Registry::choose_model`] returns them.
    pub fn load_model(&self, path: impl AsRef<Path>) -> Result<Model> {
        let ModelChoice { model, passed_over } = self.choose_model(&Selector::Best, path, &[])?;
        log_passed_over(&passed_over);
        Ok(model)
    }

    /// Loads a model on the best device that `selector` names and that can. The options are as for
    /// [`Device::load_model_with`].
    pub fn choose_model(
        &self,
        selector: &Selector,
        path: impl AsRef<Path>,
        options: &[(&str, &str)],
    ) -> Result<ModelChoice> {
        let (request, work) =
            (Request::new(path.as_ref(), options)?, format!("load {}", path.as_ref().display()));
        let (model, passed_over) =
            self.select_first(selector, &work, |listed| request.load(&self.open_listed(listed)?))?;
        Ok(ModelChoice { model, passed_over })
    }

    /// Walks down the devices that `selector` names, until `attempt` succeeds with one.
    fn select_first<T>(
        &self,
        selector: &Selector,
        work: &str,
        attempt: impl Fn(&Listed) -> Result<T>,
    ) -> Result<(T, PassedOver)> {
        let mut passed_over = Vec::new();
        for listed in self.candidates(selector)? {
            match attempt(&listed) {
                Ok(done) => return Ok((done, passed_over)),
                Err(reason) => passed_over.push((listed.id(), reason.to_string())),
            }
        }
        let reasons: String = passed_over.iter().map(|(id, reason)| format!("\n  {id}: {reason}")).collect();
        Err(Error::Unsupported(format!("no device that `{selector}` names can {work}:{reasons}")))
    }

    fn entry_of(&self, listed: &Listed) -> &Entry {
        self.entries.iter().find(|entry| entry.name == listed.provider).expect("it was listed from here")
    }

    fn open_listed(&self, listed: &Listed) -> Result<Device> {
        let entry = self.entry_of(listed);
        if !entry.confirm(listed) {
            return Err(Error::NoDevice(format!("its driver no longer reports {}", listed.info.name)));
        }
        Device::open(&entry.provider()?, listed.index)
    }

    /// Returns the devices that `selector` names, best first. There is at least one.
    pub fn candidates(&self, selector: &Selector) -> Result<Vec<Listed>> {
        let mut found = self.matching(selector)?;
        // A software driver is far slower than the CPU's own provider, and may compute less exactly. So
        // it never takes the place of one that cannot start, unless it is asked for by name.
        if matches!(selector, Selector::Best | Selector::Kind(..))
            && let Some(first) = found.iter().position(|listed| listed.info.kind == DeviceKind::Cpu)
            && found.iter().all(|listed| listed.provider != CPU_PROVIDER)
            && let Some(own) = self.entries.iter().find(|entry| entry.name == CPU_PROVIDER)
            && let Err(reason) = own.list()
        {
            let id = found[first].id();
            let message =
                format!("{id} is not taken in the place of `{CPU_PROVIDER}`, which is unavailable: {reason}");
            if first == 0 {
                return Err(Error::NoDevice(message));
            }
            tracing::warn!("{message}");
            found.truncate(first);
        }
        Ok(found)
    }

    fn matching(&self, selector: &Selector) -> Result<Vec<Listed>> {
        let cached = selector.filter(&self.survey_for(selector, Entry::list_cached).devices);
        if cached.first().is_some_and(|best| self.entry_of(best).confirm(best)) {
            return Ok(cached);
        }
        let survey = self.survey_for(selector, Entry::list);
        let found = selector.filter(&survey.devices);
        if found.is_empty() { Err(self.no_match_error(selector, &survey)) } else { Ok(found) }
    }

    /// Returns a survey of as few providers as `selector` needs.
    fn survey_for(&self, selector: &Selector, list: Lister) -> Survey {
        if let Selector::Provider(name, _) = selector {
            return self.survey_of(self.entries.iter().filter(|entry| entry.name == *name), list);
        }
        // The CPU's own provider outranks the rest, so their drivers need not be loaded.
        if *selector == Selector::Kind(DeviceKind::Cpu, 0) {
            let first = self.entries.iter().min_by_key(|entry| std::cmp::Reverse(entry.priority));
            let survey = self.survey_of(first, list);
            if survey.devices.iter().any(|device| device.info.kind == DeviceKind::Cpu) {
                return survey;
            }
        }
        self.survey_of(&self.entries, list)
    }

    fn no_match_error(&self, selector: &Selector, survey: &Survey) -> Error {
        let mut lines = vec![format!("no device matches `{selector}`; there is:")];
        for device @ Listed { info, .. } in &survey.devices {
            lines.push(format!("{}: {} ({})", device.id(), info.name, info.kind));
        }
        if let Selector::Provider(name, _) = selector {
            let others = self.entries.iter().filter(|entry| entry.name != *name);
            lines.extend(others.map(|entry| format!("{0}:N: any device of the provider `{0}`", entry.name)));
        }
        lines
            .extend(survey.unavailable.iter().map(|it| format!("{}: unavailable: {}", it.plugin, it.reason)));
        if lines.len() == 1 {
            lines.push("nothing, as no plugin was found; set HALOGRID_PLUGIN_PATH to their directory".into());
        }
        Error::NoDevice(lines.join("\n  "))
    }
}

fn log_passed_over(passed_over: &PassedOver) {
    passed_over.iter().for_each(|(id, reason)| tracing::warn!("passed over {id}: {reason}"));
}
