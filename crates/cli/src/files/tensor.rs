//! A model's tensors in .npy files, with the type and the shape that they have.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytemuck::{cast_slice, cast_slice_mut};
use halogrid_core::Tensor;
use halogrid_core::ndarray::ArrayViewD;
use npyz::Order;

use super::npy_header::{self, Header};
use super::staged::Staged;

fn allocate_words(bytes: usize) -> Result<Vec<u64>> {
    bytemuck::try_zeroed_vec(bytes.div_ceil(8))
        .map_err(|()| anyhow::anyhow!("out of memory: it takes {} MiB", bytes >> 20))
}

/// Reads the tensor in the file at `path`.
pub fn read_tensor(path: &Path) -> Result<Tensor<'static>> {
    let mut reader = BufReader::new(File::open(path)?);
    let header = Header::read(&mut reader)?;
    let (element, length) = (header.element, header.count_data_bytes(&mut reader)?);
    ensure!(header.width == element.bytes(), "no model takes `longdouble`; save it with `.astype(float)`");
    let shape = header.shape.iter().map(|&side| side.try_into()).collect::<Result<Vec<usize>, _>>()?;
    let mut words = allocate_words(length)?;
    header.read_values(&mut reader, &mut cast_slice_mut(&mut words)[..length])?;
    if header.order == Order::Fortran {
        // The bytes of a value are a last axis, which stays last.
        let stored_shape = Vec::from_iter(shape.iter().rev().copied().chain([element.bytes()]));
        let axes = Vec::from_iter((0..shape.len()).rev().chain([shape.len()]));
        let stored = std::mem::replace(&mut words, allocate_words(length)?);
        let bytes = ArrayViewD::from_shape(stored_shape, &cast_slice(&stored)[..length])?.permuted_axes(axes);
        cast_slice_mut::<_, u8>(&mut words).iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
    }
    Ok(Tensor::from_words(element, &shape, words)?)
}

/// Writes every file, and only then replaces any earlier one.
pub fn write_tensors(tensors: &[(&Path, &Tensor)]) -> Result<()> {
    let stage = |&(path, tensor): &(&Path, &Tensor)| {
        let contents = |file: &mut File| {
            file.write_all(&npy_header::encode(tensor.element_type(), tensor.shape()))?;
            Ok(file.write_all(tensor.bytes())?)
        };
        Staged::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
    };
    tensors.iter().map(stage).collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Staged::commit)
}
