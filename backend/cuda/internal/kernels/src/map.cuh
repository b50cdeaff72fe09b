// Kernels that compute a row-major result element by element.
#pragma once
#include "common.cuh"
#include "exp.cuh"

struct MapArgs {
  void *out; // aligned to 16 bytes
  const void *in[2];
  i64 count;
  i64 packets;   // how many leading packets of out each lie within one innermost loop
  i64 banded;    // an operand runs across the innermost loop, as a column-major one does
  double re, im; // the factor; for add, the sign of the second operand
  Walk walk;
};

template <class T> INLINE Packet<T> gather(const T *from, i64 stride) {
  if (stride == 1 && u64(from) % 16 == 0) return load_packet(from);
  Packet<T> packet;
#pragma unroll
  for (int i = 0; i < Packet<T>::SIZE; i++) packet.at[i] = from[i * stride];
  return packet;
}

// BAND rows of a 16-bit type fill a sector of memory.
constexpr int BAND = 16;

// place says which of count pieces, in rows of width, is the n-th to be computed.
// Going down the columns of each band of rows, a warp uses whole sectors of
// operands in either order.
INLINE i64 place(const MapArgs &args, u64 n, u64 width, u64 count) {
  if (!args.banded) return n;
  u64 within = n % (BAND * width), start = n - within;
  return start + BAND * width > count ? n : start + within % BAND * width + within / BAND;
}

// map sets out[i] = f(a, b), where b is a again if there is one operand.
template <class T, int OPERANDS, class F> INLINE void map(const MapArgs &args, F f) {
  constexpr int SIZE = Packet<T>::SIZE, LAST = OPERANDS - 1;
  constexpr int DEPTH = 2 / OPERANDS; // keeps two loads in flight in each thread
  T *out = static_cast<T *>(args.out);
  const u64 width = args.walk.loops[0].size;
  auto in = [&](int operand, const Offsets &at) { return static_cast<const T *>(args.in[operand]) + at.of[operand]; };

#pragma unroll 1
  for (i64 first = i64(blockIdx.x) * BLOCK * DEPTH + threadIdx.x; first < args.packets; first += thread_count() * DEPTH) {
    Packet<T> x[DEPTH][OPERANDS];
    i64 to[DEPTH];
#pragma unroll
    for (int d = 0; d < DEPTH; d++) {
      to[d] = place(args, least(first + d * BLOCK, args.packets - 1), width / SIZE, args.packets) * SIZE;
      Offsets at = locate(args.walk, to[d]);
#pragma unroll
      for (int o = 0; o < OPERANDS; o++) x[d][o] = gather(in(o, at), args.walk.loops[0].stride[o]);
    }
#pragma unroll
    for (int d = 0; d < DEPTH; d++) {
      if (first + d * BLOCK >= args.packets) break;
      Packet<T> y;
#pragma unroll
      for (int i = 0; i < SIZE; i++) y.at[i] = f(x[d][0].at[i], x[d][LAST].at[i]);
      store_packet(out + to[d], y);
    }
  }
#pragma unroll 1
  for (i64 i = args.packets * SIZE + thread_number(); i < args.count; i += thread_count()) {
    i64 to = place(args, i, width, args.count);
    Offsets at = locate(args.walk, to);
    out[to] = f(*in(0, at), *in(LAST, at));
  }
}

template <class T> INLINE void add_kernel(const MapArgs &args) {
  Real<T> sign = args.re;
  map<T, 2>(args, [=](T a, T b) { return plus(a, b, sign); });
}

template <class T> INLINE void scale_kernel(const MapArgs &args) {
  Real<T> factor = args.re;
  map<T, 1>(args, [=](T x, T) { return T(factor * Real<T>(x)); });
}

template <class T> INLINE void exp_kernel(const MapArgs &args) {
  Real<T> re = args.re, im = args.im;
  map<T, 1>(args, [=](T x, T) { return scaled_exp(x, re, im); });
}
