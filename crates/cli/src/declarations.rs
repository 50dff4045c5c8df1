//! What a program declares, and which of that a run must be given.

use halogrid_core::ir::Target;
use halogrid_core::{Program, Role};
use serde::Serialize;

#[derive(Serialize)]
pub struct Declaration<'a> {
    /// Its keyword.
    pub role: &'static str,
    pub name: &'a str,
    #[serde(rename = "type")]
    pub ty: &'static str,
    pub required: bool,
}

pub fn grids(program: &Program) -> impl Iterator<Item = Declaration<'_>> {
    program.grids().iter().zip(0..).map(|(grid, index)| Declaration {
        role: grid.role.name(),
        name: &grid.name,
        ty: grid.element.name(),
        required: grid.role != Role::Output && !program.initialises(Target::Grid(index)),
    })
}

/// Returns the params, and then the vars.
pub fn scalars(program: &Program) -> impl Iterator<Item = Declaration<'_>> {
    let params = program.params().iter().map(|param| ("param", param, param.default.is_none()));
    let vars = program.vars().iter().zip(0..);
    let vars = vars.map(|(var, index)| ("var", var, !program.initialises(Target::Var(index))));
    params.chain(vars).map(|(role, it, required)| Declaration {
        role,
        name: &it.name,
        ty: it.ty.name(),
        required,
    })
}
