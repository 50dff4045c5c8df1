//! Gathers commands into submissions, and waits for them.
//!
//! wgpu has one queue, runs it in order and places the barriers itself. So all streams share one
//! batch of commands, and an event is the number of a submission.

use std::time::Duration;

use halogrid_sdk::Result;
use wgpu::wgc::device::WaitIdleError;
use wgpu::{BindGroup, Buffer, BufferUsages, CommandEncoder};

use crate::batch::Batch;
use crate::compiler::Kernel;
use crate::context::Context;

/// The capacity for the values of one submission's dispatches.
const VALUES_BYTES: usize = 256 << 10;
/// The maximum number of cached bind groups.
const MAX_CACHED_BIND_GROUPS: usize = 1024;

impl Context {
    /// Adds commands other than dispatches to the batch.
    pub fn encode(&self, commands: impl FnOnce(&mut CommandEncoder)) -> Result<()> {
        self.catch_errors(|| commands(self.batch.lock().get_encoder(&self.device)))
    }

    fn bind(&self, batch: &mut Batch, kernel: &Kernel, buffers: Vec<Buffer>) -> Result<BindGroup> {
        let key = (kernel.layout.clone(), buffers);
        if let Some(group) = batch.groups.get(&key) {
            return Ok(group.clone());
        }
        let usage = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
        let uniforms = match &mut batch.uniforms {
            Some(uniforms) => uniforms,
            none => none.insert(self.create_buffer("values", VALUES_BYTES as u64, usage)?),
        };
        let binding = |size| wgpu::BufferBinding { buffer: uniforms, offset: 0, size: Some(size) };
        let values =
            kernel.signature.uniform_bytes().map(|size| wgpu::BindingResource::Buffer(binding(size.into())));
        let resources = key.1.iter().map(Buffer::as_entire_binding).chain(values);
        let to_entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let entries = Vec::from_iter((0..).zip(resources).map(to_entry));
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &kernel.layout, entries: &entries };
        let group = self.catch_errors(|| self.device.create_bind_group(&descriptor))?;
        if batch.groups.len() == MAX_CACHED_BIND_GROUPS {
            batch.groups.clear();
        }
        batch.groups.insert(key, group.clone());
        Ok(group)
    }

    /// Adds a dispatch, whose arguments must fit the kernel's signature, and submits a full batch.
    pub fn dispatch(
        &self,
        kernel: &Kernel,
        groups: [u32; 2],
        buffers: Vec<Buffer>,
        values: &[u8],
    ) -> Result<()> {
        let batch = &mut *self.batch.lock();
        let group = self.bind(batch, kernel, buffers)?;
        let uniform_bytes = kernel.signature.uniform_bytes().map(|bytes| bytes.get() as usize);
        let alignment = self.gpu.limits.min_uniform_buffer_offset_alignment as usize;
        let reserved_bytes = uniform_bytes.unwrap_or(0).next_multiple_of(alignment);
        if batch.values.len() + reserved_bytes > VALUES_BYTES {
            self.submit_batch(batch)?;
        }
        let offset = batch.values.len();
        batch.values.extend(values);
        batch.values.resize(offset + reserved_bytes, 0);
        self.catch_errors(|| {
            let begin = |encoder: &mut CommandEncoder| {
                encoder.begin_compute_pass(&Default::default()).forget_lifetime()
            };
            let mut pass = batch.pass.take().unwrap_or_else(|| begin(batch.get_encoder(&self.device)));
            pass.set_pipeline(&kernel.pipeline);
            pass.set_bind_group(0, &group, uniform_bytes.map(|_| offset as u32).as_slice());
            pass.dispatch_workgroups(groups[0], groups[1], 1);
            batch.pass = Some(pass);
        })?;
        batch.dispatch_count += 1;
        if batch.dispatch_count == self.tasks_max.get() {
            self.submit_batch(batch)?;
        }
        Ok(())
    }

    /// Submits the batch, and returns the number of the last submission.
    pub fn submit(&self) -> Result<u64> {
        self.submit_batch(&mut self.batch.lock())
    }

    fn submit_batch(&self, batch: &mut Batch) -> Result<u64> {
        let Some(encoder) = batch.encoder.take() else { return self.check_alive().map(|()| batch.submitted) };
        tracing::trace!("submitting {} dispatches", batch.dispatch_count);
        let submitted = self.catch_errors(|| {
            (batch.pass, batch.dispatch_count) = (None, 0);
            if let Some(uniforms) = batch.uniforms.as_ref().filter(|_| !batch.values.is_empty()) {
                self.queue.write_buffer(uniforms, 0, &batch.values);
            }
            batch.values.clear();
            self.core.1.submit(encoder.finish().as_core().as_slice())
        });
        let submitted =
            submitted.map_err(|cause| self.check_alive().err().unwrap_or_else(|| self.mark_lost(cause)))?;
        batch.submitted = submitted.ok_or_else(|| self.mark_lost("a submission was rejected"))?;
        Ok(batch.submitted)
    }

    /// Returns whether a submission is complete. With `block`, waits until it is.
    pub fn poll_submission(&self, submission: u64, block: bool) -> Result<bool> {
        let timeout = (!block).then_some(Duration::ZERO);
        let waited =
            self.core.0.poll(wgpu::wgt::PollType::Wait { submission_index: Some(submission), timeout });
        match waited {
            Ok(_) => self.check_alive().map(|()| true),
            Err(WaitIdleError::Timeout) if !block => self.check_alive().map(|()| false),
            Err(cause) => Err(self.mark_lost(cause)),
        }
    }
}
