//! Prints the IR as source text. No other module writes any.

mod c;
mod printer;
mod wgsl;

use super::ir::Module;
use super::target::Dialect;

pub(super) fn print_module(module: &Module, dialect: Dialect) -> String {
    if dialect == Dialect::Wgsl { wgsl::print_module(module) } else { c::print_module(module, dialect) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::ir::{Builder, Builtin, Expr, call_helper};

    #[test]
    fn printers_keep_precedence_and_define_each_helper_once() {
        let expectations = [
            (
                Dialect::OpenCl,
                "const i32 a_1 = (twice(a) < 0 ? -1 : twice(a - (a - 1) * 2));",
                "i32 twice(i32 a)",
            ),
            (
                Dialect::Wgsl,
                "let a_1: i32 = select(twice(a - (a - 1) * 2), -1, twice(a) < 0);",
                "fn twice(a: i32)",
            ),
        ];
        for (dialect, statement, signature) in expectations {
            let builder = Builder::new(dialect, Module::default());
            let twice = |a: Expr| call_helper!(builder, "twice", |a| (a << 1) | (a & 3));
            let a = &builder.define("a", Expr::from(Builtin::ThreadIndex).to_i32());
            builder.define("a", twice(a + 0).lt(0).select(-1, twice(a - (a - 1) * 2)));
            let text = print_module(&builder.finish(), dialect);
            assert!(text.contains(statement) && text.contains("return (a << 1u) | (a & 3);"), "{text}");
            assert_eq!((text.matches(signature).count(), text.contains("f64")), (1, false), "{text}");
        }
    }
}
