// Compiles the kernels as plain C++. Each thread of a block is a fiber, and
// blocks run one after another.
#undef _FORTIFY_SOURCE // its longjmp refuses to change stacks
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "testdriver.h"

namespace {

struct {
  unsigned x;
} threadIdx, blockIdx, gridDim;

enum class State { SHUFFLE, BALLOT, BARRIER, DONE };

struct Fiber {
  jmp_buf resume;
  State state;
  int round; // which half of posted its next exchange uses
} fibers[KERNEL_THREADS];

alignas(16) char stacks[KERNEL_THREADS][33 << 10];
uint64_t posted[2][KERNEL_THREADS];
jmp_buf scheduler;
const CUfunc_st *running;
const void *running_args;

[[gnu::noinline]] void stop_at(State state) {
  Fiber &self = fibers[threadIdx.x];
  self.state = state;
  if (!_setjmp(self.resume)) _longjmp(scheduler, 1);
}

[[gnu::noinline]] void resume(unsigned thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread].resume, 1);
}

void fiber_main() {
  for (;;) {
    stop_at(State::DONE);
    running->run(running_args);
  }
}

[[gnu::noinline]] void start_fiber(unsigned thread) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
  makecontext(&context, fiber_main, 0);
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) setcontext(&context);
}

// common_state is where some threads have all stopped.
State common_state(unsigned first, unsigned count) {
  for (unsigned t = first; t < first + count; t++) {
    if (fibers[t].state == fibers[first].state) continue;
    fprintf(stderr, "test driver: in %s, threads %u and %u stop at different places\n", running->name.c_str(), first, t);
    abort();
  }
  return fibers[first].state;
}

// run_block lets each warp get as far ahead of the others as it may.
void run_block(bool backwards) {
  for (Fiber &fiber : fibers) fiber.round = 0;
  do {
    for (unsigned w = 0; w < KERNEL_THREADS; w += 32) {
      unsigned first = backwards ? KERNEL_THREADS - 32 - w : w;
      do {
        for (unsigned t = first; t < first + 32; t++) resume(t);
      } while (common_state(first, 32) < State::BARRIER);
    }
  } while (common_state(0, KERNEL_THREADS) != State::DONE);
}

// exchange posts a value, waits for the warp, and returns what its threads posted.
template <class T> const uint64_t *exchange(State state, T value) {
  uint64_t *all = posted[fibers[threadIdx.x].round ^= 1];
  memcpy(&(all[threadIdx.x] = 0), &value, sizeof value);
  stop_at(state);
  return all + threadIdx.x / 32 * 32;
}

// The intrinsics that the kernels use, which always name the whole warp.
template <class T> T __shfl_sync(unsigned, T value, unsigned lane) {
  memcpy(&value, exchange(State::SHUFFLE, value) + lane % 32, sizeof value);
  return value;
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned bits) { return __shfl_sync(mask, value, threadIdx.x ^ bits); }
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  return __shfl_sync(mask, value, threadIdx.x % 32 < distance ? threadIdx.x : threadIdx.x - distance);
}

unsigned __ballot_sync(unsigned, bool vote) {
  const uint64_t *votes = exchange(State::BALLOT, vote);
  static unsigned tally; // a warp resumes in order, with no other warp between
  if (threadIdx.x % 32 == 0) {
    tally = 0;
    for (int lane = 0; lane < 32; lane++) tally |= unsigned(votes[lane]) << lane;
  }
  return tally;
}

bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }

unsigned __match_any_sync(unsigned, unsigned value) {
  const uint64_t *values = exchange(State::BALLOT, value);
  unsigned equals = 0;
  for (int lane = 0; lane < 32; lane++) equals |= unsigned(values[lane] == value) << lane;
  return equals;
}

void __syncwarp() { stop_at(State::SHUFFLE); }
void __syncthreads() { stop_at(State::BARRIER); }
int __ffs(unsigned x) { return __builtin_ffs(x); }
int __popc(unsigned x) { return __builtin_popcount(x); }
void atomicMax(unsigned long long *to, unsigned long long x) { *to = *to < x ? x : *to; }

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
uint4 __ldg(const uint4 *from) { return *from; }
void __stwb(uint4 *to, uint4 words) { *to = words; }

#define __device__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static
#define ENTRY(name, Args, body) \
  const auto name = kernels().insert({#name, {#name, sizeof(Args), [](const void *args) { body(*static_cast<const Args *>(args)); }}});

#include "../kernels/src/kernels.cu"

static_assert(BLOCK == KERNEL_THREADS);

} // namespace

std::map<std::string, CUfunc_st> &kernels() {
  static std::map<std::string, CUfunc_st> all;
  return all;
}

void run_grid(const CUfunc_st &kernel, unsigned blocks, const void *args) {
  static unsigned grids;
  if (grids++ == 0) {
    for (unsigned t = 0; t < KERNEL_THREADS; t++) start_fiber(t);
  }
  running = &kernel, running_args = args, gridDim.x = blocks;
  for (unsigned b = 0; b < blocks; b++) { // in changing orders, since CUDA promises none
    blockIdx.x = grids % 2 ? b : blocks - 1 - b;
    run_block((grids / 2 + b) % 2);
  }
}
