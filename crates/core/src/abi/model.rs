//! Loading and running models.

use std::ffi::c_void;

use super::{Device, Flags, Sink, Status, Text};

/// `i64` values. This code and the three that follow are for tensors only.
pub const ELEMENT_I64: u32 = 8;
/// `u64` values.
pub const ELEMENT_U64: u32 = 9;
/// `i8` values.
pub const ELEMENT_I8: u32 = 10;
/// Bytes that are 0 or 1.
pub const ELEMENT_BOOL: u32 = 11;

/// A loaded model.
#[derive(Debug)]
pub enum Model {}

/// The memory of one run's outputs.
#[derive(Debug)]
pub enum Results {}

/// One option of an execution provider. Neither text holds a zero byte.
#[repr(C)]
#[derive(Debug)]
pub struct Setting {
    /// Its name.
    pub key: Text,
    /// Its value.
    pub value: Text,
}

/// An execution provider of ONNX Runtime, with its options.
#[repr(C)]
#[derive(Debug)]
pub struct ExecutionProvider {
    /// The name that ONNX Runtime gives it.
    pub name: Text,
    /// The options, with distinct keys.
    pub options: *const Setting,
    /// How many there are.
    pub option_count: usize,
}

/// A model to load, borrowed for the call.
#[repr(C)]
#[derive(Debug)]
pub struct ModelSource {
    /// The size of this struct.
    pub size: usize,
    /// The absolute path of its file.
    pub path: Text,
    /// The flags that it is to keep.
    pub flags: Flags,
    /// What `execution_provider` gave for those flags, with the caller's own options put in.
    pub provider: ExecutionProvider,
}

/// One axis of an input or an output.
#[repr(C)]
#[derive(Debug)]
pub struct Dimension {
    /// Its length, or a negative number where each run may have another.
    pub length: i64,
    /// What the model calls such an axis, or nothing.
    pub name: Text,
}

/// An input or an output of a model, borrowed for the call that reports it.
#[repr(C)]
#[derive(Debug)]
pub struct Port {
    /// The size of this struct.
    pub size: usize,
    /// Its name.
    pub name: Text,
    /// One of `HG_ELEMENT_*`.
    pub element: u32,
    /// Whether it is an output.
    pub is_output: bool,
    /// How many axes it has, or a negative number where that is not known.
    pub rank: isize,
    /// The axes.
    pub shape: *const Dimension,
}

/// Values in host memory, in row-major order with no gaps, and aligned to their size.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Tensor {
    /// One of `HG_ELEMENT_*`.
    pub element: u32,
    /// How many axes it has.
    pub rank: usize,
    /// The length of each.
    pub shape: *const usize,
    /// The first value. It may be null where there are none.
    pub data: *const c_void,
}

/// Running models.
#[repr(C)]
#[derive(Debug)]
pub struct ModelTable {
    /// The size of this struct.
    pub size: usize,
    /// Calls `report` once, on this thread, with the execution provider that stands for the device
    /// under these flags. May block.
    pub execution_provider: unsafe extern "C" fn(
        device: *mut Device,
        flags: Flags,
        report: unsafe extern "C" fn(context: *mut c_void, provider: *const ExecutionProvider),
        context: *mut c_void,
        error: *const Sink,
    ) -> Status,
    /// Loads a model onto this device and no other, and calls `report` on this thread for each input
    /// and each output, in order. The host owns the result until `destroy`. Blocks.
    pub load: unsafe extern "C" fn(
        device: *mut Device,
        source: *const ModelSource,
        report: unsafe extern "C" fn(context: *mut c_void, port: *const Port),
        context: *mut c_void,
        model: *mut *mut Model,
        error: *const Sink,
    ) -> Status,
    /// Releases a model that is not running, and whose results were all released. May block.
    pub destroy: unsafe extern "C" fn(device: *mut Device, model: *mut Model),
    /// Computes a tensor for each output from one for each input. The outputs and their shapes stay
    /// unchanged until the host gives `results` to `release`, except that one may lie within an input.
    /// Blocks. Several threads may run one model at the same time.
    pub run: unsafe extern "C" fn(
        device: *mut Device,
        model: *mut Model,
        inputs: *const Tensor,
        outputs: *mut Tensor,
        results: *mut *mut Results,
        error: *const Sink,
    ) -> Status,
    /// Releases the outputs of a run. Never blocks.
    pub release: unsafe extern "C" fn(device: *mut Device, results: *mut Results),
}
