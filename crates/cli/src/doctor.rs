//! `halogrid doctor`: one page of what is installed, what is wrong, and what fixes it.

use std::env::consts::{ARCH, OS};
use std::io::Write;

use anyhow::Result;
use halogrid_core::{ExecutionProvider, Library, Listed, Registry, Selector, Survey};
use serde_json::json;

struct Findings {
    /// Each provider's name, and where it came from.
    providers: Vec<(String, String)>,
    survey: Survey,
    /// For each device.
    execution_providers: Vec<halogrid_core::Result<ExecutionProvider>>,
    libraries: Vec<Library>,
}

pub fn doctor(as_json: bool, out: &mut impl Write) -> Result<()> {
    let findings = Findings::collect(&crate::devices::registry()?);
    if as_json { Ok(writeln!(out, "{}", findings.to_json())?) } else { findings.print(out) }
}

impl Findings {
    fn collect(registry: &Registry) -> Self {
        let survey = registry.survey();
        let execution_provider = |Listed { provider, index, .. }: &Listed| {
            registry.open(&Selector::Provider(provider.clone(), Some(*index)))?.execution_provider()
        };
        let execution_providers = survey.devices.iter().map(execution_provider).collect();
        Self { providers: registry.providers(), survey, execution_providers, libraries: registry.libraries() }
    }

    /// Returns whether it is missing, and its provider has no device that would need it.
    fn is_unused(&self, library: &Library) -> bool {
        !library.is_available()
            && self.survey.devices.iter().all(|device| device.provider != library.provider)
    }

    /// Returns what each problem concerns, and its cause and remedy.
    fn list_problems(&self) -> Vec<(&str, &str)> {
        let plugins = self.survey.unavailable.iter().map(|plugin| (&*plugin.plugin, &*plugin.reason));
        let needed = self.libraries.iter().filter(|library| !self.is_unused(library));
        plugins
            .chain(needed.filter_map(|library| Some((&*library.provider, library.problem.as_deref()?))))
            .collect()
    }

    fn print(&self, out: &mut impl Write) -> Result<()> {
        let (version, home) = (env!("CARGO_PKG_VERSION"), home().unwrap_or("nowhere".into()));
        writeln!(out, "halogrid {version} on {OS} {ARCH}; runtimes are installed in {home}")?;
        writeln!(out, "\nplugins")?;
        self.providers.iter().try_for_each(|(name, origin)| writeln!(out, "  {name}: {origin}"))?;
        writeln!(out, "\ndevices, best first")?;
        for (device, provider) in self.survey.devices.iter().zip(&self.execution_providers) {
            writeln!(out, "  {}: {} ({})", device.id(), device.info.name, device.info.kind.name())?;
            match provider {
                Ok(provider) => writeln!(out, "    models: {provider}")?,
                Err(reason) => writeln!(out, "    no models: {reason}")?,
            }
        }
        writeln!(out, "\nlibraries")?;
        for (index, library) in self.libraries.iter().enumerate() {
            let Library { name, path, problem, execution_providers, .. } = library;
            let [path, problem] = [path, problem].map(|text| text.as_deref().unwrap_or(""));
            match library.version {
                // Several providers share ONNX Runtime.
                _ if self.libraries[..index].iter().any(|earlier| earlier.name == *name) => continue,
                Some(version) => writeln!(out, "  {name} {version}: {path}")?,
                None if self.is_unused(library) => writeln!(out, "  {name}: used by no device; {problem}")?,
                None => writeln!(out, "  {name}: not available")?,
            }
            if !execution_providers.is_empty() {
                writeln!(out, "    execution providers: {}", execution_providers.join(", "))?;
            }
        }
        let problems = self.list_problems();
        writeln!(out, "\n{}", if problems.is_empty() { "no problems" } else { "problems" })?;
        Ok(problems.iter().try_for_each(|(subject, problem)| writeln!(out, "  {subject}: {problem}"))?)
    }

    fn to_json(&self) -> serde_json::Value {
        let plugins = self.providers.iter().map(|(name, origin)| json!({"name": name, "origin": origin}));
        let devices = self.survey.devices.iter().zip(&self.execution_providers).map(|(device, provider)| {
            let provider = provider.as_ref().ok();
            json!({"id": device.id(), "name": device.info.name, "kind": device.info.kind.name(),
                   "execution_provider": provider.map(|it| &it.name), "options": provider.map(|it| &it.options)})
        });
        let libraries = self.libraries.iter().map(|it| {
            json!({"name": it.name, "provider": it.provider, "version": it.version.map(|version| version.to_string()), "path": it.path,
                   "execution_providers": it.execution_providers, "problem": it.problem})
        });
        let to_json = |(subject, problem)| json!({"subject": subject, "problem": problem});
        let problems = self.list_problems().into_iter().map(to_json);
        json!({"version": env!("CARGO_PKG_VERSION"), "home": home(), "plugins": Vec::from_iter(plugins),
               "devices": Vec::from_iter(devices), "libraries": Vec::from_iter(libraries),
               "problems": Vec::from_iter(problems)})
    }
}

fn home() -> Option<String> {
    halogrid_core::home().map(|home| home.display().to_string())
}
