//! `ndarray` views as the arguments of calls. Each lies between inaccessible pages, with sentinels in its gaps, and must
//! give the bits that an array of the device's own gives.

use halogrid_core::ndarray::{Array2, ArrayViewMut2, Axis, ShapeBuilder, s};
use halogrid_core::prelude::*;
use halogrid_core::{
    Compiled, Control, Element, ElementType, Error, Report, Role, Stop, WriteArgument, with_element,
};
use halogrid_cpu::CodePath;

use crate::cancelling::cancelled_midway;
use crate::cpu::{open_with_caches, paths, tiled};

const SENTINEL: u8 = 0xA5;

/// Where the rows of a view are in its mapping.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Placement {
    /// Dense rows, which start just after an inaccessible page, or end just before one.
    DenseAtStart,
    DenseAtEnd,
    /// Rows with three cells between them, which end just before an inaccessible page.
    Gapped,
    /// Rows with an inaccessible page just before each, or just after each.
    RowsAtStart,
    RowsAtEnd,
}

const PLACEMENTS: [Placement; 5] = {
    use Placement::*;
    [DenseAtStart, DenseAtEnd, Gapped, RowsAtStart, RowsAtEnd]
};

/// A mapping that holds one 2D array. Every byte that is not a cell is a sentinel, or inaccessible.
struct GuardedMemory {
    start: *mut u8,
    page_bytes: usize,
    /// The accessible bytes of each segment. An inaccessible page comes before each, and after the last.
    segment_bytes: usize,
    segment_count: usize,
    offset: usize,
    pitch: usize,
    size: Size,
}

impl GuardedMemory {
    fn new(size: Size, cell_bytes: usize, placement: Placement) -> Self {
        // SAFETY: the call has no preconditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let row_bytes = size.nx * cell_bytes;
        let (segment_count, pitch) = match placement {
            Placement::DenseAtStart | Placement::DenseAtEnd => (1, row_bytes),
            Placement::Gapped => (1, row_bytes + 3 * cell_bytes),
            _ => (size.ny, row_bytes.next_multiple_of(page_bytes) + page_bytes),
        };
        let used_bytes = (size.ny / segment_count - 1) * pitch + row_bytes;
        let segment_bytes = used_bytes.next_multiple_of(page_bytes);
        let is_at_start = matches!(placement, Placement::DenseAtStart | Placement::RowsAtStart);
        let offset = page_bytes + if is_at_start { 0 } else { segment_bytes - used_bytes };
        let start = std::ptr::null_mut();
        let mut memory = Self { start, page_bytes, segment_bytes, segment_count, offset, pitch, size };
        // SAFETY: the mapping is new, and each segment lies inside it.
        unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let mapping = libc::mmap(start.cast(), memory.count_bytes(), libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            memory.start = mapping.cast();
            memory.protect(libc::PROT_READ | libc::PROT_WRITE);
            memory.list_segments().for_each(|segment| segment.write_bytes(SENTINEL, segment_bytes));
        }
        memory
    }

    fn count_bytes(&self) -> usize {
        self.segment_count * (self.page_bytes + self.segment_bytes) + self.page_bytes
    }

    fn list_segments(&self) -> impl Iterator<Item = *mut u8> {
        let stride = self.page_bytes + self.segment_bytes;
        (0..self.segment_count).map(move |index| self.start.wrapping_add(self.page_bytes + index * stride))
    }

    fn protect(&self, protection: i32) {
        for segment in self.list_segments() {
            // SAFETY: the segment is whole pages of the mapping.
            assert_eq!(unsafe { libc::mprotect(segment.cast(), self.segment_bytes, protection) }, 0);
        }
    }

    fn view_mut<T: Element>(&mut self) -> ArrayViewMut2<'_, T> {
        let shape = self.size.shape().strides((self.pitch / size_of::<T>(), 1));
        // SAFETY: the rows lie in the segments, and any bits are a cell.
        unsafe { ArrayViewMut2::from_shape_ptr(shape, self.start.add(self.offset).cast()) }
    }

    /// Returns the bytes of the cells of type `T`, and asserts that every other byte is a sentinel.
    fn into_bytes<T: Element>(mut self) -> Vec<u8> {
        let bytes = to_bytes(self.view_mut::<T>().to_owned());
        self.protect(libc::PROT_READ | libc::PROT_WRITE);
        self.view_mut().fill(bytemuck::pod_read_unaligned::<T>(&[SENTINEL; 8][..size_of::<T>()]));
        let expected = vec![SENTINEL; self.segment_bytes];
        // SAFETY: each segment is readable.
        let is_intact =
            |segment: *mut u8| unsafe { std::slice::from_raw_parts(segment, expected.len()) } == expected;
        assert!(self.list_segments().all(is_intact), "a byte outside the view was written");
        bytes
    }
}

impl Drop for GuardedMemory {
    fn drop(&mut self) {
        // SAFETY: no view of the mapping is left.
        unsafe { libc::munmap(self.start.cast(), self.count_bytes()) };
    }
}

fn to_bytes<T: Element>(cells: Array2<T>) -> Vec<u8> {
    bytemuck::cast_slice(cells.as_standard_layout().as_slice().unwrap()).to_vec()
}

fn create_pattern<T: Element>(size: Size, seed: usize) -> Array2<T> {
    Array2::from_shape_fn(size.shape(), |(y, x)| T::from_f64(((x * x + 3 * y * x + y + seed) % 7) as f64))
}

fn compile(device: &Device, source: &str) -> Compiled {
    let program = Program::parse(source).unwrap();
    Flags::scope(|flags| flags.deterministic = true, || device.compile(&program)).unwrap()
}

fn run<'a>(compiled: &'a Compiled, arrays: &'a mut [Box<dyn WriteArgument + '_>], steps: u64) -> Report {
    let grids = compiled.program().grids().iter().zip(arrays);
    let bound = grids
        .fold(compiled.call(), |call, (grid, array)| call.grid(grid.role, &grid.name, &mut **array, false));
    bound.run(steps).unwrap()
}

/// Returns each grid's bytes and the report's values after `steps` steps on views of `size`. With no `placement`, their
/// columns descend, so the call copies them to arrays of the device's own.
fn compute(
    compiled: &Compiled,
    size: Size,
    placement: Option<Placement>,
    steps: u64,
) -> (Vec<Vec<u8>>, String) {
    let grids = compiled.program().grids();
    let create = |element: ElementType| {
        GuardedMemory::new(size, element.bytes(), placement.unwrap_or(Placement::Gapped))
    };
    let mut memories = Vec::from_iter(grids.iter().map(|grid| create(grid.element)));
    let mut views = Vec::<Box<dyn WriteArgument>>::new();
    for (seed, (grid, memory)) in grids.iter().zip(&mut memories).enumerate() {
        with_element!(grid.element, T => {
            let mut cells = create_pattern::<T>(size, seed);
            placement.is_none().then(|| cells.invert_axis(Axis(1)));
            memory.view_mut().assign(&cells);
            (!grid.role.is_written()).then(|| memory.protect(libc::PROT_READ));
            let mut view = memory.view_mut::<T>();
            placement.is_none().then(|| view.invert_axis(Axis(1)));
            views.push(Box::new(view));
        });
    }
    let report = run(compiled, &mut views, steps);
    drop(views);
    let bytes = grids.iter().zip(memories).map(|(grid, memory)| {
        let mut bytes = with_element!(grid.element, T => memory.into_bytes::<T>());
        for row in bytes.chunks_mut(size.nx * grid.element.bytes()).filter(|_| placement.is_none()) {
            row.reverse();
            row.chunks_mut(grid.element.bytes()).for_each(<[u8]>::reverse);
        }
        bytes
    });
    (bytes.collect(), format!("{} steps, {:?}", report.steps, Vec::from_iter(report.vars())))
}

/// Runs each of `sources` for each of `step_counts` and `sizes`, with every placement and on every code path.
fn check_programs(sources: impl IntoIterator<Item = String>, sizes: &[(usize, usize)], step_counts: &[u64]) {
    let open = |path| {
        [
            tiled(path, 1, None),
            tiled(path, 2, Some(Size::new(64, 9))),
            open_with_caches(path, 2, [1024, 4096, 8192]),
        ]
    };
    let devices = Vec::from_iter(paths().flat_map(open));
    for source in sources {
        for compiled in devices.iter().map(|device| compile(device, &source)) {
            for (&(nx, ny), &steps) in
                sizes.iter().flat_map(|size| step_counts.iter().map(move |n| (size, n)))
            {
                let (size, device) = (Size::new(nx, ny), compiled.device());
                let expected = compute(&compiled, size, None, steps);
                for placement in PLACEMENTS {
                    let actual = compute(&compiled, size, Some(placement), steps);
                    assert!(
                        actual == expected,
                        "{size}, {steps} steps, {placement:?}, {device:?}:\n{source}"
                    );
                }
            }
        }
    }
}

fn for_each_element_type(source: &str) -> impl Iterator<Item = String> {
    ElementType::ALL.into_iter().map(move |element| source.replace("TYPE", element.name()))
}

#[test]
fn stencils_of_every_element_type_stay_inside_their_views() {
    let source = "input a: TYPE\nstate u: TYPE boundary edge\noutput o: TYPE
        u = max(min(u[x-1, y], u[x+1, y+1]), u[x, y-1] - a)\no = a + u";
    check_programs(for_each_element_type(source), &[(3, 2), (131, 21)], &[1, 2]);
}

#[test]
fn gathers_of_every_element_type_stay_inside_their_views() {
    let source = "table t: TYPE boundary edge\nstate u: TYPE boundary edge
        u = max(t[nx - 1 - x * x % 3, ny - 1 - y], u[nx - 1 - x, (y * 5 + step) % ny] - 1)";
    check_programs(for_each_element_type(source), &[(67, 10)], &[3]);
}

#[test]
fn reductions_and_several_states_stay_inside_their_views() {
    let sources = [
        "input a: f32\nvar total: f32 = 0\nvar high: f32 = 0\ntotal = sum_all(a)\nhigh = max_all(a * x) + a[0, 1]",
        // A stored result that a later stage reads.
        "input a: u8\nstate b: u8\nstate c: f64\nvar total: f64 = 0\nb = a + 1\ntotal = sum_all(b * c)\nc = c + b",
        // States that end in each other's arrays.
        "state old: f32 boundary wrap\nstate u: f32 boundary wrap
         let next = 2 * u - old + 0.1 * (u[x-1, y] + u[x+1, y] + u[x, y-1] + u[x, y+1] - 4 * u)\nold = u\nu = next",
        "state a: i32\nstate b: i32\nlet saved = a\na = b\nb = saved",
        // A sliding window, and a far offset.
        "input a: f32 boundary edge\noutput o: f32\nlet e = exp(a) / (1 + a)\no = e[x-2, y] + e[x+1, y] + a[x+300, y]",
        // Speculation past `until`, and a rollback.
        "state u: f32 boundary reflect\nvar high: f32 = 0
         u = 0.9 * u + 0.01 * (u[x-1, y] + u[x+1, y] + u[x, y+1])\nhigh = max_all(u)\nuntil high < 0.4",
    ];
    check_programs(sources.map(String::from), &[(1, 3), (64, 5), (150, 23)], &[1, 45]);
}

#[test]
fn bit_sliced_programs_stay_inside_their_views() {
    let life = "state c: u8 boundary RULE
        let n = sum(i in -1..=1, sum(j in -1..=1, c[x+i, y+j] & 1)) - (c & 1)
        c = if n == 3 || (n == 2 && (c & 1) == 1) { 1 } else { 0 }";
    check_programs(["wrap", "constant(0)"].map(|rule| life.replace("RULE", rule)), &[(601, 19)], &[19]);
}

const HEAT: &str =
    "state u: f32 boundary edge\nu = u + 0.2 * (u[x-1, y] + u[x+1, y] + u[x, y-1] + u[x, y+1] - 4 * u)";

#[test]
fn a_view_with_contiguous_rows_is_not_copied() {
    let device = tiled(paths().next().unwrap(), 2, None);
    let (heat, mut cells) = (compile(&device, HEAT), create_pattern::<f32>(Size::new(700, 900), 0));
    heat.call().state("u", &mut cells).run(3).unwrap();
    heat.call().state("u", &mut cells.slice_mut(s![1..;2, 5..])).run(1).unwrap();
    assert!(
        device.memory_usage().reserved < cells.len() * size_of::<f32>() / 4,
        "{:?}",
        device.memory_usage()
    );
}

#[test]
fn states_that_end_in_each_others_views_need_no_second_copy() {
    let device = tiled(paths().next().unwrap(), 2, None);
    let source = "state a: i32\nstate b: i32\nstate c: i32\nlet saved = a\na = b\nb = c\nc = saved + 1";
    let (compiled, size) = (compile(&device, source), Size::new(1100, 901));
    let [mut a, mut b, mut c] = [0, 1, 2].map(|seed| create_pattern::<i32>(size, seed));
    let expected = [b.clone(), c.clone(), &a + 1];
    compiled.call().state("a", &mut a).state("b", &mut b).state("c", &mut c).run(1).unwrap();
    assert!([a, b, c] == expected);
    assert!(device.memory_usage().reserved < size.cells() * size_of::<i32>() / 4);
}

#[test]
fn views_of_any_strides_give_the_result_of_their_cells() {
    let device = tiled(CodePath::Portable, 1, None);
    let source =
        "input a: f32\nstate u: f32 boundary edge\noutput o: f32\nu = u[x-1, y] + 2 * u[x, y+1] + a\no = -u";
    let compiled = compile(&device, source);
    let slices = [s![..;-1, ..], s![.., ..;-1], s![1..;2, 2..;3], s![4..5, ..;-2], s![..;-3, 7..8]];
    for (slice, is_transposed) in slices.into_iter().flat_map(|slice| [(slice, false), (slice, true)]) {
        let whole = create_pattern::<f32>(Size::new(20, 12), 0);
        let mut actual = [whole.clone(), whole.clone()];
        let mut expected = actual.clone();
        let [[mut u, mut o], [mut expected_u, mut expected_o]] = [&mut actual, &mut expected].map(|arrays| {
            let views = arrays.each_mut().map(|array| array.slice_mut(slice));
            views.map(|view| if is_transposed { view.reversed_axes() } else { view })
        });
        let row = u.row(0).to_owned();
        let broadcast = row.broadcast(u.dim()).unwrap();
        let [own_a, mut own_u, mut own_o] =
            [broadcast.view(), u.view(), o.view()].map(|cells| device.array_from(cells, Halo::NONE).unwrap());
        compiled.call().input("a", &own_a).state("u", &mut own_u).output("o", &mut own_o).run(3).unwrap();
        expected_u.assign(&own_u.download().unwrap());
        expected_o.assign(&own_o.download().unwrap());
        compiled.call().input("a", &broadcast).state("u", &mut u).output("o", &mut o).run(3).unwrap();
        assert_eq!(actual, expected, "{slice:?}, transposed: {is_transposed}");
    }
}

#[test]
fn a_call_that_runs_no_step_changes_no_view() {
    let compiled =
        compile(&tiled(CodePath::Portable, 1, None), "state u: f32\noutput o: f32\nu = u + 1\no = u");
    let initial = create_pattern::<f32>(Size::new(4, 4), 0).reversed_axes();
    let (mut u, mut o) = (initial.clone(), initial.clone());
    compiled.call().state("u", &mut u).output("o", &mut o).run(0).unwrap();
    let wrong_type = compiled.call().state("u", &mut u).output("o", &mut Array2::<u8>::zeros((4, 4))).run(1);
    assert!(matches!(wrong_type, Err(Error::Argument(message)) if message.contains("holds u8")));
    let empty = compiled.call().grid(Role::State, "u", &mut u.slice_mut(s![..0, ..]), false).run(1);
    assert!(matches!(empty, Err(Error::Argument(message)) if message.contains("is empty")));
    assert!(u == initial && o == initial);
}

#[test]
fn a_cancelled_call_leaves_its_last_whole_step_in_a_view() {
    let compiled =
        compile(&tiled(paths().next().unwrap(), 2, None), "state u: i32 boundary edge\nu = u[x-1, y+1] + 1");
    for mut cells in [Array2::<i32>::zeros((90, 70)), Array2::zeros((90, 70).f())] {
        let control = Control::new();
        let run = || compiled.call().state("u", &mut cells).control(&control).run(u64::MAX).unwrap();
        let report = cancelled_midway(&control, run);
        assert!(report.stop == Stop::Cancelled && cells.iter().all(|&cell| cell as u64 == report.steps));
    }
}

#[test]
fn threads_update_interleaved_views_of_one_array() {
    let heat = compile(&tiled(paths().next().unwrap(), 2, None), HEAT);
    let mut actual = create_pattern::<f32>(Size::new(90, 40), 0);
    let mut expected = actual.clone();
    let smooth = |mut view: ArrayViewMut2<f32>| {
        (0..20).for_each(|_| drop(heat.call().state("u", &mut view).run(1).unwrap()))
    };
    expected.axis_chunks_iter_mut(Axis(1), 37).for_each(smooth);
    std::thread::scope(|scope| {
        actual.axis_chunks_iter_mut(Axis(1), 37).for_each(|view| drop(scope.spawn(|| smooth(view))))
    });
    assert_eq!(actual, expected);
}
