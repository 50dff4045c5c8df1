//! Spreads one unit of heat on the best device of a plugin directory, and prints where it went.

use halogrid_core::prelude::*;
use halogrid_core::{Builder, ElementType, Rule, Type};

fn heat() -> halogrid_core::Result<Program> {
    let b = Builder::new();
    let alpha = b.param_or("alpha", Type::F32, 0.2);
    let u = b.state("u", ElementType::F32, Rule::Edge);
    let total = b.var("total", Type::F64).starting_at(0);
    let old = u.get();
    let around = old.offset(-1, 0) + old.offset(1, 0) + old.offset(0, -1) + old.offset(0, 1);
    u.set(old + alpha * (around - 4 * old));
    total.set(u.get().sum_all());
    b.finish()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = std::env::args_os().nth(1).ok_or("usage: halogrid-downstream PLUGIN_DIRECTORY")?;
    let (program, registry) = (heat()?, Registry::from_dir(directory)?);
    for plugin in registry.survey().unavailable {
        println!("unavailable: {}", plugin.reason);
    }
    let device = registry.best_for(&program)?;

    let initial = ndarray::Array2::from_shape_fn((7, 9), |cell| f32::from(cell == (3, 5)));
    let mut u = device.array_from(initial.view(), Halo::new(1, 1))?;
    let compiled = device.compile(&program)?;
    let report = compiled.call().state("u", &mut u).param("alpha", 0.125).run(2)?;
    println!("{}: {} of {:?}", device.id(), u.download()?.row(3), report.var("total"));

    // An application may end while another of its threads is in the middle of a run.
    static CONTROL: halogrid_core::Control = halogrid_core::Control::new();
    let mut large = device.array::<f32>(Size::new(1000, 1000), Halo::NONE)?;
    let busy =
        std::thread::spawn(move || compiled.call().state("u", &mut large).control(&CONTROL).run(u64::MAX));
    while CONTROL.steps_done() == 0 && !busy.is_finished() {
        std::thread::yield_now();
    }
    Ok(())
}
