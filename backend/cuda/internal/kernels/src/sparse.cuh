// Sums with sparse operands, whose rows are sorted and have no repeats.
#pragma once
#include "functions.cuh"

struct Csr {
  i64 *offsets, *columns;
  void *elements;
};

// The sum of two sparse matrices is one long merge of "items": in each row the
// entries of both by column, A's first on a tie, and then the row's end. Every
// thread takes RUN items, so neither long rows nor empty ones unbalance it.
constexpr int RUN = 8;

struct SparseArgs {
  Csr a, b, out;
  i64 rows;
  i64 tiles;   // of BLOCK * RUN items, for each block
  i64 *totals; // the entries that each block keeps
  i64 write;   // 0 in the first launch, which fills totals; 1 in the second
  i64 subtract, size;
};

// plus is one element of a sum or a difference.
template <class T> INLINE T plus(T a, T b, bool subtract) {
  if constexpr (sizeof(T) == 2) return T(plus<float>(a, b, subtract));
  else return subtract ? Subtract(a, b) : Add(a, b);
}

// last_where returns the greatest n in [low, high] that passes, given that low
// does and that none passes after one fails.
template <class F> INLINE i64 last_where(i64 low, i64 high, F passes) {
  while (low < high) {
    i64 middle = high - (high - low) / 2;
    if (passes(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

struct Cursor {
  i64 row, i, j; // the next entries of A and B
};

INLINE Cursor seek(const SparseArgs &args, i64 item) {
  const Csr &a = args.a, &b = args.b;
  i64 row = last_where(0, args.rows, [&](i64 r) { return r + a.offsets[r] + b.offsets[r] <= item; });
  if (row == args.rows) return {row, 0, 0};
  i64 entries = item - row; // i + j
  i64 low = a.offsets[row], high = least(a.offsets[row + 1], entries - b.offsets[row]);
  if (entries - low > b.offsets[row + 1]) low = entries - b.offsets[row + 1];
  i64 i = last_where(low, high, [&](i64 n) { return a.columns[n - 1] <= b.columns[entries - n]; });
  return {row, i, entries - i};
}

// merge_run takes RUN items and returns at plus the entries kept. With WRITE it
// stores them from at onwards.
template <class T, bool WRITE> INLINE i64 merge_run(const SparseArgs &args, Cursor c, i64 at) {
  const Csr &a = args.a, &b = args.b;
#pragma unroll 1
  for (int n = 0; n < RUN && c.row < args.rows; n++) {
    constexpr i64 END = ~0ull >> 1;
    i64 left = c.i < a.offsets[c.row + 1] ? a.columns[c.i] : END;
    i64 right = c.j < b.offsets[c.row + 1] ? b.columns[c.j] : END;
    i64 column = least(left, right);
    if (column == END) {
      c.row++;
      if (WRITE) args.out.offsets[c.row] = at;
      continue;
    }
    T x = {}, y = {};
    if (right == column) y = Array<T>(b.elements, args.size)[c.j];
    if (left == column) {
      x = Array<T>(a.elements, args.size)[c.i++];
    } else {
      c.j++;
      if (c.i > a.offsets[c.row] && a.columns[c.i - 1] == column) continue; // summed with A's entry
    }
    T sum = plus(x, y, args.subtract);
    if constexpr (SAME<T, Integer>) sum &= ~0ull >> (64 - 8 * args.size);
    if (is_zero(sum)) continue;
    if (WRITE) args.out.columns[at] = column, Array<T>(args.out.elements, args.size).set(at, sum);
    at++;
  }
  return at;
}

// warp_sums adds up the numbers of a warp's threads, as far as this one's.
INLINE i64 warp_sums(i64 x) {
  for (u32 d = 1; d < WARP; d *= 2) {
    i64 earlier = __shfl_up_sync(WHOLE_WARP, x, d);
    if (threadIdx.x % WARP >= d) x += earlier;
  }
  return x;
}

struct Sums {
  i64 before, total; // over the block's earlier threads, and over all of them
};

OUTLINED Sums block_sums(i64 mine) {
  __shared__ i64 warps[BLOCK / WARP];
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  i64 through = warp_sums(mine);
  if (lane == WARP - 1) warps[warp] = through;
  __syncthreads();
  Sums sums = {through - mine, 0};
  for (int w = 0; w < BLOCK / WARP; w++) {
    if (w < warp) sums.before += warps[w];
    sums.total += warps[w];
  }
  __syncthreads();
  return sums;
}

// Unlike other kernels, this needs enough blocks for every item.
template <class T> INLINE void sparse_kernel(const SparseArgs &args) {
  i64 at = 0;
  if (args.write) {
#pragma unroll 1
    for (u32 b = threadIdx.x; b < blockIdx.x; b += BLOCK) at += args.totals[b];
    at = block_sums(at).total;
    if (thread_number() == 0) args.out.offsets[0] = 0;
  }
#pragma unroll 1
  for (i64 tile = 0; tile < args.tiles; tile++) {
    Cursor c = seek(args, ((blockIdx.x * args.tiles + tile) * BLOCK + threadIdx.x) * RUN);
    Sums kept = block_sums(merge_run<T, false>(args, c, 0));
    if (args.write) merge_run<T, true>(args, c, at + kept.before);
    at += kept.total;
  }
  if (!args.write && threadIdx.x == 0) args.totals[blockIdx.x] = at;
}

struct ScatterArgs {
  void *out;
  Csr sparse;
  const void *dense;
  i64 rows, columns, row_stride, column_stride;
  i64 sparse_first, subtract, size;
};

// scatter_kernel overwrites the elements of a dense sum where the sparse operand has entries.
template <class T> INLINE void scatter_kernel(const ScatterArgs &args) {
  const i64 *offsets = args.sparse.offsets, entries = offsets[args.rows];
#pragma unroll 1
  for (i64 i = thread_number(); i < entries; i += thread_count()) {
    i64 row = last_where(0, args.rows - 1, [&](i64 r) { return offsets[r] <= i; }), column = args.sparse.columns[i];
    T s = Array<T>(args.sparse.elements, args.size)[i];
    T d = Array<T>(args.dense, args.size)[row * args.row_stride + column * args.column_stride];
    T sum = plus(args.sparse_first ? s : d, args.sparse_first ? d : s, args.subtract);
    Array<T>(args.out, args.size).set(row * args.columns + column, sum);
  }
}
