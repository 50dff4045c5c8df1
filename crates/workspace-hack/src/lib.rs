//! Unifies the features of dependencies, and has no code.
//!
//! Cargo resolves features for the packages that it is asked to build. maturin, `cargo install` and the MPI build
//! each ask for one package, and would compile most dependencies again. The command and the Python module depend
//! on this crate, whose manifest enables the features that only other members of the workspace request.
