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
  const T *x; // the slice's first element
  u32 length;

  // Neighbouring tasks are neighbouring slices, so reading down columns coalesces.
  INLINE Part(const SelectArgs &args, u64 task) : args(args) {
    number = task / u64(args.slices);
    slice = task - number * args.slices;
    begin = args.begin + number * args.span;
    length = number == args.parts - 1 ? args.length - number * args.span : args.span;
    x = static_cast<const T *>(args.x) + locate(args.kept, args.first_slice + slice).of[0];
  }

  INLINE const T *at(u32 position) const { return x + locate(args.reduced, begin + position).of[0]; }

  // load reads N elements, step apart. Those past end repeat the one before it.
  template <int N> INLINE void load(T (&into)[N], u32 position, u32 step, u32 end) const {
    if (args.reduced.rank == 1) {
      i64 stride = args.reduced.loops[0].stride[0];
      const T *start = x + begin * stride;
#pragma unroll
      for (int i = 0; i < N; i++) into[i] = start[least(position + i * step, end - 1) * stride];
      return;
    }
#pragma unroll 1
    for (int n = 0; n < N; n++) { // shifting keeps the array in registers
#pragma unroll
      for (int i = 1; i < N; i++) into[i - 1] = into[i];
      into[N - 1] = *at(least(position + n * step, end - 1));
    }
  }

  INLINE void choose(u32 place, u32 position) const {
    const T *element = at(position);
    i64 index = args.origins ? args.origins[element - static_cast<const T *>(args.x)] : args.base + begin + position;
    put(args.out, slice, number * args.top + place, index, *element);
  }

  INLINE void choose_none(u32 place, T value) const { put(args.out, slice, number * args.top + place, -1, value); }
};

template <class T> INLINE T not_a_number() { return T(Real<T>(bits_as<float>(0x7fc00000u))); }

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

  // settle makes this the part's one choice. The next launch must reject a
  // part's "none" too, as it would any of the part's elements.
  INLINE void settle(const Part<T> &part) const {
    if (key == 0) part.choose_none(0, part.args.parts > 1 ? *part.at(0) : not_a_number<T>());
    else part.choose(0, position);
  }
};

// scan finds the best of one thread's share of a part. It goes in rising order
// of position, so the first of equals stays.
template <class T, class F> INLINE Best<T> scan(const Part<T> &part, u32 member, u32 group, F key_of) {
  constexpr int SIZE = Packet<T>::SIZE, SCALARS = 8, PACKETS = 4; // loads in flight
  Best<T> best = {};
  auto consider = [&](T x, u32 position) { best.offer(key_of(x, position), position); };

  // Elements come singly up to head, then in packets, then singly again.
  const Walk &walk = part.args.reduced;
  const T *start = part.x + part.begin;
  u32 head = part.length;
  if (walk.rank == 1 && walk.loops[0].stride[0] == 1) head = least(head, u32(-u64(start) % 16 / sizeof(T)));
  u32 packets = (part.length - head) / SIZE;

#pragma unroll 1
  for (u32 p = member; p < head; p += SCALARS * group) {
    T x[SCALARS] = {};
    part.load(x, p, group, head);
#pragma unroll
    for (int i = 0; i < SCALARS; i++) consider(x[i], least(p + i * group, head - 1));
  }
  Best<T> best_packet = {};
#pragma unroll 1
  for (u32 p = member; p < packets; p += PACKETS * group) {
    Packet<T> x[PACKETS];
    u32 from[PACKETS];
#pragma unroll
    for (int i = 0; i < PACKETS; i++) {
      from[i] = head + least(p + i * group, packets - 1) * SIZE;
      x[i] = load_packet(start + from[i]);
    }
#pragma unroll
    for (int i = 0; i < PACKETS; i++) best_packet.offer(key_of(x[i].at, from[i]), from[i]);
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
      best.join({__shfl_xor_sync(WHOLE_WARP, best.key, d), __shfl_xor_sync(WHOLE_WARP, best.position, d)});
    }
    if (task < tasks && member == 0) best.settle(part);
  }
}

// top_kernel lists each part's best elements, for the extreme kinds. A warp
// holds a sorted list with a place in each thread, and inserts the few elements
// that beat the last place. Each further pass finds the next WARP places.
template <class T> INLINE void top_kernel(const SelectArgs &args) {
  constexpr int SCALARS = 8; // loads in flight
  const u32 lane = threadIdx.x % WARP;
  ExtremeKey<T> key_of(args.rule);
#pragma unroll 1
  for (i64 task = thread_number() / WARP; task < args.slices * args.parts; task += thread_count() / WARP) {
    Part<T> part(args, task);
    u32 count = least<i64>(args.top, part.length);
    Key<T> ceiling = ~Key<T>(0); // earlier passes took the keys above it, and its equals before resume
    u32 resume = 0;
#pragma unroll 1
    for (u32 done = 0; done < count; done += WARP) {
      u32 last = least<u32>(count - done, WARP) - 1;
      Best<T> mine = {};
      Key<T> bar = 0;
#pragma unroll 1
      for (u32 first = 0; first < part.length; first += SCALARS * WARP) {
        T x[SCALARS] = {};
        part.load(x, first + lane, WARP, part.length);
#pragma unroll
        for (int i = 0; i < SCALARS; i++) {
          u32 row = first + i * WARP;
          Key<T> key = key_of(x[i]);
          if (row + lane >= part.length || key > ceiling || (key == ceiling && row + lane < resume)) key = 0;
#pragma unroll 1
          while (u32 waiting = __ballot_sync(WHOLE_WARP, key > bar)) {
            u32 from = __ffs(waiting) - 1;
            Best<T> entering = {__shfl_sync(WHOLE_WARP, key, from), row + from};
            Best<T> above = {__shfl_up_sync(WHOLE_WARP, mine.key, 1), __shfl_up_sync(WHOLE_WARP, mine.position, 1)};
            if (entering.key > mine.key) mine = lane > 0 && entering.key > above.key ? above : entering;
            if (lane == from) key = 0;
            bar = __shfl_sync(WHOLE_WARP, mine.key, last);
          }
        }
      }
      if (lane <= last) {
        if (mine.key == 0) part.choose_none(done + lane, not_a_number<T>());
        else part.choose(done + lane, mine.position);
      }
      ceiling = bar;
      resume = __shfl_sync(WHOLE_WARP, mine.position, last) + 1;
    }
  }
}
