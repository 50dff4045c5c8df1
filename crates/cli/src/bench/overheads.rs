//! What surrounds a program's steps: moving cells, and making a call.

use anyhow::Result;
use halogrid_core::ndarray::Array2;
use halogrid_core::prelude::*;

use super::Bench;
use super::table::Row;
use super::timing::{Rates, timed};

/// A name, and how to measure it.
pub type Overhead = (&'static str, fn(&Device, &Bench) -> Result<Row>);

pub const OVERHEADS: [Overhead; 6] = [
    ("upload", |device, arguments| {
        let (host, mut array) = create_arrays(device, arguments)?;
        time_transfer(arguments, array.size(), || Ok(array.upload(host.view())?))
    }),
    ("download", |device, arguments| {
        let (mut host, array) = create_arrays(device, arguments)?;
        time_transfer(arguments, array.size(), || Ok(array.download_into(host.view_mut())?))
    }),
    ("upload_pinned", |device, arguments| time_pinned_transfer(device, arguments, true)),
    ("download_pinned", |device, arguments| time_pinned_transfer(device, arguments, false)),
    ("copy", time_copy),
    ("call", time_call),
];

/// Transfers through the host are at their full speed well below this many cells a side.
const MAX_HOST_SIDE: usize = 4096;
pub const HEAT: &str = include_str!("../../../../docs/examples/heat.halo");
const CALL_DOMAIN: Size = Size::new(16, 16);

fn time_repetitions(arguments: &Bench, mut work: impl FnMut() -> Result<()>) -> Result<Rates> {
    arguments.rates(None, |count| timed(|| (0..count).try_for_each(|_| work()).map(|()| count)))
}

fn time_transfer(arguments: &Bench, size: Size, work: impl FnMut() -> Result<()>) -> Result<Row> {
    Ok(Row::Transfer(time_repetitions(arguments, work)?.times(size.cells() * size_of::<f32>())))
}

/// Creates the same cells on the host and on the device.
fn create_arrays(device: &Device, Bench { size, .. }: &Bench) -> Result<(Array2<f32>, Array<f32>)> {
    let shape = (size.ny.min(MAX_HOST_SIDE), size.nx.min(MAX_HOST_SIDE));
    let host = Array2::from_shape_fn(shape, |(y, x)| (x ^ y) as f32);
    let array = device.array_from(host.view(), Halo::NONE)?;
    Ok((host, array))
}

fn time_pinned_transfer(device: &Device, arguments: &Bench, is_upload: bool) -> Result<Row> {
    let (stream, (_, mut array)) = (device.default_stream(), create_arrays(device, arguments)?);
    let mut buffer = Some(stream.download(&array, device.host_buffer(array.size())?)?.wait()?);
    time_transfer(arguments, array.size(), || {
        let idle = buffer.take().expect("each transfer gives it back");
        let started = if is_upload { stream.upload(&mut array, idle) } else { stream.download(&array, idle) };
        buffer = Some(started?.wait()?);
        Ok(())
    })
}

fn time_copy(device: &Device, arguments: &Bench) -> Result<Row> {
    let (mut from, mut to) =
        (device.array(arguments.size, Halo::NONE)?, device.array(arguments.size, Halo::NONE)?);
    let (_, patch) = create_arrays(device, arguments)?;
    for y in (0..=arguments.size.ny - patch.size().ny).step_by(MAX_HOST_SIDE) {
        for x in (0..=arguments.size.nx - patch.size().nx).step_by(MAX_HOST_SIDE) {
            from.view_mut(Extent { x, y, ..patch.interior() })?.copy_from(&patch)?;
        }
    }
    time_transfer(arguments, arguments.size, || Ok(to.copy_from(&from)?))
}

fn time_call(device: &Device, arguments: &Bench) -> Result<Row> {
    let (heat, mut u) =
        (device.compile(&Program::parse(HEAT)?)?, device.array::<f32>(CALL_DOMAIN, Halo::NONE)?);
    heat.call().fresh_state("u", &mut u).run(1)?;
    Ok(Row::Call(time_repetitions(arguments, || Ok(heat.call().state("u", &mut u).run(1).map(drop)?))?))
}
