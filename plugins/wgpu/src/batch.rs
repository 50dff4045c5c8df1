//! The commands that are recorded for the next submission.

use rustc_hash::FxHashMap;
use wgpu::{BindGroup, BindGroupLayout, Buffer, CommandEncoder, ComputePass};

/// The commands since the last submission, and what recording them reuses.
#[derive(Default)]
pub struct Batch {
    /// Open while dispatches follow one another.
    pub pass: Option<ComputePass<'static>>,
    pub encoder: Option<CommandEncoder>,
    pub dispatch_count: usize,
    /// The values of the dispatches. They are written to `uniforms` in one piece, ahead of the submission.
    pub values: Vec<u8>,
    pub uniforms: Option<Buffer>,
    /// Steps alternate between the same few buffers, and creating a bind group is expensive.
    pub groups: FxHashMap<(BindGroupLayout, Vec<Buffer>), BindGroup>,
    pub submitted: u64,
}

impl Batch {
    /// Ends the compute pass, and returns the encoder, which is created on first use.
    pub fn get_encoder(&mut self, device: &wgpu::Device) -> &mut CommandEncoder {
        self.pass = None;
        self.encoder.get_or_insert_with(|| device.create_command_encoder(&Default::default()))
    }
}
