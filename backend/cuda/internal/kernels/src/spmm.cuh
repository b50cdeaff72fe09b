// The product of a CSR matrix and a dense one, which also serves IndexAdd.
//
// Entries are the items of level 0. An item of each further level is the sum of
// FAN aligned items of the one below, and is computed if they lie in one row. So
// a row of any length takes under 2 FAN items from each level, in a fixed order.
#pragma once
#include "sparse.cuh"

constexpr int FAN_BITS = 8, MAX_LEVELS = 7;

struct SpmmArgs {
  Csr a; // with no elements, every entry is 1
  const void *b, *c;
  void *out;
  i64 rows, width;                     // of the result
  i64 b_stride, c_stride, out_stride;  // from row to row
  double alpha, beta;                  // c is null if beta is 0
  i64 size;                            // of an element
  i64 group_bits;                      // each sum has 2^group_bits threads, at most a warp
  i64 level, items;                    // that this launch computes; if level is 0, it computes the result
  i64 levels;                          // the highest
  void *sums[MAX_LEVELS];              // each level's items, by rows of width
  Walk walk, c_walk;                   // along a row: in b and in out, and in c
};

// Wide<T> is the type in which Ts are added up.
template <class T> struct WideOf { using type = T; };
template <> struct WideOf<F16> { using type = float; };
template <> struct WideOf<BF16> { using type = float; };
template <class T> using Wide = typename WideOf<T>::type;

template <class W> INLINE W scaled(W x, double factor) { return x * W(factor); }
INLINE Integer scaled(Integer x, double) { return x; } // which only IndexAdd has, with factors of 1
template <class R> INLINE Complex<R> scaled(Complex<R> z, double factor) { return {z.re * R(factor), z.im * R(factor)}; }

template <class W> INLINE W from_neighbour(W x, u32 distance) { return __shfl_xor_sync(WHOLE_WARP, x, distance); }
template <class R> INLINE Complex<R> from_neighbour(Complex<R> z, u32 distance) {
  return {from_neighbour(z.re, distance), from_neighbour(z.im, distance)};
}

template <class T> struct RowSum {
  using W = Wide<T>;
  const SpmmArgs &args;
  i64 column, in_b; // of the result, and where that column of b starts
  u32 member, group;
  W sum = scaled(W{}, -1); // -0, which changes nothing that is added to it

  INLINE W entry(i64 i) const {
    W x = Array<T>(args.b, args.size)[in_b + args.a.columns[i] * args.b_stride];
    return args.a.elements ? Multiply(W(Array<T>(args.a.elements, args.size)[i]), x) : x;
  }

  // add takes this thread's share of some items of one level.
  INLINE void add(int level, i64 begin, i64 end) {
    if (level == 0) {
#pragma unroll 4
      for (i64 i = begin + member; i < end; i += group) sum = Add(sum, entry(i));
    } else {
#pragma unroll 4
      for (i64 i = begin + member; i < end; i += group) sum = Add(sum, static_cast<const W *>(args.sums[level])[i * args.width + column]);
    }
  }

  // climb takes the items at the ends of a range from one level, and the rest from those above, up to top.
  INLINE void climb(int level, int top, i64 begin, i64 end) {
#pragma unroll 1
    for (bool at_end = false; begin < end; level += at_end, at_end = !at_end) {
      i64 inner_begin = ((begin - 1) >> FAN_BITS) + 1, inner_end = end >> FAN_BITS;
      bool last = level == top || inner_begin >= inner_end;
      add(level, at_end ? inner_end << FAN_BITS : begin, last || at_end ? end : inner_begin << FAN_BITS);
      if (last) return;
      if (at_end) begin = inner_begin, end = inner_end;
    }
  }
};

// spmm_kernel gives a group of threads to each element of the result, or of a level.
template <class T> INLINE void spmm_kernel(const SpmmArgs &args) {
  using W = Wide<T>;
  const int bits = args.group_bits, level = args.level;
  const u32 group = 1u << bits, lane = threadIdx.x % WARP, member = lane & (group - 1);
  const i64 tasks = args.items * args.width, *offsets = args.a.offsets;
#pragma unroll 1
  for (i64 first = (thread_number() - lane) >> bits; first < tasks; first += thread_count() >> bits) {
    i64 task = first + (lane >> bits), item = args.width == 1 ? task : u64(task) / u64(args.width), column = task - item * args.width;
    i64 begin = 0, end = 0;
    if (task < tasks && level == 0) {
      begin = offsets[item], end = offsets[item + 1];
    } else if (task < tasks) {
      i64 entry = item << FAN_BITS * level, row = last_where(0, args.rows - 1, [&](i64 r) { return offsets[r] <= entry; });
      if ((item + 1) << FAN_BITS * level <= offsets[row + 1]) begin = item << FAN_BITS, end = (item + 1) << FAN_BITS;
    }
    Offsets at = locate(args.walk, column);
    RowSum<T> row = {args, column, at.of[0], member, group};
    row.climb(level ? level - 1 : 0, level ? level - 1 : args.levels, begin, end);
    W sum = row.sum;
#pragma unroll 1
    for (u32 d = group / 2; d > 0; d /= 2) sum = Add(sum, from_neighbour(sum, d));
    if (task >= tasks || member > 0) continue;
    if (level == 0) {
      W c = args.c ? scaled(W(Array<T>(args.c, args.size)[item * args.c_stride + locate(args.c_walk, column).of[0]]), args.beta) : W{};
      Array<T>(args.out, args.size).set(item * args.out_stride + at.of[1], T(Add(scaled(sum, args.alpha), c)));
    } else if (begin < end) {
      static_cast<W *>(args.sums[level])[task] = sum;
    }
  }
}
