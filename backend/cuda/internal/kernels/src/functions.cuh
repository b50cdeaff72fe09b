// The rows of op.Functions, on one element. Each has its row's name, and `make ptx`
// finds it here by that name. T is one of the types that arithmetic is done in:
// int, u32, i64, u64, float, double, C64 or C128. Bool arrives as u32.
#pragma once
#include "common.cuh"
#include "exp.cuh"

// Wrapping<T> is the type in which T's arithmetic may overflow.
template <class T> struct WrappingOf { using type = T; };
template <> struct WrappingOf<int> { using type = u32; };
template <> struct WrappingOf<i64> { using type = u64; };
template <class T> using Wrapping = typename WrappingOf<T>::type;

template <class T> INLINE T Add(T a, T b) { return Wrapping<T>(a) + Wrapping<T>(b); }
template <class R> INLINE Complex<R> Add(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }

template <class T> INLINE T Subtract(T a, T b) { return Wrapping<T>(a) - Wrapping<T>(b); }
template <class R> INLINE Complex<R> Subtract(Complex<R> a, Complex<R> b) { return {a.re - b.re, a.im - b.im}; }

template <class T> INLINE T Multiply(T a, T b) { return Wrapping<T>(a) * Wrapping<T>(b); }
template <class R> INLINE Complex<R> Multiply(Complex<R> a, Complex<R> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class T> INLINE T Exp(T x, T alpha) { return alpha * exponential(x); }
template <class R> INLINE Complex<R> Exp(Complex<R> z, Complex<R> alpha) {
  Complex<R> e = exponential(z);
  if (alpha.im == 0) return {alpha.re * e.re, alpha.re * e.im};
  return {fused(alpha.re, e.re, -(alpha.im * e.im)), fused(alpha.re, e.im, alpha.im * e.re)};
}

// QuickExp is Exp for the 16-bit types, whose rounding hides expf's error.
INLINE float QuickExp(float x, float alpha) { return alpha * expf(x); }

// NaN wins. Of two zeros, the one with no sign is the greater.
template <class T> INLINE T Maximum(T a, T b) {
  T greater = (a > b) | (a != a) ? a : b;
  return IS_FLOAT<T> && a == b ? bits_as<T>(bits_as<Unsigned<T>>(a) & bits_as<Unsigned<T>>(b)) : greater;
}
template <class T> INLINE T Minimum(T a, T b) {
  T lesser = (a < b) | (a != a) ? a : b;
  return IS_FLOAT<T> && a == b ? bits_as<T>(bits_as<Unsigned<T>>(a) | bits_as<Unsigned<T>>(b)) : lesser;
}

template <class T> INLINE T Negative(T x) { return -Wrapping<T>(x); }
template <class R> INLINE Complex<R> Negative(Complex<R> z) { return {-z.re, -z.im}; }

INLINE float Divide(float a, float b) { return a / b; }
OUTLINED double Divide(double a, double b) { return a / b; }

// larger_exponent is that of a complex number's larger part, or 0 if that is 0 or not finite.
INLINE int larger_exponent(C128 z) {
  double larger = fmax(fabs(z.re), fabs(z.im));
  return larger > 0 && larger - larger == 0 ? ilogb(larger) : 0;
}

// Both operands are first scaled to about 1, so that only the quotient can overflow or underflow.
OUTLINED C128 Divide(C128 a, C128 b) {
  int m = larger_exponent(a), n = larger_exponent(b);
  a = {times_two_to(a.re, -m), times_two_to(a.im, -m)}, b = {times_two_to(b.re, -n), times_two_to(b.im, -n)};
  double norm = fused(b.re, b.re, b.im * b.im);
  if (norm == 0) return {Divide(a.re, norm), Divide(a.im, norm)};
  double re = fused(a.re, b.re, a.im * b.im), im = fused(a.im, b.re, -(a.re * b.im));
  return {times_two_to(Divide(re, norm), m - n), times_two_to(Divide(im, norm), m - n)};
}

// No product of floats overflows a double.
OUTLINED C64 Divide(C64 a, C64 b) {
  double re = b.re, im = b.im, norm = re * re + im * im;
  if (norm == 0) return {a.re / float(norm), a.im / float(norm)};
  double scale = 1 / norm;
  return {float((a.re * re + a.im * im) * scale), float((a.im * re - a.re * im) * scale)};
}

template <class T> OUTLINED T Sqrt(T x) { return sqrt(x); }

template <class T> INLINE T Abs(T x) { return x < T(1) ? Negative(x) : x; }
INLINE float Abs(float x) { return fabsf(x); }
INLINE double Abs(double x) { return fabs(x); }

// CUDA's hypot may be 2 ULP out, which takes the greatest finite number to infinity.
OUTLINED double Abs(C128 z) {
  if (isinf(z.re) || isinf(z.im)) return fmax(fabs(z.re), fabs(z.im)); // even beside NaN
  int n = larger_exponent(z);
  double re = times_two_to(z.re, -n), im = times_two_to(z.im, -n);
  return times_two_to(Sqrt(fused(re, re, im * im)), n);
}
INLINE float Abs(C64 z) { return Abs(C128{z.re, z.im}); }

template <class T> OUTLINED T Log(T x) { return log(x); }
template <class T> OUTLINED T Tanh(T x) { return tanh(x); }
template <class T> OUTLINED T Erf(T x) { return erf(x); }
OUTLINED double Pow(double a, double b) { return pow(a, b); }
INLINE float Pow(float a, float b) { return Pow(double(a), double(b)); } // powf would leave no margin

// The exponential is of a negative number, so it cannot overflow.
template <class T> OUTLINED T Sigmoid(T x) {
  T e = exponential(-fabs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

template <class T> INLINE u32 Equal(T a, T b) { return a == b; }
template <class R> INLINE u32 Equal(Complex<R> a, Complex<R> b) { return a.re == b.re && a.im == b.im; }
template <class T> INLINE u32 NotEqual(T a, T b) { return !Equal(a, b); }
template <class T> INLINE u32 Less(T a, T b) { return a < b; }
template <class T> INLINE u32 LessEqual(T a, T b) { return a <= b; }
template <class T> INLINE u32 Greater(T a, T b) { return a > b; }
template <class T> INLINE u32 GreaterEqual(T a, T b) { return a >= b; }

INLINE u32 LogicalAnd(u32 a, u32 b) { return a && b; }
INLINE u32 LogicalOr(u32 a, u32 b) { return a || b; }
INLINE u32 LogicalNot(u32 x) { return !x; }

template <class T> INLINE T Where(bool condition, T a, T b) { return condition ? a : b; }
