//! The entries that load and run models.

use std::ffi::c_void;

use halogrid_core::abi;

use super::entry::{Report, borrow, entry, into_handle, release};
use crate::{ExecutionProvider, Host, Model, ModelSource, Models, Result, Tensor};

/// What a handle to a model points to.
struct LoadedModel<M> {
    model: M,
    /// The numbers of ports that the host was told, and sizes its arrays by. `model` could report others later.
    input_count: usize,
    output_count: usize,
}

pub(super) fn table<D: Models>() -> abi::ModelTable {
    abi::ModelTable {
        size: size_of::<abi::ModelTable>(),
        execution_provider: entry!(D: Models, device, (
            flags: abi::Flags, report: Report<abi::ExecutionProvider>, context: *mut c_void
        ) => {
            let provider = device.execution_provider(flags.into(), &Host::current())?;
            provider.with_abi(|provider| report(context, &provider));
            Ok(())
        }),
        load: entry!(D: Models, device, (
            source: *const abi::ModelSource, report: Report<abi::Port>, context: *mut c_void, model: *mut *mut abi::Model
        ) => {
            let abi::ModelSource { path, flags, provider, .. } = abi::read(source);
            let (path, provider) = (path.to_string().into(), ExecutionProvider::from_abi(&provider));
            let loaded =
                device.load_model(&ModelSource { path, flags: flags.into(), provider }, &Host::current())?;
            let (inputs, outputs) = (loaded.inputs(), loaded.outputs());
            for (ports, is_output) in [(inputs, false), (outputs, true)] {
                ports.iter().for_each(|port| port.with_abi(is_output, |port| report(context, port)));
            }
            *model =
                into_handle(LoadedModel { input_count: inputs.len(), output_count: outputs.len(), model: loaded });
            Ok(())
        }),
        destroy: release::<LoadedModel<D::Model>, _>,
        run: entry!(D: Models, _device, (
            model: *mut abi::Model, inputs: *const abi::Tensor, outputs: *mut abi::Tensor, results: *mut *mut abi::Results
        ) => {
            let LoadedModel { model, input_count, output_count } = borrow::<LoadedModel<D::Model>>(model);
            let inputs = abi::slice(inputs, *input_count).iter().map(|input| Tensor::from_abi(input, None));
            let tensors = model.run(&inputs.collect::<Result<Vec<_>>>()?)?;
            assert_eq!(tensors.len(), *output_count, "a run gives a tensor for each output");
            tensors.iter().enumerate().for_each(|(index, tensor)| *outputs.add(index) = tensor.to_abi());
            *results = into_handle(tensors);
            Ok(())
        }),
        release: release::<Vec<Tensor>, _>,
    }
}
