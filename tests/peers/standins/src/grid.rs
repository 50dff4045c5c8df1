//! One of Halogrid's arrays, of any type that the cases need.

use anyhow::Result;
use halogrid_core::prelude::*;
use halogrid_core::{Element, ElementType};

use crate::case::Cells;

pub enum Grid {
    Floats(Array<f32>),
    Bytes(Array<u8>),
    Words(Array<u32>),
}

/// Evaluates an expression of the array in a [`Grid`].
macro_rules! with_array {
    ($grid:expr, $array:ident => $value:expr) => {
        match $grid {
            Grid::Floats($array) => $value,
            Grid::Bytes($array) => $value,
            Grid::Words($array) => $value,
        }
    };
}
pub(crate) use with_array;

impl Grid {
    pub fn new(device: &Device, element: ElementType, cells: &Cells) -> Result<Self> {
        Ok(match element {
            ElementType::U8 => Self::Bytes(device.array_from(cells.mapv(|it| it as _).view(), Halo::NONE)?),
            ElementType::U32 => Self::Words(device.array_from(cells.mapv(|it| it as _).view(), Halo::NONE)?),
            _ => Self::Floats(device.array_from(cells.view(), Halo::NONE)?),
        })
    }

    pub fn cells(&self) -> Result<Cells> {
        Ok(with_array!(self, array => array.download()?.mapv(|cell| cell.to_f64() as f32)))
    }
}
