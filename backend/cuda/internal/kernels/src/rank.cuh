// What IndexReduce compares, and where it puts what it chose.
//
// Every kind is the same search: for the greatest key, at the lowest position.
// A key is an unsigned integer, and 0 is that of an element that cannot win.
#pragma once
#include "common.cuh"

template <class T> struct KeyOf { using type = Unsigned<Real<T>>; };
template <> struct KeyOf<Integer> { using type = unsigned __int128; }; // every 64-bit value can win
template <class T> using Key = typename KeyOf<T>::type;

struct Rule {
  i64 extreme;
  i64 absolute, negate, skip_nan; // for the extreme kinds
  i64 last, outside, nan;         // for first and last: op.Match
  u64 low, high;                  // the bits of a double, or an integer extended to 64 bits
  i64 size, is_signed;            // of an element
};

// extended is an integer element in 64 bits.
INLINE u64 extended(Integer x, const Rule &rule) {
  u64 sign = u64(rule.is_signed) << (8 * rule.size - 1);
  return (x ^ sign) - sign;
}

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

template <> struct ExtremeKey<Integer> {
  const Rule &rule;

  INLINE explicit ExtremeKey(const Rule &rule) : rule(rule) {}

  INLINE Key<Integer> operator()(Integer element, u32 = 0) const {
    u64 x = extended(element, rule);
    if (rule.is_signed) x = !rule.absolute ? x ^ 1ull << 63 : x >> 63 ? -x : x;
    return Key<Integer>(1) << 64 | (rule.negate ? ~x : x);
  }
};

template <class T> struct MatchKey {
  Real<T> low, high;
  bool outside, nan;
  u32 rising; // all ones if later matches are better

  INLINE explicit MatchKey(const Rule &rule)
      : low(bits_as<double>(rule.low)), high(bits_as<double>(rule.high)), outside(rule.outside), nan(rule.nan),
        rising(-u32(rule.last)) {}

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

template <> struct MatchKey<Integer> {
  const Rule &rule;

  INLINE explicit MatchKey(const Rule &rule) : rule(rule) {}

  INLINE Key<Integer> operator()(Integer element, u32 position) const {
    u64 x = extended(element, rule), sign = u64(rule.is_signed) << 63;
    bool inside = (rule.low ^ sign) <= (x ^ sign) && (x ^ sign) <= (rule.high ^ sign);
    return inside != bool(rule.outside) ? (rule.last ? position : 0) + 1 : 0;
  }
};

// exchanged passes a key through one of the warp's shuffles, which take at most 64 bits.
template <class K, class F> INLINE K exchanged(K key, F shuffle) {
  if constexpr (sizeof(K) <= 8) {
    return shuffle(key);
  } else {
    K high = shuffle(u32(key >> 64));
    return high << 64 | shuffle(u64(key));
  }
}

// A List has a row of chosen elements for each slice. An empty place has the index -1.
struct List {
  void *indices;
  void *values; // may be null
  i64 stride;   // between rows
  i64 narrow;   // the indices are int32
};

template <class T> INLINE void put(const List &list, i64 row, i64 place, i64 index, T value, int size) {
  i64 at = row * list.stride + place;
  if (list.narrow) static_cast<int *>(list.indices)[at] = int(index);
  else static_cast<i64 *>(list.indices)[at] = index;
  if (list.values) Array<T>(list.values, size).set(at, value);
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
    const i64 row = slice * args.in.stride, *indices = static_cast<const i64 *>(args.in.indices) + row;
    Array<T> values(args.in.values, args.rule.size);
    auto key_at = [&](i64 i) { return indices[i] < 0 ? 0 : key_of(values[row + i]); };
    Key<T> key = key_at(at);
    i64 start = (run ^ 1) * args.width, low = start, high = least(start + args.width, args.length);
    while (low < high) {
      i64 middle = low + (high - low) / 2;
      Key<T> other = key_at(middle);
      if (other > key || (other == key && run % 2)) low = middle + 1;
      else high = middle;
    }
    i64 place = at - run * args.width + low - start;
    if (place < args.merged) put(args.out, slice, run / 2 * args.merged + place, indices[at], values[row + at], args.rule.size);
  }
}
