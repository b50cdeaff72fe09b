// Softmax of rows that fit the registers of a block, in one pass over memory.
#pragma once
#include "common.cuh"

struct SoftmaxArgs {
  void *out;
  const void *x;
  i64 rows, length;
  i64 group_bits; // each row has 2^group_bits threads
  i64 packed;     // every row of x and of out is whole, aligned packets
};

// ROW_BYTES is how much of a row each thread holds, once it is widened.
constexpr int ROW_BYTES = 128;

// across_group combines a value from each of 2^bits neighbouring threads, and gives them all the result.
template <class R, class F> INLINE R across_group(R x, int bits, R *warps, F combine) {
#pragma unroll 1
  for (int d = 1; d < least(1 << bits, WARP); d *= 2) x = combine(x, __shfl_xor_sync(WHOLE_WARP, x, d));
  if (1 << bits <= WARP) return x;
  if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = x;
  __syncthreads();
  warps += (threadIdx.x >> bits << bits) / WARP;
  x = warps[0];
#pragma unroll 1
  for (int w = 1; w < (1 << bits) / WARP; w++) x = combine(x, warps[w]);
  return x;
}

// The bound on a softmax leaves room for expf's 2 ULP.
INLINE float quick_exp(float x) { return expf(x); }
OUTLINED double quick_exp(double x) { return exp(x); }

// softmax_kernel needs a group of threads for each row. Which thread takes an
// element does not depend on alignment, so neither do the bits.
template <class T> INLINE void softmax_kernel(const SoftmaxArgs &args) {
  using R = Real<T>;
  constexpr int SIZE = Packet<T>::SIZE, PACKETS = ROW_BYTES / sizeof(R) / SIZE;
  __shared__ R greatests[BLOCK / WARP], sums[BLOCK / WARP];
  const int bits = args.group_bits, step = SIZE << bits, first = (threadIdx.x & ((1 << bits) - 1)) * SIZE;
  const i64 row = thread_number() >> bits;
  const int left = row < args.rows ? args.length - first : 0; // spare threads only join the shuffles
  const i64 start = left > 0 ? row * args.length + first : 0;
  const T *x = static_cast<const T *>(args.x) + start, lowest = T(R(bits_as<float>(0xff800000u)));

  Packet<T> packets[PACKETS];
#pragma unroll
  for (int p = 0; p < PACKETS; p++) {
    if (p * step >= left) break;
    if (args.packed) {
      packets[p] = load_packet(x + p * step);
    } else {
#pragma unroll
      for (int i = 0; i < SIZE; i++) packets[p].at[i] = p * step + i < left ? x[p * step + i] : lowest;
    }
  }
  R values[PACKETS][SIZE], greatest = lowest, sum = 0;
  auto each = [&](auto f) {
#pragma unroll
    for (int p = 0; p < PACKETS; p++) {
      if (p * step >= left) break;
#pragma unroll
      for (int i = 0; i < SIZE; i++) f(p, i, values[p][i]);
    }
  };
  // fmax passes over NaN, which then spoils the sum.
  each([&](int p, int i, R &value) { greatest = fmax(greatest, value = packets[p].at[i]); });
  greatest = across_group(greatest, bits, greatests, [](R a, R b) { return fmax(a, b); });
  each([&](int, int, R &value) { sum += value = quick_exp(value - greatest); });
  const R scale = 1 / across_group(sum, bits, sums, [](R a, R b) { return a + b; });

  T *out = static_cast<T *>(args.out) + start;
  each([&](int p, int i, R value) {
    packets[p].at[i] = T(value * scale);
    if (i < SIZE - 1) return;
    if (args.packed) return store_packet(out + p * step, packets[p]);
#pragma unroll
    for (i = 0; i < SIZE; i++) {
      if (p * step + i < left) out[p * step + i] = packets[p].at[i];
    }
  });
}
