//! Programs that must be rejected, each with where and why.

use halogrid_core::{Diagnostic, Error, Program};

const DECLARATIONS: &str = "state u: f32 boundary edge\nstate bare: u32\ninput a: u8 boundary halo\nvar v: f32 = 0\nconst W = [1, 2]\n";

fn get_diagnostic(source: &str) -> Diagnostic {
    match Program::parse(source) {
        Err(Error::Program(diagnostic)) => *diagnostic,
        other => panic!("{:.200} gave {:?}", source, other.map(drop)),
    }
}

/// In each source, `§` stands just before what the caret must point at.
const INVALID_SOURCES: &[(&str, &str)] = &[
    ("u = §alpha", "`alpha` is not defined"),
    ("u = §sqr(u)", "did you mean `sqrt`?"),
    ("u = §acos(u)", "`fn acos(v) = atan2("),
    ("u = §log10(u)", "`fn log10(v) = log(v) / log(10)`"),
    ("v = §mean_all(u)", "`fn mean_all(v) = sum_all(v) / nx / ny`"),
    ("v = §std_all(u)", "define it with `fn`"),
    ("v = §sum_al(u)", "did you mean `sum_all`?"),
    ("u = u§^2", "`pow(a, b)`"),
    ("u = x§^0.5", "`pow(a, b)`"),
    ("u = 2.5§^2", "`pow(a, b)`"),
    ("u = §\"u\"", "has no strings"),
    ("u = u > 0 §? 1 : 0", "`if c { a } else { b }`"),
    ("u = §$u", "help: remove it"),
    ("u = u\n§+ 1", "cannot start with an operator"),
    ("§u + 1", "alone on a line"),
    ("§u[x, y] = 1", "only a name can be assigned"),
    ("u = 1§;", "remove the `;`"),
    ("u = §(1 + 2\nv = 1", "never closed"),
    ("u = §2u", "`2 * a`"),
    ("u = 1 §− 2", "U+2212"),
    ("u = §99999999999999999999", "64 bits"),
    ("u = if u > 0 { 1 }§", "always has an `else`"),
    ("u = if 0 < u §< 1 { 1 } else { 0 }", "cannot be chained"),
    ("u = if §u { 1 } else { 0 }", "needs a `bool`"),
    ("§u = u > 0", "`bool` cannot be stored"),
    ("u = (u > 0) §* 2", "`f32(c)`"),
    ("u = f32(1 §&& true)", "`&&` needs a `bool`"),
    ("u = u §& 1", "works on integers"),
    ("u = bare §+ x", "mixes `u32` and `i32`"),
    ("u = x §* 3000000000", "does not fit in `i32`"),
    ("u = bare §+ -1", "does not fit in `u32`"),
    ("u = §u[x / 2, y]", "divide with `//`"),
    ("u = §u[x]", "takes two"),
    ("u = W[§2]", "out of range for a list of 2"),
    ("u = W[§x]", "constant integer"),
    ("u = §W", "a list cannot be used as a value"),
    ("u = sum(i in §3..3, i)", "range is empty"),
    ("u = §min(u)", "`min_all`"),
    ("u = 1 + §bare[x, y-1]", "side y0, which has no boundary rule"),
    (
        "let b = bare + 1\nu = §b[x+1, y]",
        "edge, wrap, symmetric, antisymmetric, antisymmetric(v), reflect, constant(v), halo",
    ),
    ("u = §bare[nx - 1 - x, y]", "no boundary rule"),
    ("u = §a[y, x]", "allows no gathers"),
    ("u = §u[x + 4097, y]", "limit of 4096"),
    ("let b = §u[x, y - 4000] + 1\nu = b[x, y - 97]", "limit of 4096"),
    ("§a = 1", "input `a` is read-only"),
    ("§W = 1", "cannot be assigned"),
    ("§v = u", "needs a scalar"),
    ("§until u > 0", "needs a scalar"),
    ("until v > 0\n§until v > 1", "at most one"),
    ("repeat 2 {\n§until v > 0\n}", "cannot be inside `repeat`"),
    ("repeat §v {\n}", "constant integer"),
    ("repeat 2 {\nlet b = 1\n}\nv = §b", "`b` is not defined"),
    ("let §u = 1", "already defined"),
    ("fn f(b, §b) = b", "already defined"),
    ("fn f(b) = b + §i\nu = sum(i in 0..2, f(i))", "`i` is not defined"),
    ("u = sum(i in 0..2, i) + §i", "`i` is not defined"),
    ("let §step = 1", "reserved"),
    ("fn f(b) = b + §u", "pass it as an argument"),
    ("fn f(b) = §f(b)", "cannot call itself"),
    ("fn f(b) = b\nu = §f(1, 2)", "takes 1 argument, and was given 2"),
    ("const C = §v", "not known at compile time"),
    ("param p: §u8", "f32 f64 i32 u32"),
    ("param §p: i32 = 0.5", "not an integer"),
    ("param §p: f32 = v", "not fixed for the call"),
    ("output §o: f32", "never assigned"),
    ("output o: f32\no = §o", "read before it is assigned"),
    ("output §o: f32\nrepeat 0 {\no = 1\n}", "never assigned"),
    ("state s: f32 boundary §mirror", "a boundary rule"),
    ("state §s: f32 boundary(x0: wrap)", "both sides"),
    ("state s: f32 boundary(x: edge, §x1: edge)", "two rules"),
    ("state §s: f32 boundary constant(y)", "must be a scalar"),
    ("u = 1\nlet b = u\nstate s: f32 = §b", "depends on an assignment"),
];

#[test]
fn each_error_has_a_position_and_a_cause() {
    for (marked, cause) in INVALID_SOURCES {
        let source = format!("{DECLARATIONS}{marked}");
        let (before, diagnostic) =
            (source.split('§').next().unwrap(), get_diagnostic(&source.replace('§', "")));
        let position = (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1);
        assert!(
            diagnostic.to_string().contains(cause) && diagnostic.position() == Some(position),
            "{marked} gave\n{diagnostic}"
        );
    }
}

#[test]
fn a_diagnostic_shows_the_line_with_a_caret_and_the_help() {
    let text = get_diagnostic("param alpha: f32\nstate u: f32\n\tu = u * alpah # é").to_string();
    assert_eq!(
        text,
        "line 3, column 10: `alpah` is not defined\n 3 |  u = u * alpah # é\n   |          ^^^^^\nhelp: did you mean `alpha`?"
    );
}

#[test]
fn corrupt_bytes_are_rejected_or_valid_and_never_a_panic() {
    let step = "repeat 3 {\nu = u[x-1, y] * W[1] + a[x, y+1]\n}\nv = max_all(u[y, x])\nuntil v < 1e-3";
    let program = Program::parse(&format!("{DECLARATIONS}{step}")).unwrap();
    let bytes = program.to_bytes();
    assert_eq!(Program::from_bytes(&bytes).unwrap().module(), program.module());
    assert!((0..bytes.len()).all(|length| Program::from_bytes(&bytes[..length]).is_err()));
    let changed = |at: usize, byte| Program::from_bytes(&[&bytes[..at], &[byte], &bytes[at + 1..]].concat());
    let rejected =
        (0..bytes.len()).flat_map(|at| [0, 1, 2, 7, 0x7F, 0xFF].map(|byte| changed(at, byte).is_err()));
    assert!(rejected.filter(|&rejected| rejected).count() > bytes.len());
    assert!(matches!(changed(4, 2), Err(Error::Unsupported(message)) if message.contains("format 2")));
}
