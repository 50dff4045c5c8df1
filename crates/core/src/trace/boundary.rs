//! Boundary rules and sides by their names in the language.

use super::instruction::Operand;
use crate::Diagnostic;
use crate::diagnostic::ensure;
use crate::ir::{Axis, Boundary, RULES, Rule, Side};

/// Returns the keyword of `rule`.
pub(super) fn get_rule_name(rule: Rule<Operand>) -> &'static str {
    match rule {
        Rule::Edge => "edge",
        Rule::Wrap => "wrap",
        Rule::Symmetric => "symmetric",
        Rule::Antisymmetric | Rule::AntisymmetricAbout(_) => "antisymmetric",
        Rule::Reflect => "reflect",
        Rule::Constant(_) => "constant",
        Rule::Halo => "halo",
    }
}

/// Returns the rule that is written `name`, or `name(value)`.
pub fn find_rule(name: &str, value: Option<Operand>) -> Result<Rule<Operand>, Diagnostic> {
    let candidates: &[_] = match value {
        Some(value) => &[Rule::AntisymmetricAbout(value), Rule::Constant(value)],
        None => &[Rule::Edge, Rule::Wrap, Rule::Symmetric, Rule::Antisymmetric, Rule::Reflect, Rule::Halo],
    };
    let unknown =
        || Diagnostic::new(format!("{name:?} is not a boundary rule"), format!("the rules are {RULES}"));
    candidates.iter().copied().find(|&rule| get_rule_name(rule) == name).ok_or_else(unknown)
}

/// Creates a boundary from `rules`, each for the axis or the side that its label names.
pub fn create_boundary(rules: &[(String, Rule<Operand>)]) -> Result<Boundary<Operand>, Diagnostic> {
    let mut boundary = Boundary::NONE;
    for (label, rule) in rules {
        let axes = Axis::BOTH.into_iter().filter(|axis| axis.name() == label).flat_map(Axis::sides);
        let sides = Vec::from_iter(axes.chain(Side::ALL.into_iter().filter(|side| side.name() == label)));
        ensure!(!sides.is_empty(), "{label:?} is not an axis or a side", "use x, y, x0, x1, y0 or y1");
        for side in sides {
            ensure!(
                boundary[side].is_none(),
                "side {side} has two rules",
                "name either the axis or its sides"
            );
            boundary = boundary.with(side, *rule);
        }
    }
    Ok(boundary)
}
