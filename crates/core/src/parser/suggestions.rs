//! The help for functions and characters that the language does not have.

use crate::diagnostic::find_nearest;

/// The signatures and bodies of functions that other languages provide. Many are spelled almost like a built-in
/// function with another meaning, as `acos` is, so none gets a spelling correction.
const DEFINITIONS: &[(&str, &str)] = &[
    ("acos(v)", "atan2(sqrt((1 - v) * (1 + v)), v)"),
    ("asin(v)", "atan2(v, sqrt((1 - v) * (1 + v)))"),
    ("atan(v)", "atan2(v, 1)"),
    ("cosh(v)", "(exp(v) + exp(-v)) / 2"),
    ("sinh(v)", "tanh(v) * (exp(v) + exp(-v)) / 2"),
    ("acosh(v)", "log(v + sqrt((v - 1) * (v + 1)))"),
    ("asinh(v)", "sign(v) * log(abs(v) + hypot(v, 1))"),
    ("atanh(v)", "log((1 + v) / (1 - v)) / 2"),
    ("cot(v)", "1 / tan(v)"),
    ("coth(v)", "1 / tanh(v)"),
    ("csc(v)", "1 / sin(v)"),
    ("sec(v)", "1 / cos(v)"),
    ("sinc(v)", "if v == 0 { 1 } else { sin(pi * v) / (pi * v) }"),
    ("sind(v)", "sin(pi / 180 * v)"),
    ("cosd(v)", "cos(pi / 180 * v)"),
    ("tand(v)", "tan(pi / 180 * v)"),
    ("sinpi(v)", "sin(pi * v)"),
    ("cospi(v)", "cos(pi * v)"),
    ("tanpi(v)", "tan(pi * v)"),
    ("ln(v)", "log(v)"),
    ("lg(v)", "log(v) / log(10)"),
    ("log2(v)", "log(v) / log(2)"),
    ("log10(v)", "log(v) / log(10)"),
    ("log1p(v)", "if 1 + v == 1 { v } else { log(1 + v) * v / ((1 + v) - 1) }"),
    ("exp2(v)", "pow(2, v)"),
    ("exp10(v)", "pow(10, v)"),
    ("expm1(v)", "tanh(v / 2) * (exp(v) + 1)"),
    ("cbrt(v)", "sign(v) * pow(abs(v), 1 / 3)"),
    ("rsqrt(v)", "1 / sqrt(v)"),
    ("mix(a, b, t)", "a + t * (b - a)"),
    ("mod(a, b)", "a % b"),
    ("is_inf(v)", "abs(v) == 1 / 0"),
    ("mean_all(v)", "sum_all(v) / nx / ny"),
    ("avg_all(v)", "sum_all(v) / nx / ny"),
    ("any_all(c)", "max_all(i32(c)) == 1"),
];

/// Functions of other languages that have no short definition, and are spelled almost like a built-in one.
const UNAVAILABLE: &[&str] = &[
    "erf",
    "rand",
    "frexp",
    "ldexp",
    "logb",
    "mul_all",
    "std_all",
    "var_all",
    "rms_all",
    "median_all",
    "argmin_all",
    "argmax_all",
];

/// Returns the help for a call of `name`, which is none of the `known` functions.
pub(super) fn suggest_function<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let definition = DEFINITIONS.iter().find(|(signature, _)| signature.split('(').next() == Some(name));
    if let Some((signature, body)) = definition {
        return format!("define it on an earlier line: `fn {signature} = {body}`");
    }
    match (name, find_nearest(name, known).filter(|_| !UNAVAILABLE.contains(&name))) {
        ("sum", _) => "write `sum(i in 0..3, EXPR)` for a fold, or `sum_all(EXPR)` over the domain".into(),
        ("u8" | "u16" | "i16" | "f16", _) => {
            "assignment converts to the stored type; no cast is needed".into()
        }
        (_, Some(other)) => format!("did you mean `{other}`?"),
        (_, None) => "define it with `fn` on an earlier line; a `fn` cannot call itself".into(),
    }
}

/// Returns the help for a `character` that starts no token.
pub(super) fn suggest_replacement(character: char) -> &'static str {
    match character {
        '"' | '\'' | '`' | '“' | '”' | '‘' | '’' => {
            "the language has no strings: write names without quotes, and start a comment with `#`"
        }
        '?' => "write a conditional as `if c { a } else { b }`",
        '~' => "write a bitwise or logical complement as `!a`",
        '\\' => "remove it: a line continues after an operator, and inside `( )` or `[ ]`",
        _ if character.is_ascii() || character.is_control() => "remove it, or put it in a comment after `#`",
        _ => "retype it in ASCII, or put it in a comment after `#`",
    }
}

#[cfg(test)]
mod tests {
    use super::DEFINITIONS;
    use crate::ir::Op;
    use crate::{Program, Scalar};

    #[test]
    fn suggested_definitions_compute_the_named_functions() {
        let v = 0.375f64;
        let pi_v = std::f64::consts::PI * v;
        let cases = [
            ("acos(V)", v.acos()),
            ("asin(V)", v.asin()),
            ("atan(V)", v.atan()),
            ("cosh(V)", v.cosh()),
            ("sinh(V)", v.sinh()),
            ("acosh(1 + V)", (1.0 + v).acosh()),
            ("asinh(-V)", (-v).asinh()),
            ("atanh(V)", v.atanh()),
            ("cot(V)", v.cos() / v.sin()),
            ("coth(V)", v.cosh() / v.sinh()),
            ("csc(V) * sec(V)", 2.0 / (2.0 * v).sin()),
            ("sinc(V) + sinc(0)", pi_v.sin() / pi_v + 1.0),
            ("sind(30) + 2 * cosd(60) + 4 * tand(45)", 5.5),
            ("sinpi(V) + 2 * cospi(V) + 4 * tanpi(V)", pi_v.sin() + 2.0 * pi_v.cos() + 4.0 * pi_v.tan()),
            ("ln(V) + lg(100)", v.ln() + 2.0),
            ("log2(V)", v.log2()),
            ("log10(V)", v.log10()),
            ("log1p(1e-12)", 1e-12f64.ln_1p()),
            ("exp2(V) + exp10(2)", v.exp2() + 100.0),
            ("expm1(1e-12)", 1e-12f64.exp_m1()),
            ("cbrt(-8) + rsqrt(4)", -1.5),
            ("mix(2, 10, V) + mod(-1, 3)", 7.0),
            ("i32(is_inf(-1 / 0)) + 2 * i32(is_inf(V))", 1.0),
        ];
        let definitions: String =
            DEFINITIONS.iter().map(|(signature, body)| format!("fn {signature} = {body}\n")).collect();
        for (call, expected) in cases {
            let program =
                Program::parse(&format!("const V = {v}\n{definitions}param p: f64 = {call}")).unwrap();
            let default = program.module().node(program.params()[0].default.unwrap());
            let Op::Const(bits) = default.op else { panic!("{call} is not folded") };
            let actual = Scalar::from_bits(default.ty, bits).to_f64();
            assert!((actual / expected - 1.0).abs() < 1e-14, "{call} is {actual}, expected {expected}");
        }
        let reductions = "state u: f32\nvar m: f32 = 0\nm = mean_all(u) - avg_all(u)\nuntil any_all(u < 0)";
        Program::parse(&format!("{definitions}{reductions}")).unwrap();
    }
}
