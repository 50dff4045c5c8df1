//! Loads and launches kernels.

use halogrid_sdk::gpu::{Argument, Arithmetic, Gpu, Launch, Target};
use halogrid_sdk::{Cache, DeviceKind, Error, Result};

use crate::compiler::Kernel;
use crate::device::{Buffer, WgpuDevice};

impl Gpu for WgpuDevice {
    type Kernel = Kernel;

    fn target(&self) -> &Target {
        &self.context.gpu.target
    }

    fn is_processor(&self) -> bool {
        self.context.gpu.info.kind == DeviceKind::Cpu
    }

    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn build(&self, source: &str, _: Arithmetic) -> Result<Vec<u8>> {
        self.context.validate(source).map(|()| source.into())
    }

    unsafe fn load(&self, binary: &[u8], name: &str, arithmetic: Arithmetic) -> Result<Kernel> {
        self.context.create_kernel(&self.cache, &String::from_utf8_lossy(binary), name, arithmetic)
    }

    fn buffer_bytes(&self) -> usize {
        self.context.gpu.buffer_bytes() as usize
    }

    unsafe fn launch(
        &self,
        (): &(),
        kernel: &Kernel,
        launch: Launch,
        arguments: &[Argument<Buffer>],
    ) -> Result<()> {
        let (groups, limit) = (launch.groups, self.context.gpu.limits.max_compute_workgroups_per_dimension);
        if groups.iter().any(|&count| count > limit) {
            return Err(Error::Argument(format!(
                "the launch has {groups:?} groups, and the device allows {limit} along an axis; give each more cells"
            )));
        }
        let (buffers, values) = kernel.signature.pack_arguments(launch.threads, arguments)?;
        let buffers = buffers.into_iter().map(|buffer| (*buffer.raw).clone()).collect();
        self.context.dispatch(kernel, groups, buffers, &values)
    }
}
