//! Hand-written kernels with a thread for each cell, launched on Halogrid's own device and arrays.

use anyhow::{Result, bail};
use halogrid_core::{Device, ElementType, Kernel, Size};

use crate::Runner;
use crate::case::{Case, Cells, size_of};
use crate::grid::{Grid, with_array};

const OPENCL: &str = include_str!("../kernels/all.cl");
/// A WGSL module has one set of bindings, so each kernel is a module.
const WGSL: [(&str, &str); 5] = [
    ("heat", include_str!("../kernels/heat.wgsl")),
    ("wave", include_str!("../kernels/wave.wgsl")),
    ("gray_scott", include_str!("../kernels/gray_scott.wgsl")),
    ("life", include_str!("../kernels/life.wgsl")),
    ("harris", include_str!("../kernels/harris.wgsl")),
];

pub struct Plain {
    device: Device,
    case: &'static Case,
    kernel: Kernel,
    group: Size,
    /// What stands for a byte. WGSL has nothing narrower than a word.
    byte: ElementType,
    size: Size,
    arrays: Vec<Grid>,
}

impl Plain {
    pub fn new(device: &Device, case: &'static Case, group: Size) -> Result<Self> {
        let wgsl = WGSL.iter().find(|(name, _)| *name == case.name);
        let (source, byte) = match (device.kernel_language().as_deref(), wgsl) {
            (Some("opencl"), _) => (OPENCL.into(), ElementType::U8),
            (Some("wgsl"), Some((_, source))) => {
                (format!("const GROUP = vec2u({}, {});\n{source}", group.nx, group.ny), ElementType::U32)
            }
            _ => bail!("there is no plain kernel for {device:?}; name a device of wgpu or opencl"),
        };
        let kernel = device.kernel(&source, case.name)?;
        Ok(Self { device: device.clone(), case, kernel, group, byte, size: group, arrays: Vec::new() })
    }
}

impl Runner for Plain {
    fn start(&mut self, first: &[Cells]) -> Result<()> {
        self.arrays.clear();
        for (cells, are_bytes) in self.case.first(first) {
            let element = if are_bytes { self.byte } else { ElementType::F32 };
            self.arrays.push(Grid::new(&self.device, element, cells)?);
        }
        self.size = size_of(&first[0]);
        Ok(())
    }

    fn run(&mut self, steps: u64) -> Result<()> {
        let mut last = None;
        for _ in 0..steps {
            let mut launch = self.kernel.launch();
            for (index, grid) in self.arrays.iter_mut().enumerate() {
                let is_read = index < self.case.reads;
                launch = with_array!(grid, it => if is_read { launch.read(it) } else { launch.write(it) });
            }
            let launch = launch.value(self.size.nx as i32).value(self.size.ny as i32);
            // SAFETY: each kernel takes its case's arrays and then the size, and stays inside the domain.
            last = Some(unsafe { launch.run(self.size, self.group) }?);
            self.case.turn(&mut self.arrays);
        }
        Ok(last.map_or(Ok(()), |event| event.synchronise())?)
    }

    fn cells(&self) -> Result<Vec<Cells>> {
        self.case.grids(&self.arrays).map(Grid::cells).collect()
    }
}
