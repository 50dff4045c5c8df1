// What CUDA C++ and HIP have built in, for a host compiler. It includes nothing, so that it compiles quickly.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
// Other threads write through these pointers while one waits.
#define __restrict__
// Groups run one after another. The section lets the emulator poison their memory in between.
#define __shared__ static __attribute__((section("shared")))
#if defined(__aarch64__) && !defined(__clang__) && __GNUC__ < 13
#define _Float16 __fp16
#endif

typedef __SIZE_TYPE__ size_t;

// `Place` of threads.rs.
struct dim3 { unsigned x, y, z; };
struct EmulatedPlace {
    dim3 thread, group, threads, groups;
    void* fiber;
    unsigned long long (*wait)(void* fiber, int lane, unsigned long long value);
};
static EmulatedPlace emulated_place;
#define threadIdx emulated_place.thread
#define blockIdx emulated_place.group
#define blockDim emulated_place.threads
#define gridDim emulated_place.groups
static const int warpSize = EMULATED_LANES;

// Waits for the value of a lane, or for the whole group if `lane` is negative.
static __noinline__ unsigned long long emulated_wait(int lane, unsigned long long value) {
    dim3 thread = threadIdx;
    void* fiber = emulated_place.fiber;
    value = emulated_place.wait(fiber, lane, value);
    threadIdx = thread;
    emulated_place.fiber = fiber;
    return value;
}

template <class To, class From> static inline To emulated_bits(From from) {
    To to = 0;
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

template <class T> static inline T emulated_shuffle(T value, int lane) {
    return emulated_bits<T>(emulated_wait(lane & (warpSize - 1), emulated_bits<unsigned long long>(value)));
}

static inline void __syncthreads() { emulated_wait(-1, 0); }
static inline void __threadfence() {}
#ifdef EMULATED_HIP
#define __shfl emulated_shuffle
#else
#define __shfl_sync(mask, ...) \
    ({ static_assert(mask == 0xffffffffu, "only whole warps are emulated"); emulated_shuffle(__VA_ARGS__); })
#endif

template <class T, class U> static inline T atomicAdd(T* at, U value) { T old = *at; *at = old + value; return old; }
template <class T, class U> static inline T atomicMax(T* at, U value) {
    T old = *at;
    *at = old < T(value) ? T(value) : old;
    return old;
}

#define __float_as_uint emulated_bits<unsigned, float>
#define __uint_as_float emulated_bits<float, unsigned>
#define __double_as_longlong emulated_bits<long long, double>
#define __longlong_as_double emulated_bits<double, long long>
static inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }

extern "C" {
float fmaf(float, float, float), floorf(float), ceilf(float), rintf(float), fabsf(float);
double fma(double, double, double), floor(double), ceil(double), rint(double), fabs(double), sqrt(double);
#ifndef EMULATED_ROUGH_SQRT
float sqrtf(float);
#endif
}
#ifdef EMULATED_ROUGH_SQRT
static inline float sqrtf(float x) { return x * (1 / float(sqrt(x))); }
#endif

// `Entry` of image.rs.
extern char __start_shared[] __attribute__((weak, visibility("hidden")));
extern char __stop_shared[] __attribute__((weak, visibility("hidden")));
struct EmulatedEntry {
    void (*call)(void* const* parameters);
    // The size of each parameter, and then 0.
    const size_t* sizes;
    size_t launch_bounds;
    EmulatedPlace* place;
    char* shared[2];
};

template <class... Parameters> struct EmulatedKernel {
    static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};

    template <void (*kernel)(Parameters...)> static void call(void* const* next) {
        // Unlike a call's arguments, a braced list is evaluated from left to right.
        struct Ordered { Ordered(const Parameters&... values) { kernel(values...); } };
        Ordered{*static_cast<Parameters*>(*next++)...};
    }
};
template <class... Parameters> EmulatedKernel<Parameters...> emulated_kernel(void (*)(Parameters...));

#define EMULATED_ENTRY(name, bounds) \
    extern "C" const EmulatedEntry emulated_entry_##name = { \
        decltype(emulated_kernel(name))::call<name>, decltype(emulated_kernel(name))::sizes, bounds, \
        &emulated_place, {__start_shared, __stop_shared}};
#line 1 "kernel"
