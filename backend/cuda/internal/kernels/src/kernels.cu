// The entry points: NAME_TYPE runs NAME_kernel for one element type, or for all
// the integers and bool. An interpreter is named for the widest element that it takes.
#include "addmm.cuh"
#include "columns.cuh"
#include "flat.cuh"
#include "group.cuh"
#include "interpreter.cuh"
#include "softmax.cuh"
#include "spmm.cuh"
#include "top.cuh"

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

#define REALS(name, Args) \
  FLOATS(name, Args)      \
  ENTRY(name##_integer, Args, name##_kernel<Integer>)

#define NUMBERS(name, Args)                         \
  REALS(name, Args)                                 \
  ENTRY(name##_complex64, Args, name##_kernel<C64>) \
  ENTRY(name##_complex128, Args, name##_kernel<C128>)

ENTRY(interpret_4, InterpreterArgs, interpret_kernel<4>)
ENTRY(interpret_8, InterpreterArgs, interpret_kernel<2>)
ENTRY(interpret_16, InterpreterArgs, interpret_kernel<1>)
FLOATS(flat, FlatArgs)
FLOATS(softmax, SoftmaxArgs)
ENTRY(take, TakeArgs, take_kernel)
ENTRY(find_fault, CheckArgs, find_fault_kernel)
ENTRY(record_fault, CheckArgs, record_fault_kernel)
ENTRY(make_items, GroupArgs, make_items_kernel)
ENTRY(place_digits, DigitArgs, place_digits_kernel)
ENTRY(add_tallies, DigitArgs, add_tallies_kernel)
ENTRY(make_groups, GroupArgs, make_groups_kernel)
NUMBERS(spmm, SpmmArgs)
FLOATS(addc, AddCArgs)
ENTRY(addc_complex64, AddCArgs, addc_kernel<C64>)
ENTRY(addc_complex128, AddCArgs, addc_kernel<C128>)
NUMBERS(sparse, SparseArgs)
NUMBERS(scatter, ScatterArgs)
REALS(pick, SelectArgs)
FLOATS(columns, SelectArgs)
REALS(top, SelectArgs)
REALS(merge, MergeArgs)
