//! The printer for CUDA, HIP and OpenCL C, which differ mostly in their preludes.

use std::cell::Cell;

use halogrid_core::Type;

use super::printer::{Printer, to_camel_case};
use crate::gpu::ir::*;
use crate::gpu::target::{Dialect, KERNEL_NAME};

const COMMON: &str = "typedef int i32;
typedef unsigned int u32;
typedef float f32;
#undef min
#undef max
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define computeAddress(low, high, pitch, x, y) (((address)(high) << 32 | (low)) + (address)(y) * (pitch) + (x))
";

const CPP: &str = r#"#define HELPER static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define threadIndex threadIdx.x
#define groupIndex blockIdx.x
#define sharedBarrier() __syncthreads()
#define globalBarrier() __syncthreads()
#define countLeadingZeros(value) ((u32)__clz((i32)(value)))
#define f32FromWords __uint_as_float
#define f32Word0 __float_as_uint
typedef long long address;
struct alignas(8) u32x2 { u32 x, y; };
struct alignas(16) u32x4 { u32 x, y, z, w; };
#define u32x2FromWords(x, y) (u32x2{x, y})
#define u32x4FromWords(x, y, z, w) (u32x4{x, y, z, w})
#ifdef __CUDA_ARCH__
HELPER f32 f32FromHalfBits(u32 bits) { f32 value; asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)bits)); return value; }
HELPER u32 f32ToHalfBits(f32 value) { unsigned short bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); return bits; }
#else
union half_bits { unsigned short bits; _Float16 value; };
HELPER f32 f32FromHalfBits(u32 bits) { half_bits both; both.bits = bits; return both.value; }
HELPER u32 f32ToHalfBits(f32 value) { half_bits both; both.value = value; return both.bits; }
#endif
"#;

/// With a minimum of one resident group, the assembler never spills to raise occupancy.
const CUDA: &str = r#"#define KERNEL(threads, min_groups) extern "C" __global__ void __launch_bounds__(threads, min_groups)
#define shuffle(value, lane) __shfl_sync(0xffffffffu, value, lane)
#define COLD static __device__ __noinline__
#define unlikely(condition) __builtin_expect(condition, 0)
#ifdef __CUDA_ARCH__
HELPER f32 approximateReciprocal(f32 b) { f32 r; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(b)); return r; }
HELPER f32 approximateRsqrt(f32 a) { f32 r; asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
#else
HELPER f32 flushSubnormal(f32 a) { return fabsf(a) < 0x1p-126f ? a * 0 : a; }
HELPER f32 approximateReciprocal(f32 b) { return flushSubnormal(1 / flushSubnormal(b)); }
HELPER f32 approximateRsqrt(f32 a) { return 1 / sqrt((double)flushSubnormal(a)); }
#endif
"#;

const HIP: &str = r#"#define KERNEL(threads, min_groups) extern "C" __global__ void __launch_bounds__(threads)
#define shuffle(value, lane) __shfl(value, lane)
#define COLD static __device__ __attribute__((noinline))
"#;

const CPP_F64: &str = "typedef double f64;
#define f64FromWords(low, high) __longlong_as_double((address)((unsigned long long)(high) << 32 | (low)))
#define f64Word0(value) ((u32)__double_as_longlong(value))
#define f64Word1(value) ((u32)(__double_as_longlong(value) >> 32))
";

const OPENCL: &str = "#pragma OPENCL FP_CONTRACT OFF
#define HELPER static inline
#define COLD static __attribute__((noinline))
#define KERNEL(threads, min_groups) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define GLOBAL __global
#define SHARED __local
#define threadIndex get_local_id(0)
#define groupIndex get_group_id(0)
#define __restrict__ restrict
#define sharedBarrier() barrier(CLK_LOCAL_MEM_FENCE)
#define globalBarrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define atomicAdd atomic_add
#define atomicMax atomic_max
#define countLeadingZeros clz
#define f32FromWords as_float
#define f32Word0 as_uint
typedef long address;
typedef uint2 u32x2;
typedef uint4 u32x4;
#define u32x2FromWords(x, y) ((u32x2)(x, y))
#define u32x4FromWords(x, y, z, w) ((u32x4)(x, y, z, w))
HELPER f32 f32FromHalfBits(u32 bits) { ushort narrow = bits; return vload_half(0, (const half*)&narrow); }
HELPER u32 f32ToHalfBits(f32 value) { ushort narrow; vstore_half_rte(value, 0, (half*)&narrow); return narrow; }
";

const OPENCL_F64: &str = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define f64FromWords(low, high) as_double(upsample((u32)(high), (u32)(low)))
#define f64Word0(value) ((u32)as_ulong(value))
#define f64Word1(value) ((u32)(as_ulong(value) >> 32))
";

struct CPrinter {
    is_opencl: bool,
    lanes: u32,
    uses_f64: Cell<bool>,
}

pub fn print_module(module: &Module, dialect: Dialect) -> String {
    let (mut types, mut parameters, mut locals) = (String::new(), Vec::new(), String::new());
    for Array { name, space, .. } in module.arrays.iter().map(|array| &**array) {
        match *space {
            AddressSpace::Input => parameters.push(format!("GLOBAL const u32* __restrict__ {name}")),
            AddressSpace::Output => parameters.push(format!("GLOBAL u32* __restrict__ {name}")),
            AddressSpace::Coherent => parameters.push(format!("GLOBAL u32* {name}")),
            AddressSpace::Arguments(length) => {
                types = format!("typedef struct {{ u32 words[{length}]; }} KernelArguments;\n");
                parameters.push(format!("const KernelArguments {name}"));
            }
            AddressSpace::Shared(length) => locals += &format!("\n  SHARED u32 {name}[{length}];"),
            AddressSpace::Private(length) => locals += &format!("\n  u32 {name}[{length}];"),
        }
    }
    let (threads, min_groups) = (module.threads, u8::from(module.prefers_registers));
    let signature = format!("KERNEL({threads}, {min_groups}) {KERNEL_NAME}({})", parameters.join(", "));
    let (is_opencl, lanes) = (dialect == Dialect::OpenCl, module.subgroup_size.unwrap_or(1));
    let printer = CPrinter { is_opencl, lanes, uses_f64: false.into() };
    let functions = printer.print_functions(module, &signature, &locals);
    let [family, vendor, f64_prelude] = match dialect {
        Dialect::Cuda => [CPP, CUDA, CPP_F64],
        Dialect::Hip => [CPP, HIP, CPP_F64],
        _ => [OPENCL, "", OPENCL_F64],
    };
    let f64_prelude = if printer.uses_f64.get() { f64_prelude } else { "" };
    [COMMON, family, vendor, f64_prelude, &types, &functions].concat()
}

impl Printer for CPrinter {
    const KEYWORDS: [&str; 2] = ["const ", ""];

    fn f64_flag(&self) -> &Cell<bool> {
        &self.uses_f64
    }

    fn print_declarator(&self, variable: &Expr) -> String {
        let pointer = if let ValueType::Pointer(_) = variable.ty { "*" } else { "" };
        format!("{}{pointer} {}", variable.ty, self.print(variable))
    }

    fn print_signature(&self, function: &Function, parameters: String) -> String {
        let qualifier = if function.is_cold { "COLD" } else { "HELPER" };
        format!("{qualifier} {} {}({parameters})", function.result, function.name)
    }

    fn print_special(&self, expr: &Expr) -> Option<String> {
        use Intrinsic::{Abs, Ceil, Floor, Fma, Round, Sqrt};
        Some(match &*expr.node {
            Node::Builtin(Builtin::LaneIndex) => format!("(threadIndex % {})", self.lanes),
            // The shuffle proves to the compiler that a subgroup never diverges, which spares every later one a test.
            Node::Builtin(Builtin::SubgroupIndex) => format!("shuffle(threadIndex / {}, 0)", self.lanes),
            Node::Element(array, _, index) if let AddressSpace::Arguments(_) = array.space => {
                format!("{}.words[{}]", array.name, self.print(index))
            }
            Node::Element(array, bytes @ (1 | 2 | 8 | 16), index) => {
                let ty = ["unsigned char", "unsigned short", "u32", "u32x2", "u32x4"][bytes.ilog2() as usize];
                let constness = if let AddressSpace::Input = array.space { "const " } else { "" };
                format!("((GLOBAL {constness}{ty}*){})[{}]", array.name, self.print(index))
            }
            Node::Intrinsic(function @ (Abs | Sqrt | Floor | Ceil | Round | Fma), arguments) => {
                let name = match function {
                    Abs => "fabs".into(),
                    Round => "rint".into(),
                    _ => to_camel_case(function),
                };
                let suffix = if !self.is_opencl && expr.scalar_type() == Type::F32 { "f" } else { "" };
                self.print_call(&(name + suffix), arguments)
            }
            _ => return None,
        })
    }

    fn print_special_statement(&self, statement: &Statement) -> Option<String> {
        let Statement::LoopHint(hint) = statement else { return None };
        let options = match hint {
            LoopHint::NoUnroll => return Some("#pragma unroll 1".into()),
            LoopHint::Scalar => "vectorize_width(1)".into(),
            LoopHint::Vectorize(width) => format!("vectorize(assume_safety) vectorize_width({width})"),
        };
        self.is_opencl.then(|| format!("#pragma clang loop {options} interleave_count(1) unroll(disable)"))
    }
}
