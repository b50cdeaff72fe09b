// One function of floating operands that lie as the result does, or are scalars.
//
// On so little arithmetic, the interpreter has too few loads in flight to keep up
// with memory. These kernels need few registers, and give the same bits.
#pragma once
#include "functions.cuh"

struct FlatArgs {
  void *out;
  struct {
    const void *start; // the second may be null, and then alpha stands for it
    i64 scalar;
  } in[2];
  i64 packets, function;
  double alpha;
};

template <class T> INLINE uint4 flat_load(const FlatArgs &args, int operand, i64 packet) {
  const void *start = args.in[operand].start;
  if (!start) return {};
  if (!args.in[operand].scalar) return static_cast<const uint4 *>(start)[packet];
  Packet<T> repeated;
#pragma unroll
  for (T &x : repeated.at) x = *static_cast<const T *>(start);
  return bits_as<uint4>(repeated);
}

template <u32 TYPES, int OPERANDS, class R, int SIZE, class F> INLINE void flat_apply(R (&a)[SIZE], const R (&b)[SIZE], F f) {
  if constexpr (TYPES >> (sizeof(R) == 8 ? FLOAT64 : FLOAT16) & 1 && OPERANDS < 3) {
    auto at = [&](int i) {
      if constexpr (OPERANDS == 1) return f(a[i]);
      else return f(a[i], b[i]);
    };
    if constexpr (SAME<decltype(at(0)), R>) {
#pragma unroll
      for (int i = 0; i < SIZE; i++) a[i] = at(i);
    }
  }
}

// flat_kernel needs a thread for every two packets.
template <class T> INLINE void flat_kernel(const FlatArgs &args) {
  using R = Real<T>;
  constexpr int SIZE = Packet<T>::SIZE;
  i64 packet = i64(blockIdx.x) * 2 * BLOCK + threadIdx.x;
  if (packet >= args.packets) return;
  const i64 last = packet + BLOCK < args.packets ? packet + BLOCK : packet;
  // Keeping words, and not elements, lets all the loads start before any has arrived.
  uint4 x = flat_load<T>(args, 0, packet), next_x = flat_load<T>(args, 0, last);
  uint4 y = flat_load<T>(args, 1, packet), next_y = flat_load<T>(args, 1, last);
#pragma unroll 1
  for (; packet <= last; packet += BLOCK, x = next_x, y = next_y) {
    Packet<T> first = bits_as<Packet<T>>(x), second = bits_as<Packet<T>>(y);
    R a[SIZE], b[SIZE];
#pragma unroll
    for (int i = 0; i < SIZE; i++) a[i] = first.at[i], b[i] = args.in[1].start ? R(second.at[i]) : R(args.alpha);
    switch (int(args.function)) {
#define FUNCTION(Name, operands, types) \
  case Func::Name: flat_apply<types, operands>(a, b, [](auto... x) { return Name(x...); }); break;
      FUNCTIONS(FUNCTION)
#undef FUNCTION
    }
#pragma unroll
    for (int i = 0; i < SIZE; i++) first.at[i] = T(a[i]);
    store_packet(static_cast<T *>(args.out) + packet * SIZE, first);
  }
}
