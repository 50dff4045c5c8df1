//! Copying and setting memory.

use crate::Status;
use crate::machine::{Machine, current, gpu};
use crate::settings::MAX_PITCH;

/// Where a caller says that memory is.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Side {
    Host,
    Device,
    Either,
}

/// One end of a copy.
#[derive(Clone, Copy)]
struct Rows {
    side: Side,
    address: usize,
    /// A 1D call has none.
    pitch: Option<usize>,
}

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct End {
    x: usize,
    y: usize,
    memory_type: u32,
    host: usize,
    device: usize,
    array: usize,
    pitch: usize,
}

#[repr(C)]
struct Rectangle {
    from: End,
    to: End,
    width: usize,
    height: usize,
}

impl Rows {
    fn line(side: Side, address: usize) -> Self {
        Self { side, address, pitch: None }
    }

    fn pitched(side: Side, address: usize, pitch: usize) -> Self {
        Self { side, address, pitch: Some(pitch) }
    }

    fn row(self, row: usize) -> *mut u8 {
        (self.address + row * self.pitch.unwrap_or(0)) as *mut u8
    }
}

impl End {
    fn rows(&self) -> Rows {
        let (side, base) = match self.memory_type {
            1 => (Side::Host, self.host),
            2 => (Side::Device, self.device),
            other => panic!("memory of type {other} is not emulated"),
        };
        Rows::pitched(side, base + self.y * self.pitch + self.x, self.pitch)
    }
}

/// Returns the destination and the source of a `hipMemcpyKind`.
fn sides(kind: u32) -> [Side; 2] {
    match kind {
        1 => [Side::Device, Side::Host],
        2 => [Side::Host, Side::Device],
        3 => [Side::Device; 2],
        other => panic!("copies of kind {other} are not emulated"),
    }
}

impl Machine {
    fn check(&self, rows: Rows, width: usize, height: usize) {
        assert!(width > 0 && height > 0 && rows.address != 0);
        assert!(rows.pitch.is_none_or(|pitch| (width..=MAX_PITCH).contains(&pitch)), "the pitch is valid");
        let allocation = self.allocation(rows.address).ok();
        let side = if allocation.is_some_and(|it| !it.pinned) { Side::Device } else { Side::Host };
        assert!([side, Side::Either].contains(&rows.side), "{side:?} memory was passed as {:?}", rows.side);
        if let Some(allocation) = allocation {
            assert!(rows.row(height - 1) as usize + width <= allocation.bytes.end, "the rows are inside");
            assert_eq!(allocation.gpu, current(), "the memory is the current GPU's");
        }
    }

    fn copy(&mut self, to: Rows, from: Rows, width: usize, height: usize, stream: usize) -> Status {
        [to, from].into_iter().for_each(|rows| self.check(rows, width, height));
        // SAFETY: allocations were checked, and other memory is the caller's to keep until the work is done.
        let copy_row = move |y| unsafe { to.row(y).copy_from(from.row(y), width) };
        self.queue(stream, move || (0..height).for_each(copy_row))
    }

    fn set(&mut self, to: Rows, value: u8, width: usize, height: usize, stream: usize) -> Status {
        self.check(to, width, height);
        // SAFETY: the rows were checked, and freeing them waits for the work.
        self.queue(stream, move || (0..height).for_each(|y| unsafe { to.row(y).write_bytes(value, width) }))
    }
}

entries! {
    [cuMemsetD8Async](to: usize, value: u8, bytes: usize, stream: usize) {
        gpu()?.set(Rows::line(Side::Device, to), value, bytes, 1, stream)
    }
    [hipMemsetAsync](to: usize, value: i32, bytes: usize, stream: usize) {
        gpu()?.set(Rows::line(Side::Device, to), value as u8, bytes, 1, stream)
    }
    [cuMemsetD2D8Async](to: usize, pitch: usize, value: u8, width: usize, height: usize, stream: usize) {
        gpu()?.set(Rows::pitched(Side::Device, to, pitch), value, width, height, stream)
    }
    [hipMemset2DAsync](to: usize, pitch: usize, value: i32, width: usize, height: usize, stream: usize) {
        gpu()?.set(Rows::pitched(Side::Device, to, pitch), value as u8, width, height, stream)
    }
    [cuMemcpyAsync](to: usize, from: usize, bytes: usize, stream: usize) {
        gpu()?.copy(Rows::line(Side::Either, to), Rows::line(Side::Either, from), bytes, 1, stream)
    }
    [hipMemcpyAsync](to: usize, from: usize, bytes: usize, kind: u32, stream: usize) {
        let [into, out_of] = sides(kind);
        gpu()?.copy(Rows::line(into, to), Rows::line(out_of, from), bytes, 1, stream)
    }
    [cuMemcpy2DAsync_v2](copy: &Rectangle, stream: usize) {
        gpu()?.copy(copy.to.rows(), copy.from.rows(), copy.width, copy.height, stream)
    }
    [hipMemcpy2DAsync](
        to: usize, to_pitch: usize, from: usize, from_pitch: usize,
        width: usize, height: usize, kind: u32, stream: usize,
    ) {
        let [into, out_of] = sides(kind);
        let (to, from) = (Rows::pitched(into, to, to_pitch), Rows::pitched(out_of, from, from_pitch));
        gpu()?.copy(to, from, width, height, stream)
    }
}
