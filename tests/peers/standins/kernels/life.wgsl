// One step of life.halo, with a word for each cell.
struct Values {
    cell_origin: i32, cell_pitch: i32,
    out_origin: i32, out_pitch: i32,
    nx: i32, ny: i32,
}

@group(0) @binding(0) var<storage, read> cell: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@group(0) @binding(2) var<uniform> given: Values;

// The arrays have one size of cell and of domain, and so one layout.
fn at(x: i32, y: i32) -> i32 { return given.cell_origin + y * given.cell_pitch + x; }

@compute @workgroup_size(GROUP.x, GROUP.y)
fn life(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    if x >= given.nx || y >= given.ny { return; }
    let w = select(x, given.nx, x == 0) - 1;
    let e = select(x + 1, 0, x == given.nx - 1);
    let n = select(y, given.ny, y == 0) - 1;
    let s = select(y + 1, 0, y == given.ny - 1);
    let around = cell[at(w, n)] + cell[at(x, n)] + cell[at(e, n)] + cell[at(w, y)] + cell[at(e, y)]
        + cell[at(w, s)] + cell[at(x, s)] + cell[at(e, s)];
    out[at(x, y)] = u32((around | cell[at(x, y)]) == 3);
}
