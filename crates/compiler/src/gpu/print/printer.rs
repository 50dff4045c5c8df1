//! The part of printing that C and WGSL share: operators, calls and control flow.

use std::cell::Cell;
use std::fmt::{self, Write};

use halogrid_core::{Scalar, Type};

use crate::gpu::ir::*;

/// The symbol of each [`BinaryOp`], in the order of their declaration.
const BINARY_SYMBOLS: [&str; 18] =
    ["*", "/", "%", "+", "-", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">=", "&&", "||"];

/// A language implements the required items, and its prelude defines the functions that it lacks.
pub trait Printer {
    /// The prefixes of an immutable and of a mutable variable's declaration.
    const KEYWORDS: [&str; 2];

    /// Returns the flag that records whether any printed expression has type `f64`.
    fn f64_flag(&self) -> &Cell<bool>;
    /// Prints `variable` with its type, as a parameter is declared.
    fn print_declarator(&self, variable: &Expr) -> String;
    fn print_signature(&self, function: &Function, parameters: String) -> String;
    /// Prints `expr`, or returns `None` if the language has no syntax of its own for it.
    fn print_special(&self, expr: &Expr) -> Option<String>;
    /// Prints `statement`, or returns `None` if the language has no syntax of its own for it.
    fn print_special_statement(&self, statement: &Statement) -> Option<String>;

    fn print(&self, expr: &Expr) -> String {
        self.f64_flag().update(|flag| flag || expr.ty == ValueType::Scalar(Type::F64));
        match &*expr.node {
            _ if let Some(text) = self.print_special(expr) => text,
            Node::Literal(Scalar::Bool(value)) => value.to_string(),
            Node::Literal(Scalar::I32(value)) => value.to_string(),
            Node::Literal(Scalar::U32(value @ ..255)) => format!("{value}u"),
            Node::Literal(Scalar::U32(value)) => format!("{value:#x}u"),
            // Bits are exact, and are WGSL's only way to write an infinity or a NaN.
            Node::Literal(float) => format!("{} /* {float} */", self.print(&Expr::from_bits(*float, None))),
            Node::Variable(name) => name.clone(),
            Node::Builtin(builtin) => to_camel_case(builtin),
            Node::Element(array, _, index) => self.print_element(array, index),
            Node::Component(vector, index) => self.print_operand(vector) + [".x", ".y", ".z", ".w"][*index],
            Node::Cast(value) => format!("({}){}", expr.ty, self.print_operand(value)),
            Node::Unary(op, operand) => {
                let not = if expr.ty == ValueType::Scalar(Type::Bool) { "!" } else { "~" };
                format!("{}{}", ["-", not, "&", "*"][*op as usize], self.print_operand(operand))
            }
            Node::Binary(op, left, right) => {
                let print_side = |it: &Expr, is_left| match *it.node {
                    Node::Binary(inner, ..) if !binds_tighter(inner, *op, is_left) => self.print_operand(it),
                    _ => self.print(it),
                };
                let symbol = BINARY_SYMBOLS[*op as usize];
                format!("{} {symbol} {}", print_side(left, true), print_side(right, false))
            }
            Node::Select(condition, if_true, if_false) => {
                format!("({} ? {} : {})", self.print(condition), self.print(if_true), self.print(if_false))
            }
            Node::Intrinsic(intrinsic, arguments) => {
                let name = match intrinsic {
                    Intrinsic::FromWords => format!("{}FromWords", expr.ty),
                    Intrinsic::Word(index) => format!("{}Word{index}", arguments[0].ty),
                    _ => to_camel_case(intrinsic),
                };
                self.print_call(&name, arguments)
            }
            Node::Call(function, arguments) => self.print_call(&function.name, arguments),
        }
    }

    /// Prints `expr` so that any operator can be applied to it.
    fn print_operand(&self, expr: &Expr) -> String {
        let text = self.print(expr);
        if matches!(*expr.node, Node::Unary(..) | Node::Binary(..)) { format!("({text})") } else { text }
    }

    fn print_element(&self, array: &Array, index: &Expr) -> String {
        format!("{}[{}]", array.name, self.print(index))
    }

    fn print_call<'a>(&self, name: &str, arguments: impl IntoIterator<Item = &'a Expr>) -> String {
        format!("{name}({})", Vec::from_iter(arguments.into_iter().map(|it| self.print(it))).join(", "))
    }

    fn print_declaration(&self, variable: &Expr, value: &Expr, is_mutable: bool) -> String {
        let keyword = Self::KEYWORDS[usize::from(is_mutable)];
        format!("{keyword}{} = {};", self.print_declarator(variable), self.print(value))
    }

    /// Prints `statements` and the brace that closes their block, which is indented by `depth` levels.
    fn print_block(&self, statements: &[Statement], depth: usize) -> String {
        let (mut text, indent) = (String::from("\n"), "  ".repeat(depth));
        for line in statements.iter().filter_map(|statement| self.print_statement(statement, depth + 1)) {
            let _ = writeln!(text, "{indent}  {line}");
        }
        text + &indent + "}"
    }

    fn print_statement(&self, statement: &Statement, depth: usize) -> Option<String> {
        let print_block = |statements| self.print_block(statements, depth);
        Some(match statement {
            _ if let Some(text) = self.print_special_statement(statement) => text,
            Statement::Let(variable, value) => self.print_declaration(variable, value, false),
            Statement::Var(variable, value) => self.print_declaration(variable, value, true),
            Statement::Assign(target, value) => format!("{} = {};", self.print(target), self.print(value)),
            Statement::Evaluate(expr) => self.print(expr) + ";",
            Statement::If(condition, if_true, if_false) => {
                let text = format!("if ({}) {{{}", self.print(condition), print_block(if_true));
                if if_false.is_empty() { text } else { text + " else {" + &print_block(if_false) }
            }
            Statement::For { counter, start, condition, step, body } => {
                let declaration = self.print_declaration(counter, start, true);
                let [counter, condition, step] = [counter, condition, step].map(|expr| self.print(expr));
                format!("for ({declaration} {condition}; {counter} += {step}) {{{}", print_block(body))
            }
            Statement::LoopHint(_) => return None,
            Statement::Barrier(fence) => to_camel_case(fence) + "Barrier();",
            Statement::Return(None) => "return;".into(),
            Statement::Return(Some(value)) => format!("return {};", self.print(value)),
        })
    }

    /// Prints the helper functions of `module`, then the kernel's `signature`, its `declarations` and its body.
    fn print_functions(&self, module: &Module, signature: &str, declarations: &str) -> String {
        let mut text = String::new();
        for function in &module.functions {
            let parameters = Vec::from_iter(function.parameters.iter().map(|it| self.print_declarator(it)));
            text += &self.print_signature(function, parameters.join(", "));
            let _ = writeln!(text, " {{{}", self.print_block(&function.body, 0));
        }
        format!("{text}\n{signature} {{{declarations}{}\n", self.print_block(&module.body, 0))
    }
}

/// Returns whether an `inner` operation needs no parentheses as an operand of `outer`. WGSL ranks fewer pairs than C.
fn binds_tighter(inner: BinaryOp, outer: BinaryOp, is_left: bool) -> bool {
    use BinaryOp::*;
    match (inner, outer) {
        (Mul | Div | Rem, Mul | Div | Rem) | (Add | Sub, Add | Sub) => is_left,
        (Mul | Div | Rem, Add | Sub) | (Mul | Div | Rem | Add | Sub, Eq | Ne | Lt | Le | Gt | Ge) => true,
        (Eq | Ne | Lt | Le | Gt | Ge, LogicalAnd | LogicalOr) => true,
        (_, BitAnd | BitOr | BitXor | LogicalAnd | LogicalOr) => is_left && inner == outer,
        _ => false,
    }
}

/// Prints the name of `variant` as WGSL spells its built-in functions, which the preludes follow.
pub fn to_camel_case(variant: impl fmt::Debug) -> String {
    let mut name = format!("{variant:?}");
    name[..1].make_ascii_lowercase();
    name
}
