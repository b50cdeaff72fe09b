// Choosing one element from each part, where neighbouring slices are neighbours
// in memory: whole packets of them, with one stride between positions and no mask.
//
// A thread reads a packet of slices at RUN_ROWS positions at a time, and remembers
// only each slice's best such run. The block joins its threads' runs, and then
// looks inside the one that won.
#pragma once
#include "select.cuh"

constexpr int RUN_ROWS = 4;

template <class T> using Bests = Best<T>[Packet<T>::SIZE];

template <class T, class F> INLINE void scan_columns(Bests<T> &best, const Part<T> &part, u32 member, u32 group, F key_of) {
  const i64 stride = part.args.reduced.loops[0].stride[0];
  const T *start = part.x().start + part.first.of[0] + part.begin * stride;
#pragma unroll 1
  for (u32 p = member * RUN_ROWS; p < part.length; p += group * RUN_ROWS) {
    Packet<T> x[RUN_ROWS];
#pragma unroll
    for (int i = 0; i < RUN_ROWS; i++) x[i] = load_packet(start + least(p + i, part.length - 1) * stride);
#pragma unroll
    for (int column = 0; column < Packet<T>::SIZE; column++) {
      T run[RUN_ROWS];
#pragma unroll
      for (int i = 0; i < RUN_ROWS; i++) run[i] = x[i].at[column];
      best[column].offer(key_of(run, p), p);
    }
  }
}

template <class T, class F> INLINE Best<T> best_in_run(const Part<T> &part, u32 first, F key_of) {
  const i64 stride = part.args.reduced.loops[0].stride[0];
  Best<T> best = {};
#pragma unroll
  for (int i = 0; i < RUN_ROWS; i++) {
    u32 position = least(first + i, part.length - 1);
    best.offer(key_of(part.x()[part.first.of[0] + (part.begin + position) * stride], position), position);
  }
  return best;
}

template <class T> INLINE void columns_kernel(const SelectArgs &args) {
  constexpr int SIZE = Packet<T>::SIZE;
  __shared__ Best<T> found[BLOCK * SIZE]; // a row for each member of a group
  const u32 group = 1u << args.group_bits, packets = BLOCK >> args.group_bits, width = packets * SIZE;
  const i64 tasks = args.slices * args.parts;
#pragma unroll 1
  for (i64 first = i64(blockIdx.x) * width; first < tasks; first += i64(gridDim.x) * width) {
    // Spare threads repeat the last packet.
    Part<T> mine(args, least(first + (threadIdx.x & (packets - 1)) * SIZE, tasks - SIZE));
    Bests<T> best = {};
    if (args.rule.extreme) scan_columns<T>(best, mine, threadIdx.x / packets, group, ExtremeKey<T>(args.rule));
    else scan_columns<T>(best, mine, threadIdx.x / packets, group, MatchKey<T>(args.rule));
#pragma unroll
    for (int column = 0; column < SIZE; column++) found[threadIdx.x * SIZE + column] = best[column];
    __syncthreads();
#pragma unroll 1
    for (u32 column = threadIdx.x; column < width && first + column < tasks; column += BLOCK) {
      Best<T> run = {};
#pragma unroll 4
      for (u32 member = 0; member < group; member++) run.join(found[member * width + column]);
      Part<T> part(args, first + column);
      if (run.key != 0) {
        run = args.rule.extreme ? best_in_run(part, run.position, ExtremeKey<T>(args.rule))
                                : best_in_run(part, run.position, MatchKey<T>(args.rule));
      }
      part.choose(0, run.key, run.position);
    }
    __syncthreads();
  }
}
