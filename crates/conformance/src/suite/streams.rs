//! Streams, events and transfers. Nothing here synchronises by hand: the order has to come from the
//! arrays themselves.

use halogrid_core::HostBuffer;
use halogrid_core::prelude::*;

use super::arrays::pattern;
use crate::{Check, CheckResult, ensure};

const SIZE: Size = Size::new(301, 57);

pub(super) fn checks() -> Vec<Check> {
    vec![
        Check::new("streams/a read follows a write on another stream", read_after_write),
        Check::new("streams/a write follows a read on another stream", write_after_read),
        Check::new("streams/events", events),
        Check::new("streams/dropped and forgotten transfers", abandoned),
        Check::new("streams/a run follows a transfer", run_after_transfer),
    ]
}

fn buffer(device: &Device, seed: usize) -> CheckResult<HostBuffer<i32>> {
    let mut buffer = device.host_buffer(SIZE)?;
    buffer.view_mut().assign(&pattern(SIZE, seed));
    Ok(buffer)
}

fn read_after_write(device: &Device) -> CheckResult {
    let streams = [device.stream()?, device.stream()?, device.stream()?];
    let (mut first, mut second) = (device.array(SIZE, Halo::new(1, 2))?, device.array(SIZE, Halo::NONE)?);
    let _upload = streams[0].upload(&mut first, buffer(device, 1)?)?;
    streams[1].copy(&first, &mut second)?;
    let download = streams[2].download(&second, device.host_buffer(SIZE)?)?;
    ensure!(download.wait()?.view() == pattern::<i32>(SIZE, 1), "a download overtook the work before it");
    Ok(())
}

fn write_after_read(device: &Device) -> CheckResult {
    let (reader, writer) = (device.stream()?, device.stream()?);
    let mut array = device.array_from(pattern::<i32>(SIZE, 1).view(), Halo::NONE)?;
    let first = reader.download(&array, device.host_buffer(SIZE)?)?;
    writer.upload(&mut array, buffer(device, 2)?)?.wait()?;
    let second = reader.download(&array, device.host_buffer(SIZE)?)?;
    drop(array);
    let _reusing_its_memory = device.array::<i32>(SIZE, Halo::NONE)?;
    ensure!(first.wait()?.view() == pattern::<i32>(SIZE, 1), "an upload overtook a download");
    let is_intact = second.wait()?.view() == pattern::<i32>(SIZE, 2);
    ensure!(is_intact, "an array's memory was reused while it was being read");
    Ok(())
}

fn events(device: &Device) -> CheckResult {
    let (first, second) = (device.stream()?, device.stream()?);
    let mut array = device.array(SIZE, Halo::NONE)?;
    let upload = first.upload(&mut array, buffer(device, 1)?)?;
    let event = first.record()?;
    second.wait(&event)?;
    second.synchronise()?;
    let are_complete = event.is_complete()? && upload.event().is_complete()?;
    ensure!(are_complete, "a stream finished before the event that it waited for");
    ensure!(upload.wait()?.view() == pattern::<i32>(SIZE, 1), "an upload changed its buffer");
    Ok(())
}

fn abandoned(device: &Device) -> CheckResult {
    let mut array = device.array(SIZE, Halo::NONE)?;
    for (seed, abandon) in [(1, drop as fn(_)), (2, std::mem::forget)] {
        abandon(device.stream()?.upload(&mut array, buffer(device, seed)?)?);
        let _reusing_any_freed_memory = buffer(device, 9)?;
        ensure!(array.download()? == pattern::<i32>(SIZE, seed), "an upload outlived its host buffer");
    }
    Ok(())
}

fn run_after_transfer(device: &Device) -> CheckResult {
    let double = device.compile(&Program::parse("state u: i32\nu = 2 * u")?)?;
    let (transfers, runs) = (device.stream()?, device.stream()?);
    let mut array = device.array(SIZE, Halo::NONE)?;
    let _upload = transfers.upload(&mut array, buffer(device, 1)?)?;
    let before = transfers.download(&array, device.host_buffer(SIZE)?)?;
    double.call().state("u", &mut array).on(&runs).run(3)?;
    ensure!(array.download()? == pattern::<i32>(SIZE, 1) * 8, "a run overtook an upload");
    ensure!(before.wait()?.view() == pattern::<i32>(SIZE, 1), "a run overtook a download");
    Ok(())
}
