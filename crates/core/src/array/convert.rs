//! The rule by which values of any type become cells: a float may lose digits, and nothing else may be lost.

use ndarray::{Array2, ArrayView2};

use crate::Element;

/// Returns whether a cell of type `T` can hold `value`.
fn fits<T: Element>(value: f64) -> bool {
    let cell = T::from_f64(value).to_f64();
    if T::TYPE.range().is_some() { cell == value } else { cell.is_infinite() == value.is_infinite() }
}

/// Converts `values`, each of which `to_f64` reads, to cells of type `T`. A float may lose digits. If any other value does
/// not fit, the error is the index `(y, x)` of the first.
pub fn convert_cells<V: Copy, T: Element>(
    values: ArrayView2<V>,
    to_f64: impl Fn(V) -> f64,
) -> Result<Array2<T>, (usize, usize)> {
    let fits_cell = |&value: &V| fits::<T>(to_f64(value));
    // Searching for the index is slow, and nearly always needless.
    if !values.fold(true, |all, value| all & fits_cell(value))
        && let Some((index, _)) = values.indexed_iter().find(|(_, value)| !fits_cell(value))
    {
        return Err(index);
    }
    Ok(values.mapv(|value| T::from_f64(to_f64(value))))
}
