//! What one start remembers of the devices for the next.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::plugins::c_plugin;
use crate::support::{Outcome, Scratch};

/// A driver that notes each time it is loaded, and has a device only while a file named after it exists.
const DRIVER: &str = r#"#define LOAD_DRIVER \
    FILE *log = fopen("loads", "a"); fputs(NAME " ", log); fclose(log); \
    if (access(NAME, F_OK)) return fail(error, HG_ERROR_FAILED, "it is unplugged")"#;

struct Machine(Scratch);

impl Machine {
    fn new() -> Self {
        let scratch = Scratch::new();
        for (name, kind) in [("fast", "DISCRETE"), ("slow", "INTEGRATED")] {
            c_plugin(&scratch, "plugins", name, &format!("#define KIND HG_KIND_{kind}_GPU\n{DRIVER}"), "");
            scratch.write(name, "");
        }
        Self(scratch)
    }

    fn halogrid(&self, arguments: &str) -> Command {
        let mut command = self.0.halogrid(arguments);
        command.env("HALOGRID_PLUGIN_PATH", "plugins").env("HALOGRID_CACHE_DIR", self.0.path("cache"));
        command
    }

    fn opening(&self, selector: &str) -> Command {
        self.halogrid(&format!("verify --only arrays/u8 --json --device {selector}"))
    }

    /// Returns the device that a command opens, and whether the other one's driver was loaded.
    fn start(&self, mut command: Command) -> (String, bool) {
        self.0.write("loads", "");
        let device = command.json()["device"].as_str().unwrap().replace(":0", "");
        let probed =
            String::from_utf8(self.0.read("loads")).unwrap().split_whitespace().any(|name| name != device);
        (device, probed)
    }

    #[track_caller]
    fn best_is(&self, device: &str, probed: bool) {
        assert_eq!(self.start(self.opening("best")), (device.into(), probed));
    }

    fn for_each_cache_entry(&self, change: impl Fn(File)) {
        for file in self.0.path("cache/probes-1").read_dir().unwrap() {
            change(File::options().write(true).open(file.unwrap().path()).unwrap());
        }
    }
}

#[test]
fn a_second_start_loads_no_other_driver_until_something_changes() {
    let machine = Machine::new();
    machine.best_is("fast", true);
    machine.best_is("fast", false);

    let mut in_other_surroundings = machine.opening("best");
    in_other_surroundings.env("SOME_VISIBLE_DEVICES", "1");
    assert_eq!(machine.start(in_other_surroundings), ("fast".into(), true));
    machine.best_is("fast", false);

    let changes: [&dyn Fn(); 4] = [
        &|| machine.0.write("home/runtimes/new/lib/library", ""),
        &|| c_plugin(&machine.0, "plugins", "slow", DRIVER, ""),
        &|| machine.for_each_cache_entry(|file| file.set_len(9).unwrap()),
        &|| {
            machine.for_each_cache_entry(|file| {
                file.set_modified(SystemTime::now() - Duration::from_secs(601)).unwrap()
            })
        },
    ];
    for change in changes {
        change();
        machine.best_is("fast", true);
        machine.best_is("fast", false);
    }
    assert_eq!(machine.0.path("cache/probes-1").read_dir().unwrap().count(), 4, "old answers pile up");
}

#[test]
fn a_stale_entry_is_refreshed() {
    let machine = Machine::new();
    let unplug = |name| fs::remove_file(machine.0.path(name)).unwrap();
    machine.best_is("fast", true);
    unplug("fast");
    machine.best_is("slow", true);
    machine.best_is("slow", false);

    // Naming a device that has come back finds it at once, and so does listing them.
    machine.0.write("fast", "");
    assert_eq!(machine.start(machine.opening("discrete:0")).0, "fast");
    unplug("fast");
    machine.opening("fast").assert_fails(1, &["unplugged"]);
    machine.0.write("fast", "");
    assert_eq!(machine.halogrid("devices --json").json()["devices"][0]["id"], "fast:0");
    machine.best_is("fast", false);

    // One that is reached only after a better one has declined.
    unplug("slow");
    let notes = machine.halogrid("run @heat --size 9x7").stderr_text();
    assert!(notes.contains("passed over slow:0: its driver no longer"), "{notes}");
}
