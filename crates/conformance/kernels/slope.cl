// OpenCL C: the difference between two diagonal neighbours, scaled.
kernel void slope(global const float *u, long u_origin, long u_pitch,
                  global float *out, long out_origin, long out_pitch,
                  int nx, int ny, float scale) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < nx && y < ny) {
        long at = u_origin + y * u_pitch + x;
        out[out_origin + y * out_pitch + x] = scale * (u[at + u_pitch + 1] - u[at - u_pitch - 1]);
    }
}
