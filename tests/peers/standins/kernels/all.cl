// One step of each case, with a thread for each cell. Where it can be, a neighbour along x is chosen by
// conditions instead of by a computed index, which lets a compiler for processors load whole vectors.
#define GRID(type, name) global type *restrict name, long name##_origin, long name##_pitch
#define AT(name, x, y) name[name##_origin + (y) * name##_pitch + (x)]
#define POSITION long x = get_global_id(0), y = get_global_id(1); if (x >= nx || y >= ny) return

kernel void heat(GRID(const float, u), GRID(float, out), int nx, int ny) {
    POSITION;
    float centre = AT(u, x, y);
    float across = (x > 0 ? AT(u, x - 1, y) : centre) + (x < nx - 1 ? AT(u, x + 1, y) : centre);
    float down = (y > 0 ? AT(u, x, y - 1) : centre) + (y < ny - 1 ? AT(u, x, y + 1) : centre);
    AT(out, x, y) = centre + 0.2f * (across + down - 4 * centre);
}

#define RING(k) ((x >= k ? AT(p, x - k, y) : 0) + (x + k < nx ? AT(p, x + k, y) : 0) + \
                 (y >= k ? AT(p, x, y - k) : 0) + (y + k < ny ? AT(p, x, y + k) : 0))

kernel void wave(GRID(const float, courant2), GRID(const float, p), GRID(float, old), int nx, int ny) {
    POSITION;
    float centre = AT(p, x, y);
    float lap = -205.f / 36 * centre + 1.6f * RING(1) - 0.2f * RING(2) + 8.f / 315 * RING(3) - 1.f / 560 * RING(4);
    AT(old, x, y) = 2 * centre - AT(old, x, y) + AT(courant2, x, y) * lap;
}

// On a torus: the rows above and below, and the sum of the two cells beside column x in a row.
#define ROWS long n = y > 0 ? y - 1 : ny - 1, s = y < ny - 1 ? y + 1 : 0
#define BESIDE(f, y) ((x > 0 ? AT(f, x - 1, y) : 0) + (x < nx - 1 ? AT(f, x + 1, y) : 0) + \
                      (x < 1 ? AT(f, x + nx - 1, y) : 0) + (x + 2 > nx ? AT(f, x - nx + 1, y) : 0))
#define LAPLACIAN(f) \
    (0.2f * (BESIDE(f, y) + AT(f, x, n) + AT(f, x, s)) + 0.05f * (BESIDE(f, n) + BESIDE(f, s)) - AT(f, x, y))

kernel void gray_scott(GRID(const float, u), GRID(const float, v), GRID(float, new_u), GRID(float, new_v),
                       int nx, int ny) {
    POSITION;
    ROWS;
    float a = AT(u, x, y), b = AT(v, x, y), reaction = a * b * b;
    float next_u = a + LAPLACIAN(u) - reaction + 0.037f * (1 - a);
    float next_v = b + 0.5f * LAPLACIAN(v) + reaction - 0.097f * b;
    AT(new_u, x, y) = next_u;
    AT(new_v, x, y) = next_v;
}

kernel void life(GRID(const uchar, cell), GRID(uchar, out), int nx, int ny) {
    POSITION;
    ROWS;
    uchar around = BESIDE(cell, n) + AT(cell, x, n) + BESIDE(cell, y) + BESIDE(cell, s) + AT(cell, x, s);
    AT(out, x, y) = (around | AT(cell, x, y)) == 3;
}

#define REFLECTED(i, n) ((i) < 0 ? -(i) : (i) >= n ? 2 * n - 2 - (i) : (i))

kernel void harris(GRID(const uchar, img), GRID(float, response), int nx, int ny) {
    POSITION;
    float g[5][5], xx = 0, yy = 0, xy = 0;
    #pragma unroll
    for (int j = 0; j < 5; j++) {
        #pragma unroll
        for (int i = 0; i < 5; i++) {
            g[j][i] = AT(img, REFLECTED(x + i - 2, nx), REFLECTED(y + j - 2, ny)) * (1.f / 255);
        }
    }
    #pragma unroll
    for (int j = 0; j < 3; j++) {
        #pragma unroll
        for (int i = 0; i < 3; i++) {
            float gx = g[j][i + 2] - g[j][i] + 2 * (g[j + 1][i + 2] - g[j + 1][i]) + g[j + 2][i + 2] - g[j + 2][i];
            float gy = g[j + 2][i] - g[j][i] + 2 * (g[j + 2][i + 1] - g[j][i + 1]) + g[j + 2][i + 2] - g[j][i + 2];
            xx += gx * gx;
            yy += gy * gy;
            xy += gx * gy;
        }
    }
    AT(response, x, y) = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
}
