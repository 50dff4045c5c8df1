//! Random programs whose results are exact on every device.
//!
//! They compute with small whole numbers, also where the type is a float, so neither fusing nor
//! rounding can excuse a difference. What varies is the structure: stages, boundaries, loops,
//! renames, gathers and reductions, which is where a scheduler goes wrong.

use fastrand::Rng;
use halogrid_core::{ElementType, Features};

struct Generator {
    random: Rng,
    lines: Vec<String>,
    /// The names that depend on position, and the scalars.
    fields: Vec<String>,
    scalars: Vec<String>,
    states: Vec<String>,
    wraps: [bool; 2],
    lets: usize,
}

/// Returns the program for a seed, using no element type that `features` rules out.
pub fn random_program(seed: u64, features: Features) -> String {
    let mut random = Rng::with_seed(seed);
    // Tiles repeat across a wrapped edge only if every grid wraps there, so that has to be common.
    let wraps = [random.u8(0..4) == 0, random.u8(0..4) == 0];
    let scalars = ["k", "total", "(step % 5)", "(nx % 7)"].map(String::from).into();
    let lines = vec!["param k: i32\nvar total: i32 = 1\nvar seen: f64 = 0".into()];
    let mut this =
        Generator { random, lines, fields: Vec::new(), scalars, states: Vec::new(), wraps, lets: 0 };
    let allowed = |element: &ElementType| match element {
        ElementType::F64 => features.contains(Features::F64),
        ElementType::F16 => features.contains(Features::F16),
        _ => true,
    };
    let elements: Vec<_> = ElementType::ALL.into_iter().filter(allowed).collect();
    let common = this.random.bool().then(|| this.pick(&elements));
    for index in 0..this.random.usize(1..=4) {
        let role = if index == 0 { "state" } else { this.pick(&["state", "state", "input", "table"]) };
        let (element, boundary) = (common.unwrap_or_else(|| this.pick(&elements)), this.boundary());
        this.lines.push(format!("{role} g{index}: {element} {boundary}"));
        let name = format!("g{index}");
        this.fields.push(if element == ElementType::U32 { format!("i32({name})") } else { name.clone() });
        this.states.extend((role == "state").then_some(name));
    }
    let count = this.random.usize(1..=6);
    this.block(count, 0);
    let (element, value) = (this.pick(&elements), this.bounded(2));
    if this.random.bool() {
        this.lines.push(format!("output result: {element}\nresult = {value}"));
    }
    this.lines.join("\n") + "\n"
}

impl Generator {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    fn rule(&mut self) -> String {
        let value = self.pick(&["3", "k", "step % 3", "total % 4"]);
        let rule =
            self.pick(&["edge", "symmetric", "antisymmetric", "antisymmetric(V)", "reflect", "constant(V)"]);
        rule.replace('V', value)
    }

    fn boundary(&mut self) -> String {
        let axes =
            [("x", self.wraps[0]), ("y", self.wraps[1])].map(|(axis, wraps)| match self.random.u8(0..8) {
                choice if wraps != (choice == 0) => format!("{axis}: wrap"),
                ..4 => format!("{axis}: {}", self.rule()),
                _ => format!("{axis}0: {}, {axis}1: {}", self.rule(), self.rule()),
            });
        format!("boundary({})", axes.join(", "))
    }

    fn block(&mut self, count: usize, depth: usize) {
        let visible = self.fields.len();
        for _ in 0..count {
            let (state, value) = (self.pick(&self.states.clone()), self.bounded(3));
            let statement = match self.random.u8(0..20) {
                ..6 => {
                    self.lets += 1;
                    self.fields.push(format!("a{}", self.lets));
                    format!("let a{} = {value}", self.lets)
                }
                6 | 7 => format!("{state} = {}", self.pick(&self.fields.clone())),
                8 => format!("total = i32({}_all(i32({value})) % 7)", self.pick(&["sum", "min", "max"])),
                9 => format!("seen = seen + sum_all(i32({value}))"),
                10 => {
                    format!("total = i32(({value})[{}, {}])", self.random.i32(-2..9), self.random.i32(-2..9))
                }
                11 | 12 if depth < 2 => {
                    let (times, count) = (self.random.u8(0..4), self.random.usize(1..=3));
                    self.lines.push(format!("repeat {times} {{"));
                    self.block(count, depth + 1);
                    "}".into()
                }
                _ => format!("{state} = {value}"),
            };
            self.lines.push(statement);
        }
        if depth > 0 {
            self.fields.truncate(visible);
        }
    }

    /// Returns a value from -16 to 47, so that nothing grows from step to step.
    fn bounded(&mut self, depth: u8) -> String {
        let (a, b) = (self.value(depth), self.value(depth));
        match self.random.u8(0..4) {
            0 => format!("(if {a} < {b} {{ 1 }} else {{ 0 }})"),
            1 => format!("clamp({a} - {b}, -16, 47)"),
            _ => format!("(({a} + {b}) % 64 - 16)"),
        }
    }

    fn offset(&mut self) -> i32 {
        match self.random.u8(0..100) {
            0 => self.random.i32(-600..=600),
            1..6 => self.random.i32(-20..=20),
            _ => self.random.i32(-2..=2),
        }
    }

    fn value(&mut self, depth: u8) -> String {
        if depth == 0 || self.random.u8(0..5) == 0 {
            return match self.random.u8(0..16) {
                0 => self.pick(&self.scalars.clone()),
                1 => self.pick(&["(x % 9)", "(y % 4)", "(x - nx)"]).into(),
                2..6 => self.pick(&self.fields.clone()),
                _ => {
                    let field = self.pick(&self.fields.clone());
                    format!("{field}[x + {}, y + {}]", self.offset(), self.offset())
                }
            };
        }
        let (a, b) = (self.value(depth - 1), self.value(depth - 1));
        match self.random.u8(0..30) {
            ..9 => format!("({a} + {b})"),
            9..14 => format!("({a} - {b})"),
            14..17 => format!("({} * {a})", self.random.i32(-3..=3)),
            17..20 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            20 => format!("abs({a})"),
            21 => format!("(i32({a}) {} i32({b}))", self.pick(&["&", "^", "//", "%"])),
            22 | 23 => format!(
                "(if {} {{ {a} }} else {{ {b} }})",
                self.pick(&["x < 0", "y >= ny - 1", "x > 1 && y != 0", "x == nx", "k > total"])
            ),
            24 => format!("(if ({a} > {b})[x - 1, y] || {a} > {b} {{ {b} }} else {{ 2 }})"),
            25 if self.random.bool() => format!(
                "{a}[{}, {}]",
                self.pick(&["nx - 1 - x", "y", "2 * x - 3", "x + 1"]),
                self.pick(&["x", "0", "y // 2"])
            ),
            25 if self.random.bool() => format!("{a}[i32({b}), y]"),
            _ => format!("({a} + {b})[x + {}, y + {}]", self.offset(), self.offset()),
        }
    }
}
