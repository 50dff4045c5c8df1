//! Where scalars and cells meet on the CPU: comparisons, and the reductions, gauges and `until` of fused steps.

use halogrid_conformance::TestCase;

use crate::cpu::under_each_rule;
use crate::fusing::devices;

/// Each is tried on two of the devices, which take turns.
fn check_all(cases: impl Iterator<Item = TestCase>) {
    let devices = devices();
    for (case, device) in cases.flat_map(|case| [case.clone(), case]).zip(devices.iter().cycle()) {
        case.check(device).unwrap_or_else(|fault| panic!("on {device:?}: {fault}"));
    }
}

#[test]
fn every_step_is_reduced_over_its_own_cells_only() {
    let source = "state u: TY boundary RULE\nvar all: f64 = 0
        u = max(u[x-2, y], u[x+1, y+1]) - min(u[x+1, y], 1)
        all = all + step * sum_all(u) + min_all(u + x) + 3 * max_all(u - x)";
    let sources = ["f32", "f64", "i32", "u8"].map(|ty| source.replace("TY", ty));
    let sources = sources.each_ref().map(String::as_str);
    let cases = under_each_rule(&sources)
        .map(|source| TestCase::new(source).on(&[(1100, 14), (70, 30)]).calls(&[1, 6]));
    let flags = [false, false, true].into_iter().cycle();
    check_all(cases.zip(flags).map(|(case, deterministic)| TestCase { deterministic, ..case }));
}

#[test]
fn an_automaton_is_counted_in_every_order_of_its_cells() {
    let source = "state c: u8 boundary RULE\nvar all: f64 = 0
        c = (c[x-1, y] ^ c[x+1, y+1] ^ c) & 1\nall = all + step * sum_all(c) + max_all(c) + sum_all(c - 2 * c[x+1, y])";
    check_all(under_each_rule(&[source]).map(|source| TestCase::new(source).on(&[(1100, 14)]).calls(&[23])));
}

#[test]
fn narrow_cells_compare_with_scalars_of_any_size() {
    let each = ["<", "<=", ">", ">=", "==", "!="]
        .iter()
        .zip(0..)
        .map(|(op, bit)| format!("(i32(a {op} step) << {bit})"));
    let source = format!(
        "input u: u8\noutput bits: u8\nlet a = (u & 7) + LOW\nbits = {}",
        Vec::from_iter(each).join(" | ")
    );
    let scalars = [i32::MIN, -65536, -4, -3, -1, 0, 1, 4, 5, 7, 8, 256, 65536 + 3, i32::MAX];
    let cases =
        ["0", "-3"].into_iter().flat_map(|low| scalars.map(|scalar| (source.replace("LOW", low), scalar)));
    check_all(
        cases.map(|(source, scalar)| TestCase {
            first_step: scalar.into(),
            ..TestCase::new(source).calls(&[1])
        }),
    );
}

#[test]
fn a_sum_is_right_where_a_column_of_it_would_overflow() {
    let source =
        "input u: f32\nvar all: f32 = 0\nall = sum_all(if y % 4 < 2 { 3e38 + 0 * u } else { -3e38 })";
    check_all([source; 5].into_iter().map(|source| TestCase::new(source).on(&[(2, 8)]).calls(&[1])));
}

#[test]
fn gauges_read_every_step() {
    let programs = [
        "state u: i32 boundary RULE\nvar seen: i32 = 0
        u = (u[x-1, y] + u[x+1, y-1] + 1) % 99
        seen = 3 * seen + u[65, 3] + u[7 * step - 9, step - 2]",
        "state u: u8 boundary RULE\nstate v: f16\nvar seen: f64 = 0
        u = (u[x-1, y] + u[x+1, y+1]) & 1\nv = u - v
        seen = 2 * seen + u[nx - 1, ny - 1] + v[0, 0]",
    ];
    check_all(
        under_each_rule(&programs)
            .map(|source| TestCase::new(source).on(&[(700, 12), (5, 3)]).calls(&[1, 23])),
    );
}

/// Later steps would change every grid and var, and then fail.
#[test]
fn steps_past_the_last_leave_no_trace() {
    let programs = [
        "state u: i32 boundary wrap\nstate old: i32\nvar count: f32 = 0
        old = u\nu = (u[x-1, y] + u[x, y+1] + 1) % 99
        until max_all(0 * u + x + step) >= nx + LAST
        count = count + sum_all(f32(u)) + if step > LAST + 2 { count * 0 / 0 } else { 0 }",
        "state u: i32 boundary edge\nvar n: i32 = 0
        repeat 3 {\nu = (u[x+1, y] + u[(x * 3) % 7, y]) % 99\n}
        n = n + 1\nuntil min_all(u - u + y) + step >= LAST",
        "state u: i32 boundary edge\nvar m: f32 = 0\nu = u[x+1, y] + 1
        until u[1, 1] * 0 + step == LAST\nm = min_all(if step == LAST { f32(u) * 0 / 0 } else { 1 })",
    ];
    let cases = programs.into_iter().flat_map(|source| [0, 9, 30, 31, 32, 57].map(|last| (source, last)));
    check_all(cases.zip([0, 1000].into_iter().cycle()).map(|((source, last), first_step)| {
        let source = source.replace("LAST", &(first_step + last).to_string());
        TestCase { first_step, ..TestCase::new(source).on(&[(130, 11)]).calls(&[3, 100]) }
    }));
}
