//! Chooses the variable that `KEY` or `KEY[INDEX]` names, and the 2D slice of it that becomes the grid.

use anyhow::{Context, Result, bail, ensure};
use halogrid_core::{Extent, Size};
use netcdf_reader::{NcDimension, NcSliceInfo, NcSliceInfoElem};

use super::dataset::{Dataset, Variable};

/// What a dimension measures.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    X,
    Y,
    Time,
    Other,
}

/// A slice of a variable. Its columns are the last dimension that has no index, and its rows the one before.
pub struct Selection {
    /// For each dimension, its index, or `None` if it spans the slice.
    indices: Vec<Option<u64>>,
}

/// Identifies a dimension by the CF attributes of its coordinate variable, or else by its name.
pub fn identify_axis(dataset: &Dataset, variable: &Variable, dimension: &NcDimension) -> Axis {
    let coordinates = dataset.find_coordinates(dimension, variable);
    let get_attribute = |name| coordinates.as_ref()?.get_text(name);
    let labels = ["axis", "standard_name", "units"].into_iter().filter_map(get_attribute);
    let identify_label = |label: String| match &*label.to_lowercase() {
        "x" | "lon" | "longitude" | "rlon" | "easting" | "projection_x_coordinate" | "degrees_east" => {
            Some(Axis::X)
        }
        "y" | "lat" | "latitude" | "rlat" | "northing" | "projection_y_coordinate" | "degrees_north" => {
            Some(Axis::Y)
        }
        "t" | "step" | "frame" | "record" | "date" | "year" | "month" | "day" | "hour" => Some(Axis::Time),
        label => (label.contains("time") || label.contains(" since ")).then_some(Axis::Time),
    };
    let default = if dimension.is_unlimited { Axis::Time } else { Axis::Other };
    labels.chain([dimension.name.clone()]).find_map(identify_label).unwrap_or(default)
}

/// Returns the numeric variables that are not coordinates or cell bounds: the rasters, or else the vectors.
fn list_candidates<'v, 'a>(variables: &'v [Variable<'a>]) -> Vec<&'v Variable<'a>> {
    let references = variables.iter().flat_map(|it| ["coordinates", "bounds"].map(|name| it.get_text(name)));
    let references = Vec::from_iter(references.flatten()).join(" ");
    let auxiliary_names: std::collections::HashSet<_> = references.split_whitespace().collect();
    let mut candidates = Vec::from_iter(variables.iter().filter(|variable| {
        variable.is_numeric()
            && !variable.definition.is_coordinate_variable()
            && !auxiliary_names.contains(&*variable.definition.name)
    }));
    let min_rank = if candidates.iter().any(|variable| variable.definition.ndim() >= 2) { 2 } else { 1 };
    candidates.retain(|variable| variable.definition.ndim() >= min_rank);
    candidates
}

/// Splits `NAME[1,2]` into the name and the indices.
fn parse_key(key: &str) -> Result<(&str, Vec<i64>)> {
    let Some((name, indices)) = key.strip_suffix(']').and_then(|key| key.rsplit_once('[')) else {
        return Ok((key, Vec::new()));
    };
    let parsed: Result<_, _> = indices.split(',').map(|index| index.trim().parse()).collect();
    let describe_error = || format!("the index [{indices}] is not an integer, such as [0] or [-1]");
    Ok((name, parsed.ok().with_context(describe_error)?))
}

/// Finds the variable and the slice that `key` names.
pub fn select_slice<'a>(dataset: &'a Dataset, key: Option<&str>) -> Result<(Variable<'a>, Selection)> {
    let variables = dataset.list_variables()?;
    let key = key.unwrap_or_default().trim_start_matches('/');
    let find_variable = |path: &str| variables.iter().find(|variable| variable.path == path);
    let (name, indices) = if find_variable(key).is_some() { (key, Vec::new()) } else { parse_key(key)? };
    let candidates = list_candidates(&variables);
    let names = Vec::from_iter(candidates.iter().map(|variable| &*variable.path)).join(", ");
    let variable = match (find_variable(name), &candidates[..]) {
        (Some(variable), _) => variable,
        (None, []) => bail!("it has no numeric variable of one or more dimensions"),
        (None, &[only]) if name.is_empty() => only,
        (None, _) if name.is_empty() => bail!("it has several variables: {names}; choose one with FILE:KEY"),
        (None, _) => bail!("it has no variable `{name}`; it has: {names}"),
    };
    let selection = select_indices(dataset, variable, &indices).with_context(|| {
        let dimensions = variable.definition.dimensions.iter().map(|it| format!("{}: {}", it.name, it.size));
        format!("`{}` has the dimensions ({})", variable.path, Vec::from_iter(dimensions).join(", "))
    })?;
    Ok((variable.clone(), selection))
}

fn select_indices(dataset: &Dataset, variable: &Variable, requested: &[i64]) -> Result<Selection> {
    let dimensions = &variable.definition.dimensions;
    ensure!(!dimensions.is_empty(), "a scalar cannot fill a grid");
    ensure!(dimensions.iter().all(|dimension| dimension.size > 0), "it holds no values");
    let axes = Vec::from_iter(dimensions.iter().map(|it| identify_axis(dataset, variable, it)));
    // The slice spans x and y if they are marked, and otherwise the last dimensions other than time.
    let mut by_priority = Vec::from_iter(0..dimensions.len());
    by_priority.sort_by_key(|&position| match axes[position] {
        Axis::Time => 0,
        Axis::Other => 1,
        Axis::X | Axis::Y => 2,
    });
    let spanned_count = if dimensions.len() == 2 && !requested.is_empty() { 1 } else { 2 };
    let mut indexed = by_priority[..dimensions.len().saturating_sub(spanned_count)].to_vec();
    indexed.sort_unstable();

    let mut indices = vec![None; dimensions.len()];
    indexed.iter().for_each(|&position| indices[position] = Some(dimensions[position].size - 1));
    let (indexed_count, path) = (indexed.len(), &variable.path);
    // Dimensions of one element need no index, and nor does time.
    let is_long = |&position: &usize| dimensions[position].size > 1;
    if requested.len() < indexed.len() && (requested.is_empty() || indexed.iter().any(is_long)) {
        indexed.retain(is_long);
    }
    if requested.is_empty() {
        indexed.retain(|&position| axes[position] != Axis::Time);
    } else if !indexed.iter().any(is_long) {
        indexed.truncate(requested.len());
    }
    ensure!(indexed_count > 0 || requested.is_empty(), "it takes no index");
    ensure!(
        requested.len() == indexed.len(),
        "a grid has two; give an index for each of the others, as in `FILE:{path}[{}]`",
        vec!["0"; indexed_count].join(",")
    );
    for (&position, &index) in indexed.iter().zip(requested) {
        let NcDimension { name, size, .. } = &dimensions[position];
        let resolved = if index < 0 { size.checked_add_signed(index) } else { Some(index as u64) };
        let resolved = resolved.filter(|resolved| resolved < size);
        ensure!(resolved.is_some(), "the index {index} is outside `{name}`; use 0 to {}", size - 1);
        indices[position] = resolved;
    }
    Ok(Selection { indices })
}

impl Selection {
    /// Of one item for each dimension, those of the slice's columns and, unless it is one row, of its rows.
    pub fn get_spanned<'i, T>(&self, items: &'i [T]) -> (&'i T, Option<&'i T>) {
        let mut spanned = items.iter().zip(&self.indices).rev().filter(|(_, index)| index.is_none());
        let mut get_next = || spanned.next().map(|(item, _)| item);
        (get_next().expect("a slice spans a dimension"), get_next())
    }

    /// Returns the columns and rows of the slice of an array of `shape`.
    pub fn get_size(&self, shape: &[usize]) -> Size {
        let (nx, ny) = self.get_spanned(shape);
        Size::new(*nx, ny.copied().unwrap_or(1))
    }

    /// Returns the hyperslab of some cells of the slice.
    pub fn get_hyperslab(&self, cells: Extent) -> NcSliceInfo {
        let mut ranges = [(cells.x, cells.nx), (cells.y, cells.ny)].into_iter();
        let select_range = |index: &Option<u64>| match *index {
            Some(index) => NcSliceInfoElem::Index(index),
            None => {
                let (start, count) = ranges.next().expect("a slice spans at most two dimensions");
                NcSliceInfoElem::Slice { start: start as u64, end: (start + count) as u64, step: 1 }
            }
        };
        let mut selections = Vec::from_iter(self.indices.iter().rev().map(select_range));
        selections.reverse();
        NcSliceInfo { selections }
    }
}
