// CUDA C and HIP: the difference between two diagonal neighbours, scaled.
extern "C" __global__ void slope(const float *u, long long u_origin, long long u_pitch,
                                 float *out, long long out_origin, long long out_pitch,
                                 int nx, int ny, float scale) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < nx && y < ny) {
        long long at = u_origin + y * u_pitch + x;
        out[out_origin + y * out_pitch + x] = scale * (u[at + u_pitch + 1] - u[at - u_pitch - 1]);
    }
}
