//! Runs a compiled model, with no copy of its inputs or outputs.

use std::mem::DropGuard;
use std::ptr;
use std::sync::Arc;

use halogrid_core::abi::slice;
use halogrid_sdk::vendor::Handle;
use halogrid_sdk::{Error, Result, Tensor};
use openvino_sys as sys;
use parking_lot::Mutex;

use super::ports::{read_type, to_openvino_type};
use super::{check, create, query};

type Request = Handle<*mut sys::ov_infer_request_t>;

/// Requests beyond this many are freed after their run, with the memory of their outputs.
const MAX_IDLE_REQUESTS: usize = 16;

/// A compiled model. Several threads may run it at once.
pub struct Executable {
    idle: Arc<Mutex<Vec<Request>>>,
    compiled: Handle<*mut sys::ov_compiled_model_t>,
    output_count: usize,
}

/// Creates an OpenVINO tensor that points at the memory of `tensor`.
pub(super) fn borrow_tensor(tensor: &Tensor) -> Result<Handle<*mut sys::ov_tensor_t>> {
    let mut lengths: Vec<_> = tensor.shape().iter().map(|&length| length as i64).collect();
    let shape = sys::ov_shape_t { rank: lengths.len() as i64, dims: lengths.as_mut_ptr() };
    let (element, data) =
        (to_openvino_type(tensor.element_type()), tensor.bytes().as_ptr().cast_mut().cast());
    // SAFETY: it stores a tensor, and touches none of the values.
    unsafe { create!(ov_tensor_create_from_host_ptr(element, shape, data), ov_tensor_free) }
}

impl Executable {
    pub(super) fn new(compiled: Handle<*mut sys::ov_compiled_model_t>) -> Result<Self> {
        // SAFETY: it stores a count.
        let output_count = unsafe { query!(ov_compiled_model_outputs_size(compiled.raw())) }?;
        Ok(Self { idle: Arc::default(), compiled, output_count })
    }

    /// Computes every output from a tensor for every input.
    pub fn run<'a>(&self, inputs: &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>> {
        let idle = self.idle.lock().pop();
        // SAFETY: it stores a request.
        let create = || unsafe {
            create!(ov_compiled_model_create_infer_request(self.compiled.raw()), ov_infer_request_free)
        };
        let request = idle.map_or_else(create, Ok)?;
        // SAFETY: no other run has the request. It only reads the inputs, and only during this call, since
        // the next run replaces them all.
        unsafe {
            for (index, input) in inputs.iter().enumerate() {
                let tensor = borrow_tensor(input)?;
                check(sys::ov_infer_request_set_input_tensor_by_index(request.raw(), index, tensor.raw()))?;
            }
            check(sys::ov_infer_request_infer(request.raw()))?;
        }
        // A request owns its outputs' memory and reuses it, so it is leased until all of them are dropped.
        let (raw, idle) = (request.raw(), self.idle.clone());
        let lease = Arc::new(DropGuard::new(request, move |request| {
            let mut idle = idle.lock();
            if idle.len() < MAX_IDLE_REQUESTS {
                idle.push(request);
            }
        }));
        // SAFETY: the lease keeps the request as the run left it.
        (0..self.output_count).map(|index| unsafe { get_output(raw, index, lease.clone()) }).collect()
    }
}

/// # Safety
/// `lease` must keep `request` alive and idle, and the request's inputs must live for `'a`.
unsafe fn get_output<'a>(
    request: *mut sys::ov_infer_request_t,
    index: usize,
    lease: Arc<dyn Send + Sync>,
) -> Result<Tensor<'a>> {
    let mut raw_shape = sys::ov_shape_t { rank: 0, dims: ptr::null_mut() };
    // SAFETY: each call stores what its name says, and the result holds both the tensor and the request.
    unsafe {
        let tensor = create!(ov_infer_request_get_output_tensor_by_index(request, index), ov_tensor_free)?;
        let element = read_type(|element| sys::ov_tensor_get_element_type(tensor.raw(), element))?;
        let element =
            element.ok_or_else(|| Error::Provider("an output has a type that its port has not".into()))?;
        match sys::ov_tensor_get_shape(tensor.raw(), &raw mut raw_shape) {
            // It fails for a scalar, and leaves the shape of rank 0 in place.
            sys::ov_status_e::INVALID_C_PARAM => {}
            status => check(status)?,
        }
        let lengths = slice(raw_shape.dims, raw_shape.rank as usize);
        let shape = Vec::from_iter(lengths.iter().map(|&length| length as usize));
        sys::ov_shape_free(&raw mut raw_shape);
        let data = if shape.contains(&0) { ptr::null_mut() } else { query!(ov_tensor_data(tensor.raw()))? };
        Ok(Tensor::from_raw(element, &shape, data.cast(), Some(Arc::new((tensor, lease)))))
    }
}
