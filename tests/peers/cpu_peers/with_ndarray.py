"""ndarray with rayon: a program's rows as Rust, built for this processor into the crate beside this file."""

import ctypes
import os
import subprocess
from pathlib import Path

from formulas.source import real_functions

from .cell import arguments, arrays, indented, parameters
from .frames import FRAME
from .peer import PROCESSOR, Runner, Unsupported, Variant, digest
from .plan import Plan
from .rows import InStrips, Loop, Row, Slice, Strips

CRATE = Path(__file__).with_name("ndarray")


class Rust(Row):
    DEFINITION = "let {} = {};"
    ELEMENT = "{name}_{offset}[i]"
    TYPED = "{} as TYPE"
    FUNCTIONS = {
        **real_functions("{}.NAME()"),
        "minimum": "if {0} < {1} {{ {0} }} else {{ {1} }}",
        "maximum": "if {0} > {1} {{ {0} }} else {{ {1} }}",
        "equal": "{} == {}",
        "where": "if {} {{ {} }} else {{ {} }}",
        "float32": "{} as f32",
        "uint8": "{} as u8",
    }


def row_function(name: str, row: Row) -> str:
    reads = "".join(f", {it.name}: &[{it.dtype}]" for it in row.reads)
    writes = "".join(f", {it.name}: &mut [{it.dtype}]" for it in row.writes)
    stores = [f"{it.name}_0[i] = {value};" for it, value in zip(row.writes, row.results, strict=False)]
    # With every slice cut to length beforehand, the loop has no test of bounds.
    cuts = {f"{it.name}_0": f"&mut {it.name}[..n]" for it in row.writes}
    cuts = {f"{it}_{offset}": f"&{it}[{offset}..][..n]" for it, offset in sorted(row.offsets)} | cuts
    # Positive floats are in the order of their bits, and a maximum of integers is vectorised.
    return f"""
#[inline(never)]
fn {name}(n: usize, peak: f32{reads}{writes}) -> f32 {{
    {indented([f"let {it} = {cut};" for it, cut in cuts.items()], 1)}
    let mut most = 0;
    for i in 0..n {{
        {indented([*row.lines, *(stores or [f"most = most.max({row.results[0]}.to_bits());"])], 2)}
    }}
    f32::from_bits(most)
}}
"""


def source(plan: Plan) -> str:
    strips, written = Strips(plan, Rust), arrays(plan, plan.last)
    read = parameters(plan)[: -len(written)]
    types = [{plan.case.grid(it).dtype for it in names} for names in (read, plan.results)]
    if any(len(it) != 1 for it in types):
        raise Unsupported("the crate reads grids of one type, and writes grids of one type")

    def call(name: str, loop: Loop) -> str:
        row, lead, column = loop.row, loop.lead, loop.column

        def part(it: Slice) -> str:
            index = f"y - top + {lead}" if it.array in written else strips.index(it, lead)
            start = f"({index}) as usize"
            if it in row.writes:
                return f"&mut {it.array}.row_mut({start}).into_slice().unwrap()[{column}..]"
            return f"&{it.array}.row({start}).to_slice().unwrap()[{column + it.first}..]"

        return f"{name}(nx + {loop.extra}, peak, {', '.join(map(part, [*row.reads, *row.writes]))})"

    functions = [row_function(f"row{index}", it.row) for index, it in enumerate(strips.loops)]
    if strips.peak:
        functions.append(row_function("row_peak", strips.peak.row))
    rings = [
        f"let mut {name} = Array2::<{dtype}>::from_elem(({rows}, {read[0]}.ncols()), 0 as {dtype});"
        for name, (rows, dtype) in strips.rings.items()
    ]
    loops = [
        f"if y >= top - {it.early} {{ {call(f'row{index}', it)}; }}" for index, it in enumerate(strips.loops)
    ]
    start = f"""let ([{", ".join(read)}], [{", ".join(written)}]) = (grids, results);
    let (top, bottom) = (top as isize, (top + {written[0]}.nrows()) as isize);"""
    row_peak = call("row_peak", strips.peak) if strips.peak else "peak"
    return f"""use ndarray::{{Array2, ArrayView2, ArrayViewMut2}};

type float32 = f32;
type float64 = f64;
type uint8 = u8;
pub type Read = {types[0].pop()};
pub type Written = {types[1].pop()};
type Grids<'a> = [ArrayView2<'a, Read>; READS];
type Results<'a> = [ArrayViewMut2<'a, Written>; WRITES];

pub const FRAME: usize = {FRAME};
pub const READS: usize = {len(read)};
pub const WRITES: usize = {len(written)};
pub const HAS_PEAK: bool = {"true" if strips.peak else "false"};
{"".join(functions)}
pub fn peak(nx: usize, top: usize, grids: &Grids, results: &Results) -> f32 {{
    {start}
    (top..bottom).fold(0.0, |peak: f32, y| peak.max({row_peak}))
}}

pub fn strip(nx: usize, top: usize, peak: f32, grids: &Grids, results: &mut Results) {{
    {indented([start, *rings], 1)}
    for y in top - {strips.early}..bottom {{
        {indented(loops, 2)}
    }}
}}
"""


class Ndarray(InStrips):
    def library(self, plan: Plan) -> Path:
        text, crate = source(plan), [(CRATE / it).read_text() for it in ("src/lib.rs", "Cargo.lock")]
        library = self.directory / f"{self.case.name}-{digest(text, crate, PROCESSOR)}.so"
        if not library.exists():
            program, target = library.with_suffix(".rs"), self.directory / "target"
            program.write_text(text)
            settings = {"PROGRAM": str(program), "RUSTFLAGS": "-C target-cpu=native"}
            command = ["cargo", "build", "--quiet", "--release", "--locked", f"--target-dir={target}"]
            subprocess.run(command, cwd=CRATE, env=os.environ | settings, check=True)
            library.write_bytes((target / "release" / "libndarray_peer.so").read_bytes())
        return library

    def load(self, variant: Variant) -> Runner:
        plan, frames = Plan(self.case, variant["depth"]), self.frames
        repeat, cycle = ctypes.CDLL(str(self.library(plan))).repeat, frames.cycle(plan)
        repeat.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_void_p]
        addresses = [frames.arrays[it].ctypes.data for call in cycle for it in arguments(plan, *call)]
        lists = (ctypes.c_void_p * len(addresses))(*addresses)
        shape = (ctypes.c_size_t * 4)(
            self.columns, self.size[1], frames.arrays[0].shape[1], variant["strips"]
        )
        return self.runner(plan, lambda calls: repeat(lists, len(cycle), calls, shape))
