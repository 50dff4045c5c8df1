//! Every limit of the language is rejected by name, in a process that has little memory and little time.

use std::process::Command;

use crate::support::{Outcome, Scratch, built};

/// KiB of address space, and seconds of CPU time. The slowest case takes about a second, and the second
/// cap only turns a hang into a failure.
const CAPS: &str = "ulimit -v 600000; ulimit -t 30";

fn numbered(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (1..count).map(|number| line(number, number - 1)).collect()
}

fn capped(scratch: &Scratch, source: &str, size: &str) -> Command {
    scratch.write("limit.halo", format!("state u: f32 boundary edge = x\n{source}"));
    let mut shell = scratch.command("/bin/sh");
    shell.args(["-c", &format!("{CAPS}; exec \"$@\""), "sh"]).arg(built("halogrid"));
    shell.args(["run", "limit.halo", "--device=cpu:0", "--json", "--size", size]);
    // Each thread reserves address space of its own, and so does each plugin.
    shell.env("HALOGRID_THREADS", "2").env("HALOGRID_PLUGIN_PATH", scratch.path(""));
    shell
}

fn assert_fails(limit: &str, sources: &[String]) {
    let scratch = Scratch::new();
    for source in sources {
        println!("{source:.70}");
        capped(&scratch, source, "16x9").assert_fails(1, &[&format!("limit of {limit}")]);
    }
}

#[test]
fn source_offsets_and_sides_are_rejected() {
    assert_fails("1 MiB", &[" ".repeat(1 << 20), "u = u\n".repeat(1 << 22)]);
    let offsets = ["u = u[x + 4097, y]", "u = u[x, y - 2147483647]", "u = (u[x, y - 4000] + 1)[x, y - 97]"];
    assert_fails("4096", &offsets.map(String::from));
    let scratch = Scratch::new();
    for size in ["1073741825x1", "1x1073741825", "18446744073709551615x18446744073709551615"] {
        capped(&scratch, "", size).assert_fails(1, &["limit of 2^30"]);
    }
    for size in ["1073741824x1", "1x1073741824", "1073741824x1073741824"] {
        capped(&scratch, "", size).assert_fails(1, &["out of memory", size]);
    }
}

#[test]
fn nesting_is_rejected() {
    let around = |open: &str, close: &str| format!("u = {}1{}", open.repeat(257), close.repeat(257));
    let sources = [
        around("(", ")"),
        around("abs(", ")"),
        around("if x > 0 { 1 } else { ", " }"),
        format!("u = {}1{}", "(".repeat(500_000), ")".repeat(500_000)),
        format!("u = {}1", "-".repeat(100_000)),
        format!("u = u{}", "[x, y]".repeat(100_000)),
        format!("{}{}", "repeat 1 {\n".repeat(300), "}\n".repeat(300)),
        format!("let l0 = 1\n{}", numbered(300, |n, m| format!("let l{n} = [l{m}]\n"))),
        format!("fn f0(b) = b\n{}u = f299(u)", numbered(300, |n, m| format!("fn f{n}(b) = f{m}(b)\n"))),
    ];
    assert_fails("256", &sources);
}

#[test]
fn operations_are_rejected_also_where_they_fold_away_or_repeat() {
    let endless = |body: &str| format!("max(j in 0..1000000000000, {body})");
    let doubling = numbered(60, |n, m| format!("fn f{n}(b) = f{m}(f{m}(b))\n"));
    let choices = numbered(8, |n, m| format!("let k{n} = if x > 0 {{ k{m} }} else {{ k{m} }}\n"));
    let (long, folds) = ("a".repeat(300_000), numbered(250, |n, _| format!("sum(i{n} in 0..1, ")));
    let sources = [
        format!("u = 1{}", "+u".repeat(500_000)),
        format!("u = {}", endless("u * j")),
        format!("fn f0(b) = b * b\n{doubling}u = f59(u)"),
        format!("fn f0(b) = b\n{doubling}u = f59(u)"),
        format!(
            "let l0 = u\n{}let m = l59[x+1, y]",
            numbered(60, |n, m| format!("let l{n} = [l{m}, l{m}]\n"))
        ),
        format!("let g0 = u\n{}", numbered(60, |n, m| format!("let g{n} = g{m}[2*x, y] + g{m}[2*x+1, y]\n"))),
        format!("let k0 = if x > 0 {{ 1 }} else {{ 2 }}\n{choices}u = {}", endless("i32(k7 > k7) * 0 + k7")),
        format!(
            "let k0 = if x > 0 {{ 1 }} else {{ 2 }}\n{choices}fn one(b) = 1\nu = {}",
            endless("one(k7 + k7)")
        ),
        format!("let {long} = 1\nu = {}", endless(&long)),
        format!("u = {folds}{}{}", endless("pi"), ")".repeat(249)),
    ];
    assert_fails("200,000", &sources);
}

#[test]
fn what_is_just_within_the_limits_runs() {
    let sources = [
        format!("#{}", " ".repeat((1 << 20) - 32)),
        format!("u = {}u{}", "(".repeat(256), ")".repeat(256)),
        format!("{}u = u + 1\n{}", "repeat 1 {\n".repeat(256), "}\n".repeat(256)),
        "u = u[x + 4096, y - 4096]".into(),
        "u = sum(i in 0..66000, u * i)".into(),
    ];
    let scratch = Scratch::new();
    for source in sources {
        assert_eq!(capped(&scratch, &source, "16x9").json()["steps"], 1, "{source:.70}");
    }
    let chain = format!("var v0: f32 = 0\n{}", numbered(5000, |n, m| format!("var v{n}: f32 = v{m} + 1\n")));
    assert_eq!(capped(&scratch, &chain, "16x9").json()["vars"]["v4999"], 4999.0);
}
