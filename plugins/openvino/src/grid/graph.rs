//! A graph of OpenVINO's operations, written as OpenVINO IR, since its C interface builds none.
//!
//! Every value has two axes, rows and columns. Along one that it does not depend on it has length 1.

use std::cell::RefCell;
use std::fmt::Write;

use halogrid_compiler::plan::{Register, Slot};
use halogrid_core::ir::{Axis, Footprint};
use halogrid_sdk::TensorType;
use rustc_hash::FxHashMap;

/// What the host gives one of a graph's inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Feed {
    /// The source field with this index, over the tile and the field's footprint.
    Source(usize),
    /// `x` or `y`, over the tile and this footprint.
    Position(Axis, Footprint),
    /// A scalar.
    Uniform(Register),
    /// These bits. OpenVINO regroups arithmetic on the constants that it can see.
    Constant(u32),
    /// An array's cells, row after row along one axis.
    Table(Slot),
    /// That array's number of columns.
    Width(Slot),
}

/// A finished graph.
#[derive(Default)]
pub struct Ir {
    pub xml: String,
    pub weights: Vec<u8>,
    /// Its inputs, in order.
    pub feeds: Vec<(Feed, TensorType)>,
    pub layers: usize,
}

#[derive(Default)]
struct GraphState {
    ir: Ir,
    edges: String,
    /// The layer that has each description and inputs, so that nothing is computed twice.
    interned: FxHashMap<(String, Vec<usize>), usize>,
}

/// A graph that is being built.
#[derive(Default)]
pub struct Graph(RefCell<GraphState>);

impl Graph {
    /// Adds a layer. Its output is port 0, unless it is a result.
    pub fn add_layer(&self, kind: &str, opset: u32, data: &str, inputs: &[usize]) -> usize {
        let GraphState { ir, edges, .. } = &mut *self.0.borrow_mut();
        let (id, mut ports) = (ir.layers, String::new());
        for (port, from) in (1..).zip(inputs) {
            let _ = write!(ports, r#"<port id="{port}"/>"#);
            let source = format!(r#"from-layer="{from}" from-port="0""#);
            let _ = writeln!(edges, r#"<edge {source} to-layer="{id}" to-port="{port}"/>"#);
        }
        let output =
            if kind == "Result" { "" } else { r#"<output><port id="0" precision="UNSPECIFIED"/></output>"# };
        let head = format!(r#"<layer id="{id}" name="n{id}" type="{kind}" version="opset{opset}">"#);
        let _ = writeln!(ir.xml, "{head}<data {data}/><input>{ports}</input>{output}</layer>");
        ir.layers += 1;
        id
    }

    pub fn intern(&self, description: String, inputs: &[usize], add: impl FnOnce() -> usize) -> usize {
        let key = (description, inputs.to_vec());
        let interned = self.0.borrow().interned.get(&key).copied();
        let id = interned.unwrap_or_else(add);
        self.0.borrow_mut().interned.insert(key, id);
        id
    }

    /// Returns the layer for an operation, which is added unless it is there.
    pub fn operation(&self, kind: &str, opset: u32, data: &str, inputs: &[usize]) -> usize {
        self.intern(format!("{kind} {data}"), inputs, || self.add_layer(kind, opset, data, inputs))
    }

    /// Returns a list that OpenVINO sees.
    pub fn list<T: bytemuck::NoUninit + std::fmt::Debug>(&self, ty: TensorType, values: &[T]) -> usize {
        self.intern(format!("{ty} {values:?}"), &[], || {
            let (bytes, offset) = (bytemuck::cast_slice(values), self.0.borrow().ir.weights.len());
            self.0.borrow_mut().ir.weights.extend_from_slice(bytes);
            let (length, size) = (values.len(), bytes.len());
            let data = format!(r#"element_type="{ty}" shape="{length}" offset="{offset}" size="{size}""#);
            self.add_layer("Const", 1, &data, &[])
        })
    }

    pub fn add_feed(&self, feed: Feed, ty: TensorType) {
        self.0.borrow_mut().ir.feeds.push((feed, ty));
    }

    pub fn layers(&self) -> usize {
        self.0.borrow().ir.layers
    }

    pub fn finish(self) -> Ir {
        let GraphState { ir, edges, .. } = self.0.into_inner();
        let contents = format!("<layers>\n{}</layers>\n<edges>\n{edges}</edges>", ir.xml);
        Ir { xml: format!("<net name=\"pass\" version=\"11\">\n{contents}\n</net>\n"), ..ir }
    }
}
