// Choosing each part's best few elements, for the extreme kinds.
#pragma once
#include "select.cuh"

// A Ranking is a warp's sorted list, with a place in each thread.
template <class T> struct Ranking {
  u32 last; // the thread that has the last place
  Best<T> mine = {};
  Key<T> bar = 0; // the last place's key

  static INLINE auto of_thread(u32 lane) {
    return [=](auto x) { return __shfl_sync(WHOLE_WARP, x, lane); };
  }

  // insert offers each thread's key, for the positions from first onwards.
  INLINE void insert(Key<T> key, u32 first) {
    const u32 lane = threadIdx.x % WARP;
#pragma unroll 1
    for (u32 waiting = __ballot_sync(WHOLE_WARP, key > bar); waiting; waiting &= waiting - 1) {
      u32 from = __ffs(waiting) - 1;
      Best<T> entering = {exchanged(key, of_thread(from)), first + from};
      Best<T> above = mine.from([](auto x) { return __shfl_up_sync(WHOLE_WARP, x, 1); });
      if (entering.key > mine.key) mine = lane > 0 && entering.key > above.key ? above : entering;
    }
    bar = exchanged(mine.key, of_thread(last));
  }
};

// top_kernel gives each part a warp, which inserts the few elements that beat
// the last place. Each further pass finds the next WARP places.
template <class T> INLINE void top_kernel(const SelectArgs &args) {
  constexpr int LOADS = SAME<T, Integer> ? 4 : 8; // in flight
  const u32 lane = threadIdx.x % WARP;
  ExtremeKey<T> key_of(args.rule);
#pragma unroll 1
  for (i64 task = thread_number() / WARP; task < args.slices * args.parts; task += thread_count() / WARP) {
    Part<T> part(args, task);
    u32 count = least<i64>(args.top, part.length);
    Best<T> taken = {}; // the last that earlier passes took
#pragma unroll 1
    for (u32 done = 0; done < count; done += WARP) {
      Ranking<T> ranking = {least<u32>(count - done, WARP) - 1};
#pragma unroll 1
      for (u32 first = 0; first < part.length; first += LOADS * WARP) {
        Key<T> keys[LOADS] = {};
        part.keys(keys, first + lane, WARP, part.length, key_of);
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
          u32 row = first + i * WARP;
          if (!__any_sync(WHOLE_WARP, keys[i] > ranking.bar)) continue;
          bool again = done > 0 && (keys[i] > taken.key || (keys[i] == taken.key && row + lane <= taken.position));
          ranking.insert(again ? 0 : keys[i], row);
        }
      }
      if (lane <= ranking.last) part.choose(done + lane, ranking.mine.key, ranking.mine.position);
      taken = ranking.mine.from(ranking.of_thread(ranking.last));
    }
  }
}
