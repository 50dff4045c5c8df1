//! Prints a trace as text in the kernel language, which parses to a program with the same results.
//!
//! An expression that is used once is inlined there, unless a statement in between could change what it reads.
//! Any other live expression becomes a `let`. Names have been checked, so they cannot change the syntax.

use super::boundary::get_rule_name;
use super::instruction::{Instruction, Operand};
use crate::Number;
use crate::builder::Builtin;
use crate::ir::{Boundary, Rule, Side};

/// The length in bytes of the longest expression that is inlined. It also bounds the nesting depth.
const MAX_INLINE_LENGTH: usize = 90;

/// The text that stands for a value.
#[derive(Clone, Default)]
struct Expression {
    text: String,
    needs_parentheses: bool,
    /// The outermost operator, if it associates to the left.
    chain: Option<Builtin>,
}

impl Expression {
    fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn compound(text: impl Into<String>) -> Self {
        Self { needs_parentheses: true, ..Self::atom(text) }
    }

    /// Returns its text as the operand of an operator.
    fn into_operand(self) -> String {
        if self.needs_parentheses { format!("({})", self.text) } else { self.text }
    }
}

/// Returns the text of a valid trace.
pub(super) fn print_instructions(instructions: &[Instruction]) -> String {
    let users = find_live_users(instructions);
    let declared_names = Vec::from_iter(instructions.iter().filter_map(Instruction::declared_name));
    let mut let_prefix = String::from("_v");
    while declared_names.iter().any(|name| name.starts_with(&let_prefix)) {
        let_prefix.push('v');
    }
    let statement_indices = Vec::from_iter((0..instructions.len()).filter(|&index| {
        !instructions[index].is_expression() && instructions[index].declared_name().is_none()
    }));
    let count_statements_before = |index| statement_indices.partition_point(|&other| other < index);

    let mut printer = Printer::default();
    let mut let_count = 0;
    for (index, (instruction, users)) in instructions.iter().zip(users).enumerate() {
        let expression = if !instruction.is_expression() {
            printer.print_statement(instruction);
            Expression::atom(instruction.declared_name().unwrap_or_default())
        } else if users.is_empty() {
            Expression::default()
        } else {
            let expression = printer.format_expression(instruction);
            if let [user] = users[..]
                && count_statements_before(user) == count_statements_before(index)
                && expression.text.len() <= MAX_INLINE_LENGTH
            {
                expression
            } else {
                let_count += 1;
                printer.print_line(&format!("let {let_prefix}{let_count} = {}", expression.text));
                Expression::atom(format!("{let_prefix}{let_count}"))
            }
        };
        printer.expressions.push(expression);
    }
    printer.text
}

/// Returns, for each instruction, the indices of the live instructions that use it.
fn find_live_users(instructions: &[Instruction]) -> Vec<Vec<usize>> {
    let mut users = vec![Vec::new(); instructions.len()];
    for (index, instruction) in instructions.iter().enumerate().rev() {
        if !instruction.is_expression() || !users[index].is_empty() {
            instruction.used_handles().for_each(|handle| users[handle.index].push(index));
        }
    }
    users
}

#[derive(Default)]
struct Printer {
    text: String,
    /// The result of each instruction so far.
    expressions: Vec<Expression>,
    repeat_depth: usize,
}

impl Printer {
    fn print_line(&mut self, line: &str) {
        self.text.extend([&"    ".repeat(self.repeat_depth), line, "\n"]);
    }

    fn print_statement(&mut self, instruction: &Instruction) {
        let format_initial = |value: &Option<Operand>| {
            value.map_or_else(String::new, |value| format!(" = {}", self.format_operand(value).text))
        };
        let line = match instruction {
            Instruction::Param { name, ty, default } => {
                format!("param {name}: {ty}{}", format_initial(default))
            }
            Instruction::Var { name, ty, initial } => format!("var {name}: {ty}{}", format_initial(initial)),
            Instruction::Grid { name, role, element, boundary, initial } => {
                format!(
                    "{role} {name}: {element}{}{}",
                    self.format_boundary(boundary),
                    format_initial(initial)
                )
            }
            Instruction::Assign(target, value) => {
                format!("{} = {}", self.expressions[target.index].text, self.format_operand(*value).text)
            }
            Instruction::Until(condition) => format!("until {}", self.format_operand(*condition).text),
            Instruction::BeginRepeat(count) => format!("repeat {count} {{"),
            Instruction::EndRepeat => "}".into(),
            _ => unreachable!("{instruction:?} is an expression"),
        };
        self.repeat_depth -= usize::from(matches!(instruction, Instruction::EndRepeat));
        self.print_line(&line);
        self.repeat_depth += usize::from(matches!(instruction, Instruction::BeginRepeat(_)));
    }

    fn format_boundary(&self, boundary: &Boundary<Operand>) -> String {
        let format_rule = |rule: Rule<Operand>| match rule.value() {
            Some(value) => format!("{}({})", get_rule_name(rule), self.format_operand(value).text),
            None => get_rule_name(rule).into(),
        };
        let rules = boundary.0.map(|rule| rule.map(format_rule));
        if rules.iter().all(|rule| *rule == rules[0]) {
            return rules[0].as_ref().map_or_else(String::new, |rule| format!(" boundary {rule}"));
        }
        let sides =
            Side::ALL.into_iter().zip(rules).filter_map(|(side, rule)| Some(format!("{side}: {}", rule?)));
        format!(" boundary({})", Vec::from_iter(sides).join(", "))
    }

    fn format_expression(&self, instruction: &Instruction) -> Expression {
        match instruction {
            Instruction::Let(value) => self.format_operand(*value),
            Instruction::Call(builtin, operands) => self.format_call(*builtin, operands),
            Instruction::Select(operands) => {
                let [condition, a, b] = operands.map(|operand| self.format_operand(operand).text);
                Expression::compound(format!("if {condition} {{ {a} }} else {{ {b} }}"))
            }
            Instruction::Index(operands) => {
                let [value, ix, iy] = operands.map(|operand| self.format_operand(operand));
                Expression::atom(format!("{}[{}, {}]", value.into_operand(), ix.text, iy.text))
            }
            Instruction::Size(grid, axis) => {
                let function = ["width", "height"][*axis as usize];
                Expression::atom(format!("{function}({})", self.expressions[grid.index].text))
            }
            _ => unreachable!("{instruction:?} is a statement"),
        }
    }

    fn format_call(&self, builtin: Builtin, operands: &[Operand]) -> Expression {
        let (name, mut operands) = (builtin.name(), operands.iter().map(|it| self.format_operand(*it)));
        if !builtin.is_operator() {
            let arguments = Vec::from_iter(operands.map(|operand| operand.text));
            return Expression::atom(format!("{name}({})", arguments.join(", ")));
        }
        let first = operands.next().expect("an operator has an operand");
        let (Builtin::Binary(op), Some(second)) = (builtin, operands.next()) else {
            return Expression::compound(format!("{name}{}", first.into_operand()));
        };
        let first = if first.chain == Some(builtin) { first.text } else { first.into_operand() };
        let text = format!("{first} {name} {}", second.into_operand());
        Expression { chain: (!op.is_comparison()).then_some(builtin), ..Expression::compound(text) }
    }

    fn format_operand(&self, operand: Operand) -> Expression {
        match operand {
            Operand::Literal(number) => format_literal(number),
            Operand::Position(axis) => Expression::atom(axis.name()),
            Operand::DomainSize(axis) => Expression::atom(format!("n{}", axis.name())),
            Operand::Step => Expression::atom("step"),
            Operand::Handle(handle) => self.expressions[handle.index].clone(),
        }
    }
}

/// Returns an expression that folds to `number`. Some numbers have no literal.
fn format_literal(number: Number) -> Expression {
    match number {
        Number::Int(i64::MIN) => Expression::compound(format!("{} - 1", i64::MIN + 1)),
        Number::Float(value) if value.is_nan() => Expression::compound("0 / 0"),
        Number::Float(value) if value.is_infinite() => {
            Expression::compound(format!("{} / 0", value.signum()))
        }
        _ if number.to_f64().is_sign_negative() => Expression::compound(number.to_string()),
        _ => Expression::atom(number.to_string()),
    }
}
