// harris.halo, with a word for each cell of the image.
struct Values {
    img_origin: i32, img_pitch: i32,
    response_origin: i32, response_pitch: i32,
    nx: i32, ny: i32,
}

@group(0) @binding(0) var<storage, read> img: array<u32>;
@group(0) @binding(1) var<storage, read_write> response: array<f32>;
@group(0) @binding(2) var<uniform> given: Values;

// The arrays have one size of cell and of domain, and so one layout.
fn at(x: i32, y: i32) -> i32 { return given.img_origin + y * given.img_pitch + x; }

fn reflected(i: i32, n: i32) -> i32 { return min(abs(i), 2 * n - 2 - i); }

fn grey(x: i32, y: i32) -> f32 { return f32(img[at(reflected(x, given.nx), reflected(y, given.ny))]) * (1.0 / 255); }

// For three neighbouring cells of a row: the difference along x, and the weighted sum.
struct Row { across: vec3f, blurred: vec3f }

fn row(x: i32, y: i32) -> Row {
    let centre = vec3f(grey(x - 1, y), grey(x, y), grey(x + 1, y));
    let west = vec3f(grey(x - 2, y), centre.xy);
    let east = vec3f(centre.yz, grey(x + 2, y));
    return Row(east - west, west + 2 * centre + east);
}

// The sums of gx * gx, gy * gy and gx * gy over three cells.
fn products(above: Row, own: Row, below: Row) -> vec3f {
    let gx = above.across + 2 * own.across + below.across;
    let gy = below.blurred - above.blurred;
    return vec3f(dot(gx, gx), dot(gy, gy), dot(gx, gy));
}

@compute @workgroup_size(GROUP.x, GROUP.y)
fn harris(@builtin(global_invocation_id) id: vec3u) {
    let x = i32(id.x);
    let y = i32(id.y);
    if x >= given.nx || y >= given.ny { return; }
    let r = array(row(x, y - 2), row(x, y - 1), row(x, y), row(x, y + 1), row(x, y + 2));
    let sums = products(r[0], r[1], r[2]) + products(r[1], r[2], r[3]) + products(r[2], r[3], r[4]);
    let trace = sums.x + sums.y;
    response[at(x, y)] = sums.x * sums.y - sums.z * sums.z - 0.04 * trace * trace;
}
