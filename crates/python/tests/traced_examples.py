"""Each of docs/examples/*.halo as a function to trace, with the same operations in the same order."""

import halogrid as hg
from halogrid import nx, ny, where, x, y


def blur(radius=6):
    sigma = hg.param("sigma", default=2)
    img = hg.input("img", hg.u8)
    smoothed = hg.state("smoothed", boundary="reflect", initial=img)
    blurred = hg.output("blurred", hg.u8)
    steps_done = hg.var("steps_done", hg.i32, initial=0)

    step_count = where(2.4 * sigma <= radius, 1, hg.ceil(9 * sigma * sigma / (radius * radius)))
    offsets = range(-radius, radius + 1)
    bell = {k: hg.exp(-k * k * step_count / (2 * sigma * sigma)) if k else 1 for k in offsets}

    def smooth(f, i, j):
        return hg.sum(bell[k] * f[x + k * i, y + k * j] for k in offsets) / hg.sum(bell.values())

    smoothed[x, y] = smooth(smooth(smoothed, 1, 0), 0, 1)
    blurred[x, y] = smoothed
    steps_done += 1
    hg.until(steps_done >= step_count)


def compute_sobel_gradient(f):
    across, down = f[x + 1, y] - f[x - 1, y], f[x, y + 1] - f[x, y - 1]
    return across[x, y - 1] + 2 * across + across[x, y + 1], down[x - 1, y] + 2 * down + down[x + 1, y]


def canny():
    low, high = hg.param("low", hg.i32, default=50), hg.param("high", hg.i32, default=150)
    img = hg.input("img", hg.u8, boundary="edge")
    edges = hg.state("edges", hg.u8, boundary=hg.constant(0), initial=0)

    gx, gy = compute_sobel_gradient(img)
    m = where((x >= 0) & (x < nx) & (y >= 0) & (y < ny), abs(gx) + abs(gy), 0)
    is_diagonal_ridge = where(
        gx * gy > 0,
        m > hg.max(m[x - 1, y - 1], m[x + 1, y + 1]),
        m > hg.max(m[x + 1, y - 1], m[x - 1, y + 1]),
    )
    is_ridge = where(
        32768 * abs(gy) < 13573 * abs(gx),
        (m > m[x - 1, y]) & (m >= m[x + 1, y]),
        where(
            32768 * abs(gy) > (65536 + 13573) * abs(gx),
            (m > m[x, y - 1]) & (m >= m[x, y + 1]),
            is_diagonal_ridge,
        ),
    )
    before = edges.copy()
    with hg.repeat(8):
        is_joined = hg.max(edges[x + i, y + j] for j in (-1, 0, 1) for i in (-1, 0, 1)) > 0
        edges[x, y] = where(is_ridge & (m > low) & ((m > high) | is_joined), 255, 0)
    hg.until(hg.max_all(edges - before) == 0)


def flood():
    g, dx = hg.param("g", default=9.81), hg.param("dx", default=1)
    t_end, dry = hg.param("t_end", hg.f64, default=1e9), hg.param("dry", default=1e-6)
    inflow, outlet, rain = (hg.param(name, default=0) for name in ("inflow", "outlet", "rain"))
    manning = hg.param("manning", default=where(rain > 0, 0.03, 0))

    def mask(q):
        return where(hg.is_nan(z), z, q)

    island = 1.5 - hg.hypot(x - 0.45 * nx, y - 0.45 * ny) / (0.16 * ny)
    default_bed = hg.max(0, island, 4 * (x / nx - 0.65) + 0.1 * hg.sin(12 * y / ny))
    z = hg.state("z", boundary="symmetric", initial=default_bed)
    is_default = hg.min_all(hg.i32(~hg.is_nan(z) & (abs(z - default_bed) < 1e-3))) == 1
    dam_break = hg.max(0, where(x < 0.12 * nx, 1.6, 0.8) - z)
    h = hg.state("h", boundary="symmetric", initial=where(is_default, dam_break, mask(0)))
    hu = hg.state(
        "hu", boundary={"x0": hg.antisymmetric(inflow), "x1": "antisymmetric", "y": "symmetric"}, initial=0
    )
    hv = hg.state("hv", boundary={"x": "symmetric", "y": "antisymmetric"}, initial=0)
    h_residual = hg.state("h_residual", initial=0)
    t = hg.var("t", hg.f64, initial=0)

    def if_wet(d, value):
        return where(d > dry, value, 0)

    def minmod(a, b):
        return hg.clamp(a, hg.min(b, 0), hg.max(b, 0))

    def subtract_neighbours(q, parity, i, j):
        return (
            q - where(hg.is_nan(z[x - i, y - j]), parity * q, q[x - i, y - j]),
            where(hg.is_nan(z[x + i, y + j]), parity * q, q[x + i, y + j]) - q,
        )

    def limit_slope(q, parity, i, j):
        return minmod(*subtract_neighbours(q, parity, i, j))

    def reconstruct(q, parity, i, j):
        half_slope = 0.5 * limit_slope(q, parity, i, j)
        left, right = q + half_slope, (q - half_slope)[x + i, y + j]
        return where(hg.is_nan(z), parity * right, left), where(
            hg.is_nan(z[x + i, y + j]), parity * left, right
        )

    def compute_outflow(depth, normal, tangential, max_speed, i, j):
        d, u, v = reconstruct(depth, 1, i, j), reconstruct(normal, -1, i, j), reconstruct(tangential, 1, i, j)
        dz, dd = subtract_neighbours(z, 1, i, j), subtract_neighbours(depth, 1, i, j)
        depth_slope = minmod(*dd)
        bed_slope = minmod(minmod(dz[0] + dd[0], dz[1] + dd[1]) - depth_slope, minmod(*dz))
        rise = where(hg.is_nan(z[x + i, y + j] - z), 0, dz[1] - 0.5 * (bed_slope + bed_slope[x + i, y + j]))

        dl, dr = hg.clamp(d[0] - rise, 0, d[0]), hg.clamp(d[1] + rise, 0, d[1])
        lo = hg.min(u[0] - hg.sqrt(g * dl), u[1] - hg.sqrt(g * dr), 0)
        hi = hg.max(u[0] + hg.sqrt(g * dl), u[1] + hg.sqrt(g * dr), 0)
        scale = 1 / hg.max(hi - lo, 1e-20)
        forth = dl * hg.min(hi * scale * (u[0] - lo), max_speed)
        back = dr * hg.max(lo * scale * (hi - u[1]), -max_speed)
        mass, along, across = forth + back, forth * u[0] + back * u[1], forth * v[0] + back * v[1]

        terrain = reconstruct(z, 1, i, j)
        step_height = terrain[1] - terrain[0]
        left_impact = hg.clamp(2 * step_height - d[0], 0, d[0]) * hg.max(u[0], 0) * u[0]
        right_impact = hg.clamp(-2 * step_height - d[1], 0, d[1]) * hg.min(u[1], 0) * u[1]
        jump = 0.5 * g * (dr - dl) * (dr + dl) * scale
        push = g * depth * (bed_slope + depth_slope) + (left_impact - lo * jump)
        push -= (right_impact - hi * jump)[x - i, y - j]
        return mass - mass[x - i, y - j], along - along[x - i, y - j] + push, across - across[x - i, y - j]

    def advance(d, p, q):
        is_outlet = (x >= nx) & (outlet > 0)
        depth = where(is_outlet, outlet, d)
        u, v = if_wet(depth, where(is_outlet, -p, p) / depth), if_wet(depth, q / depth)
        r = dt / dx
        east = compute_outflow(depth, u, v, 0.24 / r, 1, 0)
        north = compute_outflow(depth, v, u, 0.24 / r, 0, 1)
        change = rain_rate * dt - r * (east[0] + north[0])
        new_depth, new_p, new_q = d + change, p - r * (east[1] + north[2]), q - r * (east[2] + north[1])
        drag = (
            4 * dt * g * manning * manning * (new_p**2 + new_q**2) ** 0.5 * hg.exp(-7 / 3 * hg.log(new_depth))
        )
        damping = 2 / (1 + hg.sqrt(1 + drag))
        return change, if_wet(new_depth, damping * new_p), if_wet(new_depth, damping * new_q)

    old = [where((hg.step == 0) & hg.is_nan(q), 0, q) for q in (h, hu, hv)]
    rain_rate = rain / 3.6e6
    drop = hg.max(abs(limit_slope(z, 1, 1, 0)), abs(limit_slope(z, 1, 0, 1)))
    speed = if_wet(old[0], hg.max(abs(old[1]), abs(old[2])) / old[0])
    speed += hg.sqrt(g * (hg.max(old[0], outlet, dry) + drop / 4))
    fastest = hg.max_all(where(hg.is_nan(z), 0, speed)) + (0.2 * dx * g * rain_rate) ** (1 / 3)
    dt = hg.min(hg.f32(t_end - t), 0.2 * dx / fastest)

    first = advance(*old)
    h[x, y], hu[x, y], hv[x, y] = old[0] + first[0], first[1], first[2]
    second = advance(h, hu, hv)
    change = 0.5 * (first[0] + second[0]) + h_residual
    h[x, y] = mask(old[0] + change)
    h_residual[x, y] = mask(change - (h - old[0]))
    hu[x, y] = mask(0.5 * (old[1] + second[1]))
    hv[x, y] = mask(0.5 * (old[2] + second[2]))
    t += dt
    hg.until(t_end - t <= 1e-6 * dt)


def sum_neighbours(f):
    return f[x - 1, y] + f[x + 1, y] + f[x, y - 1] + f[x, y + 1]


def gray_scott():
    feed, kill = hg.param("feed", default=0.037), hg.param("kill", default=0.06)
    u = hg.state("u", boundary="wrap", initial=0.75 + 0.25 * hg.cos(0.11 * x) * hg.cos(0.13 * y))
    v = hg.state("v", boundary="wrap", initial=0.125 - 0.125 * hg.cos(0.11 * x) * hg.cos(0.13 * y))

    def compute_laplacian(f):
        return 0.2 * sum_neighbours(f) + 0.05 * hg.sum(f[x + i, y + j] for j in (-1, 1) for i in (-1, 1)) - f

    reaction = u * v * v
    u[x, y], v[x, y] = (
        u + compute_laplacian(u) - reaction + feed * (1 - u),
        v + 0.5 * compute_laplacian(v) + reaction - (feed + kill) * v,
    )


def sum_block(f):
    row = f[x - 1, y] + f + f[x + 1, y]
    return row[x, y - 1] + row + row[x, y + 1]


def harris():
    img = hg.input("img", hg.u8, boundary="reflect")
    response = hg.output("response")
    gx, gy = compute_sobel_gradient(img * (1 / 255))
    xx, yy, xy = sum_block(gx**2), sum_block(gy**2), sum_block(gx * gy)
    response[x, y] = xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy)


def heat():
    alpha = hg.param("alpha", default=0.2)
    u = hg.state("u", boundary="edge", initial=0.5 + 0.5 * hg.sin(0.37 * x) * hg.cos(0.23 * y))
    u += alpha * (sum_neighbours(u) - 4 * u)


def life():
    def scramble(n):
        return (n ^ (n >> 15)) * 2246822519

    cell = hg.state("cell", hg.u8, boundary="wrap", initial=scramble(scramble(hg.u32(y * nx + x + 1))) >> 31)
    block = sum_block(cell)
    cell[x, y] = where((block == 3) | ((block == 4) & (cell == 1)), 1, 0)


def poisson():
    tolerance = hg.param("tolerance", hg.f64, default=1e-7)
    phi = hg.state(
        "phi", hg.f64, boundary={"x": hg.constant(0), "y0": hg.constant(1), "y1": "edge"}, initial=0
    )
    change = hg.var("change", hg.f64, initial=0)
    with hg.repeat(20):
        phi[x, y] = 0.25 * sum_neighbours(phi)
    change[...] = hg.max_all(abs(0.25 * sum_neighbours(phi) - phi))
    hg.until(change < tolerance)


def compute_half_slope(q, i=1, j=0):
    a, b = q - q[x - i, y - j], q[x + i, y + j] - q
    return hg.max(hg.min(a, b, (a + b) / 4), 0) + hg.min(hg.max(a, b, (a + b) / 4), 0)


def radial_dam_break():
    g, t_end = hg.param("g", default=1), hg.param("t_end", hg.f64, default=2.5)
    dx = hg.param("dx", default=5 / nx)
    sides = {"x0": "edge", "y0": "edge", "x1": "symmetric", "y1": "symmetric"}
    column = where(hg.hypot(x + 0.5 - nx / 2, y + 0.5 - ny / 2) * dx <= 0.5, 2, 1)
    h = hg.state("h", boundary=sides, initial=column)
    hu = hg.state("hu", boundary=sides | {"x1": "antisymmetric"}, initial=0)
    hv = hg.state("hv", boundary=sides | {"y1": "antisymmetric"}, initial=0)
    t = hg.var("t", hg.f64, initial=0)

    def add_scaled(w, scale, v):
        return [a + scale * b for a, b in zip(w, v, strict=True)]

    def shift(w, i, j):
        return [q[x + i, y + j] for q in w]

    def compute_flux(w):
        return [w[1], w[1] / w[0] * w[1] + 0.5 * g * w[0] * w[0], w[1] / w[0] * w[2]]

    def compute_speed(d, momentum):
        return abs(momentum / d) + hg.sqrt(g * d)

    def sweep(w, r, i, j):
        half = [compute_half_slope(q, i, j) for q in w]
        difference = add_scaled(
            compute_flux(add_scaled(w, 1, half)), -1, compute_flux(add_scaled(w, -1, half))
        )
        midway = add_scaled(w, -r / 2, difference)
        near, far = add_scaled(midway, 1, half), shift(add_scaled(midway, -1, half), i, j)
        fastest = hg.max(compute_speed(*near[:2]), compute_speed(*far[:2]))
        twice = add_scaled(
            add_scaled(compute_flux(near), 1, compute_flux(far)), fastest, add_scaled(near, -1, far)
        )
        return add_scaled(w, -r / 2, add_scaled(twice, -1, shift(twice, -i, -j)))

    dt = hg.min(hg.f32(t_end - t), 0.8 * dx / hg.max_all(compute_speed(h, hg.max(abs(hu), abs(hv)))))
    h[x, y], hu[x, y], hv[x, y] = sweep([h, hu, hv], dt / dx, 1, 0)
    h[x, y], hv[x, y], hu[x, y] = sweep([h, hv, hu], dt / dx, 0, 1)
    t += dt
    hg.until(t_end - t <= 1e-6 * dt)


def shallow_water():
    g, dx = hg.param("g", default=9.81), hg.param("dx", default=1)
    t_end = hg.param("t_end", hg.f64, default=1e9)
    h = hg.state(
        "h", boundary="symmetric", initial=where(hg.hypot(x - 0.4 * nx, y - 0.5 * ny) < 0.15 * ny, 2, 1)
    )
    hu = hg.state("hu", boundary={"x": "antisymmetric", "y": "symmetric"}, initial=0)
    hv = hg.state("hv", boundary={"x": "symmetric", "y": "antisymmetric"}, initial=0)
    t = hg.var("t", hg.f64, initial=0)

    def reconstruct(q, i, j):
        a, b = q - q[x - i, y - j], q[x + i, y + j] - q
        slope = hg.max(hg.min(a, b), 0) + hg.min(hg.max(a, b), 0)
        return q + 0.5 * slope, (q - 0.5 * slope)[x + i, y + j]

    def compute_flux(d, m, w, i, j):
        (dl, dr), (ml, mr), (wl, wr) = (reconstruct(q, i, j) for q in (d, m, w))
        ul, ur, cl, cr = ml / dl, mr / dr, hg.sqrt(g * dl), hg.sqrt(g * dr)
        lo, hi = hg.min(ul - cl, ur - cr, 0), hg.max(ul + cl, ur + cr, 0)
        scale = 1 / (hi - lo)
        return (
            (hi * ml - lo * mr + lo * hi * (dr - dl)) * scale,
            (hi * (ml * ul + 0.5 * g * dl * dl) - lo * (mr * ur + 0.5 * g * dr * dr) + lo * hi * (mr - ml))
            * scale,
            (hi * (wl * ul) - lo * (wr * ur) + lo * hi * (wr - wl)) * scale,
        )

    def compute_outflow():
        east, north = compute_flux(h, hu, hv, 1, 0), compute_flux(h, hv, hu, 0, 1)
        faces = zip(east, (north[0], north[2], north[1]), strict=True)
        return [e - e[x - 1, y] + n - n[x, y - 1] for e, n in faces]

    dt = hg.min(hg.f32(t_end - t), 0.25 * dx / hg.max_all(hg.max(abs(hu), abs(hv)) / h + hg.sqrt(g * h)))
    r, states = dt / dx, (h, hu, hv)
    old = [q.copy() for q in states]
    for q, outflow in zip(states, compute_outflow(), strict=True):
        q -= r * outflow
    for q, q_old, outflow in zip(states, old, compute_outflow(), strict=True):
        q[x, y] = 0.5 * (q_old + q - r * outflow)
    t += dt
    hg.until(t_end - t <= 1e-6 * dt)


def sod():
    gamma, t_end = hg.param("gamma", default=1.4), hg.param("t_end", hg.f64, default=0.4)
    dx = hg.param("dx", default=2 / nx)
    density = hg.state("density", boundary="edge", initial=where(x < nx / 2, 1, 0.125))
    momentum = hg.state("momentum", boundary="edge", initial=0)
    energy = hg.state("energy", boundary="edge", initial=where(x < nx / 2, 1, 0.1) / (gamma - 1))
    t = hg.var("t", hg.f64, initial=0)

    def compute_sound_speed(d, p):
        return hg.sqrt(gamma * p / d)

    def compute_side_flux(d, u, p, wave, passed, contact):
        e = p / (gamma - 1) + 0.5 * d * u * u
        squeeze = (wave - u) / (wave - contact)
        inner_e = squeeze * (e + (contact - u) * (d * contact + p / (wave - u)))
        return (
            d * u + passed * (squeeze * d - d),
            d * u * u + p + passed * (squeeze * d * contact - d * u),
            (e + p) * u + passed * (inner_e - e),
        )

    def reconstruct(q, change):
        return q - change + compute_half_slope(q), (q - change - compute_half_slope(q))[x + 1, y]

    d = density.copy()
    u = momentum / d
    p = (gamma - 1) * (energy - 0.5 * momentum * u)
    dt = hg.min(hg.f32(t_end - t), 0.8 * dx / hg.max_all(abs(u) + compute_sound_speed(d, p)))
    r = dt / dx
    d_slope, u_slope, p_slope = map(compute_half_slope, (d, u, p))
    dl, dr = reconstruct(d, r * (u * d_slope + d * u_slope))
    ul, ur = reconstruct(u, r * (u * u_slope + p_slope / d))
    pl, pr = reconstruct(p, r * (u * p_slope + gamma * p * u_slope))

    cl, cr = compute_sound_speed(dl, pl), compute_sound_speed(dr, pr)
    lo, hi = hg.min(ul - cl, ur - cr), hg.max(ul + cl, ur + cr)
    swept = dl * (lo - ul), dr * (hi - ur)
    contact = (pr - pl + swept[0] * ul - swept[1] * ur) / (swept[0] - swept[1])
    left = compute_side_flux(dl, ul, pl, lo, hg.min(lo, 0), contact)
    right = compute_side_flux(dr, ur, pr, hi, hg.max(hi, 0), contact)
    for q, left_flux, right_flux in zip((density, momentum, energy), left, right, strict=True):
        flux = where(contact >= 0, left_flux, right_flux)
        q -= r * (flux - flux[x - 1, y])
    t += dt
    hg.until(t_end - t <= 1e-6 * dt)


def warp():
    angle = hg.param("angle", default=0.3)
    src = hg.table("src", hg.u8, boundary=hg.constant(0))
    curve = hg.table("curve", boundary="edge")
    dst = hg.output("dst", hg.u8)

    def lerp(a, b, s):
        return a + s * (b - a)

    def sample(f, px, py):
        i, j = hg.i32(hg.floor(px)), hg.i32(hg.floor(py))
        return lerp(lerp(f[i, j], f[i + 1, j], px - i), lerp(f[i, j + 1], f[i + 1, j + 1], px - i), py - j)

    cx, cy, cos, sin = x - nx / 2, y - ny / 2, hg.cos(angle), hg.sin(angle)
    level = sample(src, hg.width(src) / 2 + cos * cx - sin * cy, hg.height(src) / 2 + sin * cx + cos * cy)
    dst[x, y] = 255 * sample(curve, level * (hg.width(curve) - 1) / 255, 0)


def wave():
    weights = [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]
    courant2 = hg.state("courant2", initial=0.1 + 0.05 * hg.sin(0.05 * y))
    p = hg.state("p", boundary=hg.constant(0), initial=hg.sin(0.21 * x) * hg.sin(0.17 * y))
    p_old = hg.state("p_old", initial=hg.sin(0.21 * x) * hg.sin(0.17 * y))
    rings = (weights[k] * (p[x - k, y] + p[x + k, y] + p[x, y - k] + p[x, y + k]) for k in range(1, 5))
    laplacian = 2 * weights[0] * p + hg.sum(rings)
    p_old[x, y], p[x, y] = p, 2 * p - p_old + courant2 * laplacian
