// The interpreter's registers.
//
// A thread works on GROUPS groups of N neighbouring elements at once. N is 4, 2
// or 1, so that a group of the widest type in the expression has 16 bytes. A
// group of a narrower type is packed at the start of those bytes, as in memory.
#pragma once
#include "common.cuh"

constexpr int GROUPS = 4;
constexpr u32 COMPLEX_TYPES = 1 << COMPLEX64 | 1 << COMPLEX128;

// opaque returns x, but hides that from the compiler, which would otherwise hoist the
// arithmetic of rare paths out of the interpreter's loop and keep each result in a register.
template <class T> INLINE T opaque(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) asm volatile("" : "+r"(x));
  else asm volatile("" : "+l"(x));
#endif
  return x;
}

// joined and split convert between two words and 64 bits. Shifts would make the PTX much longer.
#ifdef __CUDA_ARCH__
INLINE u64 joined(u32 low, u32 high) {
  u64 x;
  asm("mov.b64 %0, {%1, %2};" : "=l"(x) : "r"(low), "r"(high));
  return x;
}
INLINE void split(u64 x, u32 &low, u32 &high) { asm("mov.b64 {%0, %1}, %2;" : "=r"(low), "=r"(high) : "l"(x)); }
#else
INLINE u64 joined(u32 low, u32 high) { return u64(high) << 32 | low; }
INLINE void split(u64 x, u32 &low, u32 &high) { low = x, high = x >> 32; }
#endif

struct alignas(16) Group {
  u32 words[4];

  // The index must be a constant once loops are unrolled, or the words leave the registers.
  template <class T> INLINE T get(int i) const {
    if constexpr (sizeof(T) == 1) return bits_as<T>(u8(words[i / 4] >> i % 4 * 8));
    else if constexpr (sizeof(T) == 2) return bits_as<T>(u16(words[i / 2] >> i % 2 * 16));
    else if constexpr (sizeof(T) == 4) return bits_as<T>(words[i]);
    else if constexpr (SAME<T, C64>) return {get<float>(2 * i), get<float>(2 * i + 1)};
    else if constexpr (SAME<T, C128>) return {get<double>(0), get<double>(1)};
    else return bits_as<T>(joined(words[2 * i], words[2 * i + 1]));
  }

  // Elements must be set in order: the first of a word clears the rest of it.
  template <class T> INLINE void set(int i, T x) {
    if constexpr (sizeof(T) == 1) words[i / 4] = (i % 4 ? words[i / 4] : 0) | u32(bits_as<u8>(x)) << i % 4 * 8;
    else if constexpr (sizeof(T) == 2) words[i / 2] = (i % 2 ? words[i / 2] : 0) | u32(bits_as<u16>(x)) << i % 2 * 16;
    else if constexpr (sizeof(T) == 4) words[i] = bits_as<u32>(x);
    else if constexpr (IS_COMPLEX<T>) set(2 * i, x.re), set(2 * i + 1, x.im);
    else split(bits_as<u64>(x), words[2 * i], words[2 * i + 1]);
  }
};

template <int N> struct Vector {
  Group groups[GROUPS];

  template <class T> INLINE T get(int i) const { return groups[i / N].template get<T>(i % N); }

  // generate sets element i to f(i), which may read this vector.
  template <class F> INLINE void generate(F f) {
#pragma unroll
    for (int g = 0; g < GROUPS; g++) {
      Group result = {};
#pragma unroll
      for (int i = 0; i < N; i++) result.set(i, f(g * N + i));
      groups[g] = result;
    }
  }

  template <class From, class To> INLINE void convert() {
    generate([&](int i) { return To(get<From>(i)); });
  }

  INLINE void fill(const Group &group) {
#pragma unroll
    for (int g = 0; g < GROUPS; g++) groups[g] = group;
  }

  // widen turns elements of under four bytes into int, u32 or float, for arithmetic.
  INLINE void widen(int type) {
    if (!(SMALL_TYPES >> type & 1)) return;
    if (type == BFLOAT16) convert<BF16, float>();
    else if (type == FLOAT16) convert<F16, float>();
    else if (type == INT8) convert<signed char, int>();
    else if (type == INT16) convert<short, int>();
    else if (type == UINT16) convert<u16, u32>();
    else convert<u8, u32>();
  }

  // narrow undoes widen. It rounds floats, and wraps integers.
  INLINE void narrow(int type) {
    if (!(SMALL_TYPES >> type & 1)) return;
    if (type == BFLOAT16) convert<float, BF16>();
    else if (type == FLOAT16) convert<float, F16>();
    else if (type == INT16 || type == UINT16) convert<u32, u16>();
    else convert<u32, u8>();
  }
};

// with_widened calls f with a zero of the type that widen makes of the given
// one. It has code only for the types in the set TYPES of which N fit a group.
template <int N, u32 TYPES, class F> INLINE void with_widened(int type, F f) {
#define WHEN(T, set)                                        \
  if constexpr (N * sizeof(T) <= 16 && (TYPES & (set)) != 0) { \
    if ((set) >> type & 1) return f(T());                   \
  }
  WHEN(float, 1 << FLOAT16 | 1 << BFLOAT16 | 1 << FLOAT32)
  WHEN(double, 1 << FLOAT64)
  WHEN(i64, 1 << INT64)
  WHEN(u64, 1 << UINT64)
  WHEN(int, 1 << INT8 | 1 << INT16 | 1 << INT32)
  WHEN(u32, 1 << BOOL | 1 << UINT8 | 1 << UINT16 | 1 << UINT32)
  WHEN(C64, 1 << COMPLEX64)
  WHEN(C128, 1 << COMPLEX128)
#undef WHEN
}
