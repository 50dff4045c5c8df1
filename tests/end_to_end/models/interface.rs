//! Models through halogrid-core.

use halogrid_core::ndarray::{Array2, ArrayD, array, s};
use halogrid_core::prelude::*;
use halogrid_core::{DeviceKind, Dimension, Model, Port, Tensor, TensorType, f16};
use halogrid_tests::Fixture;

use super::onnx::{F32, Graph};
use super::{back_ends, device, installed, one_node};
use crate::support::{Scratch, open};

fn load(device: &Device, model: Vec<u8>) -> Model {
    let scratch = Scratch::new();
    scratch.write("model.onnx", model);
    device.load_model(scratch.path("model.onnx")).unwrap()
}

fn apply<'a>(model: &Model, x: impl Into<Tensor<'a>>) -> Tensor<'static> {
    model.run([("x", x.into())]).unwrap().get("y").unwrap().clone()
}

#[test]
fn a_model_lists_its_ports_and_keeps_its_flags() {
    for provider in back_ends() {
        let (scratch, device) = (Scratch::new(), device(provider));
        scratch.write_mixed();
        let load = || device.load_model(scratch.path("model/mixed.onnx")).unwrap();
        let model = Flags::scope(|flags| flags.allow_tf32 = true, load);
        let names = |ports: &[Port]| {
            ports.iter().map(|port| format!("{} {}", port.name, port.element)).collect::<Vec<_>>()
        };
        assert_eq!(names(model.inputs()), ["x f32", "ids i64", "keep bool"]);
        assert_eq!(names(model.outputs()), ["y f32", "chosen i64", "dropped bool"]);
        let batch = Dimension::Dynamic((provider == "cpu").then(|| "batch".into()));
        assert_eq!(model.inputs()[0].shape, Some(vec![batch, Dimension::Fixed(3)]));
        assert!(model.flags().allow_tf32);
        assert_eq!(model.execution_provider(), &device.execution_provider().unwrap());
    }
}

#[test]
fn views_of_any_layout_and_arrays_of_any_device_go_in() {
    let cells = Array2::from_shape_fn((5, 7), |(y, x)| (10 * y + x) as f32);
    assert_eq!(Tensor::from(cells.view()).bytes().as_ptr(), cells.as_ptr().cast());
    let elsewhere = open(Fixture::new(c"elsewhere", 0).device("GPU", DeviceKind::Other).table());
    for device in back_ends().map(device) {
        let model = load(&device, one_node("Neg", F32, "h w", "h w"));
        for view in [cells.view(), cells.t(), cells.slice(s![..;-1, 1..;2])] {
            assert_eq!(apply(&model, view).view::<f32>().unwrap(), view.mapv(|cell| -cell).into_dyn());
        }
        let batched = load(&device, one_node("Neg", F32, "n 1 h w", "n 1 h w"));
        for holder in [&device, &elsewhere] {
            let array = holder.array_from(cells.view(), Halo::new(2, 1)).unwrap();
            let negated = apply(&batched, Tensor::from_array(&array).unwrap());
            assert_eq!(
                negated.view::<f32>().unwrap(),
                (-&cells).into_shape_with_order(vec![1, 1, 5, 7]).unwrap()
            );
            assert!(negated.view::<i32>().unwrap_err().to_string().contains("holds f32"));
        }
    }
    assert!(elsewhere.execution_provider().unwrap_err().to_string().contains("runs no models"));
}

#[test]
fn every_type_keeps_its_values() {
    let codes = [1, 11, 10, 6, 12, 5, 4, 2, 7, 13, 3, 9];
    for provider in back_ends() {
        for (&element, code) in TensorType::ALL.iter().zip(codes) {
            if (provider, element) == ("openvino", TensorType::F64) {
                continue;
            }
            let model = load(&device(provider), one_node("Transpose", code, "2 2", "2 2"));
            let one = match element {
                TensorType::F16 => f16::ONE.to_bits().into(),
                TensorType::F32 => 1_f32.to_bits().into(),
                _ => 1_u64,
            };
            let (mut words, size) = ([0_u64; 4], element.bytes());
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..4 * size];
            bytes[size..2 * size].copy_from_slice(&one.to_le_bytes()[..size]);
            let transposed = apply(&model, Tensor::from_bytes(element, &[2, 2], bytes).unwrap());
            bytes.rotate_right(size);
            assert_eq!((transposed.element_type(), transposed.bytes()), (element, &*bytes), "{provider}");
        }
    }
}

#[test]
fn outputs_outlive_their_inputs_their_model_and_later_runs_on_other_threads() {
    let passing =
        || Graph::default().input("x", F32, "n").node("y", "Identity", &["x"]).output("y", F32, "n");
    for device in back_ends().map(device) {
        let model = load(&device, passing().output("x", F32, "n").model());
        let runs = |first: usize| {
            let run = |length: usize| {
                let mut x = ArrayD::from_elem(vec![length], length as f32);
                let outputs = model.run([("x", x.view().into())]).unwrap();
                x.fill(-1.0);
                (length, outputs)
            };
            Vec::from_iter((first..first + 20).map(run))
        };
        let all = std::thread::scope(|scope| {
            [1, 11, 21].map(|first| scope.spawn(move || runs(first))).map(|it| it.join().unwrap())
        });
        drop(model);
        for (length, outputs) in all.iter().flatten() {
            for (name, tensor) in outputs.iter() {
                assert_eq!(
                    tensor.view::<f32>().unwrap(),
                    ArrayD::from_elem(vec![*length], *length as f32),
                    "{name}"
                );
            }
        }
    }
}

/// A product in `bf16`, `f16` or TensorFloat-32 would lose these digits.
#[test]
fn no_flag_changes_the_results_on_the_cpu() {
    let changes: [fn(&mut Flags); 6] = [
        |_| {},
        |flags| flags.enabled = false,
        |flags| (flags.benchmark, flags.benchmark_limit) = (true, 1),
        |flags| flags.allow_tf32 = true,
        |flags| flags.allow_f16 = true,
        |flags| flags.deterministic = true,
    ];
    let scratch = Scratch::new();
    let graph = Graph::default().input("x", F32, "n 64").weights("w", [64, 64], "weights.bin");
    scratch
        .write("model/product.onnx", graph.node("y", "MatMul", &["x", "w"]).output("y", F32, "n 64").model());
    scratch.write_weights(Array2::eye(64).as_slice().unwrap());
    let x = Array2::from_shape_fn((8, 64), |(row, column)| 1.0 + (64 * row + column) as f32 * f32::EPSILON);
    for (provider, change) in back_ends().flat_map(|provider| changes.map(|change| (provider, change))) {
        match Flags::scope(change, || device(provider).load_model(scratch.path("model/product.onnx"))) {
            Ok(model) => {
                assert_eq!(apply(&model, x.view()).view::<f32>().unwrap(), x.view().into_dyn(), "{provider}")
            }
            Err(error) => {
                assert!(provider == "openvino" && error.to_string().contains("`deterministic`"), "{error}")
            }
        }
    }
}

#[test]
fn a_registry_skips_a_better_device_that_has_no_models() {
    let Some(_) = installed("onnxruntime") else { return };
    let (scratch, gpu) = (Scratch::new(), Fixture::new(c"plain", 0).device("GPU", DeviceKind::Discrete));
    scratch.write("model.onnx", one_node("Neg", F32, "1", "1"));
    let registry =
        Registry::builder().register(gpu.table()).built_in(halogrid_cpu::provider()).build().unwrap();
    assert_eq!(registry.load_model(scratch.path("model.onnx")).unwrap().device().id(), "cpu:0");
    let choose =
        |selector: &str| registry.choose_model(&selector.parse().unwrap(), scratch.path("model.onnx"), &[]);
    assert_eq!(
        choose("best").unwrap().passed_over,
        [("plain:0".into(), "its provider runs no models".into())]
    );
    assert!(choose("discrete:0").is_err());
    assert_eq!(registry.library("onnx runtime").unwrap().provider, "cpu");
}

#[test]
fn options_reach_the_runtime() {
    let Some(_) = installed("onnxruntime") else { return };
    let (scratch, device) = (Scratch::new(), device("cpu"));
    scratch.write("model.onnx", one_node("Neg", F32, "1", "1"));
    let with = |key, value| device.load_model_with(scratch.path("model.onnx"), &[(key, value)]);
    let model = with("session.intra_op.allow_spinning", "0").unwrap();
    assert_eq!(
        model.execution_provider().to_string(),
        "CPUExecutionProvider session.intra_op.allow_spinning=0"
    );
    assert_eq!(apply(&model, array![2_f32]).bytes(), (-2_f32).to_ne_bytes());
    assert!(with("session.load_model_format", "ORT").unwrap_err().to_string().contains("ONNX Runtime says"));
    assert!(with("session.\0", "").unwrap_err().to_string().contains("zero byte"));
}
