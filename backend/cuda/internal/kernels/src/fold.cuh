// The reduction that may follow an expression.
//
// Slices run along the side of the grid that groups step along, and a tile is a
// part of each of its slices. With L lanes, element p of a part goes to lane p mod L.
// Each lane takes its elements four at a time, as (a + b) + (c + d), and then the
// lanes are taken in the same way. So the order is the same for every N, and
// whichever side the slices run along.
#pragma once
#include "functions.cuh"
#include "operands.cuh"

struct Fold {
  Group identity; // repeated for each element
  u8 *out;
  Point stride;   // in bytes of out: from one slice to the next, and from one part to the next
  double divisor; // of the result, if that is floating
  int function;   // 0 if the expression's result is stored
  int type;       // of the elements and the sums: one of SUM_TYPES
  int out_type, out_size;
};

constexpr u32 SUM_TYPES = 1 << INT64 | 1 << UINT64 | 1 << FLOAT32 | 1 << FLOAT64 | COMPLEX_TYPES;

// with_fold calls f with a zero of the fold's type, and its function.
template <int N, class F> INLINE void with_fold(const Fold &fold, F f) {
#define FOLD(Name, types) \
  if (fold.function == Func::Name) with_widened<N, types>(fold.type, [&](auto zero) { f(zero, [](auto a, auto b) { return Name(a, b); }); });
  FOLD(Add, SUM_TYPES)
  FOLD(Maximum, SUM_TYPES & ~COMPLEX_TYPES)
  FOLD(Minimum, SUM_TYPES & ~COMPLEX_TYPES)
#undef FOLD
}

template <int N> INLINE void accumulate(Group &sums, Vector<N> &v, const Fold &fold, const Place<N> &place) {
  static_assert(GROUPS == 4);
  if (place.inside != place.ALL) {
    u32 inside = opaque(place.inside);
    with_widened<N, SUM_TYPES>(fold.type, [&](auto zero) {
      using T = decltype(zero);
      v.generate([&](int i) { return inside >> i & 1 ? v.template get<T>(i) : fold.identity.get<T>(0); });
    });
  }
  with_fold<N>(fold, [&](auto zero, auto plus) {
    using T = decltype(zero);
    auto at = [&](int i) { return v.template get<T>(i); };
#pragma unroll
    for (int i = 0; i < N; i++) {
      sums.set(i, plus(sums.get<T>(i), plus(plus(at(i), at(N + i)), plus(at(2 * N + i), at(3 * N + i)))));
    }
  });
}

template <class T> INLINE void store_sum(u8 *to, T sum, const Fold &fold) {
  Real<T> divisor = fold.divisor;
  if constexpr (IS_COMPLEX<T>) *(T *)to = {sum.re / divisor, sum.im / divisor};
  else if constexpr (SAME<T, double>) *(T *)to = sum / divisor;
  else if constexpr (!SAME<T, float>) Array<Integer>(to, fold.out_size).set(0, sum);
  else if (fold.out_type == FLOAT16) *(F16 *)to = F16(sum / divisor);
  else if (fold.out_type == BFLOAT16) *(BF16 *)to = BF16(sum / divisor);
  else *(T *)to = sum / divisor;
}

// join_lanes stores the result for each slice of a tile. The whole block must call it.
template <int N> INLINE void join_lanes(const Group &sums, const Fold &fold, const Grid &grid) {
  __shared__ Group all[BLOCK];
  all[threadIdx.x] = sums;
  __syncthreads();
  Point tile = grid.tile_of(opaque(thread_number())), member = grid.member_of(opaque(threadIdx.x));
  bool along_x = grid.step.x != 0;
  if ((along_x ? member.x : member.y) != 0 || tile.y * grid.tile.y >= grid.size.y) return;
  i64 slice = along_x ? tile.y : tile.x * grid.tile.x + member.x * N;
  int slices = along_x ? 1 : least<i64>(N, grid.size.x - slice), lanes = grid.step.x + grid.step.y;
  u8 *to = fold.out + slice * fold.stride.x + (along_x ? tile.x : tile.y) * fold.stride.y;
  with_fold<N>(fold, [&](auto zero, auto plus) {
    using T = decltype(zero);
#pragma unroll 1
    for (int s = 0; s < slices; s++) {
      auto lane = [&](int l) {
        int i = along_x ? l : (l * N << grid.x_bits) + s;
        return ((const T *)&all[threadIdx.x + i / N])[i % N];
      };
      T sum = fold.identity.get<T>(0);
#pragma unroll 1
      for (int l = 0; l < lanes; l += 4) sum = plus(sum, plus(plus(lane(l), lane(l + 1)), plus(lane(l + 2), lane(l + 3))));
      store_sum(to + s * fold.stride.x, sum, fold);
    }
  });
}
