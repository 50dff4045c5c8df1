//! Declares params, grids and vars.

use super::module_builder::{BuildResult, ModuleBuilder, Term};
use super::typing::Kind;
use crate::diagnostic::ensure;
use crate::ir::{Axis, Boundary, Grid, Node, NodeId, Op, Role, Rule, ScalarDecl, Side, Target, Type};
use crate::{Diagnostic, ElementType, Number};

impl ModuleBuilder {
    fn register_name(&mut self, name: &str) -> BuildResult<()> {
        ensure!(self.names.insert(name.into()), "`{name}` is declared twice", "rename one of them");
        Ok(())
    }

    fn scalar_decl(&mut self, name: &str, ty: Type) -> BuildResult<ScalarDecl> {
        self.register_name(name)?;
        ensure!(ty != Type::Bool, "`{name}` cannot be a `bool`", "use f32, f64, i32 or u32");
        Ok(ScalarDecl { name: name.into(), ty, line: self.line, default: None })
    }

    pub fn declare_param(&mut self, name: &str, ty: Type, default: Option<Term>) -> BuildResult<Term> {
        let mut param = self.scalar_decl(name, ty)?;
        if let Some(default) = default {
            let fractional =
                matches!(self.kind(default), Kind::Fractional | Kind::Typed(Type::F32 | Type::F64));
            let fits = !ty.is_integer()
                || !fractional
                || self.constant(default).and_then(Number::to_integer).is_some();
            let help = "declare it as f32, or convert the default with `i32(...)`";
            ensure!(fits, "the default of `{name}: {ty}` is not an integer", help);
            let node = self.convert_for_store(default, ty.element())?;
            let is_fixed = !self.properties(node).varies && !self.properties(node).changes;
            let help = "a default may use literals, consts, earlier params, `nx` and `ny`";
            ensure!(is_fixed, "the default of `{name}` is not fixed for the call", help);
            param.default = Some(self.coerce(Term::Node(node), ty)?);
        }
        self.module.params.push(param);
        self.node(Op::Param(self.module.params.len() as u32 - 1), ty).map(Term::Node)
    }

    pub fn declare_var(&mut self, name: &str, ty: Type) -> BuildResult<Target> {
        let var = self.scalar_decl(name, ty)?;
        self.module.vars.push(var);
        Ok(Target::Var(self.module.vars.len() as u32 - 1))
    }

    pub fn declare_grid(
        &mut self,
        name: &str,
        role: Role,
        element: ElementType,
        rules: Boundary<Term>,
    ) -> BuildResult<Target> {
        self.register_name(name)?;
        if element == ElementType::F64 && self.real.replace(Type::F64) == Some(Type::F32) {
            let message =
                format!("`{name}` makes the real type `f64`, but earlier values were built as `f32`");
            return Err(Diagnostic::new(message, "declare the f64 grids before building values"));
        }
        for axis in Axis::BOTH {
            if rules.along(axis).iter().filter(|rule| **rule == Some(Rule::Wrap)).count() == 1 {
                let help = format!("write `{}: wrap`", axis.name());
                return Err(Diagnostic::new("`wrap` must be on both sides of an axis", help));
            }
        }
        let mut boundary = Boundary::NONE;
        for side in Side::ALL {
            if let Some(rule) = rules[side] {
                let stored = rule.value_element(element);
                boundary = boundary.with(side, rule.try_map(|value| self.boundary_value(value, stored))?);
            }
        }
        self.module.grids.push(Grid { name: name.into(), role, element, boundary });
        Ok(Target::Grid(self.module.grids.len() as u32 - 1))
    }

    fn boundary_value(&mut self, value: Term, element: ElementType) -> BuildResult<NodeId> {
        let node = self.convert_for_store(value, element)?;
        let properties = self.properties(node);
        ensure!(
            !properties.varies && !properties.reads_grids && !properties.assigned,
            "a boundary value must be a scalar of consts, params, `step` and vars",
            "for a value that varies along a side, write `let g = if x < 0 { PROFILE } else { u }`"
        );
        Ok(node)
    }

    /// Builds `width(target)` or `height(target)`.
    pub fn grid_size(&mut self, target: Target, axis: Axis) -> BuildResult<Term> {
        let Target::Grid(grid) = target else {
            return Err(Diagnostic::new("only a grid has a width and a height", "name a table"));
        };
        let is_table = self.module.grids[grid as usize].role == Role::Table;
        self.node(if is_table { Op::GridSize(grid, axis) } else { Op::DomainSize(axis) }, Type::I32)
            .map(Term::Node)
    }

    /// Gives a state or var the value that it takes when the caller provides none.
    pub fn initialise(&mut self, target: Target, value: Term) -> BuildResult<()> {
        let node = self.convert_for_assignment(target, value)?;
        let name = self.module.name(target);
        let help = "initial values are computed before the first step; declare it earlier";
        let is_assigned = self.properties(node).assigned;
        ensure!(!is_assigned, "the initial value of `{name}` depends on an assignment", help);
        let start = Node { op: Op::Start(target), ty: self.module.type_of(target) };
        let is_initialised = self.module.initial.last().is_some_and(|&(last, _)| last == target);
        ensure!(
            !self.interned.contains_key(&start) && !is_initialised,
            "`{name}` is given an initial value after it was used",
            "give it one initial value, where it is declared"
        );
        self.module.initial.push((target, node));
        Ok(())
    }
}
