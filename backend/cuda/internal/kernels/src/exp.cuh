// The exponential of one element.
//
// CUDA documents errors of 2 ULP for expf, 1 for exp, and 2 for sincosf and
// sincos over their whole range. expf would leave no room for alpha's rounding,
// so float has a polynomial of its own, good to 1 ULP. A complex part is then
// within 1 + 2 + 0.5 ULP.
#pragma once
#include "common.cuh"

// Ln2<R> splits ln 2 in two, and bounds the real parts that need care.
template <class R> struct Ln2;
template <> struct Ln2<float> {
  static constexpr float HIGH = 0x1.62e43p-1f, LOW = -0x1.05c61p-29f, INVERSE = 0x1.715476p0f;
  static constexpr float FINITE = 88;    // exp is finite up to here
  static constexpr float HOPELESS = 200; // exp times the least subnormal overflows
};
template <> struct Ln2<double> {
  static constexpr double HIGH = 0x1.62e42fefa39efp-1, LOW = 0x1.abc9e3b39803fp-56, INVERSE = 0x1.71547652b82fep0;
  static constexpr double FINITE = 709;
  static constexpr double HOPELESS = 1500;
};

// remainder_ln2 is x - n ln 2.
template <class R> INLINE R remainder_ln2(R x, R n) { return fused(n, -Ln2<R>::LOW, fused(n, -Ln2<R>::HIGH, x)); }

OUTLINED double exponential(double x) { return exp(x); }

INLINE float exponential(float x) {
  constexpr float ROUNDER = 0x1.8p23f; // adding it leaves an integer in the low bits
  float inside = fminf(fmaxf(x, -105.0f), 90.0f);
  float rounded = fmaf(inside, Ln2<float>::INVERSE, ROUNDER);
  float r = remainder_ln2(inside, rounded - ROUNDER);
  float p = fmaf(r, 1.0f / 5040, 1.0f / 720);
  p = fmaf(r, p, 1.0f / 120);
  p = fmaf(r, p, 1.0f / 24);
  p = fmaf(r, p, 1.0f / 6);
  p = fmaf(r, p, 0.5f);
  p = fmaf(r, p, 1.0f);
  p = fmaf(r, p, 1.0f);
  // Scaling in two halves reaches the subnormals and infinity with one rounding.
  int n = bits_as<int>(rounded) - bits_as<int>(ROUNDER), half = n >> 1;
  p = p * bits_as<float>((127 + half) << 23) * bits_as<float>((127 + n - half) << 23);
  return x != x ? x : p;
}

INLINE void sine_cosine(float y, float *s, float *c) { sincosf(y, s, c); }
INLINE void sine_cosine(double y, double *s, double *c) { sincos(y, s, c); }
INLINE float times_two_to(float x, int n) { return ldexpf(x, n); }
INLINE double times_two_to(double x, int n) { return ldexp(x, n); }

// Special values follow C99 Annex G.
template <class R> OUTLINED Complex<R> exponential(Complex<R> z) {
  R x = z.re, y = z.im, s, c;
  if (y - y != 0) { // y is infinite or NaN, so y - y is NaN
    bool infinite = x == x && x - x != 0;
    return infinite && x < 0 ? Complex<R>{0, 0} : Complex<R>{infinite ? x : y - y, y - y};
  }
  sine_cosine(y, &s, &c);
  if (x > Ln2<R>::FINITE) {
    // exp(x) may overflow where a part does not, so its power of two goes to
    // the sine and cosine, exactly. What is left of it is above 1.
    x = least(x, R(Ln2<R>::HOPELESS));
    int n = int(x * Ln2<R>::INVERSE) - 1;
    x = remainder_ln2(x, R(n + 1));
    s = times_two_to(s, n), c = times_two_to(c, n);
    R rest = 2 * exponential(x);
    return {rest * c, rest * s};
  }
  R size = exponential(x);
  return {size * c, y == 0 ? y : size * s};
}
