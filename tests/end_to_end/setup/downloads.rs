//! Servers and runs that fail: no partial file gets a final name, and no good file is lost.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;

use super::server::{Fault::*, Page};
use super::{Site, listed, noise, resource, sha256, with};
use crate::support::{Outcome, report_missing_dependency, skipped};

/// Waits for what must happen. The limit only keeps an error from hanging the tests.
fn until(mut happened: impl FnMut() -> bool) {
    let waited =
        (0..12_000).take_while(|_| !happened()).map(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(waited.count() < 12_000, "it never happened");
}

impl Site {
    /// With a manifest of the one file `u/a`.
    fn of_one() -> Self {
        let site = Self::new();
        site.manifest(&[("u", &[resource("a")])]);
        site
    }

    /// Starts a run, and kills it when `u/a` has stalled after this many bytes.
    fn kill_at(&self, bytes: u64, mut ready: impl FnMut() -> bool) {
        let mut run = self.start();
        let files = || self.path(".halogrid-setup/unfinished").read_dir().into_iter().flatten().flatten();
        until(|| files().any(|file| file.metadata().is_ok_and(|it| it.len() == bytes)) && ready());
        run.kill().unwrap();
        run.wait().unwrap();
        assert_eq!(self.read("u/a"), None);
    }
}

#[test]
fn a_second_run_asks_for_nothing_and_a_third_for_exactly_what_is_wrong() {
    let (site, names) = (Site::new(), ["cut", "empty", "flipped", "gone", "good", "moved", "touched"]);
    names.iter().for_each(|name| site.server.serve(name, name.trim_start_matches("empty"), &[]));
    let mut resources = names.map(resource);
    site.manifest(&[("u", &resources)]);
    assert_eq!(listed(&site.download().stdout_text(), "downloaded").len(), names.len());
    assert_eq!(site.server.paths(), names);
    let entry = &site.metadata()["files"]["u/good"];
    assert_eq!([&entry["source"], &entry["sha256"]], [&(site.server.prefix() + "good"), &sha256(b"good")]);

    assert_eq!(listed(&site.download().stdout_text(), "skipped").len(), names.len());
    assert_eq!(site.server.requests(), []);

    site.write("u/cut", "c");
    site.damage("u/flipped");
    std::fs::remove_file(site.path("u/gone")).unwrap();
    site.server.serve("elsewhere", "moved", &[]);
    resources[5]["url"] = "{url_prefix:0}elsewhere".into();
    site.manifest(&[("u", &resources)]);
    site.write("u/touched", "touched");
    assert_eq!(listed(&site.download().stdout_text(), "skipped"), ["u/empty", "u/good", "u/touched"]);
    assert_eq!(site.server.paths(), ["cut", "elsewhere", "flipped", "gone"]);
    for name in names {
        assert_eq!(site.read(&format!("u/{name}")).unwrap(), name.trim_start_matches("empty").as_bytes());
    }
    let log = String::from_utf8(site.read("halogrid-setup.log").unwrap()).unwrap();
    assert!(log.contains("7 downloaded") && log.contains("u/flipped (damaged)"), "{log}");
}

#[test]
fn a_dropped_connection_is_resumed_for_as_long_as_it_makes_progress() {
    let body = noise(1, 100_000);
    for (faults, starts) in [
        (&[Truncated(10_000); 7][..], &[0, 10_000, 20_000, 30_000, 40_000, 50_000, 60_000, 70_000][..]),
        (&[TruncatedChunk(500)], &[0, 500]),
        (&[Truncated(500), IgnoreRange], &[0, 500]),
        (&[Truncated(500), Status(416)], &[0, 500, 0]),
    ] {
        let site = Site::of_one();
        site.server.serve("a", &body, faults);
        site.download().stdout_text();
        assert_eq!(site.server.starts(), starts);
        assert!(site.read("u/a").unwrap() == body);
    }
}

#[test]
fn a_failure_stops_no_other_file_and_leaves_the_earlier_one() {
    let (site, names) = (Site::new(), ["cut", "error", "good", "hash", "loop", "missing"]);
    site.server.serve("old", "earlier", &[]);
    site.manifest(&[("u", &names.map(|name| with(resource(name), "url", "{url_prefix:0}old")))]);
    site.download().stdout_text();

    site.server.serve(
        "cut",
        "0123456789",
        &[Truncated(4), Truncated(0), Truncated(0), Truncated(0), Truncated(0), Truncated(0)],
    );
    site.server.serve("error", "later", &[Status(500); 5]);
    site.server.serve("good", "later", &[Status(500), Status(429)]);
    site.server.serve("hash", "wrong", &[]);
    site.server.serve("loop", "later", &[Redirect("loop"); 20]);
    let mut resources = names.map(resource);
    resources[3]["sha256"] = sha256(b"later").into();
    site.manifest(&[("u", &resources), ("new", &[resource("missing"), resources[3].clone()])]);
    let (report, errors) = Site::partly(&mut site.download());
    assert_eq!(listed(&report, "downloaded"), ["u/good"]);
    for cause in ["u/cut", "500", "404", "redirects", &sha256(b"wrong"), &sha256(b"later")] {
        assert!(errors.split_once("error: not every").unwrap().1.contains(cause), "{cause}: {errors}");
    }
    for name in names {
        let expected = if name == "good" { "later" } else { "earlier" };
        assert_eq!(site.read(&format!("u/{name}")).unwrap(), expected.as_bytes());
    }
    assert!(!site.path("new").exists());
    assert_eq!(site.server.paths().iter().filter(|path| *path == "missing").count(), 2, "a 404 is final");

    ["hash", "loop", "missing"].iter().for_each(|name| site.server.serve(name, "later", &[]));
    assert_eq!(listed(&site.download().stdout_text(), "skipped"), ["u/good"]);
    assert_eq!(site.read("u/cut").unwrap(), b"0123456789");
}

#[test]
fn a_redirect_is_followed_also_when_resuming() {
    let site = Site::of_one();
    site.server.serve("a", "", &[Redirect("b"); 2]);
    site.server.serve("b", "0123456789", &[Truncated(4)]);
    site.download().stdout_text();
    assert_eq!((site.read("u/a").unwrap(), site.server.starts()), (b"0123456789".into(), vec![0, 4, 0, 4]));
}

#[test]
fn a_stall_is_resumed_and_finally_times_out() {
    let site = Site::of_one();
    site.server.serve("a", "0123456789", &[Stall(4), Stall(0), Stall(0), Stall(0)]);
    let (_, errors) = Site::partly(&mut site.setup("--skip-vela --timeout 1"));
    assert!(errors.contains("stalled") && site.read("u/a").is_none(), "{errors}");
    site.server.serve("a", "0123456789", &[Stall(2)]);
    site.setup("--skip-vela --timeout 1").stdout_text();
    assert_eq!((site.read("u/a").unwrap(), site.server.starts().pop()), (b"0123456789".into(), Some(6)));
}

#[test]
fn a_killed_run_keeps_its_finished_files_and_is_resumed() {
    let (site, body) = (Site::new(), noise(2, 100_000));
    site.manifest(&[("u", &[resource("a"), resource("b")])]);
    site.server.serve("a", &body, &[Stall(30_000)]);
    site.server.serve("b", "whole", &[]);
    site.kill_at(30_000, || {
        String::from_utf8_lossy(&site.read("halogrid-setup.log").unwrap()).contains("downloaded")
    });
    site.server.requests();
    assert_eq!(listed(&site.download().stdout_text(), "skipped"), ["u/b"]);
    assert_eq!(site.server.requests(), [("a".into(), 30_000)]);
    assert!(site.read("u/a").unwrap() == body);
}

#[test]
fn two_versions_of_a_file_are_never_joined() {
    let (old, new) = (noise(3, 100_000), noise(4, 100_000));
    for (untagged, hashed, then) in
        [(false, false, &new), (true, false, &new), (true, true, &new), (true, false, &old)]
    {
        let site = Site::of_one();
        if hashed {
            site.manifest(&[("u", &[with(resource("a"), "sha256", &sha256(then))])]);
        }
        site.server
            .publish("a", Page { body: old.clone(), untagged, faults: [Stall(30_000)].into(), repeats: 0 });
        site.kill_at(30_000, || true);
        site.server.publish("a", Page { body: then.clone(), untagged, ..Page::default() });
        site.download().stdout_text();
        assert!(site.read("u/a").unwrap() == *then);
        assert!(*then == new || site.server.starts().pop() > Some(0), "the same version is resumed");
    }
}

#[test]
fn files_are_fetched_together_and_two_runs_at_once_fetch_each_once() {
    let (site, names) = (Site::new(), ["a", "b", "c"]);
    names.iter().for_each(|name| site.server.serve(name, "0123456789", &[Stall(4)]));
    site.manifest(&[("u", &names.map(resource))]);
    let first =
        site.setup("--skip-vela --timeout 600").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    until(|| site.server.stalled() == names.len());
    let mut second = site.start();
    let messages = BufReader::new(second.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(messages.contains("waiting"), "{messages}");
    site.server.release();
    for (run, outcome) in [(first, "downloaded"), (second, "skipped")] {
        let report = String::from_utf8(run.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(listed(&report, outcome), ["u/a", "u/b", "u/c"]);
    }
    assert_eq!(site.server.paths(), names);
    assert_eq!(site.read("u/c").unwrap(), b"0123456789");
}

#[test]
fn a_gibibyte_needs_under_fifty_mebibytes() {
    if !cfg!(target_os = "linux") {
        return skipped("the peak of a process's memory is read from /proc");
    }
    let site = Site::new();
    site.server.publish("a", Page { body: noise(5, 1 << 20), repeats: 1023, ..Page::default() });
    // The second file keeps the process alive until its peak has been read.
    site.server.serve("b", "01", &[Stall(1)]);
    site.manifest(&[("u", &[resource("a"), resource("b")])]);
    let mut run =
        site.setup("--skip-vela --timeout 600").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    until(|| site.path("u/a").exists() && site.server.stalled() == 1);
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    site.server.release();
    assert!(run.wait().unwrap().success());
    let peak: u64 =
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak < 50 << 10, "{peak} KiB");
    assert_eq!(site.path("u/a").metadata().unwrap().len(), 1 << 30);
}

#[test]
fn https_trusts_the_platforms_certificates_and_no_others() {
    let site = Site::new();
    let openssl = |arguments: &str| {
        let mut openssl = Command::new("openssl");
        openssl
            .args(arguments.split(' '))
            .current_dir(site.scratch.path(""))
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        openssl
    };
    let certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    if !cfg!(target_os = "linux") {
        return skipped("HTTPS is tested only on Linux");
    }
    let Ok(status) = openssl(certify).status() else {
        return report_missing_dependency("the openssl program");
    };
    assert!(status.success(), "`openssl {certify}` ended with {status}");
    site.scratch.write("a", "secret");
    let mut server =
        openssl("s_server -accept 127.0.0.1:0 -cert cert.pem -key key.pem -WWW").spawn().unwrap();
    let mut messages = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
    let address = messages.find_map(|line| line.strip_prefix("ACCEPT ").map(String::from)).unwrap();
    site.manifest(&[("u", &[json!({"name": "a", "url": format!("https://{address}/a")})])]);
    let untrusted = site.download().output().unwrap();
    let (before, trusted) =
        (site.read("u/a"), site.download().env("SSL_CERT_FILE", "cert.pem").output().unwrap());
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(
        before.is_none() && String::from_utf8_lossy(&untrusted.stderr).contains("certificate"),
        "{untrusted:?}"
    );
    assert_eq!(site.read("u/a").as_deref(), Some(&b"secret"[..]), "{trusted:?}");
}
