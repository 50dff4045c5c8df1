//! One step of each case, with a thread for each cell. Rows are dense.

use cubecl::prelude::*;

#[cube]
fn at(x: i32, y: i32, nx: i32) -> usize {
    (y * nx + x) as usize
}

#[cube]
fn before(i: i32, n: i32) -> i32 {
    select(i == 0, n - 1, i - 1)
}

#[cube]
fn after(i: i32, n: i32) -> i32 {
    select(i == n - 1, 0, i + 1)
}

#[cube(launch_unchecked)]
pub fn heat(u: &[f32], out: &mut [f32], nx: i32, ny: i32) {
    let (x, y) = (ABSOLUTE_POS_X as i32, ABSOLUTE_POS_Y as i32);
    if x < nx && y < ny {
        let centre = u[at(x, y, nx)];
        let across = u[at(max(x - 1, 0), y, nx)] + u[at(min(x + 1, nx - 1), y, nx)];
        let down = u[at(x, max(y - 1, 0), nx)] + u[at(x, min(y + 1, ny - 1), nx)];
        out[at(x, y, nx)] = centre + 0.2 * (across + down - 4.0 * centre);
    }
}

/// The sum of the four cells at a distance, which are 0 outside the domain.
#[cube]
fn ring(p: &[f32], x: i32, y: i32, k: i32, nx: i32, ny: i32) -> f32 {
    let west = select(x >= k, p[at(max(x - k, 0), y, nx)], 0.0);
    let east = select(x + k < nx, p[at(min(x + k, nx - 1), y, nx)], 0.0);
    let north = select(y >= k, p[at(x, max(y - k, 0), nx)], 0.0);
    let south = select(y + k < ny, p[at(x, min(y + k, ny - 1), nx)], 0.0);
    west + east + north + south
}

#[cube(launch_unchecked)]
pub fn wave(courant2: &[f32], p: &[f32], old: &mut [f32], nx: i32, ny: i32) {
    let (x, y) = (ABSOLUTE_POS_X as i32, ABSOLUTE_POS_Y as i32);
    if x < nx && y < ny {
        let here = at(x, y, nx);
        let centre = p[here];
        let near = 1.6 * ring(p, x, y, 1, nx, ny) - 0.2 * ring(p, x, y, 2, nx, ny);
        let far = 0.025_396_826 * ring(p, x, y, 3, nx, ny) - 0.001_785_714_3 * ring(p, x, y, 4, nx, ny);
        old[here] = 2.0 * centre - old[here] + courant2[here] * (near + far - 5.694_444_7 * centre);
    }
}

#[cube]
fn laplacian(f: &[f32], centre: f32, x: i32, y: i32, nx: i32, ny: i32) -> f32 {
    let (w, e, n, s) = (before(x, nx), after(x, nx), before(y, ny), after(y, ny));
    let sides = f[at(w, y, nx)] + f[at(e, y, nx)] + f[at(x, n, nx)] + f[at(x, s, nx)];
    let corners = f[at(w, n, nx)] + f[at(e, n, nx)] + f[at(w, s, nx)] + f[at(e, s, nx)];
    0.2 * sides + 0.05 * corners - centre
}

#[cube(launch_unchecked)]
pub fn gray_scott(u: &[f32], v: &[f32], new_u: &mut [f32], new_v: &mut [f32], nx: i32, ny: i32) {
    let (x, y) = (ABSOLUTE_POS_X as i32, ABSOLUTE_POS_Y as i32);
    if x < nx && y < ny {
        let here = at(x, y, nx);
        let (a, b) = (u[here], v[here]);
        let reaction = a * b * b;
        new_u[here] = a + laplacian(u, a, x, y, nx, ny) - reaction + 0.037 * (1.0 - a);
        new_v[here] = b + 0.5 * laplacian(v, b, x, y, nx, ny) + reaction - 0.097 * b;
    }
}

#[cube(launch_unchecked)]
pub fn life(cell: &[u32], out: &mut [u32], nx: i32, ny: i32) {
    let (x, y) = (ABSOLUTE_POS_X as i32, ABSOLUTE_POS_Y as i32);
    if x < nx && y < ny {
        let (w, e, n, s) = (before(x, nx), after(x, nx), before(y, ny), after(y, ny));
        let above = cell[at(w, n, nx)] + cell[at(x, n, nx)] + cell[at(e, n, nx)];
        let below = cell[at(w, s, nx)] + cell[at(x, s, nx)] + cell[at(e, s, nx)];
        let around = above + cell[at(w, y, nx)] + cell[at(e, y, nx)] + below;
        out[at(x, y, nx)] = u32::cast_from((around | cell[at(x, y, nx)]) == 3);
    }
}

#[cube]
fn reflected(i: i32, n: i32) -> i32 {
    min(max(i, -i), 2 * n - 2 - i)
}

#[cube(launch_unchecked)]
pub fn harris(img: &[u32], response: &mut [f32], nx: i32, ny: i32) {
    let (x, y) = (ABSOLUTE_POS_X as i32, ABSOLUTE_POS_Y as i32);
    if x < nx && y < ny {
        let mut g = Sequence::<f32>::new();
        #[unroll]
        for j in 0..5i32 {
            #[unroll]
            for i in 0..5i32 {
                let cell = img[at(reflected(x + i - 2, nx), reflected(y + j - 2, ny), nx)];
                g.push(cell as f32 * 0.003_921_569);
            }
        }
        let mut xx = 0f32;
        let mut yy = 0f32;
        let mut xy = 0f32;
        #[unroll]
        for j in 0..3usize {
            #[unroll]
            for i in 0..3usize {
                let k = comptime![5 * j + i];
                let gx = g[k + 2] - g[k] + 2.0 * (g[k + 7] - g[k + 5]) + g[k + 12] - g[k + 10];
                let gy = g[k + 10] - g[k] + 2.0 * (g[k + 11] - g[k + 1]) + g[k + 12] - g[k + 2];
                xx += gx * gx;
                yy += gy * gy;
                xy += gx * gy;
            }
        }
        response[at(x, y, nx)] = xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy);
    }
}
