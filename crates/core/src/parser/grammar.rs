//! The grammar of statements and declarations.

use super::lexer::Kind;
use super::syntax::{Expr, Function, GridDecl, Name, Statement};
use super::tokens::Tokens;
use crate::ElementType;
use crate::builder::BuildResult;
use crate::ir::{Axis, Boundary, RULES, Role, Rule, Side, Type};

pub(super) fn parse(source: &str) -> BuildResult<Vec<Statement<'_>>> {
    let mut tokens = Tokens::new(source)?;
    let mut statements = Vec::new();
    while tokens.peek().kind != Kind::End {
        statements.push(tokens.parse_top_level()?);
        tokens.expect_line_end()?;
    }
    Ok(statements)
}

impl<'s> Tokens<'s> {
    fn expect_line_end(&mut self) -> BuildResult<()> {
        let next = self.peek();
        if !matches!(next.kind, Kind::Newline | Kind::End) && next.text != "}" {
            let help = match next.text {
                ";" => "statements end at the end of the line; remove the `;`",
                _ => "write one statement per line; an operator may be missing",
            };
            return Err(self.expected_error("the end of the line", help));
        }
        self.skip_newline();
        Ok(())
    }

    fn parse_top_level(&mut self) -> BuildResult<Statement<'s>> {
        let keyword = self.peek();
        if let Some(role) = Role::ALL.into_iter().find(|role| self.eat(role.name())) {
            return self.parse_grid(role).map(Statement::Grid);
        }
        Ok(if self.eat("const") {
            let (name, value) = self.parse_binding()?;
            Statement::Const(name, value)
        } else if self.eat("param") || self.eat("var") {
            let declare = if keyword.text == "param" { Statement::Param } else { Statement::Var };
            let (name, ty) = (self.parse_name()?, self.parse_type(&Type::NUMBERS, Type::name)?);
            declare(name, ty, self.parse_initialiser()?)
        } else if self.eat("fn") {
            Statement::Fn(self.parse_function()?)
        } else if self.eat("until") {
            Statement::Until(keyword.span, self.parse_expr()?)
        } else {
            self.parse_statement()?
        })
    }

    /// Parses a statement that is allowed inside `repeat`.
    fn parse_statement(&mut self) -> BuildResult<Statement<'s>> {
        let first = self.peek();
        if self.eat("let") {
            let (name, value) = self.parse_binding()?;
            return Ok(Statement::Let(name, value));
        }
        if self.eat("repeat") {
            let count = self.parse_expr()?;
            self.expect("{", "write `repeat 20 {`, then the statements, then `}`")?;
            let mut body = Vec::new();
            while !self.eat("}") {
                body.push(self.parse_nested(Self::parse_statement)?);
                self.expect_line_end()?;
            }
            return Ok(Statement::Repeat(count, body));
        }
        if first.kind == Kind::Word && self.peek_at(1).text == "=" {
            let (name, value) = self.parse_binding()?;
            return Ok(Statement::Assign(name, value));
        }
        const TOP_LEVEL: [&str; 9] =
            ["const", "param", "input", "table", "state", "output", "var", "fn", "until"];
        if TOP_LEVEL.contains(&first.text) {
            let message = format!("`{}` cannot be inside `repeat`", first.text);
            return Err(self.error(first.span, message, "move it to the top level"));
        }
        let continues = "to continue a line, end it with the operator, or put the whole value in brackets";
        if matches!(first.text, "+" | "-" | "*" | "/" | "&&" | "||") {
            return Err(self.error(first.span, "a line cannot start with an operator", continues));
        }
        let value = self.parse_expr()?;
        let (message, help) = match self.peek().text {
            "=" => (
                "only a name can be assigned",
                "all cells are assigned at once: write `u = if COND { NEW } else { u }` to change some",
            ),
            _ => ("an expression alone on a line does nothing", "assign it, or name it with `let`"),
        };
        Err(self.error(value.span, message, help))
    }

    fn parse_binding(&mut self) -> BuildResult<(Name<'s>, Expr<'s>)> {
        let name = self.parse_name()?;
        self.expect("=", "write `NAME = VALUE`; its type follows from the value")?;
        Ok((name, self.parse_expr()?))
    }

    fn parse_initialiser(&mut self) -> BuildResult<Option<Expr<'s>>> {
        self.eat("=").then(|| self.parse_expr()).transpose()
    }

    fn parse_type<T: Copy>(&mut self, types: &[T], name: fn(T) -> &'static str) -> BuildResult<T> {
        let names: Vec<_> = types.iter().map(|&ty| name(ty)).collect();
        let help = format!("write `NAME: TYPE`, with one of {}", names.join(" "));
        self.expect(":", &help)?;
        let found = types.iter().copied().find(|&ty| self.eat(name(ty)));
        found.ok_or_else(|| self.expected_error("a type", &help))
    }

    fn parse_grid(&mut self, role: Role) -> BuildResult<GridDecl<'s>> {
        let (name, element) = (self.parse_name()?, self.parse_type(&ElementType::ALL, ElementType::name)?);
        let mut values = Vec::new();
        let boundary = if self.eat("boundary") { self.parse_boundary(&mut values)? } else { Boundary::NONE };
        if role != Role::State && self.peek().text == "=" {
            let message = format!("{role} `{}` cannot have an initial value", name.text);
            return Err(self.error(self.peek().span, message, "remove it, or declare a `state`"));
        }
        Ok(GridDecl { role, name, element, boundary, values, initial: self.parse_initialiser()? })
    }

    fn parse_boundary(&mut self, values: &mut Vec<Expr<'s>>) -> BuildResult<Boundary<usize>> {
        const HELP: &str =
            "write `boundary(x: wrap, y0: constant(1), y1: edge)`; the sides are x y x0 x1 y0 y1";
        if !self.eat("(") {
            return Ok(Boundary::all(self.parse_rule(values)?));
        }
        let mut boundary = Boundary::NONE;
        self.parse_list(")", |tokens| {
            let label = tokens.peek();
            let axes = Axis::BOTH.into_iter().filter(|axis| axis.name() == label.text).flat_map(Axis::sides);
            let sides: Vec<_> =
                axes.chain(Side::ALL.into_iter().filter(|side| side.name() == label.text)).collect();
            if sides.is_empty() {
                return Err(tokens.expected_error("an axis or a side", HELP));
            }
            tokens.advance();
            tokens.expect(":", HELP)?;
            let rule = tokens.parse_rule(values)?;
            for side in sides {
                if boundary[side].is_some() {
                    return Err(tokens.error(label.span, format!("side {side} has two rules"), HELP));
                }
                boundary = boundary.with(side, rule);
            }
            Ok(())
        })?;
        Ok(boundary)
    }

    fn parse_rule(&mut self, values: &mut Vec<Expr<'s>>) -> BuildResult<Rule<usize>> {
        let rule = match (self.peek().text, self.peek_at(1).text) {
            ("edge", _) => Rule::Edge,
            ("wrap", _) => Rule::Wrap,
            ("symmetric", _) => Rule::Symmetric,
            ("antisymmetric", "(") => Rule::AntisymmetricAbout(values.len()),
            ("antisymmetric", _) => Rule::Antisymmetric,
            ("reflect", _) => Rule::Reflect,
            ("constant", _) => Rule::Constant(values.len()),
            ("halo", _) => Rule::Halo,
            _ => return Err(self.expected_error("a boundary rule", &format!("the rules are {RULES}"))),
        };
        self.advance();
        if rule.value().is_some() {
            self.expect("(", "give the value, as in `constant(0)`")?;
            values.push(self.parse_expr()?);
            self.expect(")", "the rule takes one value")?;
        }
        Ok(rule)
    }

    fn parse_function(&mut self) -> BuildResult<Function<'s>> {
        const HELP: &str = "write `fn f(a) = EXPR`, or `fn f(a) {`, its `let`s, its result and `}`";
        let name = self.parse_name()?;
        self.expect("(", HELP)?;
        let arguments = self.parse_list(")", Self::parse_name)?;
        let mut lets = Vec::new();
        if self.eat("=") {
            return Ok(Function { name, arguments, lets, result: self.parse_expr()? });
        }
        self.expect("{", HELP)?;
        while self.eat("let") {
            lets.push(self.parse_binding()?);
            self.expect_line_end()?;
        }
        let result = self.parse_expr()?;
        self.skip_newline();
        self.expect("}", "a `fn` holds `let`s and ends with one result; it cannot assign")?;
        Ok(Function { name, arguments, lets, result })
    }
}
