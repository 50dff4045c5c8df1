//! What a model declares about its inputs and outputs.

use std::fmt;

use derive_more::Display;

use super::{Tensor, TensorType};
use crate::{Result, abi};

/// One axis of a [`Port`].
#[derive(Debug, Display, Clone, PartialEq, Eq)]
pub enum Dimension {
    /// It always has this length.
    Fixed(usize),
    /// Each run may have another length. The model may give it a name, such as `batch_size`.
    #[display("{}", _0.as_deref().unwrap_or("?"))]
    Dynamic(Option<String>),
}

/// An input or an output of a model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Port {
    /// Its name.
    pub name: String,
    /// The type of its values.
    pub element: TensorType,
    /// Its axes, unless even their number is open. ONNX Runtime does not tell that from a scalar.
    pub shape: Option<Vec<Dimension>>,
}

impl Dimension {
    /// Creates an axis as runtimes describe it: with a negative length if it is dynamic, and perhaps a name.
    pub fn new(length: i64, name: &str) -> Self {
        let dynamic = |_| Self::Dynamic((!name.is_empty()).then(|| name.into()));
        usize::try_from(length).map_or_else(dynamic, Self::Fixed)
    }

    fn to_abi(&self) -> abi::Dimension {
        let (length, name) = match self {
            Self::Fixed(length) => (*length as i64, ""),
            Self::Dynamic(name) => (-1, name.as_deref().unwrap_or("")),
        };
        abi::Dimension { length, name: abi::Text::new(name) }
    }
}

impl Port {
    /// Returns whether a tensor has this type and fits this shape.
    pub(super) fn accepts(&self, tensor: &Tensor) -> bool {
        let fits =
            |(axis, &length): (&Dimension, _)| !matches!(*axis, Dimension::Fixed(fixed) if fixed != length);
        let fit =
            |axes: &Vec<_>| axes.len() == tensor.shape().len() && axes.iter().zip(tensor.shape()).all(fits);
        self.element == tensor.element_type() && self.shape.as_ref().is_none_or(fit)
    }

    /// Calls `body` with the ABI form of `self`.
    pub fn with_abi(&self, is_output: bool, body: impl FnOnce(&abi::Port)) {
        let axes: Vec<_> = self.shape.iter().flatten().map(Dimension::to_abi).collect();
        body(&abi::Port {
            size: size_of::<abi::Port>(),
            name: abi::Text::new(&self.name),
            element: self.element as u32,
            is_output,
            rank: if self.shape.is_some() { axes.len() as isize } else { -1 },
            shape: axes.as_ptr(),
        });
    }

    /// # Safety
    /// The texts and the axes of `port` must be readable.
    pub(super) unsafe fn from_abi(port: &abi::Port) -> Result<Self> {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let axis = |axis: &abi::Dimension| Dimension::new(axis.length, &axis.name.to_string());
            let axes = |rank| abi::slice(port.shape, rank).iter().map(axis).collect();
            let (element, shape) = (TensorType::from_abi(port.element)?, port.rank.try_into().ok().map(axes));
            Ok(Self { name: port.name.to_string(), element, shape })
        }
    }
}

/// Returns ports as a list for an error message.
pub(super) fn format_ports(ports: &[Port]) -> String {
    ports.iter().map(|port| format!("\n  {port}")).collect()
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.element)?;
        let Some(axes) = &self.shape else { return Ok(()) };
        write!(f, " [{}]", axes.iter().map(Dimension::to_string).collect::<Vec<_>>().join(", "))
    }
}
