//! The values of a graph, and arithmetic on them.

use std::ops;

use halogrid_core::ir::Axis;
use halogrid_sdk::TensorType::{self, Bool, F32, I32};

use super::graph::{Feed, Graph};

/// A value of `f32`, `i32` or `bool`.
#[derive(Clone, Copy)]
pub struct Node<'g> {
    pub graph: &'g Graph,
    pub id: usize,
    pub ty: TensorType,
    /// Whether it depends on `x`, and on `y`.
    pub varies: [bool; 2],
}

fn type_name(ty: TensorType) -> &'static str {
    if ty == Bool { "boolean" } else { ty.name() }
}

/// A node, or a number that becomes one.
pub trait Operand<'g> {
    fn node(self, graph: &'g Graph) -> Node<'g>;
}

impl<'g> Operand<'g> for Node<'g> {
    fn node(self, _: &'g Graph) -> Self {
        self
    }
}

impl<'g> Operand<'g> for f32 {
    fn node(self, graph: &'g Graph) -> Node<'g> {
        graph.input(Feed::Constant(self.to_bits()), F32)
    }
}

impl<'g> Operand<'g> for i32 {
    fn node(self, graph: &'g Graph) -> Node<'g> {
        graph.input(Feed::Constant(self.cast_unsigned()), I32)
    }
}

impl Graph {
    pub fn input(&self, feed: Feed, ty: TensorType) -> Node<'_> {
        let (shape, varies) = match feed {
            Feed::Source(_) => ("?,?", [true; 2]),
            Feed::Position(Axis::X, _) => ("1,?", [true, false]),
            Feed::Position(Axis::Y, _) => ("?,1", [false, true]),
            Feed::Table(_) => ("?", [false; 2]),
            Feed::Uniform(_) | Feed::Constant(_) | Feed::Width(_) => ("1,1", [false; 2]),
        };
        let id = self.intern(format!("{ty} {feed:?}"), &[], || {
            self.add_feed(feed, ty);
            self.add_layer("Parameter", 1, &format!(r#"element_type="{ty}" shape="{shape}""#), &[])
        });
        Node { graph: self, id, ty, varies }
    }

    /// Makes a value the next output.
    pub fn output(&self, node: Node) {
        self.add_layer("Result", 1, "", &[node.id]);
    }
}

impl<'g> Node<'g> {
    /// Returns an operation on each cell of this and other values.
    fn apply(self, kind: &str, opset: u32, data: &str, others: &[Self], ty: TensorType) -> Self {
        let inputs: Vec<_> = [self].iter().chain(others).map(|node| node.id).collect();
        let varies = [0, 1].map(|axis| self.varies[axis] || others.iter().any(|other| other.varies[axis]));
        Self { id: self.graph.operation(kind, opset, data, &inputs), ty, varies, ..self }
    }

    /// Returns a function from the first opset that keeps the type.
    pub fn unary(self, kind: &str) -> Self {
        self.apply(kind, 1, "", &[], self.ty)
    }

    fn binary(self, kind: &str, opset: u32, other: impl Operand<'g>, ty: TensorType) -> Self {
        self.apply(kind, opset, r#"auto_broadcast="numpy""#, &[other.node(self.graph)], ty)
    }

    /// Compares by `Equal`, `NotEqual`, `Less` or `LessEqual`. OpenVINO may compare integers as floats.
    pub fn compare(self, kind: &str, other: impl Operand<'g>) -> Self {
        self.binary(kind, 1, other, Bool)
    }

    pub fn less(self, other: impl Operand<'g>) -> Self {
        self.compare("Less", other)
    }

    /// Selects `if_true` where this holds, and else `if_false`.
    pub fn select(self, if_true: impl Operand<'g>, if_false: impl Operand<'g>) -> Self {
        let (if_true, if_false) = (if_true.node(self.graph), if_false.node(self.graph));
        if if_true.ty == I32 {
            // OpenVINO may select integers as floats.
            return if_false + (if_true - if_false) * self.convert(I32);
        }
        self.apply("Select", 1, r#"auto_broadcast="numpy""#, &[if_true, if_false], if_true.ty)
    }

    pub fn convert(self, ty: TensorType) -> Self {
        self.apply("Convert", 1, &format!(r#"destination_type="{}""#, type_name(ty)), &[], ty)
    }

    pub fn round(self) -> Self {
        self.apply("Round", 5, r#"mode="half_to_even""#, &[], F32)
    }

    /// Returns how many of the rising `boundaries` are no greater.
    pub fn bucketize(self, boundaries: &[f32]) -> Self {
        let (inputs, data) =
            ([self.id, self.graph.list(F32, boundaries)], r#"output_type="i32" with_right_bound="false""#);
        Self { id: self.graph.operation("Bucketize", 3, data, &inputs), ty: I32, ..self }
    }

    /// Returns the entry of a list at this index.
    pub fn look_up(self, list: &[f32]) -> Self {
        self.index(Self { id: self.graph.list(F32, list), ty: F32, ..self })
    }

    /// Returns the entry of a table at this index.
    pub fn index(self, table: Self) -> Self {
        let inputs = [table.id, self.id, self.graph.list(I32, &[0])];
        Self { id: self.graph.operation("Gather", 8, r#"batch_dims="0""#, &inputs), ty: table.ty, ..self }
    }

    /// Removes `margins` cells at the start and at the end, along `x` and along `y`.
    pub fn crop(self, margins: [[i32; 2]; 2]) -> Self {
        let [x, y] = [0, 1].map(|axis| if self.varies[axis] { margins[axis] } else { [0; 2] });
        if [x, y] == [[0; 2]; 2] {
            return self;
        }
        let stop = |margin: i32| if margin == 0 { i32::MAX } else { -margin };
        let [start, stop, step] =
            [[y[0], x[0]], [stop(y[1]), stop(x[1])], [1, 1]].map(|pair| self.graph.list(I32, &pair));
        Self { id: self.graph.operation("Slice", 8, "", &[self.id, start, stop, step]), ..self }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident: $kind:literal $opset:literal $(or $logical:literal)?;)*) => {$(
        impl<'g, O: Operand<'g>> ops::$operator<O> for Node<'g> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                $(if self.ty == Bool {
                    return self.binary($logical, 1, other, Bool);
                })?
                self.binary($kind, $opset, other, self.ty)
            }
        }
    )*};
}

// OpenVINO's `Divide` multiplies by the reciprocal.
operators! {
    Add add: "Add" 1;
    Sub sub: "Subtract" 1;
    Mul mul: "Multiply" 1;
    Div div: "Divide" 1;
    BitAnd bitand: "BitwiseAnd" 13 or "LogicalAnd";
    BitOr bitor: "BitwiseOr" 13 or "LogicalOr";
    BitXor bitxor: "BitwiseXor" 13 or "LogicalXor";
    Shl shl: "BitwiseLeftShift" 15;
    Shr shr: "BitwiseRightShift" 15;
}
