//! Kernels that the application wrote in a device's own language, launched on arrays and views.

use crate::array::Region;
use crate::device::{Resource, invoke};
use crate::error::require;
use crate::{ArrayRead, ArrayWrite, Device, Error, Event, Result, Size, Stream, abi};

/// A kernel in the language of [`Device::kernel_language`]. Several threads may launch it at once.
pub struct Kernel {
    device: Device,
    entries: &'static abi::KernelTable,
    handle: Resource<abi::Kernel>,
}

/// The arguments of a launch, in the order of the kernel's parameters.
///
/// An array takes three parameters: its buffer, its origin and its pitch. The last two count cells,
/// so cell `(x, y)` of the interior is at `origin + y * pitch + x` in the buffer.
#[must_use = "a launch does nothing until `run`"]
pub struct KernelLaunch<'a> {
    kernel: &'a Kernel,
    stream: Stream,
    arguments: Vec<Argument<'a>>,
}

enum Argument<'a> {
    Array { region: Region<'a>, is_written: bool, raw: abi::Array },
    Value(Vec<u8>),
}

impl Device {
    /// Returns the name of the language that [`Device::kernel`] compiles, if there is one.
    pub fn kernel_language(&self) -> Option<String> {
        let (entries, device) = (self.connection().provider.kernels?, self.connection().raw);
        // SAFETY: the device is open.
        Some(abi::Sink::collect(|text| unsafe { (entries.language)(device, text) }).1)
    }

    /// Compiles `source`, and finds the kernel called `name` in it.
    pub fn kernel(&self, source: &str, name: &str) -> Result<Kernel> {
        let unsupported = || Error::Unsupported(format!("{} compiles no native kernels", self.id()));
        let connection = self.connection();
        let entries = connection.provider.kernels.ok_or_else(unsupported)?;
        let [source, name] = [source, name].map(abi::Text::new);
        // SAFETY: the device is open, and both texts outlive the call.
        let compile = |out| unsafe { invoke!(connection, entries.compile, source, name, out) };
        // SAFETY: `destroy` accepts what `compile` writes, also while launches are queued.
        let handle = unsafe { connection.create(entries.destroy, compile) }?;
        Ok(Kernel { device: self.clone(), entries, handle })
    }
}

impl Kernel {
    /// Starts to gather the arguments of a launch.
    pub fn launch(&self) -> KernelLaunch<'_> {
        KernelLaunch { kernel: self, stream: self.device.default_stream(), arguments: Vec::new() }
    }
}

impl Argument<'_> {
    fn to_abi(&self) -> abi::KernelArgument {
        let (kind, array, value) = match self {
            Self::Array { is_written: false, raw, .. } => {
                (abi::ARGUMENT_READ, std::ptr::from_ref(raw), &[][..])
            }
            Self::Array { raw, .. } => (abi::ARGUMENT_WRITE, std::ptr::from_ref(raw), &[][..]),
            Self::Value(bytes) => (abi::ARGUMENT_VALUE, std::ptr::null(), &bytes[..]),
        };
        abi::KernelArgument { kind, array, value: value.as_ptr(), value_bytes: value.len() }
    }
}

impl<'a> KernelLaunch<'a> {
    fn array(mut self, region: Region<'a>, is_written: bool) -> Self {
        self.arguments.push(Argument::Array { region, is_written, raw: region.to_abi() });
        self
    }

    /// Adds an array or a view that the kernel only reads.
    pub fn read(self, array: &'a impl ArrayRead) -> Self {
        self.array(array.region(), false)
    }

    /// Adds an array or a view that the kernel may read and write.
    pub fn write(self, array: &'a mut impl ArrayWrite) -> Self {
        self.array((*array).region(), true)
    }

    /// Adds a number, or any other plain value, as its bytes.
    pub fn value(self, value: impl bytemuck::NoUninit) -> Self {
        self.value_bytes(bytemuck::bytes_of(&value))
    }

    /// Adds a value as its `bytes`, for a type that is known only at run time.
    pub fn value_bytes(mut self, bytes: &[u8]) -> Self {
        self.arguments.push(Argument::Value(bytes.into()));
        self
    }

    /// Queues it on `stream`, instead of the default stream.
    pub fn on(self, stream: &Stream) -> Self {
        Self { stream: stream.clone(), ..self }
    }

    /// Queues enough whole groups of threads, each of `group` columns and rows, to cover `cells`. It
    /// follows earlier work on its arrays, and later work on them follows it, on any stream.
    ///
    /// # Safety
    /// The arguments must be those that the kernel declares. It must touch only the arrays' own
    /// cells, halos included, and write only those that were added with [`KernelLaunch::write`].
    pub unsafe fn run(self, cells: Size, group: Size) -> Result<Event> {
        let (Kernel { device, entries, handle }, cells, group) =
            (self.kernel, cells.checked()?, group.checked()?);
        let (id, stream_id) = (device.id(), self.stream.device.id());
        require!(self.stream.device == *device, "the kernel is on {id} and the stream is on {stream_id}");
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for argument in &self.arguments {
            match *argument {
                Argument::Array { region, is_written, .. } => {
                    let blocks = if is_written { &mut written } else { &mut read };
                    blocks.push(self.stream.check_device(region)?.block());
                }
                Argument::Value(ref bytes) => {
                    require!(!bytes.is_empty(), "a kernel cannot take a value of 0 bytes")
                }
            }
        }
        let arguments = Vec::from_iter(self.arguments.iter().map(Argument::to_abi));
        let launch = abi::KernelLaunch {
            size: size_of::<abi::KernelLaunch>(),
            groups: [cells.nx.div_ceil(group.nx) as u32, cells.ny.div_ceil(group.ny) as u32],
            threads: [group.nx as u32, group.ny as u32],
            arguments: arguments.as_ptr(),
            count: arguments.len(),
        };
        let queue = &self.stream.queue;
        // SAFETY: everything belongs to the device, the blocks wait for the event, and the caller guarantees the
        // kernel's accesses.
        let work = || unsafe { invoke!(handle.connection, entries.launch, queue.raw, handle.raw, &launch) };
        queue.enqueue(&read, &written, work)
    }
}
