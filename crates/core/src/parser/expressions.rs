//! The grammar of expressions.

use super::lexer::{Kind, Token};
use super::syntax::{Expr, ExprKind, Fold, Name};
use super::tokens::{KEYWORDS, Tokens};
use crate::Number;
use crate::builder::BuildResult;
use crate::ir::{BinaryOp, UnaryOp};

/// The binary operators of each precedence level, lowest first.
const LEVELS: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "//", "%"],
];
/// The level of the comparisons. Below it, an operator is a bitwise one written twice.
const COMPARISON: usize = 2;

/// Returns the operator that `text` is, and its precedence level.
fn find_operator(text: &str) -> Option<(BinaryOp, usize)> {
    let level = LEVELS.iter().position(|operators| operators.contains(&text))?;
    let name = if level < COMPARISON { &text[1..] } else { text };
    Some((BinaryOp::ALL.into_iter().find(|op| op.name() == name)?, level))
}

impl<'s> Tokens<'s> {
    pub fn parse_expr(&mut self) -> BuildResult<Expr<'s>> {
        self.parse_binary(0)
    }

    fn parse_binary(&mut self, min_level: usize) -> BuildResult<Expr<'s>> {
        let mut left = self.parse_unary()?;
        while let Some((_, level)) = find_operator(self.peek().text).filter(|&(_, level)| level >= min_level)
        {
            let mut rest = Vec::new();
            while let Some((op, _)) = find_operator(self.peek().text).filter(|&(_, next)| next == level) {
                let Token { text, span, .. } = self.advance();
                if level == COMPARISON && !rest.is_empty() {
                    return Err(self.error(span, "comparisons cannot be chained", "write `a < b && b < c`"));
                }
                rest.push((op, Name { text, span }, self.parse_binary(level + 1)?));
            }
            left = Expr { span: self.span_from(left.span), kind: ExprKind::Chain(Box::new(left), rest) };
        }
        Ok(left)
    }

    fn parse_unary(&mut self) -> BuildResult<Expr<'s>> {
        let first = self.peek();
        let Some(op) = [UnaryOp::Neg, UnaryOp::Not].into_iter().find(|op| op.name() == first.text) else {
            let atom = self.parse_primary()?;
            return self.parse_postfix(atom);
        };
        self.advance();
        let operand = self.parse_nested(Self::parse_unary)?;
        Ok(Expr { kind: ExprKind::Unary(op, Box::new(operand)), span: self.span_from(first.span) })
    }

    fn parse_postfix(&mut self, value: Expr<'s>) -> BuildResult<Expr<'s>> {
        if !self.eat("[") {
            return Ok(value);
        }
        let indices = self.parse_list("]", Self::parse_expr)?;
        let indexed =
            Expr { span: self.span_from(value.span), kind: ExprKind::Index(Box::new(value), indices) };
        self.parse_nested(|tokens| tokens.parse_postfix(indexed))
    }

    fn parse_primary(&mut self) -> BuildResult<Expr<'s>> {
        let token = self.peek();
        let starts_value = match token.kind {
            Kind::Number(_) => true,
            Kind::Word => token.text == "if" || !KEYWORDS.contains(&token.text),
            _ => matches!(token.text, "(" | "["),
        };
        if !starts_value {
            let help = match token.text {
                "*" => "write a power as `pow(a, b)`",
                "//" | "/" => "comments start with `#`",
                "=" => "write an update in full, as in `u = u + 1`",
                _ => "a value is a number, a name, a call, an `if`, or something in brackets",
            };
            return Err(self.expected_error("a value", help));
        }
        self.advance();
        let kind = match (token.kind, token.text) {
            (Kind::Number(number), _) => ExprKind::Number(number),
            (_, "true" | "false") => ExprKind::Number(Number::Bool(token.text == "true")),
            (_, "if") => self.parse_nested(Self::parse_if)?,
            (_, "[") => ExprKind::List(self.parse_list("]", Self::parse_expr)?),
            (_, "(") => {
                let inner = self.parse_nested(Self::parse_expr)?;
                self.expect(")", "an operator may be missing; a list is written `[a, b]`")?;
                inner.kind
            }
            (_, text) if self.eat("(") => self.parse_call(Name { text, span: token.span })?,
            (_, text) => ExprKind::Name(text),
        };
        Ok(Expr { kind, span: self.span_from(token.span) })
    }

    fn parse_block(&mut self) -> BuildResult<Expr<'s>> {
        const HELP: &str = "write `if c { a } else { b }`, with one value in each pair of braces";
        self.expect("{", HELP)?;
        let value = self.parse_expr()?;
        self.skip_newline();
        self.expect("}", HELP)?;
        Ok(value)
    }

    fn parse_if(&mut self) -> BuildResult<ExprKind<'s>> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.parse_expr()?, self.parse_block()?));
            self.expect("else", "`if` is a value, so it always has an `else`")?;
            if !self.eat("if") {
                return Ok(ExprKind::If(arms, Box::new(self.parse_block()?)));
            }
        }
    }

    fn parse_call(&mut self, name: Name<'s>) -> BuildResult<ExprKind<'s>> {
        const HELP: &str = "write a fold as `sum(i in -2..=2, EXPR)`, with `sum`, `min` or `max`";
        if self.peek_at(1).text != "in" {
            return Ok(ExprKind::Call(name, self.parse_list(")", Self::parse_expr)?));
        }
        let op = match name.text {
            "sum" => BinaryOp::Add,
            "min" => BinaryOp::Min,
            "max" => BinaryOp::Max,
            other => return Err(self.error(name.span, format!("`{other}` is not a fold"), HELP)),
        };
        self.parse_nested(|tokens| {
            let variable = tokens.parse_name()?;
            tokens.advance();
            let first = tokens.parse_expr()?;
            let inclusive = tokens.eat("..=");
            if !inclusive {
                tokens.expect("..", HELP)?;
            }
            let last = tokens.parse_expr()?;
            tokens.expect(",", HELP)?;
            let body = tokens.parse_expr()?;
            tokens.eat(",");
            tokens.expect(")", HELP)?;
            Ok(ExprKind::Fold(Box::new(Fold { op, variable, first, last, inclusive, body })))
        })
    }
}
