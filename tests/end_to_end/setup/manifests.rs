//! Reads manifests and options, and the library's call.

use halogrid_setup::resources::{self, Manifest, Options};
use serde_json::json;

use super::{DIR, Site, listed, resource, sha256, with};
use crate::support::{Outcome, outside_data};

#[test]
fn arms_own_manifest_is_read_unchanged() {
    let Some(directory) = outside_data("manifest") else { return };
    let (site, path) = (Site::new(), directory.join("use_case_resources.json"));
    assert_eq!(Manifest::read(&path).unwrap().use_cases().len(), 9);

    // Only the host is changed, to the test's own.
    let text = std::fs::read_to_string(path).unwrap().replace("https://github.com/", &site.server.prefix());
    assert!(!text.contains("https:"));
    site.scratch.write("m.json", &text);
    Site::partly(&mut site.download());
    let paths = site.server.paths();
    assert_eq!(paths.len(), text.matches("\"url\"").count());
    paths.iter().for_each(|path| site.server.serve(path, path, &[]));
    assert_eq!(
        listed(&site.setup("--skip-vela --use-case kws_asr --use-case ad").stdout_text(), "downloaded").len(),
        9
    );
    site.download().stdout_text();
    for (name, end) in [
        ("kws_asr/asr/ifm0.npy", "wav2letter/tflite_pruned_int8/testing_input/input_2_int8/0.npy"),
        ("kws_asr/kws/ifm0.npy", "micronet_medium/tflite_int8/testing_input/input/0.npy"),
        ("object_detection/yolo-fastest_192_face_v4.tflite", "v4.tflite?raw=true"),
    ] {
        assert!(site.read(name).unwrap().ends_with(end.as_bytes()), "{name}");
    }
}

#[test]
fn a_manifest_is_read_as_people_write_and_save_it() {
    let site = Site::new();
    site.server.serve("caf%C3%A9%20au%2Blait", "served", &[]);
    let file = json!({"name": "café 1.bin", "url": format!(" {}café au%2Blait ", site.server.prefix()),
                      "sub_folder": ".\\a/b/", "sha256": sha256(b"served").to_uppercase(), "sha512": 0});
    let text = json!([{"name": "u", "resources": [file, file]}, {"name": "none", "resources": []}]);
    let text = format!("\u{feff}{text:#}").replace('\n', "\r\n");
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        site.scratch.write("m.json", bytes);
        let notes = site.download().stderr_text();
        assert!(notes.contains("sha512"), "{notes}");
    }
    assert_eq!((site.read("u/a/b/café 1.bin").unwrap(), site.server.paths().len()), (b"served".into(), 1));
}

#[test]
fn a_name_that_would_leave_the_directory_is_rejected_before_anything_is_done() {
    let site = Site::new();
    let absolute = site.scratch.path("x");
    for name in
        ["..", "../../x", "a/../../../x", "..\\..\\x", absolute.to_str().unwrap(), "\\x", "C:x", ".. "]
    {
        for (use_case, resource) in [
            (name, resource("a")),
            ("u", with(resource("a"), "name", name)),
            ("u", with(resource("a"), "sub_folder", name)),
        ] {
            site.manifest(&[("good", &[super::resource("a")]), (use_case, &[resource])]);
            site.download().assert_fails(1, &["would leave the directory"]);
        }
    }
    assert_eq!((site.scratch.files(), site.server.requests()), (vec!["m.json".into()], vec![]));
}

#[test]
fn a_faulty_manifest_or_option_is_named() {
    let site = Site::new();
    let changed = |field, value| with(resource("a"), field, value);
    for (resources, causes) in [
        (vec![changed("url", "{url_prefix:1}a")], &["{url_prefix:1}a", "has 1"][..]),
        (vec![changed("url", "{url_prefix}a")], &["{url_prefix:N}"]),
        (vec![changed("url", "file:///a")], &["http://"]),
        (vec![changed("sha256", "abc")], &["64 hexadecimal"]),
        (vec![changed("name", "./")], &["have a name"]),
        (vec![changed("name", "a\nb")], &["control"]),
        (vec![json!({"name": "a"})], &["`url`", "line 1"]),
        (vec![resource("a"), changed("url", "{url_prefix:0}b")], &["u/a would be both"]),
        (vec![resource("a"), changed("sub_folder", "a")], &["u/a would be both", "a directory"]),
        (vec![resource("m.tflite"), resource("m_vela_H128.tflite")], &["both", "compiled for ethos-u55-128"]),
    ] {
        site.manifest(&[("u", &resources)]);
        site.setup("").assert_fails(1, causes);
    }
    site.manifest(&[(".halogrid-setup", &[resource("a")])]);
    site.download().assert_fails(1, &["reserved"]);
    for text in ["", "{}", "[1]", "[{\"name\": \"u\", \"resources\": []},]"] {
        site.scratch.write("m.json", text);
        site.download().assert_fails(1, &["m.json", "list of use cases", "line 1"]);
    }

    site.manifest(&[("kws", &[resource("a")]), ("vww", &[])]);
    site.setup("--use-case asr").assert_fails(2, &["asr", "kws, vww"]);
    site.setup("--arena-cache-size -1").assert_fails(2, &["negative"]);
    site.setup("--additional-ethos-u-config-name ethos-u55-512")
        .assert_fails(2, &["ethos-u55-32, ", "ethos-u85-2048"]);
    site.setup("--requirements-file absent.txt").assert_fails(1, &["absent.txt"]);
    assert_eq!((site.scratch.files(), site.server.requests()), (vec!["m.json".into()], vec![]));
}

#[test]
fn the_library_reports_progress_and_a_failure_is_an_error() {
    if ["ALL_PROXY", "all_proxy", "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"]
        .iter()
        .any(|it| std::env::var_os(it).is_some())
    {
        return crate::support::skipped("this process has a proxy, which cannot reach the test's server");
    }
    let site = Site::new();
    site.server.serve("a", "0123456789", &[]);
    site.manifest(&[("u", &[resource("a"), resource("missing")])]);
    let (manifest, last) =
        (Manifest::read(site.scratch.path("m.json")).unwrap(), parking_lot::Mutex::new(None));
    let outcome = resources::set_up(&manifest, site.scratch.path(DIR), &Options::default(), |event| {
        if let resources::Event::Progress { name, done, total } = event {
            *last.lock() = Some((name.to_owned(), done, total));
        }
    });
    let Err(halogrid_setup::Error::Incomplete(report)) = outcome else { panic!("{outcome:?}") };
    assert_eq!(report.summary(), "1 downloaded, 1 failed");
    assert_eq!(last.into_inner(), Some(("u/a".into(), 10, Some(10))));
}
