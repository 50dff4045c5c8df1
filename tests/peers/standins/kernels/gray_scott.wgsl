// One step of gray_scott.halo.
struct Values {
    u_origin: i32, u_pitch: i32,
    v_origin: i32, v_pitch: i32,
    new_u_origin: i32, new_u_pitch: i32,
    new_v_origin: i32, new_v_pitch: i32,
    nx: i32, ny: i32,
}

@group(0) @binding(0) var<storage, read> u: array<f32>;
@group(0) @binding(1) var<storage, read> v: array<f32>;
@group(0) @binding(2) var<storage, read_write> new_u: array<f32>;
@group(0) @binding(3) var<storage, read_write> new_v: array<f32>;
@group(0) @binding(4) var<uniform> given: Values;

// The arrays have one size of cell and of domain, and so one layout.
fn at(x: i32, y: i32) -> i32 { return given.u_origin + y * given.u_pitch + x; }

fn both(x: i32, y: i32) -> vec2f { return vec2f(u[at(x, y)], v[at(x, y)]); }

@compute @workgroup_size(GROUP.x, GROUP.y)
fn gray_scott(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    if x >= given.nx || y >= given.ny { return; }
    let w = select(x, given.nx, x == 0) - 1;
    let e = select(x + 1, 0, x == given.nx - 1);
    let n = select(y, given.ny, y == 0) - 1;
    let s = select(y + 1, 0, y == given.ny - 1);
    let centre = both(x, y);
    let sides = both(w, y) + both(e, y) + both(x, n) + both(x, s);
    let lap = 0.2 * sides + 0.05 * (both(w, n) + both(e, n) + both(w, s) + both(e, s)) - centre;
    let reaction = centre.x * centre.y * centre.y;
    new_u[at(x, y)] = centre.x + lap.x - reaction + 0.037 * (1 - centre.x);
    new_v[at(x, y)] = centre.y + 0.5 * lap.y + reaction - 0.097 * centre.y;
}
