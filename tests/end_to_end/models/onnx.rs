//! Small ONNX files, written field by field so that the tests need no Python.

/// ONNX's codes for types.
pub const F32: u64 = 1;
pub const I32: u64 = 6;
pub const I64: u64 = 7;
pub const STRING: u64 = 8;
pub const BOOL: u64 = 9;
pub const F64: u64 = 11;

const INTEGER_ATTRIBUTE: u64 = 2;

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn nested(field: u64, contents: impl AsRef<[u8]>) -> Vec<u8> {
    [varint(field << 3 | 2), varint(contents.as_ref().len() as u64), contents.as_ref().into()].concat()
}

/// The fields of a graph.
#[derive(Default)]
pub struct Graph(Vec<u8>);

impl Graph {
    fn with(self, field: u64, parts: &[Vec<u8>]) -> Self {
        Self([self.0, nested(field, parts.concat())].concat())
    }

    /// Each word of `shape` is a length, or the name of a dynamic axis.
    fn port(self, field: u64, name: &str, element: u64, shape: &str) -> Self {
        let axis =
            |word: &str| nested(1, word.parse().map_or_else(|_| nested(2, word), |length| number(1, length)));
        let tensor = [number(1, element), nested(2, Vec::from_iter(shape.split_whitespace().flat_map(axis)))];
        self.with(field, &[nested(1, name), nested(2, nested(1, tensor.concat()))])
    }

    pub fn input(self, name: &str, element: u64, shape: &str) -> Self {
        self.port(11, name, element, shape)
    }

    pub fn output(self, name: &str, element: u64, shape: &str) -> Self {
        self.port(12, name, element, shape)
    }

    pub fn node(self, output: &str, operator: &str, inputs: &[&str]) -> Self {
        let inputs = inputs.iter().flat_map(|input| nested(1, input)).collect();
        self.with(1, &[inputs, nested(2, output), nested(4, operator)])
    }

    pub fn cast(self, output: &str, input: &str, element: u64) -> Self {
        let to = [nested(1, "to"), number(3, element), number(20, INTEGER_ATTRIBUTE)].concat();
        self.with(1, &[nested(1, input), nested(2, output), nested(4, "Cast"), nested(5, to)])
    }

    /// Returns a matrix of `f32` that is the whole of another file.
    pub fn weights(self, name: &str, [rows, columns]: [u64; 2], file: &str) -> Self {
        let location = nested(13, [nested(1, "location"), nested(2, file)].concat());
        self.with(
            5,
            &[number(1, rows), number(1, columns), number(2, F32), nested(8, name), location, number(14, 1)],
        )
    }

    pub fn model(self) -> Vec<u8> {
        [number(1, 8), nested(7, [self.0, nested(2, "test")].concat()), nested(8, number(2, 17))].concat()
    }
}
