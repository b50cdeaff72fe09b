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

constexpr int LOADS = 2; // that each thread has in flight

// Walked operands lie anywhere that a Walk can describe.
struct Walked {
  static constexpr int BAND = 16; // rows of a 16-bit type that fill a sector of memory

  // place says which of count pieces, each of size elements, is the n-th to be
  // computed. Going down the columns of each band of rows, a warp uses whole
  // sectors of operands in either order.
  static INLINE i64 place(const MapArgs &args, u64 n, u64 size, u64 count) {
    if (!args.banded) return n;
    u64 width = args.walk.loops[0].size / size, within = n % (BAND * width), start = n - within;
    return start + BAND * width > count ? n : start + within % BAND * width + within / BAND;
  }
  static INLINE Offsets find(const MapArgs &args, i64 element) { return locate(args.walk, element); }

  // Giving words, and not elements, lets the next load start before this one has arrived.
  template <class T> static INLINE uint4 read(const T *from, i64 stride) {
    if (stride == 1 && u64(from) % 16 == 0) return __ldg(reinterpret_cast<const uint4 *>(from));
    Packet<T> packet;
#pragma unroll
    for (int i = 0; i < Packet<T>::SIZE; i++) packet.at[i] = from[i * stride];
    return bits_as<uint4>(packet);
  }
};

// Flat operands are aligned, and in the result's order. Their kernels need so few
// registers that more threads, and so more loads, are in flight.
struct Flat {
  static INLINE i64 place(const MapArgs &, u64 n, u64, u64) { return n; }
  static INLINE Offsets find(const MapArgs &, i64 element) { return {{element, element}}; }
  static INLINE uint4 read(const void *from, i64) { return __ldg(static_cast<const uint4 *>(from)); }
};

// map sets out[i] = f(a, b), where b is a again if there is one operand.
template <class T, class Order, int OPERANDS, class F> INLINE void map(const MapArgs &args, F f) {
  constexpr int SIZE = Packet<T>::SIZE, LAST = OPERANDS - 1;
  constexpr int DEPTH = LOADS / OPERANDS;
  T *out = static_cast<T *>(args.out);
  auto in = [&](int operand, const Offsets &at) { return static_cast<const T *>(args.in[operand]) + at.of[operand]; };

#pragma unroll 1
  for (i64 first = i64(blockIdx.x) * BLOCK * DEPTH + threadIdx.x; first < args.packets; first += thread_count() * DEPTH) {
    uint4 words[DEPTH][OPERANDS];
    i64 to[DEPTH];
#pragma unroll
    for (int d = 0; d < DEPTH; d++) {
      // Past the end, a thread repeats its first packet.
      to[d] = Order::place(args, first + d * BLOCK < args.packets ? first + d * BLOCK : first, SIZE, args.packets) * SIZE;
      Offsets at = Order::find(args, to[d]);
#pragma unroll
      for (int o = 0; o < OPERANDS; o++) words[d][o] = Order::read(in(o, at), args.walk.loops[0].stride[o]);
    }
#pragma unroll
    for (int d = 0; d < DEPTH; d++) {
      Packet<T> a = bits_as<Packet<T>>(words[d][0]), b = bits_as<Packet<T>>(words[d][LAST]), y;
#pragma unroll
      for (int i = 0; i < SIZE; i++) y.at[i] = f(a.at[i], b.at[i]);
      store_packet(out + to[d], y);
    }
  }
#pragma unroll 1
  for (i64 i = args.packets * SIZE + thread_number(); i < args.count; i += thread_count()) {
    i64 to = Order::place(args, i, 1, args.count);
    Offsets at = Order::find(args, to);
    out[to] = f(*in(0, at), *in(LAST, at));
  }
}

template <class T, class Order = Walked> INLINE void add_kernel(const MapArgs &args) {
  Real<T> sign = args.re;
  map<T, Order, 2>(args, [=](T a, T b) { return plus(a, b, sign); });
}

template <class T, class Order = Walked> INLINE void exp_kernel(const MapArgs &args) {
  Real<T> re = args.re, im = args.im;
  map<T, Order, 1>(args, [=](T x, T) { return scaled_exp(x, re, im); });
}

template <class T> INLINE void scale_kernel(const MapArgs &args) {
  Real<T> factor = args.re;
  map<T, Walked, 1>(args, [=](T x, T) { return T(factor * Real<T>(x)); });
}

template <class T> INLINE void flatadd_kernel(const MapArgs &args) { add_kernel<T, Flat>(args); }
template <class T> INLINE void flatexp_kernel(const MapArgs &args) { exp_kernel<T, Flat>(args); }
