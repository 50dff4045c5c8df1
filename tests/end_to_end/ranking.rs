//! Which device comes first, and what each selector names.

use std::sync::atomic::Ordering::Relaxed;

use halogrid_core::DeviceKind::{Cpu, Discrete, Integrated, Npu, Other, Virtual};
use halogrid_core::{Error, Flags, Program, Registry, Selector};
use halogrid_tests::Fixture;

use crate::support::{Outcome, Scratch, report_missing_dependency};

fn registry(fixtures: impl IntoIterator<Item = Fixture>) -> Registry {
    fixtures
        .into_iter()
        .fold(Registry::builder(), |builder, fixture| builder.register(fixture.table()))
        .built_in(halogrid_cpu::provider())
        .build()
        .unwrap()
}

fn ranked(registry: &Registry) -> Vec<String> {
    registry.survey().devices.iter().map(|device| device.id()).collect()
}

fn selected(registry: &Registry, selector: &str) -> Result<String, Error> {
    Ok(registry.open(&selector.parse()?)?.id().into())
}

fn every_kind() -> Fixture {
    let kinds = [
        ("Soft", Cpu),
        ("Guest", Virtual),
        ("Neural", Npu),
        ("Iris", Integrated),
        ("Odd", Other),
        ("Big", Discrete),
    ];
    kinds.into_iter().fold(Fixture::new(c"all", 50), |fixture, (name, kind)| fixture.device(name, kind))
}

#[test]
fn kinds_rank_by_score_and_a_software_rasteriser_comes_after_the_cpu() {
    let registry = registry([every_kind()]);
    assert_eq!(ranked(&registry), ["all:5", "all:4", "all:2", "all:3", "all:1", "cpu:0", "all:0"]);
    assert_eq!(registry.best().unwrap().id(), "all:5");
}

#[test]
fn ties_go_to_priority_and_then_to_order() {
    let two = |name, priority| Fixture::new(name, priority).device("A", Discrete).device("B", Discrete);
    let registry = registry([
        two(c"portable", 50),
        Fixture::new(c"small", 999).device("C", Integrated),
        two(c"native", 100),
    ]);
    assert_eq!(ranked(&registry), ["native:0", "native:1", "portable:0", "portable:1", "small:0", "cpu:0"]);
}

#[test]
fn every_selector_names_its_device() {
    let registry = registry([every_kind()]);
    let selectors =
        ["best", "discrete:0", "integrated:0", "virtual", "cpu", "cpu:0", "all", "all:0", "name:IRI"];
    let ids = ["all:5", "all:5", "all:3", "all:1", "cpu:0", "cpu:0", "all:5", "all:0", "all:3"];
    assert_eq!(selectors.map(|selector| selected(&registry, selector).unwrap()), ids);
    for wrong in ["", "best:1", "discrete:-1", "cpu:x", "name:", "two words"] {
        assert!(matches!(wrong.parse::<Selector>(), Err(Error::Argument(_))), "{wrong:?}");
    }
}

#[test]
fn a_missing_kind_falls_back_to_other_and_to_nothing_else() {
    let registry = registry([Fixture::new(c"some", 0)
        .device("Big", Discrete)
        .device("Odd", Other)
        .device("Odder", Other)]);
    assert_eq!(
        ["integrated:0", "discrete:1"].map(|selector| selected(&registry, selector).unwrap()),
        ["some:1", "some:2"]
    );
    for absent in ["discrete:2", "some:3", "cuda", "name:H100"] {
        assert!(
            matches!(selected(&registry, absent), Err(Error::NoDevice(message)) if message.contains(absent) && message.contains("some:")),
            "{absent}"
        );
    }
}

#[test]
fn a_gpu_counts_once_across_providers_and_gpus_of_one_driver_never_merge() {
    let native = Fixture::new(c"native", 100).gpu("A", Discrete, Some(1), Some("0000:0A:00.0")).gpu(
        "B",
        Discrete,
        Some(1),
        None,
    );
    let portable = Fixture::new(c"portable", 50)
        .gpu("A", Discrete, None, Some("0000:0a:00.0"))
        .gpu("B", Discrete, Some(1), None)
        .device("C", Discrete);
    let registry = registry([native, portable]);
    let twins: Vec<_> = registry.survey().devices.into_iter().map(|device| device.same_as).collect();
    assert_eq!(twins, [None, None, Some("native:0".into()), Some("native:1".into()), None, None]);
    assert_eq!(
        ["discrete:1", "discrete:2"].map(|selector| selected(&registry, selector).unwrap()),
        ["native:1", "portable:2"]
    );
    assert!(selected(&registry, "discrete:3").is_err());
}

#[test]
fn work_goes_to_the_best_device_that_accepts_it_unless_one_was_named() {
    let (registry, program) = (
        registry([Fixture::new(c"gpu", 0).device("Big", Discrete)]),
        Program::parse("state u: f32 = 0").unwrap(),
    );
    let choice = registry.choose(&Selector::Best, &program, None).unwrap();
    assert_eq!(
        (choice.device.id(), &*choice.passed_over),
        ("cpu:0", &[("gpu:0".into(), "its provider runs no grid programs".into())][..])
    );
    assert_eq!(registry.best_for(&program).unwrap(), choice.device);
    let named = Flags::scope(
        |flags| flags.deterministic = true,
        || registry.choose(&"gpu".parse().unwrap(), &program, None),
    );
    assert!(
        matches!(named, Err(Error::Unsupported(message)) if message.contains("gpu:0: it cannot keep the `deterministic` flag"))
    );
}

#[test]
fn naming_a_provider_initialises_no_other_and_a_shadowed_one_never_is() {
    let fixtures = [c"requested", c"spare", c"spare"].map(|name| Fixture::new(name, 0).device("A", Discrete));
    let switches = fixtures.each_ref().map(Fixture::switches);
    let listings = || switches.each_ref().map(|switches| switches.listings.load(Relaxed));
    let registry = registry(fixtures);
    assert_eq!((selected(&registry, "cpu").unwrap(), listings()), ("cpu:0".into(), [0, 0, 0]));
    assert_eq!((selected(&registry, "requested").unwrap(), listings()), ("requested:0".into(), [1, 0, 0]));
    assert!(registry.survey().unavailable[0].reason.contains("`spare` is shadowed"));
    assert_eq!(listings(), [1, 1, 0]);
}

#[test]
fn opening_a_device_twice_gives_one_client() {
    let table = every_kind().table();
    let [first, second] = [(); 2].map(|()| Registry::builder().register(table).build().unwrap());
    assert_eq!(first.best().unwrap(), second.open(&"all:5".parse().unwrap()).unwrap());
    assert_ne!(first.best().unwrap(), second.open(&"all:4".parse().unwrap()).unwrap());
}

#[test]
fn with_the_real_plugins_cpu_outranks_the_mocks_and_an_absent_vendor_has_a_reason() {
    let survey = Scratch::new().halogrid("devices --json").json();
    let list = |name: &str| survey[name].as_array().unwrap();
    let on_cpu = Vec::from_iter(list("devices").iter().filter(|device| device["kind"] == "cpu"));
    assert_eq!(on_cpu[0]["id"], "cpu:0", "{survey}");
    for (stand_in, provider) in [("llvmpipe", "wgpu"), ("pthread", "opencl")] {
        let is_it = |device: &&serde_json::Value| {
            device["provider"] == provider && device["name"].to_string().contains(stand_in)
        };
        match list("devices").iter().find(is_it) {
            Some(device) => assert!(on_cpu.contains(&device), "{device}"),
            None => report_missing_dependency(&format!("the {stand_in} device of {provider}")),
        }
    }
    for (provider, vendor) in [("cuda", "NVIDIA"), ("rocm", "AMD")] {
        let explains = |it: &serde_json::Value| {
            let reason = it["reason"].to_string();
            it["plugin"].to_string().contains(provider)
                && reason.contains(vendor)
                && reason.contains("install")
        };
        let has_device = list("devices").iter().any(|device| device["provider"] == provider);
        assert!(has_device || list("unavailable").iter().any(explains), "{survey}");
    }
}
