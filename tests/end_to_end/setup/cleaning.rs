//! Only what this tool wrote is ever removed or overwritten.

use super::{Site, listed, resource, sha256, with};
use crate::support::Outcome;

fn with_one_download() -> Site {
    let site = Site::new();
    site.server.serve("a", "served", &[]);
    site.manifest(&[("u", &[resource("a")])]);
    site.download().stdout_text();
    site
}

#[test]
fn cleaning_removes_only_what_this_tool_wrote_and_the_manifest_has_lost() {
    let site = Site::new();
    site.server.serve("a", "served", &[]);
    let named = |name| with(resource("a"), "name", name);
    let found = with(named("found"), "sha256", &sha256(b"served"));
    site.write("shared/found", "served");
    site.manifest(&[
        ("stays", &[named("a"), named("b")]),
        ("other", &[named("a")]),
        ("goes", &[with(named("a"), "sub_folder", "deep/er")]),
        ("shared", &[named("a"), named("edited"), found]),
    ]);
    assert_eq!(listed(&site.download().stdout_text(), "skipped"), ["shared/found"]);
    site.write("shared/notes", "mine");
    site.write("shared/edited", "mine");

    site.manifest(&[("stays", &[named("a")]), ("other", &[named("a")])]);
    site.download().stdout_text();
    assert!(site.path("stays/b").exists(), "nothing goes without --clean");
    let report = site.setup("--skip-vela --clean --use-case stays").stdout_text();
    assert_eq!(listed(&report, "removed"), ["goes/deep/er/a", "shared/a", "stays/b"]);
    assert_eq!(listed(&report, "kept"), ["shared/edited", "shared/found"]);
    for name in ["stays/a", "other/a", "shared/notes", "shared/edited", "shared/found"] {
        assert!(site.path(name).exists(), "{name}");
    }
    assert!(["goes", "shared/a", "stays/b"].iter().all(|name| !site.path(name).exists()));
    assert!(site.metadata()["files"].as_object().unwrap().keys().eq(["other/a", "stays/a"]));
}

#[test]
fn a_file_that_merely_exists_is_neither_trusted_nor_lost() {
    let site = Site::new();
    site.server.serve("a", "0123456789", &[]);
    site.manifest(&[("u", &[resource("a")])]);
    site.write("u/a", "0123");
    site.download().stdout_text();
    assert_eq!(site.read("u/a").unwrap(), b"0123456789");
    assert_eq!(
        site.read(&format!(".halogrid-setup/replaced/{}/u/a", &sha256(b"0123")[..12])).unwrap(),
        b"0123"
    );
}

#[test]
fn metadata_that_is_corrupt_or_newer_or_leads_elsewhere_does_no_harm() {
    let site = with_one_download();
    let mut metadata = site.metadata();

    site.scratch.write("outside", "served");
    metadata["files"]["../outside"] = metadata["files"]["u/a"].clone();
    site.write("halogrid-metadata.json", metadata.to_string());
    site.setup("--skip-vela --clean").stdout_text();
    assert_eq!(site.scratch.read("outside"), b"served");

    site.write("halogrid-metadata.json", "{\"format\": 1, \"fil");
    assert_eq!(listed(&site.download().stdout_text(), "downloaded"), ["u/a"]);
    assert_eq!(listed(&site.download().stdout_text(), "skipped"), ["u/a"]);

    site.write("halogrid-metadata.json", "{\"format\": 2, \"files\": []}");
    site.download().assert_fails(1, &["format is 2", "update"]);
}

#[cfg(unix)]
#[test]
fn no_link_is_followed_out_of_the_directory() {
    let site = with_one_download();
    std::fs::rename(site.path("u"), site.scratch.path("outside")).unwrap();
    std::os::unix::fs::symlink("../outside", site.path("u")).unwrap();
    site.manifest(&[("u", &[with(resource("a"), "name", "b")])]);
    let (report, _) = Site::partly(&mut site.setup("--skip-vela --clean"));
    assert_eq!(listed(&report, "failed"), ["u/a", "u/b"]);
    assert!(site.scratch.path("outside/a").exists() && !site.scratch.path("outside/b").exists());
}
