// A libcuda.so.1 and libcublas.so.12 for tests, which run the kernels' own
// sources on the CPU. They are never shipped, and their times mean nothing.
//
// They are stricter than the real ones, and as bad as NVIDIA's documents allow, so that mistakes show:
//   - work runs only when the host waits for it, and only as far as it waits;
//   - new memory is NaN, each allocation ends at a guard page, and a write just outside it fails its free;
//   - freeing or unpinning memory fails while queued work names it;
//   - undefined behaviour, or a shuffle that part of a warp misses, ends the process;
//   - copies need pinned memory, and they and cuBLAS check their bounds;
//   - no wait may spin without a limit, and a sticky error spoils every device;
//   - cuBLAS rounds twice when it adds C, and refuses a batch with a stride of 0 or too many products;
//   - it changes the order of its sums, and multiplies complex numbers by Gauss's method unless told not to;
//   - a handle works only in its own context, and closing one that has leaks fails.
// They cannot check the PTX itself, CUDA's math library, races between blocks,
// or the real cuBLAS.
//
// Variables, read when a device is opened (the first, when the driver starts):
//   TESTGPU_DEVICES     how many there are; 1
//   TESTGPU_MEMORY      the bytes that each has; 16 GiB
//   TESTGPU_CAPABILITY  major and minor as one number; 90
//   TESTGPU_CLOCK_KHZ   the clock that is reported, from which speed is estimated; 1000000
//   TESTGPU_DOUBLE      how many times slower float64 is said to be; 2
//   TESTGPU_BUSY        if 1, polling never finds work done; read at each try
//   TESTGPU_CUBLAS      its version, as 120902 for 12.9.2, which is the default. 120804 is
//                       wrong on capability 10 if two streams have products queued
//   TESTGPU_FAIL_AT     a device gets a sticky error at its Nth kernel or product
//                       after start-up, which ends with a call of cuMemGetInfo
//   TESTGPU_FAIL_FILE   the same, at the first one once this file exists
//   TESTGPU_WRONG       this kernel does nothing; so may gemm or gemm_batch; read at each try
//   TESTGPU_NO_REGISTER if 1, host memory cannot be pinned in place; read at each try
//   TESTGPU_TRACE       a file that gets a line for each allocation, copy, launch and wait,
//                       one more for a launch that is urgent, and one more for a wait that sleeps
#pragma once
#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

struct Work {
  std::function<void()> run;
  std::vector<uintptr_t> addresses = {}; // any that it may use
  bool product = false;
};
using Ranges = std::map<uintptr_t, size_t>; // start and size

struct CUctx_st {
  int references = 0;
  Ranges memory, pinned;
  std::set<void *> handles; // of streams, events, modules and cuBLAS
  size_t capacity = 0, allocated = 0;
  long launches = -1, fail_at = 0; // launches is -1 until start-up ends
  std::string fail_file, trace;
};

struct CUstream_st {
  std::deque<Work> pending;
  long added = 0;
  int priority = 0;
  bool polled = false; // since its latest work was added
};

// A kernel, by the name of its entry point.
struct CUfunc_st {
  std::string name;
  size_t args_size;
  void (*run)(const void *args);
};

std::map<std::string, CUfunc_st> &kernels();
constexpr unsigned KERNEL_THREADS = 256;
void run_grid(const CUfunc_st &kernel, unsigned blocks, const void *args);

// One lock covers all state, and the running of all work.
extern std::mutex driver_lock;
extern thread_local CUctx_st *current;
extern CUresult sticky;
extern std::set<CUstream> streams;

long setting(const char *name, long otherwise);
bool inside(const Ranges &ranges, uintptr_t start, size_t size);
// launch adds a kernel or a product to a stream, with any fault that was asked for.
void launch(CUstream stream, const std::string &name, Work work);
