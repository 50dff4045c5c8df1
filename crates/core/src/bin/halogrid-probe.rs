//! The program that ships beside the plugins, so that a registry can list them out of process.

fn main() -> std::process::ExitCode {
    halogrid_core::probe::main(&std::env::args_os().skip(1).collect::<Vec<_>>())
}
