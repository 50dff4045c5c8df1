// One step of heat.halo.
struct Values {
    u_origin: i32, u_pitch: i32,
    out_origin: i32, out_pitch: i32,
    nx: i32, ny: i32,
}

@group(0) @binding(0) var<storage, read> u: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> given: Values;

// The arrays have one size of cell and of domain, and so one layout.
fn at(x: i32, y: i32) -> i32 { return given.u_origin + y * given.u_pitch + x; }

@compute @workgroup_size(GROUP.x, GROUP.y)
fn heat(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    if x >= given.nx || y >= given.ny { return; }
    let centre = u[at(x, y)];
    let across = u[at(max(x - 1, 0), y)] + u[at(min(x + 1, given.nx - 1), y)];
    let down = u[at(x, max(y - 1, 0))] + u[at(x, min(y + 1, given.ny - 1))];
    out[at(x, y)] = centre + 0.2 * (across + down - 4 * centre);
}
