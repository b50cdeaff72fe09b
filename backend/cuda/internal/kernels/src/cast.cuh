// Cast, between the types that arithmetic is done in.
#pragma once
#include "vector.cuh"

// round_to_odd gives a float that rounds to 16 bits as x itself would. An inexact
// result has its last bit set, so that it cannot look like a tie.
OUTLINED float round_to_odd(double x) {
  float nearest = x;
  u32 bits = bits_as<u32>(nearest);
  if (nearest == x || x != x || bits & 1) return nearest;
  return bits_as<float>(fabs(nearest) < fabs(x) ? bits + 1 : bits - 1);
}

template <class T> INLINE float before_16_bits(T x) {
  if constexpr (SAME<T, float>) return x != x ? bits_as<float>(0x7fc00000u) : x;
  if constexpr (SAME<T, i64> || SAME<T, u64>) { // double, too, must not round to a tie
    if (u64(x) + (1ull << 53) >= 1ull << 54 || (SAME<T, u64> && x >> 53)) x = (x & ~T(0x7ff)) | (x & 0x7ff ? 0x800 : 0);
  }
  return round_to_odd(double(x));
}

// converted is x as a To. Floats saturate at the range of an integer of so many bits.
template <class To, class From> INLINE To converted(From x, int bits) {
  if constexpr (IS_COMPLEX<From>) {
    return {Real<To>(x.re), Real<To>(x.im)};
  } else if constexpr (IS_COMPLEX<To>) {
    return {Real<To>(x), 0};
  } else if constexpr (IS_FLOAT<From> && !IS_FLOAT<To>) {
    constexpr bool SIGNED = To(-1) < To(1);
    To high = ~0ull >> (64 - bits + SIGNED), low = SIGNED ? ~high : 0;
    bool above = x >= From(high), below = x <= From(low);
    To whole = To(above | below | (x != x) ? From(0) : x);
    return above ? high : below ? low : whole;
  } else {
    return To(x);
  }
}

// cast converts a widened vector. It remains to narrow the result.
template <int N> INLINE void cast(Vector<N> &v, int from, int to) {
  with_widened<N, ~0u>(from, [&](auto source) {
    using From = decltype(source);
    if (to == BOOL) return v.generate([&](int i) { return u32(!is_zero(v.template get<From>(i))); });
    if constexpr (!IS_COMPLEX<From>) {
      if (to == FLOAT16 || to == BFLOAT16) return v.generate([&](int i) { return before_16_bits(v.template get<From>(i)); });
    }
    with_widened<N, IS_COMPLEX<From> ? COMPLEX_TYPES : ~0u>(to, [&](auto target) {
      int bits = to == INT8 || to == UINT8 ? 8 : to == INT16 || to == UINT16 ? 16 : 8 * sizeof target;
      v.generate([&](int i) { return converted<decltype(target)>(v.template get<From>(i), bits); });
    });
  });
}
