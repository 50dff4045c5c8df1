// One step of wave.halo.
struct Values {
    courant2_origin: i32, courant2_pitch: i32,
    p_origin: i32, p_pitch: i32,
    old_origin: i32, old_pitch: i32,
    nx: i32, ny: i32,
}

@group(0) @binding(0) var<storage, read> courant2: array<f32>;
@group(0) @binding(1) var<storage, read> p: array<f32>;
@group(0) @binding(2) var<storage, read_write> old: array<f32>;
@group(0) @binding(3) var<uniform> given: Values;

// The arrays have one size of cell and of domain, and so one layout.
fn at(x: i32, y: i32) -> i32 { return given.courant2_origin + y * given.courant2_pitch + x; }

// The sum of the four cells at a distance, which are 0 outside the domain.
fn ring(x: i32, y: i32, k: i32) -> f32 {
    return select(0, p[at(max(x - k, 0), y)], x >= k) + select(0, p[at(min(x + k, given.nx - 1), y)], x + k < given.nx)
        + select(0, p[at(x, max(y - k, 0))], y >= k) + select(0, p[at(x, min(y + k, given.ny - 1))], y + k < given.ny);
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn wave(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    if x >= given.nx || y >= given.ny { return; }
    let here = at(x, y);
    let centre = p[here];
    let lap = -205.0 / 36 * centre + 1.6 * ring(x, y, 1) - 0.2 * ring(x, y, 2) + 8.0 / 315 * ring(x, y, 3)
        - 1.0 / 560 * ring(x, y, 4);
    old[here] = 2 * centre - old[here] + courant2[here] * lap;
}
