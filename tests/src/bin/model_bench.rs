//! Prints the seconds that one run of a model takes, for `tests/peers/models.py` to set beside Python's.
//!
//! Its arguments are the plugins' directory, the device, the model, and the length of each axis of every
//! input.

use halogrid_core::ndarray::ArrayD;
use halogrid_core::{Registry, Tensor, TensorType};
use halogrid_tests::seconds;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [plugins, device, model, shape @ ..] = &arguments[..] else {
        return Err("usage: model_bench PLUGINS DEVICE MODEL LENGTH...".into());
    };
    let shape = shape.iter().map(|length| length.parse()).collect::<Result<Vec<usize>, _>>()?;
    let model = Registry::from_dir(plugins)?.open(&device.parse()?)?.load_model(model)?;
    let (floats, integers) = (ArrayD::<f32>::ones(&shape[..]), ArrayD::<i64>::ones(&shape[..]));
    let ones = |element| {
        if element == TensorType::I64 { integers.view().into() } else { Tensor::from(floats.view()) }
    };
    let run =
        || model.run(model.inputs().iter().map(|port| (port.name.as_str(), ones(port.element)))).map(drop);
    run()?;
    println!("{}", seconds(run)?);
    Ok(())
}
