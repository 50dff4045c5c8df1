//! Every check of a call's arguments. Providers rely on these and repeat none.

use std::time::Duration;

use super::launch::Launch;
use super::{Call, Part};
use crate::array::{Binding, Layout, Storage};
use crate::error::require;
use crate::ir::{Axis, Grid, GridAccess, Op, Role, Rule, Target};
use crate::{Error, Features, Halo, Program, Result, Scalar, Size, Stream};

impl<'a> Call<'a> {
    /// Validates and completes the arguments. Also returns the states and vars that still need their initial values.
    pub(super) fn validate(mut self) -> Result<(Launch<'a>, Vec<Target>)> {
        let (program, device) = (self.compiled.program(), self.compiled.device());
        let queue = self.stream.map_or(device.queue(), |stream| &stream.queue);
        let id = device.id();
        if let Some(Stream { device: other, .. }) = self.stream {
            require!(other == device, "the stream is on {}, and the program is on {id}", other.id());
        }
        let domain = self.domain()?;
        let (size, halo) =
            self.part.as_ref().map_or(Ok((domain, Halo::NONE)), |part| self.check_part(part))?;
        let mut fresh = std::mem::take(&mut self.fresh);
        for (index, (grid, binding)) in program.grids().iter().zip(&self.grids).enumerate() {
            let layout = binding.as_ref().map(|binding| binding.region().layout);
            if let Some(binding) = binding {
                let (name, owner) = (&grid.name, binding.region().device());
                require!(
                    owner == device,
                    "`{name}` is on {}, and the program is on {id}; use `copy_to`",
                    owner.id()
                );
            } else if grid.role == Role::State {
                fresh.push(Target::Grid(index as u32));
            }
            // The parts' arrays together are the grid.
            let is_split = self.part.is_some() && grid.role != Role::Table;
            let layout =
                layout.map(|layout| if is_split { Layout { size: domain, ..layout } } else { layout });
            check_grid(grid, layout, domain, program.access(index))?;
        }
        fresh.extend(
            (0..self.vars.len()).filter(|&var| self.vars[var].is_none()).map(|var| Target::Var(var as u32)),
        );
        if let Some(&target) = fresh.iter().find(|&&target| !program.initialises(target)) {
            let (name, what) =
                (program.module().name(target), if let Target::Var(_) = target { "var" } else { "state" });
            return Err(Error::Argument(format!(
                "{what} `{name}` has no initial value; give it one, or declare it with `= VALUE`"
            )));
        }
        let params = complete_params(program, &self.params, domain)?;
        let vars = self.vars.iter().map(|var| var.map_or(0, Scalar::bits)).collect();
        let grids = self.grids.into_iter().zip(program.grids()).map(|(binding, grid)| match binding {
            Some(binding) => Ok(binding),
            None => Storage::new(device, grid.element, size, halo).map(Binding::Temporary),
        });
        let grids = grids.collect::<Result<_>>()?;
        let (first_step, compiling) = (self.first_step, Duration::ZERO);
        Ok((Launch { queue, size, part: self.part, grids, params, vars, first_step, compiling }, fresh))
    }

    /// Validates the arrays of a subdomain, and returns their size and halo.
    fn check_part(&self, Part { split, index, .. }: &Part) -> Result<(Size, Halo)> {
        let (program, device) = (self.compiled.program(), self.compiled.device());
        program.check_splittable()?;
        if !device.info().features.contains(Features::PARTS) {
            return Err(Error::Unsupported(format!("{} cannot run a part of a split domain", device.id())));
        }
        let (size, halo, domain) = (split.extent(*index).size(), split.halo(), split.domain());
        require!(self.size == Some(domain), "the split's domain is {domain}; leave out `.size(...)`");
        let bindings = program.grids().iter().zip(&self.grids).filter(|(grid, _)| grid.role != Role::Table);
        for (name, binding) in bindings.filter_map(|(grid, binding)| Some((&grid.name, binding.as_ref()?))) {
            let layout = binding.region().layout;
            require!(
                (layout.size, layout.halo) == (size, halo),
                "`{name}` is {} with a halo of {}, and part {index} is {size} with a halo of {halo}",
                layout.size,
                layout.halo
            );
            require!(
                !matches!(binding, Binding::Read(_)),
                "the halo of input `{name}` has to be filled from the other parts; bind it with `.grid(...)`"
            );
        }
        Ok((size, halo))
    }

    fn domain(&self) -> Result<Size> {
        let grids = self.compiled.program().grids().iter().zip(&self.grids);
        let mut sized =
            grids.filter(|(grid, _)| grid.role != Role::Table).filter_map(|(_, binding)| binding.as_ref());
        let size = self.size.or(sized.next().map(|binding| binding.region().layout.size));
        size.ok_or_else(|| {
            Error::Argument("the domain's size is unknown; bind an array, or call `.size(...)`".into())
        })?
        .checked()
    }
}

fn check_grid(grid: &Grid, layout: Option<Layout>, domain: Size, access: GridAccess) -> Result<()> {
    let Grid { name, role, .. } = grid;
    require!(layout.is_some() || grid.role.is_written(), "{role} `{name}` has no data; give it an array");
    if let Some(Layout { element, size, .. }) = layout {
        let declared = grid.element;
        require!(element == declared, "{role} `{name}` stores {declared}, and its array holds {element}");
        require!(
            size == domain || grid.role == Role::Table,
            "{role} `{name}` is {size}, and the domain is {domain}"
        );
    }

    let (size, halo) = layout.map_or((domain, Halo::NONE), |layout| (layout.size, layout.halo));
    for (axis, length, domain_length, halo) in
        [(Axis::X, size.nx, domain.nx, halo.x), (Axis::Y, size.ny, domain.ny, halo.y)]
    {
        let [low, last] = access.footprint.map_or([0; 2], |footprint| {
            let [low, high] = footprint.along(axis).map(i64::from);
            [low, domain_length as i64 - 1 + high]
        });
        let last = last.max(access.max_constant_index[axis as usize].into());
        let (rules, past) = (grid.boundary.along(axis), [low, last + 1 - length as i64]);
        for (side, other) in [(0, 1), (1, 0)] {
            // On a narrow grid, a read that is mirrored at one side can come out past the other.
            let mirror = rules[other].filter(|rule| rule.mirrors() && past[other] > 0);
            let mirrored =
                mirror.map_or(0, |rule| past[other] + i64::from(rule == Rule::Reflect) - length as i64);
            let (distance, side_name) = (past[side].max(mirrored), axis.sides()[side].name());
            match rules[side] {
                Some(Rule::Halo) => require!(
                    distance <= halo as i64,
                    "`{name}` is read {distance} cells past its side {side_name}, \
                     and its array's halo is {halo} there; make the array with a wider halo"
                ),
                None => require!(
                    distance <= 0,
                    "on a domain of {domain}, {role} `{name}` ({size}) is read past its side {side_name}, \
                     which has no boundary rule; declare one"
                ),
                Some(_) => {}
            }
        }
    }
    Ok(())
}

/// Returns the bits of every param, with defaults for those that are not in `provided`.
fn complete_params(program: &Program, provided: &[Option<Scalar>], size: Size) -> Result<Vec<u64>> {
    let module = program.module();
    let mut values: Vec<Option<Scalar>> = Vec::new();
    let mut params: Vec<Scalar> = Vec::with_capacity(provided.len());
    for (param, provided) in module.params.iter().zip(provided) {
        let value = provided.or_else(|| {
            let default = param.default?;
            if let Op::Const(bits) = module.node(default).op {
                return Some(Scalar::from_bits(param.ty, bits));
            }
            for node in module.nodes.get(values.len()..=default.index()).unwrap_or_default() {
                values.push(match node.op {
                    Op::Param(earlier) => params.get(earlier as usize).copied(),
                    Op::DomainSize(axis) => Some(Scalar::I32([size.nx, size.ny][axis as usize] as i32)),
                    op => crate::builder::evaluate(op, node.ty, |operand| values[operand.index()]),
                });
            }
            values[default.index()]
        });
        params.push(value.ok_or_else(|| {
            Error::Argument(format!("param `{}` has no default; give it a value", param.name))
        })?);
    }
    Ok(params.into_iter().map(Scalar::bits).collect())
}
