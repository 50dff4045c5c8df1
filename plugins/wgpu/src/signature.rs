//! What a kernel takes, read from its module, and whether a launch gives that.
//!
//! wgpu would find most mismatches only when a whole batch is submitted, and drop all of it.

use std::num::NonZeroU32;

use halogrid_sdk::gpu::Argument;
use halogrid_sdk::{Error, Result};
use wgpu::naga::{AddressSpace, Module, ResourceBinding, ShaderStage, StorageAccess, TypeInner};
use wgpu::{BindGroupLayoutEntry, BindingType, BufferBindingType};

#[derive(Debug)]
struct Storage {
    name: String,
    written: bool,
    min_bytes: u32,
}

/// The size of the uniform binding, without and with the padding at its end.
#[derive(Debug, Clone, Copy, Default)]
struct Uniform {
    used: u32,
    padded: u32,
}

#[derive(Debug)]
pub struct Signature {
    name: String,
    threads: [u32; 3],
    storage: Vec<Storage>,
    uniform: Uniform,
}

impl Signature {
    pub fn reflect(module: &Module, name: &str) -> Result<Self> {
        let entries = module.entry_points.iter().filter(|entry| entry.stage == ShaderStage::Compute);
        let Some(entry) = entries.clone().find(|entry| entry.name == name) else {
            let names: Vec<_> = entries.map(|entry| &entry.name).collect();
            return Err(Error::Argument(format!(
                "the source has no kernel called `{name}`; it has {names:?}"
            )));
        };
        if entry.workgroup_size_overrides.is_some() {
            return Err(Error::Argument(format!(
                "the workgroup size of `{name}` is an override; make it a const"
            )));
        }
        let globals = module.global_variables.iter().map(|(_, global)| global);
        let mut bound: Vec<_> = globals.filter_map(|global| Some((global.binding?, global))).collect();
        bound.sort_by_key(|(binding, _)| *binding);
        let size = |ty| module.types[ty].inner.size(module.to_ctx());
        let (mut storage, mut uniform) = (Vec::new(), Uniform::default());
        for (index, &(binding_point, global)) in bound.iter().enumerate() {
            let variable = global.name.clone().unwrap_or_default();
            let in_order = binding_point == ResourceBinding { group: 0, binding: index as u32 };
            match global.space {
                AddressSpace::Storage { access } if in_order => {
                    let written = access.contains(StorageAccess::STORE);
                    storage.push(Storage { name: variable, written, min_bytes: size(global.ty) });
                }
                AddressSpace::Uniform if in_order && index + 1 == bound.len() => {
                    let last = match &module.types[global.ty].inner {
                        TypeInner::Struct { members, .. } => members.last(),
                        _ => None,
                    };
                    let padded = size(global.ty);
                    uniform =
                        Uniform { used: last.map_or(padded, |last| last.offset + size(last.ty)), padded };
                }
                _ => {
                    return Err(Error::Argument(format!(
                        "`{variable}` is binding {} of group {}; declare storage buffers as bindings 0, 1, ... \
                         of group 0, and at most one uniform after them",
                        binding_point.binding, binding_point.group
                    )));
                }
            }
        }
        Ok(Self { name: name.into(), threads: entry.workgroup_size, storage, uniform })
    }

    /// Returns how much to bind for the values, if it takes any.
    pub fn uniform_bytes(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(self.uniform.padded.next_multiple_of(16))
    }

    pub fn get_layout_entries(&self) -> Vec<BindGroupLayoutEntry> {
        let binding = |ty, has_dynamic_offset, bytes: u32| BindingType::Buffer {
            ty,
            has_dynamic_offset,
            min_binding_size: wgpu::BufferSize::new(bytes.into()),
        };
        let storage = self.storage.iter().map(|storage| {
            binding(BufferBindingType::Storage { read_only: !storage.written }, false, storage.min_bytes)
        });
        let uniform =
            self.uniform_bytes().map(|bytes| binding(BufferBindingType::Uniform, true, bytes.get()));
        let visibility = wgpu::ShaderStages::COMPUTE;
        let entry = |(binding, ty)| BindGroupLayoutEntry { binding, visibility, ty, count: None };
        (0..).zip(storage.chain(uniform)).map(entry).collect()
    }

    /// Returns the buffers of a launch and the bytes of its values, if they are what the kernel takes.
    pub fn pack_arguments<'a, B>(
        &self,
        threads: [u32; 2],
        arguments: &[Argument<'a, B>],
    ) -> Result<(Vec<&'a B>, Vec<u8>)> {
        let reject = |what: String| Err(Error::Argument(format!("`{}` {what}", self.name)));
        let (mut buffers, mut values) = (Vec::with_capacity(self.storage.len()), Vec::new());
        for argument in arguments {
            match (argument, self.storage.get(buffers.len())) {
                (Argument::Read(_), Some(Storage { name, written: true, .. })) => {
                    return reject(format!(
                        "may write `{name}`, which was given to read; declare it `read`, or give it to write"
                    ));
                }
                (Argument::Read(buffer) | Argument::Write(buffer), _) => buffers.push(*buffer),
                (Argument::Value(bytes), _) => {
                    values.resize(values.len().next_multiple_of(bytes.len().next_power_of_two().min(16)), 0);
                    values.extend(*bytes);
                }
            }
        }
        let Uniform { used, padded } = self.uniform;
        if buffers.len() != self.storage.len() {
            return reject(format!("takes {} buffers, and was given {}", self.storage.len(), buffers.len()));
        }
        if !(used as usize..=padded as usize).contains(&values.len()) {
            return reject(format!("takes {used} bytes of values, and was given {}", values.len()));
        }
        if self.threads != [threads[0], threads[1], 1] {
            return reject(format!(
                "has a workgroup size of {:?}, and was launched with {threads:?}",
                self.threads
            ));
        }
        Ok((buffers, values))
    }
}
