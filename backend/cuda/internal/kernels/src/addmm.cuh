// The kernel that brings a product's C into its result.
#pragma once
#include "common.cuh"

struct AddCArgs {
  void *out;
  const void *c;
  const float *sums; // the packed product, or null if that is added afterwards
  i64 count, rows, columns;
  i64 out_strides[2], c_strides[3]; // between matrices, rows and columns
  i64 packets;                      // rows are whole, aligned packets in all three
  double beta;
};

template <class T> INLINE T with_c(T c, Real<T> beta, const float *sum) { return T(sum ? fused(beta, Real<T>(c), Real<T>(*sum)) : beta * Real<T>(c)); }
template <class R> INLINE Complex<R> with_c(Complex<R> c, R beta, const float *) { return {beta * c.re, beta * c.im}; }

// add_c gives each thread SIZE neighbouring columns at a time.
template <class T, int SIZE> INLINE void add_c(const AddCArgs &args) {
  constexpr int FLOATS = Packet<float>::SIZE;
  const bool summed = sizeof(T) == 2 && args.sums;
  const u64 width = args.columns / SIZE, pieces = args.count * args.rows * width;
#pragma unroll 1
  for (u64 piece = thread_number(); piece < pieces; piece += thread_count()) {
    i64 row = piece / width, column = (piece - row * width) * SIZE, matrix = args.count > 1 ? u64(row) / u64(args.rows) : 0;
    row -= matrix * args.rows;
    const T *c = static_cast<const T *>(args.c) + matrix * args.c_strides[0] + row * args.c_strides[1] + column * args.c_strides[2];
    T *out = static_cast<T *>(args.out) + matrix * args.out_strides[0] + row * args.out_strides[1] + column;
    if constexpr (SIZE == 1) {
      *out = with_c(*c, Real<T>(args.beta), summed ? args.sums + piece : nullptr);
    } else {
      Packet<T> packet = load_packet(c);
      Packet<float> sums[2] = {};
      if (summed) sums[0] = load_packet(args.sums + piece * SIZE), sums[1] = load_packet(args.sums + piece * SIZE + FLOATS);
#pragma unroll
      for (int i = 0; i < SIZE; i++) {
        float sum = sums[i / FLOATS].at[i % FLOATS];
        packet.at[i] = summed ? with_c(packet.at[i], Real<T>(args.beta), &sum) : with_c(packet.at[i], Real<T>(args.beta), nullptr);
      }
      store_packet(out, packet);
    }
  }
}

// out = beta * c + sums, rounded once. Only the 16-bit types are given sums.
template <class T> INLINE void addc_kernel(const AddCArgs &args) {
  if (args.packets) add_c<T, Packet<T>::SIZE>(args);
  else add_c<T, 1>(args);
}
