// Kernels that choose elements from the parts of slices.
//
// A long slice is cut into parts so that it fills the GPU. What the parts chose
// lies in the order of their positions, so a second launch over those values,
// with the same rule, breaks ties as one search of the whole slice would.
#pragma once
#include "rank.cuh"

struct SelectArgs {
  const void *x;
  const i64 *origins; // if not null, the index of each element of x
  const u8 *mask;     // if not null, a byte for each element, at the walks' second strides
  i64 hidden;         // the byte of an element that cannot be chosen
  i64 first_slice, slices;
  i64 begin, length; // the positions to search in each slice
  i64 base;          // added to a position to give its index
  i64 parts, span;   // every part but the last has span elements; all have under 2^31
  i64 top;           // elements to choose from each part
  i64 group_bits;    // pick and columns give each part 2^group_bits threads, at most a warp
  List out;
  Rule rule;
  Walk kept, reduced;
};

template <class T> struct Part {
  const SelectArgs &args;
  i64 slice, number, begin;
  Offsets first; // the slice's first element, in x and in the mask
  u32 length;

  // Neighbouring tasks are neighbouring slices, so reading down columns coalesces.
  INLINE Part(const SelectArgs &args, u64 task) : args(args) {
    number = task / u64(args.slices);
    slice = task - number * args.slices;
    begin = args.begin + number * args.span;
    length = number == args.parts - 1 ? args.length - number * args.span : args.span;
    first = locate(args.kept, args.first_slice + slice);
  }

  INLINE Array<T> x() const { return {args.x, int(args.rule.size)}; }

  // keys finds the keys of N elements, step apart. One that is hidden, or past end, gets 0.
  template <int N, class F> INLINE void keys(Key<T> (&into)[N], u32 position, u32 step, u32 end, F key_of) const {
    if (args.reduced.rank == 1 && position + (N - 1) * step < end) {
      const i64 *stride = args.reduced.loops[0].stride;
      i64 at = first.of[0] + (begin + position) * stride[0], jump = step * stride[0];
#pragma unroll
      for (int i = 0; i < N; i++) into[i] = key_of(x()[at + i * jump], position + i * step);
      if (!args.mask) return;
      const u8 *mask = args.mask + first.of[1] + (begin + position) * stride[1];
#pragma unroll
      for (int i = 0; i < N; i++) into[i] = mask[i * step * stride[1]] == args.hidden ? 0 : into[i];
      return;
    }
#pragma unroll 1
    for (int n = 0; n < N; n++, position += step) { // shifting keeps the array in registers
#pragma unroll
      for (int i = 1; i < N; i++) into[i - 1] = into[i];
      into[N - 1] = 0;
      if (position >= end) continue;
      Offsets at = locate(args.reduced, begin + position);
      Key<T> key = key_of(x()[first.of[0] + at.of[0]], position);
      if (!args.mask || args.mask[first.of[1] + at.of[1]] != args.hidden) into[N - 1] = key;
    }
  }

  // choose fills a place of the list with an element, or leaves it empty if the key is 0.
  INLINE void choose(u32 place, Key<T> key, u32 position) const {
    i64 index = -1;
    T value = {};
    if constexpr (!SAME<T, Integer>) value = T(Real<T>(bits_as<float>(0x7fc00000u)));
    if (key != 0) {
      i64 at = first.of[0] + locate(args.reduced, begin + position).of[0];
      index = args.origins ? args.origins[at] : args.base + begin + position;
      value = x()[at];
    }
    put(args.out, slice, number * args.top + place, index, value, args.rule.size);
  }
};

template <class T> struct Best {
  Key<T> key;
  u32 position;

  INLINE void offer(Key<T> other, u32 at) {
    if (other > key) key = other, position = at;
  }

  // join takes another thread's best, which may lie before this one or after it.
  INLINE void join(Best other) {
    if (other.key > key || (other.key == key && other.position < position)) *this = other;
  }

  // from is another thread's best, by one of the warp's shuffles.
  template <class F> INLINE Best from(F shuffle) const { return {exchanged(key, shuffle), shuffle(position)}; }
};

// scan_singly finds the best of the positions before end that are step apart.
template <class T, class F> INLINE Best<T> scan_singly(const Part<T> &part, u32 position, u32 step, u32 end, F key_of) {
  constexpr int LOADS = SAME<T, Integer> ? 4 : 8; // in flight
  Best<T> best = {};
#pragma unroll 1
  for (; position < end; position += LOADS * step) {
    Key<T> keys[LOADS] = {};
    part.keys(keys, position, step, end, key_of);
#pragma unroll
    for (int i = 0; i < LOADS; i++) best.offer(keys[i], position + i * step);
  }
  return best;
}

// scan finds the best of one thread's share of a part. It goes in rising order
// of position, so the first of equals stays.
template <class T, class F> INLINE Best<T> scan(const Part<T> &part, u32 member, u32 group, F key_of) {
  if constexpr (!SAME<T, Integer>) {
    constexpr int SIZE = Packet<T>::SIZE, LOADS = 4; // in flight
    const Walk &walk = part.args.reduced;
    if (walk.rank == 1 && walk.loops[0].stride[0] == 1 && !part.args.mask) {
      // Elements come singly up to head, then in packets, then singly again.
      const T *start = part.x().start + part.first.of[0] + part.begin;
      u32 head = least(part.length, u32(-u64(start) % 16 / sizeof(T))), packets = (part.length - head) / SIZE;
      Best<T> best = {}, best_packet = {};
      auto consider = [&](T x, u32 position) { best.offer(key_of(x, position), position); };
#pragma unroll 1
      for (u32 p = member; p < head; p += group) consider(start[p], p);
#pragma unroll 1
      for (u32 p = member; p < packets; p += LOADS * group) {
        Packet<T> x[LOADS];
        u32 from[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
          from[i] = head + least(p + i * group, packets - 1) * SIZE;
          x[i] = load_packet(start + from[i]);
        }
#pragma unroll
        for (int i = 0; i < LOADS; i++) best_packet.offer(key_of(x[i].at, from[i]), from[i]);
      }
      if (best_packet.key != 0) {
        Packet<T> x = load_packet(start + best_packet.position);
#pragma unroll
        for (int i = 0; i < SIZE; i++) consider(x.at[i], best_packet.position + i);
      }
#pragma unroll 1
      for (u32 p = head + packets * SIZE + member; p < part.length; p += group) consider(start[p], p);
      return best;
    }
  }
  return scan_singly(part, member, group, part.length, key_of);
}

// pick_kernel chooses one element from each part.
template <class T> INLINE void pick_kernel(const SelectArgs &args) {
  const int bits = args.group_bits;
  const u32 group = 1u << bits, lane = threadIdx.x % WARP, member = lane & (group - 1);
  const i64 tasks = args.slices * args.parts;
#pragma unroll 1
  for (i64 first = (thread_number() - lane) >> bits; first < tasks; first += thread_count() >> bits) {
    i64 task = first + (lane >> bits); // a warp's spare groups repeat the last task, to join its shuffles
    Part<T> part(args, least(task, tasks - 1));
    Best<T> best = args.rule.extreme ? scan(part, member, group, ExtremeKey<T>(args.rule))
                                     : scan(part, member, group, MatchKey<T>(args.rule));
#pragma unroll 1
    for (u32 d = group / 2; d > 0; d /= 2) {
      best.join(best.from([&](auto x) { return __shfl_xor_sync(WHOLE_WARP, x, d); }));
    }
    if (task < tasks && member == 0) part.choose(0, best.key, best.position);
  }
}
