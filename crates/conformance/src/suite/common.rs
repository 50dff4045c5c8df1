//! Builds checks from test cases.

use halogrid_core::ElementType::{self, F16, F32, F64, I16, I32, U8, U16, U32};
use halogrid_core::{Device, Features, Flags, Program};

use crate::{Check, CheckResult, Failure, TestCase};

/// The types that every device has.
pub(super) const COMMON_TYPES: &[ElementType] = &[F32, I32, U32, I16, U16, U8];
/// The types that can share a program, such that a device that lacks one declines no other.
pub(super) const TYPE_FAMILIES: [&[ElementType]; 3] = [COMMON_TYPES, &[F64], &[F16]];

/// Returns one program of several parts. In each, `$` stands for its number.
pub(super) fn concatenate_sources(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().enumerate().map(|(index, part)| part.replace('$', &index.to_string()) + "\n").collect()
}

impl Check {
    /// Creates a check that is one or more test cases. It is skipped only if the device declines them all.
    pub(super) fn of(name: impl Into<String>, cases: impl IntoIterator<Item = TestCase>) -> Self {
        let cases: Vec<_> = cases.into_iter().collect();
        Self::new(name, move |device| run_cases(&cases, device)).concurrent()
    }

    /// Creates a check of one `case` under the `deterministic` flag. It is skipped on a device that rejects the flag.
    pub(super) fn bit_exact(name: impl Into<String>, case: TestCase) -> Self {
        let case = TestCase { deterministic: true, ..case };
        let check = Self::new(name, move |device| {
            Flags::scope(|flags| flags.deterministic = true, || device.accepts(&Program::parse("")?, None))?;
            case.check(device)
        });
        check.concurrent()
    }

    /// Creates a check with other test cases for a device whose arithmetic is relaxed.
    pub(super) fn by_tier(name: String, ieee: Vec<TestCase>, relaxed: Vec<TestCase>) -> Self {
        let is_ieee = |device: &Device| device.info().features.contains(Features::IEEE);
        Self::new(name, move |device| run_cases(if is_ieee(device) { &ieee } else { &relaxed }, device))
            .concurrent()
    }
}

pub(super) fn run_cases(cases: &[TestCase], device: &Device) -> CheckResult {
    let mut outcome = Err(Failure::Wrong("the check has no cases".into()));
    for case in cases {
        match case.check(device) {
            Err(Failure::Declined(reason)) => outcome = outcome.or(Err(Failure::Declined(reason))),
            other => outcome = Ok(other?),
        }
    }
    outcome
}
