//! Arrays: making them, moving cells in and out, and the pool behind them.

use halogrid_core::ndarray::{Array2, Array3, ShapeBuilder, s};
use halogrid_core::prelude::*;
use halogrid_core::{Element, ElementType, Error, MemoryUsage, with_element};

use crate::{Check, CheckResult, ensure};

pub(super) fn checks() -> Vec<Check> {
    let typed = ElementType::ALL
        .map(|element| Check::new(format!("arrays/{element}"), with_element!(element, T => transfers::<T>)));
    let others = [
        Check::new("arrays/data lands inside the halo", placement),
        Check::new("arrays/strided and reversed host views", host_views),
        Check::new("arrays/wrong shapes and extents", invalid_arguments),
        Check::new("arrays/groups", groups),
        Check::new("arrays/pool", pool),
    ];
    typed.into_iter().chain(others).collect()
}

/// Returns cells that tell rows from columns, and never equal 0.
pub(super) fn pattern<T: Element>(size: Size, seed: usize) -> Array2<T> {
    Array2::from_shape_fn(size.shape(), |(y, x)| T::from_f64(((7 * x + 31 * y + 13 * seed) % 250 + 1) as f64))
}

/// Returns the cells of `array` with its halo.
pub(super) fn download_whole<T: Element>(array: &Array<T>) -> CheckResult<Array2<T>> {
    Ok(array.download_extent(array.whole())?)
}

fn transfers<T: Element>(device: &Device) -> CheckResult {
    for (size, halo) in [
        (Size::new(1, 1), Halo::NONE),
        (Size::new(67, 5), Halo::new(3, 1)),
        (Size::new(1, 9), Halo::new(0, 2)),
        (Size::new(301, 2), Halo::new(1, 0)),
    ] {
        // Its memory goes back to the pool dirty, for the next array to get.
        drop(device.array_from_padded(pattern::<T>(halo.around(size), 0).view(), halo)?);
        let mut array = device.array::<T>(size, halo)?;
        let mut expected = Array2::<T>::default(halo.around(size).shape());
        ensure!(download_whole(&array)? == expected, "a new {size} array is not all zeros");
        let (stride, pitch) = (array.strides()[0], array.pitch().bytes());
        ensure!(stride >= array.whole().nx && pitch == stride * size_of::<T>(), "its pitch is wrong");

        array.upload(pattern(size, 1).view())?;
        expected.slice_mut(s![halo.y..halo.y + size.ny, halo.x..halo.x + size.nx]).assign(&pattern(size, 1));
        let corner = Extent::new(array.whole().nx / 2, 0, array.whole().nx.div_ceil(2), 1);
        array.upload_extent(corner, pattern(corner.size(), 2).view())?;
        expected.slice_mut(s![..1, corner.x..]).assign(&pattern(corner.size(), 2));
        ensure!(download_whole(&array)? == expected, "uploads to a {size} array changed the wrong cells");

        let mut other = device.array_from(pattern::<T>(Size::new(corner.nx + 3, 4), 3).view(), Halo::NONE)?;
        other.view_mut(Extent::new(1, 2, corner.nx, 1))?.copy_from(&array.view(corner)?)?;
        other.view_mut(Extent::new(1, 0, 1, 2))?.zero()?;
        let mut copied = pattern::<T>(other.size(), 3);
        copied.slice_mut(s![2..3, 1..=corner.nx]).assign(&pattern(corner.size(), 2));
        copied.slice_mut(s![..2, 1]).fill(T::default());
        ensure!(other.download()? == copied, "a copy between views changed the wrong cells");
        ensure!(download_whole(&array.copy_to(device)?)? == expected, "a copy of a {size} array differs");
    }
    Ok(())
}

fn placement(device: &Device) -> CheckResult {
    let data = pattern::<f32>(Size::new(10, 8), 0);
    for halo in [Halo::new(2, 2), Halo::new(3, 1)] {
        let array = device.array_from(data.view(), halo)?;
        let mut expected = Array2::zeros((8 + 2 * halo.y, 10 + 2 * halo.x));
        expected.slice_mut(s![halo.y..8 + halo.y, halo.x..10 + halo.x]).assign(&data);
        ensure!(download_whole(&array)? == expected, "with a halo of {halo}, the data is misplaced");
        let is_centred = array.interior() == Extent::new(halo.x, halo.y, 10, 8) && array.download()? == data;
        ensure!(is_centred, "the interior is misplaced");
        let padded = device.array_from_padded(expected.view(), halo)?;
        ensure!(padded.download()? == data, "padded data is misplaced");
    }
    Ok(())
}

fn host_views(device: &Device) -> CheckResult {
    let (base, row) = (pattern::<i16>(Size::new(23, 14), 0), pattern::<i16>(Size::new(6, 1), 1));
    let slices = [
        s![..;2, ..],
        s![.., ..;3],
        s![..;-1, ..],
        s![.., ..;-1],
        s![1..9;-2, 2..20;-3],
        s![2..5, 3..4],
        s![2..3, ..;2],
    ];
    let views =
        slices.into_iter().map(|slice| base.slice(slice)).chain([base.t()]).chain(row.broadcast((4, 6)));
    for view in views {
        let array = device.array_from(view, Halo::new(1, 2))?;
        let strides = view.strides();
        ensure!(array.download()? == view, "uploading a view with strides {strides:?} took the wrong cells");
        let mut by_columns = Array2::zeros(view.dim().f());
        array.download_into(by_columns.view_mut())?;
        ensure!(by_columns == view, "downloading in column order gave the wrong cells");
    }
    for slice in slices {
        let (mut actual, mut expected) = (base.clone(), base.clone());
        let cells = pattern::<i16>(Size::of_shape(base.slice(slice).dim()), 2);
        device.array_from(cells.view(), Halo::NONE)?.download_into(actual.slice_mut(slice))?;
        expected.slice_mut(slice).assign(&cells);
        ensure!(actual == expected, "downloading into a strided view changed the wrong cells");
    }
    Ok(())
}

fn invalid_arguments(device: &Device) -> CheckResult {
    let data = pattern::<u8>(Size::new(5, 3), 0);
    let mut array = device.array_from(data.view(), Halo::new(1, 1))?;
    let is_rejected = |result: Result<(), Error>| matches!(result, Err(Error::Argument(_)));
    // The last two are what negative numbers become.
    for extent in [
        Extent::new(0, 0, 8, 1),
        Extent::new(0, 5, 1, 1),
        Extent::new(1, 1, 0, 1),
        Extent::new(usize::MAX, 0, 2, 1),
        Extent::new(2, 2, 1, usize::MAX),
    ] {
        ensure!(is_rejected(array.view(extent).map(drop)), "the extent {extent} was accepted");
    }
    ensure!(is_rejected(array.upload(data.t())), "transposed data was accepted");
    for size in [Size::new(0, 4), Size::new((1 << 30) + 1, 1)] {
        ensure!(is_rejected(device.array::<u8>(size, Halo::NONE).map(drop)), "an array of {size} was made");
    }
    let without_interior = device.array_from_padded(data.view(), Halo::new(1, 2));
    ensure!(is_rejected(without_interior.map(drop)), "a halo larger than the data was accepted");
    let huge = device.array::<f32>(Size::new(1 << 30, 1 << 20), Halo::NONE);
    ensure!(matches!(huge, Err(Error::OutOfMemory(_))), "an array of 4 PiB gave {huge:?}");
    ensure!(array.download()? == data, "a rejected call changed the array");
    Ok(())
}

fn groups(device: &Device) -> CheckResult {
    let mut group = device.array_group::<f32, 3>(Size::new(19, 6), Halo::new(2, 1))?;
    let mut data = Array3::from_shape_fn((3, 6, 19), |(member, y, x)| (1000 * member + 20 * y + x) as f32);
    group.upload(data.view())?;
    ensure!(group.upload(data.slice(s![..2, .., ..])).is_err(), "two members' data was accepted for three");
    ensure!(group.copy_to(device)?.download()? == data, "a group did not come back as it went");
    group.arrays_mut()[0].upload_extent(Extent::new(0, 0, 1, 1), ndarray::aview2(&[[f32::NAN]]))?;
    ensure!(group.find_nan()?.is_none(), "a NaN in a halo was reported");
    data[[2, 5, 18]] = f32::NAN;
    group.upload(data.view())?;
    ensure!(group.find_nan()? == Some(2), "the NaN in the last cell was not found");
    Ok(())
}

fn pool(device: &Device) -> CheckResult {
    let make = || device.array::<f32>(Size::new(512, 512), Halo::NONE);
    device.trim();
    let (before, array) = (device.memory_usage(), make()?);
    let during = device.memory_usage();
    let is_counted = during.used >= before.used + (1 << 20) && during.reserved == during.used;
    ensure!(is_counted, "an array of 1 MiB made the usage {during:?}");
    drop(array);
    let MemoryUsage { used, reserved } = device.memory_usage();
    ensure!(used == before.used && reserved == during.reserved, "a dropped array was not pooled");
    drop(make()?);
    ensure!(device.memory_usage().reserved == during.reserved, "pooled memory was not used again");
    device.trim();
    ensure!(device.memory_usage() == before, "trimming left {:?}", device.memory_usage());
    let cap = device.set_pool_cap(3 << 19);
    drop([make(), make(), make()]);
    let kept = device.memory_usage().reserved - before.reserved;
    device.set_pool_cap(cap);
    ensure!((1..=3 << 19).contains(&kept), "a pool with a cap of 1.5 MiB kept {kept} bytes");
    Ok(())
}
