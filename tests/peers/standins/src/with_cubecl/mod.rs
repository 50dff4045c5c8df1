//! The same kernels in CubeCL, on its wgpu runtime. They are launched without bounds checks.

mod kernels;

use anyhow::{Result, ensure};
use cubecl::client::Client;
use cubecl::prelude::{BufferArg, CubeCount, CubeDim};
use cubecl::server::Handle;
use halogrid_core::{Device, Size};

use crate::Runner;
use crate::case::{Case, Cells, size_of};

pub struct CubeCl {
    client: Client,
    case: &'static Case,
    group: Size,
    size: Size,
    /// Each with whether its words are integers that stand for bytes.
    arrays: Vec<(Handle, bool)>,
}

impl CubeCl {
    /// It has to choose the adapter that `device` is on.
    pub fn new(device: &Device, case: &'static Case, group: Size) -> Result<Self> {
        let client = cubecl::Device::wgpu(Default::default())?.client();
        let adapter = &client.properties().identity.name;
        ensure!(device.info().name.starts_with(adapter), "CubeCL chose {adapter}, which is not {device:?}");
        Ok(Self { client, case, group, size: group, arrays: Vec::new() })
    }

    fn launch(&self) {
        let [nx, ny, width, height] =
            [self.size.nx, self.size.ny, self.group.nx, self.group.ny].map(|n| n as u32);
        let (count, group) =
            (CubeCount::new_2d(nx.div_ceil(width), ny.div_ceil(height)), CubeDim::new_2d(width, height));
        macro_rules! launch {
            ($kernel:ident, $($array:literal),*) => {
                // SAFETY: every array has a word for each cell, and the kernels stay inside the domain.
                unsafe {
                    kernels::$kernel::launch_unchecked(
                        &self.client,
                        count,
                        group,
                        $(BufferArg::from_raw_parts(self.arrays[$array].0.clone(), self.size.cells()),)*
                        nx as i32,
                        ny as i32,
                    )
                }
            };
        }
        match self.case.name {
            "heat" => launch!(heat, 0, 1),
            "wave" => launch!(wave, 0, 1, 2),
            "gray_scott" => launch!(gray_scott, 0, 1, 2, 3),
            "life" => launch!(life, 0, 1),
            "harris" => launch!(harris, 0, 1),
            other => unreachable!("{other} has no kernel"),
        }
    }
}

impl Runner for CubeCl {
    fn start(&mut self, first: &[Cells]) -> Result<()> {
        self.arrays.clear();
        for (cells, are_bytes) in self.case.first(first) {
            let floats = cells.as_slice().expect("it is dense");
            let integers = are_bytes.then(|| Vec::from_iter(floats.iter().map(|&cell| cell as u32)));
            let bytes = integers.as_deref().map_or(bytemuck::cast_slice(floats), bytemuck::cast_slice);
            self.arrays.push((self.client.create_from_slice(bytes), are_bytes));
        }
        self.size = size_of(&first[0]);
        Ok(())
    }

    fn run(&mut self, steps: u64) -> Result<()> {
        for _ in 0..steps {
            self.launch();
            self.case.turn(&mut self.arrays);
        }
        Ok(cubecl::future::block_on(self.client.sync())?)
    }

    fn cells(&self) -> Result<Vec<Cells>> {
        let read = |(handle, are_bytes): &(Handle, bool)| {
            let words: Vec<u32> = bytemuck::pod_collect_to_vec(&self.client.read_one(handle.clone())?);
            let cell = |word| if *are_bytes { word as f32 } else { f32::from_bits(word) };
            Ok(Cells::from_shape_vec(self.size.shape(), words.into_iter().map(cell).collect())?)
        };
        self.case.grids(&self.arrays).map(read).collect()
    }
}
