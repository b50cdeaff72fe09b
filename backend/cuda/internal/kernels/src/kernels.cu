// The entry points: NAME_TYPE runs NAME_kernel for one element type.
#include "columns.cuh"
#include "map.cuh"
#include "select.cuh"
#include "sparse.cuh"

// The test driver has its own ENTRY.
#ifndef ENTRY
#define ENTRY(name, Args, body) \
  extern "C" __global__ void name(const __grid_constant__ Args args) { body(args); }
#endif

#define FLOATS(name, Args)                           \
  ENTRY(name##_float16, Args, name##_kernel<F16>)    \
  ENTRY(name##_bfloat16, Args, name##_kernel<BF16>)  \
  ENTRY(name##_float32, Args, name##_kernel<float>)  \
  ENTRY(name##_float64, Args, name##_kernel<double>)

#define NUMBERS(name, Args)                         \
  FLOATS(name, Args)                                \
  ENTRY(name##_complex64, Args, name##_kernel<C64>) \
  ENTRY(name##_complex128, Args, name##_kernel<C128>)

NUMBERS(add, MapArgs)
NUMBERS(flatadd, MapArgs)
NUMBERS(exp, MapArgs)
NUMBERS(flatexp, MapArgs)
FLOATS(scale, MapArgs)
NUMBERS(sparse, SparseArgs)
NUMBERS(scatter, ScatterArgs)
FLOATS(pick, SelectArgs)
FLOATS(columns, SelectArgs)
FLOATS(top, SelectArgs)
FLOATS(merge, MergeArgs)
