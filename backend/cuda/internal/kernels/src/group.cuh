// Grouping positions by their index, which transposes a sparse matrix.
//
// An item is an index above a position, in 64 bits. A radix sort orders the items
// by index, a digit at a time. It is stable, so a group's positions keep their order.
#pragma once
#include "indices.cuh"
#include "sparse.cuh"

constexpr int DIGITS = 256;
static_assert(DIGITS == BLOCK);

struct GroupArgs {
  Indices indices;
  Csr from; // if it has offsets, the matrix whose columns are the indices
  i64 from_rows;
  Csr to;   // a row for each index, and the columns are rows of from, or else locate(walk, position)
  Piece element;
  u64 *items;
  i64 position_bits;
  Walk walk;
};

// A bad index, or an entry that is not in use, sorts after all the others.
INLINE void make_items_kernel(const GroupArgs &args) {
  const i64 used = args.from.offsets ? args.from.offsets[args.from_rows] : args.indices.count;
#pragma unroll 1
  for (i64 i = thread_number(); i < args.indices.count; i += thread_count()) {
    i64 index = i < used ? args.indices[i] : -1;
    args.items[i] = u64(args.indices.is_bad(index) ? args.indices.length : index) << args.position_bits | i;
  }
}

INLINE void make_groups_kernel(const GroupArgs &args) {
  const i64 count = args.indices.count, length = args.indices.length;
  auto index_at = [&](i64 i) { return i64(args.items[i] >> args.position_bits); };
#pragma unroll 1
  for (i64 row = thread_number(); row <= length; row += thread_count()) {
    args.to.offsets[row] = last_where(0, count, [&](i64 n) { return index_at(n - 1) < row; });
  }
#pragma unroll 1
  for (i64 i = thread_number(); i < count && index_at(i) < length; i += thread_count()) {
    i64 position = args.items[i] & ((1ull << args.position_bits) - 1), size = args.element.size;
    if (args.from.offsets) {
      args.to.columns[i] = last_where(0, args.from_rows - 1, [&](i64 r) { return args.from.offsets[r] <= position; });
      args.element.copy((u8 *)args.to.elements + i * size, (const u8 *)args.from.elements + position * size);
    } else {
      args.to.columns[i] = locate(args.walk, position).of[0];
    }
  }
}

struct DigitArgs {
  const u64 *in;
  u64 *out;  // null in the launch that counts
  i64 count; // of items
  i64 shift; // of the digit
  i64 warps, span;
  i64 *tallies; // for each digit and warp: its items, and then those of earlier warps
  i64 *totals;  // for each digit; with one warp, these are the tallies
};

// place_digits_kernel needs a warp for each span of items. It counts their
// digits, or, once the counts have been added up, moves them to their places.
INLINE void place_digits_kernel(const DigitArgs &args) {
  __shared__ i64 starts[DIGITS], places[BLOCK / WARP][DIGITS];
  if (args.out) starts[threadIdx.x] = block_sums(args.totals[threadIdx.x]).before;
  __syncthreads();
  const i64 warp = thread_number() / WARP;
  if (warp >= args.warps) return;
  const u32 lane = threadIdx.x % WARP;
  i64 *next = places[threadIdx.x / WARP];
  for (int digit = lane; digit < DIGITS; digit += WARP) {
    next[digit] = !args.out ? 0 : starts[digit] + (warp > 0 ? args.tallies[digit * args.warps + warp] : 0);
  }
  __syncwarp();
  const i64 end = least((warp + 1) * args.span, args.count);
#pragma unroll 1
  for (i64 first = warp * args.span; first < end; first += WARP) {
    bool exists = first + lane < end;
    u64 item = exists ? args.in[first + lane] : 0;
    u32 digit = exists ? item >> args.shift & (DIGITS - 1) : DIGITS;
    u32 equals = __match_any_sync(WHOLE_WARP, digit), before = __popc(equals & ((1u << lane) - 1));
    if (exists && args.out) args.out[next[digit] + before] = item;
    __syncwarp();
    if (exists && before == 0) next[digit] += __popc(equals);
    __syncwarp();
  }
  for (int digit = lane; digit < DIGITS && !args.out; digit += WARP) args.tallies[digit * args.warps + warp] = next[digit];
}

// add_tallies_kernel needs a warp for each digit. A thread takes a run of its tallies.
INLINE void add_tallies_kernel(const DigitArgs &args) {
  const i64 digit = thread_number() / WARP, run = (args.warps + WARP - 1) / WARP, first = threadIdx.x % WARP * run;
  const i64 end = least(first + run, args.warps);
  i64 *tallies = args.tallies + digit * args.warps, mine = 0;
  for (i64 warp = first; warp < end; warp++) mine += tallies[warp];
  i64 through = warp_sums(mine);
  if (threadIdx.x % WARP == WARP - 1) args.totals[digit] = through;
  for (i64 warp = end - 1; warp >= first; warp--) tallies[warp] = through -= tallies[warp];
}
