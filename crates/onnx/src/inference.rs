//! One run of a session, with no copy of its inputs or outputs. It calls the C interface, since the safe one
//! takes a session exclusively, and has to know each tensor's type when it is compiled.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use halogrid_sdk::vendor::Handle;
use halogrid_sdk::{Model, Port, Result, Tensor};
use ort::value::DynTensor;
use ort::{AsPointer, ortsys, sys};

use crate::registration::to_pointers;
use crate::runtime::convert_error;
use crate::session::{Session, TYPES};

/// Creates a value that points at the memory of `tensor`, which the runtime only reads.
fn borrow_tensor(tensor: &Tensor, session: &Session) -> ort::Result<Handle<*mut sys::OrtValue>> {
    let (_, element) = TYPES.iter().find(|pair| pair.0 == tensor.element_type()).expect("it fits a port");
    let shape: Vec<_> = tensor.shape().iter().map(|&length| length as i64).collect();
    let (bytes, mut value) = (tensor.bytes(), ptr::null_mut());
    ortsys![unsafe CreateTensorWithDataAsOrtValue(
        session.host_memory.ptr(), bytes.as_ptr().cast_mut().cast(), bytes.len(),
        shape.as_ptr(), shape.len(), (*element).into(), &mut value
    )?];
    let release = |value| ortsys![unsafe ReleaseValue(value)];
    // SAFETY: any thread may use or release a value.
    Ok(unsafe { Handle::owned(value, release) })
}

fn run_session<'a>(session: &Session, inputs: &[Tensor<'a>]) -> ort::Result<Vec<Tensor<'a>>> {
    let inputs = inputs.iter().map(|input| borrow_tensor(input, session)).collect::<ort::Result<Vec<_>>>()?;
    let raw_inputs = Vec::from_iter(inputs.iter().map(|input| input.raw().cast_const()));
    let mut outputs = vec![ptr::null_mut(); session.outputs.ports.len()];
    let [input_names, output_names] = [&session.inputs, &session.outputs].map(|it| to_pointers(&it.names));
    ortsys![unsafe Run(
        session.session.ptr().cast_mut(), ptr::null(),
        input_names.as_ptr(), raw_inputs.as_ptr(), inputs.len(),
        output_names.as_ptr(), outputs.len(), outputs.as_mut_ptr()
    )?];
    // SAFETY: each output is a new tensor of its port's type. It is in host memory, which the value keeps alive unless
    // it is an input's.
    let to_tensor = |(raw, port): (_, &Port)| unsafe {
        let raw = NonNull::new(raw).expect("a successful run stores every output");
        let value = DynTensor::from_ptr(raw, Some(session.session.allocator()));
        let shape = Vec::from_iter(value.shape().iter().map(|&length| length as usize));
        Tensor::from_raw(port.element, &shape, value.data_ptr().cast(), Some(Arc::new(value)))
    };
    Ok(outputs.into_iter().zip(&session.outputs.ports).map(to_tensor).collect())
}

impl Model for Session {
    fn inputs(&self) -> &[Port] {
        &self.inputs.ports
    }

    fn outputs(&self) -> &[Port] {
        &self.outputs.ports
    }

    fn run<'a>(&self, inputs: &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>> {
        run_session(self, inputs).map_err(convert_error)
    }
}
