// Element types, 16-byte packets and index arithmetic.
//
// Each kernel takes one struct, which the Go package above this folder declares
// field for field. Blocks have BLOCK threads. Unless a kernel says otherwise,
// any number of blocks gives the right result.
#pragma once
#include "rows.h"

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define INLINE __device__ __forceinline__
// One copy of a long function keeps the PTX short.
#define OUTLINED __device__ __noinline__

constexpr int BLOCK = 256;
constexpr int WARP = 32;
constexpr u32 WHOLE_WARP = 0xffffffffu;
constexpr int MAX_RANK = 16;

template <class To, class From> INLINE To bits_as(const From &from) {
  static_assert(sizeof(To) == sizeof(From), "sizes differ");
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class A, class B> constexpr bool SAME = false;
template <class A> constexpr bool SAME<A, A> = true;

template <class N> INLINE N least(N a, N b) { return a < b ? a : b; }

INLINE i64 thread_number() { return i64(blockIdx.x) * BLOCK + threadIdx.x; }
INLINE i64 thread_count() { return i64(gridDim.x) * BLOCK; }

// The 16-bit types convert to float exactly, and back to nearest, ties to even.
struct F16 {
  u16 bits;
  F16() = default;
#ifdef __CUDA_ARCH__
  INLINE explicit F16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  INLINE operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
#else
  explicit F16(float x) : bits(bits_as<u16>(_Float16(x))) {}
  operator float() const { return bits_as<_Float16>(bits); }
#endif
};

struct BF16 {
  u16 bits;
  BF16() = default;
  // A NaN must be quiet, as any result of arithmetic is.
  INLINE explicit BF16(float x) {
    u32 wide = bits_as<u32>(x);
    if ((x == x) & ((wide & 0x1ffff) != 0x8000)) wide += 0x8000;
    bits = wide >> 16;
  }
  INLINE operator float() const { return bits_as<float>(u32(bits) << 16); }
};

// Aligned as its parts are: a sparse matrix's elements start at any multiple of 8.
template <class R> struct Complex {
  R re, im;
};
using C64 = Complex<float>;
using C128 = Complex<double>;

template <class T> constexpr bool IS_FLOAT = SAME<T, float> || SAME<T, double>;
template <class T> constexpr bool IS_COMPLEX = SAME<T, C64> || SAME<T, C128>;

// Real<T> is the type that T's arithmetic is done in.
template <class T> struct RealOf { using type = float; };
template <> struct RealOf<double> { using type = double; };
template <> struct RealOf<C128> { using type = double; };
template <class T> using Real = typename RealOf<T>::type;

// Unsigned<T> holds the bits of a type of four or eight bytes.
template <int BYTES> struct UnsignedOf { using type = u32; };
template <> struct UnsignedOf<8> { using type = u64; };
template <class T> using Unsigned = typename UnsignedOf<sizeof(T)>::type;

INLINE float fused(float a, float b, float c) { return fmaf(a, b, c); }
INLINE double fused(double a, double b, double c) { return fma(a, b, c); }

template <class T> INLINE bool is_zero(T x) { return x == 0; }
template <class R> INLINE bool is_zero(Complex<R> x) { return x.re == 0 && x.im == 0; }

// Integer stands for all the integer types and bool, in kernels that learn the
// size at run time. It holds an element's bits, extended with zeros.
using Integer = u64;

// Array is a pointer to elements. Only an Array of Integer uses the size.
template <class T> struct Array {
  T *start;
  INLINE Array(const void *start, int) : start((T *)start) {}
  INLINE T operator[](i64 i) const { return start[i]; }
  INLINE void set(i64 i, T x) const { start[i] = x; }
};

template <> struct Array<Integer> {
  u8 *start;
  int size;
  INLINE Array(const void *start, int size) : start((u8 *)start), size(size) {}
  INLINE u64 operator[](i64 i) const {
    const u8 *at = start + i * size;
    return size == 8 ? *(const u64 *)at : size == 4 ? *(const u32 *)at : size == 2 ? *(const u16 *)at : *at;
  }
  INLINE void set(i64 i, u64 x) const {
    u8 *at = start + i * size;
    if (size == 8) *(u64 *)at = x;
    else if (size == 4) *(u32 *)at = x;
    else if (size == 2) *(u16 *)at = x;
    else *at = x;
  }
};

// A Packet is what one thread moves with one instruction.
template <class T> struct Packet {
  static constexpr int SIZE = 16 / sizeof(T);
  T at[SIZE];
};

template <class T> INLINE Packet<T> load_packet(const T *from) {
  uint4 words = __ldg(reinterpret_cast<const uint4 *>(from));
  return bits_as<Packet<T>>(words);
}

template <class T> INLINE void store_packet(T *to, const Packet<T> &packet) {
  __stwb(reinterpret_cast<uint4 *>(to), bits_as<uint4>(packet));
}

// A Walk is a nest of at least one loop over one or two tensors, innermost first.
struct Walk {
  i64 rank;
  struct {
    i64 size, stride[2];
  } loops[MAX_RANK];
};

struct Offsets {
  i64 of[2];
};

// locate returns where the walk is, in elements, after the given number of steps.
INLINE Offsets locate(const Walk &walk, u64 steps) {
  Offsets at = {};
  int level = 0;
#pragma unroll 1
  for (; level < int(walk.rank) - 1; level++) {
    u64 size = walk.loops[level].size, outer = steps / size, inner = steps - outer * size;
    at.of[0] += inner * walk.loops[level].stride[0];
    at.of[1] += inner * walk.loops[level].stride[1];
    steps = outer;
  }
  at.of[0] += steps * walk.loops[level].stride[0];
  at.of[1] += steps * walk.loops[level].stride[1];
  return at;
}
