//! Swaps in the buffer in which a provider left a result, instead of having it copied back.
//!
//! That is allowed only where it is unobservable: the array is borrowed whole, so it has no views, and
//! its raw handle was never taken.

use crate::array::{Binding, Storage};
use crate::{Error, Halo, Result, abi};

pub(super) fn as_swappable<'b>(binding: &'b mut Binding) -> Option<&'b mut Storage> {
    let storage = match binding {
        Binding::Whole(storage) => &mut **storage,
        Binding::Temporary(storage) => storage,
        Binding::Host(host) if host.write_back.is_some() => &mut host.storage,
        Binding::Read(_) | Binding::Exclusive(_) | Binding::Host(_) => return None,
    };
    (!*storage.pinned.get_mut()).then_some(storage)
}

/// Gives each array the buffer that its binding names now, and keeps its halo.
pub(super) fn swap_buffers(
    grids: &mut [Binding],
    bindings: &[abi::Binding],
    leases: &mut [Storage],
) -> Result<()> {
    let moved = grids.iter_mut().zip(bindings).filter_map(|(grid, binding)| {
        let result_buffer = binding.array.place.buffer;
        as_swappable(grid)
            .filter(|storage| storage.block.buffer.raw != result_buffer)
            .map(|storage| (storage, Some(result_buffer)))
    });
    let mut owners: Vec<_> = moved.collect();
    if owners.is_empty() {
        return Ok(());
    }
    // Arrays can swap buffers among themselves, so every halo is saved before any is written.
    let halos = owners.iter().map(|(storage, _)| save_halo(storage)).collect::<Result<Vec<_>>>()?;
    owners.extend(leases.iter_mut().map(|lease| (lease, None)));
    for (index, strips) in halos.iter().enumerate() {
        let ((storage, result_buffer), others) =
            owners[index..].split_first_mut().expect("there is an owner for each halo");
        if Some(storage.block.buffer.raw) != *result_buffer {
            let holder = others.iter_mut().find(|(other, _)| {
                Some(other.block.buffer.raw) == *result_buffer && other.layout == storage.layout
            });
            let invalid_buffer =
                || Error::Provider("the provider left a result in a buffer that it may not exchange".into());
            std::mem::swap(&mut storage.block, &mut holder.ok_or_else(invalid_buffer)?.0.block);
        }
        for (strip, saved) in storage.layout.halo_strips().zip(strips) {
            storage.region().subregion(strip)?.copy(saved.region())?;
        }
    }
    Ok(())
}

fn save_halo(storage: &Storage) -> Result<Vec<Storage>> {
    let save = |strip: crate::Extent| {
        let saved = Storage::new(&storage.device, storage.layout.element, strip.size(), Halo::NONE)?;
        saved.region().copy(storage.region().subregion(strip)?)?;
        Ok(saved)
    };
    storage.layout.halo_strips().map(save).collect()
}
