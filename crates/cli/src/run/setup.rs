//! Matches the command line's names and files with what the program declares.

use anyhow::{Context, Result, bail, ensure};
use halogrid_core::{Device, Program, Role, Size, ir};

use super::Run;
use super::simulation::Domain;
use crate::declarations::{self, Declaration};
use crate::files::checkpoint::load_grid;
use crate::files::{Checkpoint, Georeference, GridFile, Input, InputNodata, Metadata, align_inputs};
use crate::grid::Grid;
use crate::ranks::Subdomain;
use crate::usage::usage_error;

pub struct Setup<'a> {
    pub size: Size,
    /// For each `--out`, the index of each channel's grid.
    pub outputs: Vec<Vec<usize>>,
    /// Each `--in`, with the same.
    inputs: Vec<(Input<'a>, Vec<usize>)>,
    /// That of the checkpoint and the `--in` files of the domain's size, in the row order of the grids.
    georeference: Georeference,
    program: &'a Program,
}

fn format_names<'n>(names: impl Iterator<Item = &'n String>) -> String {
    let names: Vec<_> = names.map(String::as_str).collect();
    if names.is_empty() { "it has none".into() } else { format!("it has: {}", names.join(", ")) }
}

fn find_grid_indices(program: &Program, names: &[String]) -> Result<Vec<usize>> {
    let all = || program.grids().iter().map(|grid| &grid.name);
    let missing = |name| format!("the program has no grid `{name}`; {}", format_names(all()));
    let find_index = |name| all().position(|other| other == name).with_context(|| missing(name));
    names.iter().map(find_index).collect()
}

/// Returns the grids that go in a file. Without names they are the states, or the outputs of a program that has none.
fn select_output_grids(program: &Program, file: &GridFile) -> Result<Vec<usize>> {
    let grids = program.grids();
    let with = |role| Vec::from_iter((0..grids.len()).filter(|&index| grids[index].role == role));
    Ok(match (&file.names[..], with(Role::State)) {
        ([], states) if states.is_empty() => with(Role::Output),
        ([], states) => states,
        (names, _) => find_grid_indices(program, names)?,
    })
}

fn check_settings(arguments: &Run, program: &Program) -> Result<()> {
    let settable = || program.params().iter().chain(program.vars()).map(|scalar| &scalar.name);
    if let Some((name, _)) = arguments.settings.iter().find(|(name, _)| settable().all(|it| it != name)) {
        let names = format_names(settable());
        bail!("the program has no param or var `{name}`; {names} (a const is set with --const)");
    }
    let is_set = |scalar: &Declaration| arguments.settings.iter().any(|(name, _)| name == scalar.name);
    match declarations::scalars(program).find(|scalar| scalar.required && !is_set(scalar)) {
        Some(unset) => bail!("`{0}` has no default; give it a value with `--set {0}=VALUE`", unset.name),
        None => Ok(()),
    }
}

impl<'a> Setup<'a> {
    pub fn new(arguments: &'a Run, program: &'a Program, checkpoint: Option<&Checkpoint>) -> Result<Self> {
        check_settings(arguments, program)?;
        let outputs =
            arguments.outputs.iter().map(|file| select_output_grids(program, file)).collect::<Result<_>>()?;
        let (mut has_file, mut inputs) = (vec![false; program.grids().len()], Vec::new());
        let resumed = checkpoint.map(|it| (it.size(), it.path.display().to_string()));
        let mut domain = resumed.or(arguments.size.map(|size| (size, "--size".to_owned())));
        for file in &arguments.inputs {
            let (channels, input) =
                (find_grid_indices(program, &file.names)?, Input::open(file, arguments.conversion)?);
            for &index in &channels {
                let (name, role) = (&program.grids()[index].name, program.grids()[index].role);
                ensure!(
                    role != Role::Output,
                    "`{name}` is an output, so it takes no --in; declare it as a `state` to start from a file"
                );
                ensure!(!std::mem::replace(&mut has_file[index], true), "`{name}` has two --in files");
                if role != Role::Table {
                    let (size, origin) = domain.get_or_insert((input.size, file.path.display().to_string()));
                    ensure!(
                        *size == input.size,
                        "`{name}` is {} in {}, and {origin} makes the domain {size} (columns x rows)",
                        input.size,
                        file.path.display()
                    );
                }
            }
            inputs.push((input, channels));
        }
        for (Declaration { role, name, required, .. }, has_file) in declarations::grids(program).zip(has_file)
        {
            let has_data = has_file || !required || checkpoint.is_some();
            ensure!(has_data, "{role} `{name}` needs data; give it with `--in {name}=PATH`");
        }
        let (size, _) = domain.ok_or_else(|| {
            usage_error("no input or state comes from a file, so the domain needs a size: add `--size NXxNY`")
        })?;
        let size = size.checked()?;
        // A table of another size is not on the domain's cells.
        let on_domain = inputs.iter_mut().filter(|(input, _)| input.size == size);
        let mut rasters = Vec::from_iter(on_domain.filter_map(|(input, _)| input.borrow_for_alignment()));
        let saved = checkpoint.map(|checkpoint| &checkpoint.record.metadata.georeference);
        let georeference = align_inputs(&mut rasters, saved, size)?;
        Ok(Self { size, outputs, inputs, georeference, program })
    }

    /// Creates the grids on `device`, and fills them from the `--in` files and `checkpoint`.
    pub fn load(
        self,
        device: &Device,
        subdomain: Option<Subdomain>,
        mut checkpoint: Option<&mut Checkpoint>,
    ) -> Result<Domain> {
        let new_grid = |declared: &ir::Grid, size| match &subdomain {
            Some(subdomain) if declared.role != Role::Table => subdomain.create_grid(device, declared),
            _ => Grid::new(device, declared, size),
        };
        let declared = self.program.grids();
        let mut grids: Vec<_> = declared.iter().map(|_| None).collect();
        let run_id = checkpoint.as_ref().and_then(|checkpoint| checkpoint.record.metadata.run_id);
        let mask = checkpoint.as_deref_mut().map(Checkpoint::read_nodata_mask).transpose()?;
        let mut nodata = InputNodata { value: self.georeference.nodata, mask: mask.unwrap_or_default() };
        for (input, channels) in self.inputs {
            let new_channel = |&index: &usize| new_grid(&declared[index], input.size);
            let mut loaded = channels.iter().map(new_channel).collect::<Result<Vec<_>>>()?;
            // Ranks write only .npy, which has no nodata value.
            let kept_nodata =
                input.get_kept_nodata().filter(|_| input.size == self.size && subdomain.is_none());
            input.read_into(&mut loaded)?;
            if let Some(value) = kept_nodata {
                loaded.iter().try_for_each(|grid| nodata.add_input(grid, value))?;
            }
            channels.into_iter().zip(loaded).for_each(|(index, grid)| grids[index] = Some(grid));
        }
        if let Some(checkpoint) = checkpoint {
            for (grid, declared) in grids.iter_mut().zip(declared) {
                // A file replaces an input or a table, and gives a state only its initial value.
                if checkpoint.has(declared) && (grid.is_none() || declared.role == Role::State) {
                    *grid = Some(load_grid(checkpoint, device, declared)?);
                }
            }
        }
        let fresh = grids.iter().map(Option::is_none).collect();
        let Self { size, georeference, .. } = self;
        let complete = |(grid, declared): (Option<_>, _)| grid.map_or_else(|| new_grid(declared, size), Ok);
        let grids = grids.into_iter().zip(declared).map(complete).collect::<Result<_>>()?;
        Ok(Domain { size, grids, fresh, subdomain, metadata: Metadata { run_id, georeference, nodata } })
    }
}
