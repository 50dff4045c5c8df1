//! Chooses the domain decomposition: the number of subdomains along each axis, and the depth of their halos.

use halogrid_core::{Halo, Result, Size, Split};

/// The depth of a halo on a large subdomain. It holds about as many steps as a back end fuses, and most
/// footprints divide it.
const MAX_HALO_DEPTH: usize = 24;
/// A subdomain is at least this many times as long as its halo is deep, unless one pass reads further.
const MIN_CELLS_PER_HALO_CELL: usize = 8;

/// Splits `domain` into as many subdomains as it allows, up to `ranks`, for a program that reads `footprint`
/// cells away in a pass. Of those splits, it returns the one with the cheapest halo exchange.
pub fn decompose(domain: Size, ranks: usize, footprint: Halo) -> Result<Split> {
    let find_cheapest = |parts: usize| {
        let counts = (1..=parts).filter(|&across| parts.is_multiple_of(across)).map(|x| [x, parts / x]);
        let splits = counts.filter_map(|counts| Split::new(domain, counts, footprint).ok());
        splits.min_by_key(estimate_exchange_cost)
    };
    let largest = (2..=ranks).rev().find_map(find_cheapest);
    let split = largest.map_or_else(|| Split::new(domain, [1, 1], footprint), Ok)?;
    let depth = |footprint: usize, cells: usize| match footprint {
        0 => 0,
        _ => MAX_HALO_DEPTH.min(cells / MIN_CELLS_PER_HALO_CELL).max(footprint),
    };
    let Size { nx, ny } = split.smallest();
    Split::new(domain, split.counts(), Halo::new(depth(footprint.x, nx), depth(footprint.y, ny)))
}

/// Returns the halo exchange cost of the subdomain with the most neighbours. A column's cells are strided in
/// memory, so they weigh 1.5 times as much as a row's.
fn estimate_exchange_cost(split: &Split) -> usize {
    let (Size { nx, ny }, [columns, rows]) =
        (split.smallest(), split.counts().map(|count| (count - 1).min(2)));
    3 * columns * ny + 2 * rows * nx
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decompose_size(nx: usize, ny: usize, ranks: usize, footprint: usize) -> ([usize; 2], Halo) {
        let split = decompose(Size::new(nx, ny), ranks, Halo::new(footprint, footprint)).unwrap();
        (split.counts(), split.halo())
    }

    #[test]
    fn parts_are_near_squares_and_rows_are_cut_before_columns() {
        assert_eq!(decompose_size(4096, 4096, 2, 1), ([1, 2], Halo::new(0, 24)));
        assert_eq!(decompose_size(4096, 4096, 4, 0), ([2, 2], Halo::NONE));
        assert_eq!(decompose_size(100_000, 64, 4, 1), ([4, 1], Halo::new(24, 0)));
        assert_eq!(decompose_size(1 << 19, 1 << 19, 1024, 2), ([32, 32], Halo::new(24, 24)));
    }

    #[test]
    fn a_small_domain_has_shallow_halos_and_then_fewer_parts() {
        assert_eq!(decompose_size(53, 37, 6, 1), ([2, 3], Halo::new(3, 1)));
        assert_eq!(decompose_size(9, 9, 6, 4), ([2, 2], Halo::new(4, 4)));
        assert_eq!(decompose_size(1, 1, 6, 1), ([1, 1], Halo::NONE));
    }
}
