// WGSL: the difference between two diagonal neighbours, scaled.
struct Values {
    u_origin: i32, u_pitch: i32,
    out_origin: i32, out_pitch: i32,
    nx: i32, ny: i32, scale: f32,
}

@group(0) @binding(0) var<storage, read> u: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> v: Values;

@compute @workgroup_size(16, 4)
fn slope(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    if x < v.nx && y < v.ny {
        let at = v.u_origin + y * v.u_pitch + x;
        out[v.out_origin + y * v.out_pitch + x] = v.scale * (u[at + v.u_pitch + 1] - u[at - v.u_pitch - 1]);
    }
}
