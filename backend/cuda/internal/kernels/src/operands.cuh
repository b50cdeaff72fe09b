// How the interpreter's threads find their elements, and move them.
//
// The work is a rectangle, cut into tiles. Each of its sides, x and y, is a nest
// of loops. The elements of a group are neighbours along x, and a thread's groups
// follow one another at an even step along x or along y.
#pragma once
#include "vector.cuh"

constexpr int MAX_LOOPS = MAX_RANK + 2; // each side has at least one

struct Point {
  i64 x, y;
};

struct Grid {
  Point size;
  Point tile;           // the size of one
  Point step;           // from a thread's group to its next; x or y is 0
  i64 across;           // tiles along x
  int x_bits, y_bits;   // a tile has 2^x_bits by 2^y_bits threads, within one block
  int x_loops, loops;   // how many there are along x, and in all
  i64 sizes[MAX_LOOPS]; // x's loops, innermost first, and then y's

  INLINE Point tile_of(u64 thread) const {
    i64 number = thread >> (x_bits + y_bits), y = number < across ? 0 : u64(number) / across;
    return {number - y * across, y};
  }
  INLINE Point member_of(u32 thread) const { return {thread & ((1 << x_bits) - 1), thread >> x_bits & ((1 << y_bits) - 1)}; }
};

// Access is how a thread's elements of an operand lie in memory, from the quickest case.
enum Access : u8 {
  PACKED,    // each group is contiguous and aligned to its size
  UNIFORM,   // they are all one element
  STRIDED,   // at even steps
  SCATTERED, // across the ends of loops
};

// An Operand's distances are in bytes.
struct Operand {
  u8 *start;
  Point stride; // of each side's innermost loop
  i64 step;     // for Grid::step
  u8 size;      // of an element
  u8 alignment; // of an element: a complex one may be aligned only as its parts are
  Access access;
  bool linear;  // stride holds across the ends of loops too
  i64 strides[MAX_LOOPS];
};

INLINE u8 *address_in_loops(const Grid &grid, const Operand &operand, Point p) {
  u8 *at = operand.start;
  u64 steps = p.x;
#pragma unroll 1
  for (int loop = 0; loop < grid.loops; loop++) {
    bool outermost = loop == grid.x_loops - 1 || loop == grid.loops - 1;
    u64 outer = outermost ? 0 : steps / grid.sizes[loop];
    at += i64(steps - outer * grid.sizes[loop]) * operand.strides[loop];
    steps = outermost ? p.y : outer;
  }
  return at;
}

INLINE u8 *address(const Grid &grid, const Operand &operand, Point p) {
  return operand.linear ? operand.start + p.x * operand.stride.x + p.y * operand.stride.y : address_in_loops(grid, operand, p);
}

// A Place is where a thread's vector lies in the grid.
template <int N> struct Place {
  static constexpr u32 ALL = (1 << GROUPS * N) - 1;
  Point first;
  u32 inside = ALL;    // a bit for each element that exists
  bool ragged = false; // some group is only partly inside

  INLINE Place(const Grid &grid, Point first) : first(first) {
    Point left = {grid.size.x - first.x, grid.size.y - first.y};
    if (left.x >= (GROUPS - 1) * grid.step.x + N && left.y > (GROUPS - 1) * grid.step.y) return;
    inside = 0;
#pragma unroll 1
    for (int g = 0; g < GROUPS && left.x > 0 && left.y > 0; g++, left.x -= grid.step.x, left.y -= grid.step.y) {
      inside |= ((1 << least<i64>(left.x, N)) - 1) << g * N;
      ragged |= left.x < N;
    }
  }

  INLINE bool has(int i) const { return inside >> i & 1; }
};

// with_layout calls f with a zero of some type that has an operand's size and alignment.
template <int N, class F> INLINE void with_layout(const Operand &operand, F f) {
  if (operand.size == 4) return f(u32());
  if (operand.size == 2) return f(u16());
  if constexpr (N == 1) {
    if (operand.size == 16) return f(C128());
  }
  if constexpr (N <= 2) {
    if (operand.size == 8) return operand.alignment == 8 ? f(u64()) : f(C64());
  }
  f(u8());
}

template <int BYTES> INLINE void load_group(Group &group, const u8 *from) {
  if constexpr (BYTES == 16) group = *(const Group *)from;
  else if constexpr (BYTES == 8) group.set(0, *(const u64 *)from);
  else if constexpr (BYTES == 4) group.set(0, *(const u32 *)from);
  else if constexpr (BYTES == 2) group.set(0, *(const u16 *)from);
  else group.set(0, *from);
}

template <int BYTES> INLINE void store_group(u8 *to, const Group &group) {
  if constexpr (BYTES == 16) *(Group *)to = group;
  else if constexpr (BYTES == 8) *(u64 *)to = group.get<u64>(0);
  else if constexpr (BYTES == 4) *(u32 *)to = group.get<u32>(0);
  else if constexpr (BYTES == 2) *(u16 *)to = group.get<u16>(0);
  else *to = group.get<u8>(0);
}

// gather copies a scattered operand's elements to groups of n in local memory.
INLINE void gather(Group *into, int n, const Grid &grid, const Operand &operand, Point first, u32 inside) {
  int part = operand.alignment;
#pragma unroll 1
  for (; inside; inside &= inside - 1) {
    int bit = __ffs(inside) - 1, g = bit / n, i = bit % n;
    Point p = {first.x + g * grid.step.x + i, first.y + g * grid.step.y};
    Array<Integer> from(address_in_loops(grid, operand, p), part), to((u8 *)&into[g] + i * operand.size, part);
    to.set(0, from[0]);
    if (part < operand.size) to.set(1, from[1]);
  }
}

// Steps visits a thread's elements of an operand that is not scattered.
template <int N> struct Steps {
  u8 *at;
  i64 step, stride;
  u32 inside;
  bool packed;

  INLINE Steps(const Grid &grid, const Operand &operand, const Place<N> &place)
      : at(address(grid, operand, place.first)), step(opaque(operand.step)), stride(operand.stride.x),
        inside(opaque(place.inside)), packed(operand.access == PACKED && !place.ragged) {}

  template <class F> INLINE void each_group(F f) {
#pragma unroll
    for (int g = 0; g < GROUPS; g++, at += step) {
      if (inside >> g * N & 1) f(g, at);
    }
  }

  // element returns the address of element i. They must be taken in order.
  template <class T> INLINE T *element(int i) {
    if (i == 0) stride = opaque(stride), step = opaque(step - (N - 1) * stride);
    else at += i % N ? stride : step;
    return (T *)at;
  }
};

// load reads an operand that is not scattered. Elements outside the grid get any value.
template <int N> INLINE Vector<N> load(const Grid &grid, const Operand &operand, const Place<N> &place) {
  Steps<N> steps(grid, operand, place);
  Vector<N> v = {};
  with_layout<N>(operand, [&](auto zero) {
    using T = decltype(zero);
    if (steps.packed) {
      steps.each_group([&](int g, u8 *at) { load_group<N * sizeof(T)>(v.groups[g], at); });
    } else if (operand.access == UNIFORM) {
      v.generate([x = *(const T *)steps.at](int) { return x; });
    } else {
      v.generate([&](int i) {
        const T *at = steps.template element<T>(i);
        return steps.inside >> i & 1 ? *at : zero;
      });
    }
  });
  return v;
}

template <int N> INLINE void store(const Vector<N> &v, const Grid &grid, const Operand &operand, const Place<N> &place) {
  Steps<N> steps(grid, operand, place);
  with_layout<N>(operand, [&](auto zero) {
    using T = decltype(zero);
    if (steps.packed) return steps.each_group([&](int g, u8 *at) { store_group<N * sizeof(T)>(at, v.groups[g]); });
#pragma unroll
    for (int i = 0; i < GROUPS * N; i++) {
      T *at = steps.template element<T>(i);
      if (steps.inside >> i & 1) *at = v.template get<T>(i);
    }
  });
}
