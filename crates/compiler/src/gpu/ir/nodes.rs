//! The data types of the IR.

use std::fmt;
use std::rc::Rc;

use halogrid_core::{Scalar, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    Scalar(Type),
    /// A vector of 2 or 4 `u32`s.
    Vector(usize),
    /// An index into a global array: 64 bits in C, and 32 in WGSL.
    Address,
    Pointer(Type),
}

/// Writes the name that both preludes give the type, or for a pointer, the type that it points to.
impl fmt::Display for ValueType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(ty) | Self::Pointer(ty) => write!(formatter, "{ty}"),
            Self::Vector(count) => write!(formatter, "u32x{count}"),
            Self::Address => write!(formatter, "address"),
        }
    }
}

/// A typed expression. Clones share the tree.
#[derive(Clone)]
pub struct Expr {
    pub ty: ValueType,
    pub node: Rc<Node>,
}

pub enum Node {
    Literal(Scalar),
    Variable(String),
    Builtin(Builtin),
    /// An array, the number of bytes in each of its elements, and an index. An element that is narrower than a
    /// word is the low bits of a `u32`, whose other bits are unspecified in a load and must be 0 in a store.
    Element(Rc<Array>, usize, Expr),
    Component(Expr, usize),
    Cast(Expr),
    Unary(UnaryOp, Expr),
    Binary(BinaryOp, Expr, Expr),
    /// A condition, the value if it is true, and the value if it is false.
    Select(Expr, Expr, Expr),
    Intrinsic(Intrinsic, Vec<Expr>),
    Call(Rc<Function>, Vec<Expr>),
}

/// A `u32` that the launch provides.
#[derive(Debug, Clone, Copy)]
#[expect(clippy::enum_variant_names, reason = "printers use the variants' names")]
pub enum Builtin {
    ThreadIndex,
    GroupIndex,
    LaneIndex,
    SubgroupIndex,
}

#[derive(Clone, Copy)]
pub enum UnaryOp {
    Neg,
    /// Logical for a `bool`, and bitwise for an integer.
    Not,
    AddressOf,
    Dereference,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    LogicalAnd,
    LogicalOr,
}

/// A function that the language or a printer's prelude provides, under the variant's name in camel case.
#[derive(Debug, Clone, Copy)]
pub enum Intrinsic {
    Min,
    Max,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Fma,
    CountLeadingZeros,
    /// The float or the vector that consists of the argument words, the lowest first.
    FromWords,
    /// The word of a float that has this index.
    Word(usize),
    F32FromHalfBits,
    /// Rounds to nearest even. Not in WGSL.
    F32ToHalfBits,
    /// `origin + y * pitch + x`, from the low and high words of the origin, the pitch, `x` and `y`.
    ComputeAddress,
    /// The `u32` that the given lane of the subgroup passes. Not in OpenCL.
    Shuffle,
    AtomicAdd,
    AtomicMax,
    /// CUDA only, as are the next two.
    ApproximateReciprocal,
    ApproximateRsqrt,
    Unlikely,
}

pub enum Statement {
    /// Declares an immutable variable with its value.
    Let(Expr, Expr),
    /// Declares a mutable variable with its initial value.
    Var(Expr, Expr),
    /// Stores a value in a mutable variable, in an array element or through a pointer.
    Assign(Expr, Expr),
    Evaluate(Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    For {
        counter: Expr,
        start: Expr,
        condition: Expr,
        step: Expr,
        body: Vec<Statement>,
    },
    /// Applies to the loop that follows.
    LoopHint(LoopHint),
    Barrier(Fence),
    Return(Option<Expr>),
}

/// Advice to the driver's compiler, which a printer drops if its language cannot express it.
#[derive(Clone, Copy)]
pub enum LoopHint {
    NoUnroll,
    /// Neither unroll nor vectorise.
    Scalar,
    /// Vectorise by this width. No iteration reads what another writes.
    Vectorize(i32),
}

/// The writes that a barrier makes visible to the group.
#[derive(Debug, Clone, Copy)]
pub enum Fence {
    Shared,
    /// Those to shared memory too.
    Global,
}

/// An array of words.
pub struct Array {
    pub name: String,
    pub space: AddressSpace,
    pub element: ElementKind,
}

#[derive(Clone, Copy)]
pub enum AddressSpace {
    /// A buffer parameter that the kernel only reads.
    Input,
    /// A buffer parameter that it writes.
    Output,
    /// The same, where threads read each other's writes.
    Coherent,
    /// This many words that are passed by value.
    Arguments(usize),
    /// This many words for each group.
    Shared(usize),
    /// This many words for each thread.
    Private(usize),
}

/// The element type of an array in a language that has no pointer casts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ElementKind {
    Word,
    Atomic,
    Vector(usize),
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<Expr>,
    pub result: ValueType,
    pub body: Vec<Statement>,
    /// Whether it is rarely called, and so is not inlined.
    pub is_cold: bool,
}

/// A kernel with its helper functions.
#[derive(Default)]
pub struct Module {
    /// Each follows those that it calls.
    pub functions: Vec<Rc<Function>>,
    /// The kernel's parameters are among them, in order.
    pub arrays: Vec<Rc<Array>>,
    pub threads: u32,
    /// The lanes of a subgroup, if the kernel shuffles.
    pub subgroup_size: Option<u32>,
    /// Whether the kernel gains more from registers than from occupancy.
    pub prefers_registers: bool,
    pub body: Vec<Statement>,
}
