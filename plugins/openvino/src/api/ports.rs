//! Describes the inputs and outputs of a model.

use halogrid_core::abi::slice;
use halogrid_sdk::vendor::Handle;
use halogrid_sdk::{Dimension, Error, Port, Result, TensorType};
use openvino_sys::{self as sys, ov_element_type_e as Element};

use super::{check, create, query, take_string};

/// A model that is read and not yet compiled.
pub type Network = Handle<*mut sys::ov_model_t>;

pub(super) fn to_openvino_type(element: TensorType) -> Element {
    match element {
        TensorType::F32 => Element::F32,
        TensorType::F64 => Element::F64,
        TensorType::F16 => Element::F16,
        TensorType::I32 => Element::I32,
        TensorType::U32 => Element::U32,
        TensorType::I16 => Element::I16,
        TensorType::U16 => Element::U16,
        TensorType::U8 => Element::U8,
        TensorType::I64 => Element::I64,
        TensorType::U64 => Element::U64,
        TensorType::I8 => Element::I8,
        TensorType::Bool => Element::OV_BOOLEAN,
    }
}

/// Returns the type that a call stores, if it is one of ours. It is received as an integer, since a newer OpenVINO
/// may know more types than the bindings do.
pub(super) fn read_type(call: impl FnOnce(*mut Element) -> sys::ov_status_e) -> Result<Option<TensorType>> {
    let mut code = u32::MAX;
    check(call((&raw mut code).cast()))?;
    Ok(TensorType::ALL.iter().copied().find(|&element| to_openvino_type(element) as u32 == code))
}

/// Returns the inputs and the outputs of `network`.
pub fn list_ports(network: &Network) -> Result<[Vec<Port>; 2]> {
    let (model, mut inputs, mut outputs) = (network.raw(), Vec::new(), Vec::new());
    // SAFETY: each call stores a count or a port.
    unsafe {
        for index in 0..query!(ov_model_inputs_size(model))? {
            let port = create!(ov_model_const_input_by_index(model, index), ov_output_const_port_free)?;
            inputs.push(describe_port(&port, format!("input{index}"))?);
        }
        for index in 0..query!(ov_model_outputs_size(model))? {
            let port = create!(ov_model_const_output_by_index(model, index), ov_output_const_port_free)?;
            outputs.push(describe_port(&port, format!("output{index}"))?);
        }
    }
    Ok([inputs, outputs])
}

/// Describes `port`. It gets `default_name` if it has none, since an IR file need not name its tensors.
fn describe_port(port: &Handle<*mut sys::ov_output_const_port_t>, default_name: String) -> Result<Port> {
    let get_length = |range: &sys::ov_dimension_t| if range.min == range.max { range.max } else { -1 };
    // SAFETY: each call stores what its name says. The shape has its axes if its rank is known, and is freed last.
    unsafe {
        let name = query!(ov_port_get_any_name(port.raw())).map_or(default_name, |name| take_string(name));
        let Some(element) = read_type(|element| sys::ov_port_get_element_type(port.raw(), element))? else {
            let reason = format!("`{name}` is not a tensor of f16, f32, integers or bool, as it must be");
            return Err(Error::Unsupported(reason));
        };
        let mut raw_shape = query!(ov_port_get_partial_shape(port.raw()))?;
        let to_dimension = |axis| Dimension::new(get_length(axis), "");
        let rank = usize::try_from(get_length(&raw_shape.rank)).ok();
        let shape = rank.map(|rank| slice(raw_shape.dims, rank).iter().map(to_dimension).collect());
        sys::ov_partial_shape_free(&raw mut raw_shape);
        Ok(Port { name, element, shape })
    }
}
