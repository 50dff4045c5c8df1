//! What is particular to wgpu. Its own crate tests sharing a device with an application.

use super::{STRIPS, check_cases, device, on};
use crate::support::{Outcome, Scratch, skipped};

#[test]
fn every_case_gives_its_expected_values_in_strips_and_their_frames() {
    check_cases("wgpu", &[STRIPS]);
}

#[test]
fn a_submission_holds_at_most_tasks_max_dispatches() {
    let Some(_device) = device("wgpu") else { return };
    let scratch = Scratch::new();
    for (setting, limit) in [("", 16), ("1", 1), ("3", 3)] {
        let mut command = scratch.halogrid("run @heat --size 9x7 --steps 400");
        on("wgpu", &scratch, &mut command).env("HALOGRID_WGPU_MAX_TASKS", setting);
        // The executor waits after a few dispatches at first, and after more as they prove quick.
        let output =
            command.env("HALOGRID_GPU_TUNING", "passes=1").env("HALOGRID_LOG", "trace").output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        let count = |line: &str| line.split_once("submitting ")?.1.split(' ').next()?.parse::<u32>().ok();
        let counts: Vec<_> = log.lines().filter_map(count).collect();
        assert!(
            counts.iter().sum::<u32>() >= 400 && counts.iter().all(|&count| count <= limit),
            "{counts:?}"
        );
    }
}

#[test]
fn wrong_settings_and_a_missing_driver_are_explained() {
    let scratch = Scratch::new();
    let assert_fails = |variable, value, causes: &[&str]| {
        scratch.halogrid("run @heat --size 9x7 --device wgpu").env(variable, value).assert_fails(1, causes);
    };
    for value in ["0", "-1", "1.5", "many"] {
        assert_fails(
            "HALOGRID_WGPU_MAX_TASKS",
            value,
            &["HALOGRID_WGPU_MAX_TASKS", value, "a positive integer"],
        );
    }
    assert_fails("HALOGRID_WGPU_API", "glide", &["HALOGRID_WGPU_API", "glide", "vulkan"]);
    if cfg!(target_os = "linux") {
        assert_fails("HALOGRID_WGPU_API", "metal", &["has no Metal"]);
        assert_fails("VK_ICD_FILENAMES", "absent.json", &["no graphics driver", "libvulkan1"]);
    }
}

#[test]
fn a_chosen_api_is_used_and_deterministic_is_rejected() {
    if !cfg!(target_os = "linux") {
        return skipped("the Vulkan API is tested only on Linux");
    }
    let Some(_device) = device("wgpu") else { return };
    let scratch = Scratch::new();
    let listing = scratch.halogrid("devices").env("HALOGRID_WGPU_API", "vulkan").stdout_text();
    assert!(listing.lines().any(|line| line.contains("wgpu:0") && line.contains("(vulkan)")), "{listing}");
    scratch
        .halogrid("run @heat --size 9x7 --device wgpu --deterministic")
        .assert_fails(1, &["deterministic"]);
}
