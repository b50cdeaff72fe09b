// What IndexReduce compares, and where it puts what it chose.
//
// Every kind is the same search: for the greatest key, at the lowest position.
// A key is an unsigned integer, and 0 is that of an element that cannot win.
#pragma once
#include "common.cuh"

template <class R> struct KeyOf { using type = u32; };
template <> struct KeyOf<double> { using type = u64; };
template <class T> using Key = typename KeyOf<T>::type;

struct Rule {
  i64 extreme;
  i64 absolute, negate, skip_nan; // for the extreme kinds
  i64 last, outside, nan;         // for first and last: op.Match
  double low, high;
};

template <class T> struct ExtremeKey {
  using K = Key<T>;
  static constexpr int TOP = 8 * sizeof(K) - 1;
  K keep, flip, nan;

  INLINE explicit ExtremeKey(const Rule &rule)
      : keep(~(K(rule.absolute) << TOP)), flip(K(rule.negate) << TOP), nan(K(rule.skip_nan) - 1) {}

  // A greater score is better. Adding 0 turns -0 into +0, and quietens NaN.
  INLINE Real<T> score(T element) const { return bits_as<Real<T>>((bits_as<K>(Real<T>(element)) & keep) ^ flip) + Real<T>(0); }

  INLINE K of_score(Real<T> x) const {
    K bits = bits_as<K>(x);
    return x != x ? nan : bits ^ (-(bits >> TOP) | K(1) << TOP);
  }

  INLINE K operator()(T element, u32 = 0) const { return of_score(score(element)); }

  // A run's key is its best element's, in half the instructions.
  template <int N> INLINE K operator()(const T (&run)[N], u32) const {
    Real<T> best = score(run[0]);
    bool any_nan = best != best;
#pragma unroll
    for (int i = 1; i < N; i++) {
      Real<T> x = score(run[i]);
      best = fmax(best, x); // ignores NaN
      any_nan |= x != x;
    }
    return any_nan && nan ? nan : of_score(best);
  }
};

template <class T> struct MatchKey {
  Real<T> low, high;
  bool outside, nan;
  u32 rising; // all ones if later matches are better

  INLINE explicit MatchKey(const Rule &rule)
      : low(rule.low), high(rule.high), outside(rule.outside), nan(rule.nan), rising(-u32(rule.last)) {}

  INLINE Key<T> operator()(T element, u32 position) const {
    Real<T> x = element;
    bool match = x != x ? nan : (low <= x && x <= high) != outside;
    return match ? (position & rising) + 1 : 0;
  }

  // A run's key is that of a match at its first position, if it has one anywhere.
  template <int N> INLINE Key<T> operator()(const T (&run)[N], u32 position) const {
    Key<T> key = 0;
#pragma unroll
    for (int i = 0; i < N; i++) key |= (*this)(run[i], position);
    return key;
  }
};

// A List has a row of chosen elements for each slice.
struct List {
  void *indices;
  void *values; // may be null
  i64 stride;   // between rows
  i64 narrow;   // the indices are int32
};

template <class T> INLINE void put(const List &list, i64 row, i64 place, i64 index, T value) {
  i64 at = row * list.stride + place;
  if (list.narrow) static_cast<int *>(list.indices)[at] = int(index);
  else static_cast<i64 *>(list.indices)[at] = index;
  if (list.values) static_cast<T *>(list.values)[at] = value;
}

struct MergeArgs {
  List in, out;
  i64 slices;
  i64 length; // of each row of in, which is sorted runs of width elements; the last may be short
  i64 width;
  i64 merged; // the elements kept from each pair of runs
  Rule rule;
};

// merge_kernel merges neighbouring runs. Each element finds its own place by
// counting those of the other run that go before it.
template <class T> INLINE void merge_kernel(const MergeArgs &args) {
  ExtremeKey<T> key_of(args.rule);
#pragma unroll 1
  for (i64 n = thread_number(); n < args.slices * args.length; n += thread_count()) {
    i64 slice = u64(n) / u64(args.length), at = n - slice * args.length, run = u64(at) / u64(args.width);
    const T *row = static_cast<const T *>(args.in.values) + slice * args.in.stride;
    Key<T> key = key_of(row[at]);
    i64 start = (run ^ 1) * args.width, low = start, high = least(start + args.width, args.length);
    while (low < high) {
      i64 middle = low + (high - low) / 2;
      Key<T> other = key_of(row[middle]);
      if (other > key || (other == key && run % 2)) low = middle + 1;
      else high = middle;
    }
    i64 place = at - run * args.width + low - start;
    if (place < args.merged) {
      i64 index = static_cast<const i64 *>(args.in.indices)[slice * args.in.stride + at];
      put(args.out, slice, run / 2 * args.merged + place, index, row[at]);
    }
  }
}
