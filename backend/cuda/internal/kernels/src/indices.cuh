// Take, and the check of a caller's indices.
#pragma once
#include "common.cuh"

struct Indices {
  const void *start;
  i64 count;
  i64 narrow; // they are int32
  i64 length; // of the axis that they index

  INLINE i64 operator[](i64 i) const { return narrow ? static_cast<const int *>(start)[i] : static_cast<const i64 *>(start)[i]; }
  INLINE bool is_bad(i64 index) const { return u64(index) >= u64(length); }
};

// A Fault is the first bad index of a call.
struct Fault {
  i64 failed, source, index, length;
};

struct CheckArgs {
  Indices indices;
  u64 *from_end; // of the first bad index; it starts as 0
  Fault *fault;
  i64 source;
};

INLINE void find_fault_kernel(const CheckArgs &args) {
#pragma unroll 1
  for (i64 i = thread_number(); i < args.indices.count; i += thread_count()) {
    if (!args.indices.is_bad(args.indices[i])) continue;
    atomicMax(args.from_end, u64(args.indices.count - i));
    return;
  }
}

INLINE void record_fault_kernel(const CheckArgs &args) {
  if (thread_number() > 0 || *args.from_end == 0 || args.fault->failed) return;
  *args.fault = {1, args.source, args.indices[args.indices.count - *args.from_end], args.indices.length};
}

// A Piece is bytes that are copied together, in aligned words.
struct Piece {
  i64 size, word;

  INLINE void copy(u8 *to, const u8 *from) const {
    if (word == 16) *(uint4 *)to = *(const uint4 *)from;
    else Array<Integer>(to, word).set(0, Array<Integer>(from, word)[0]);
    if (word < size) Array<Integer>(to, word).set(1, Array<Integer>(from, word)[1]);
  }
};

struct TakeArgs {
  u8 *out;
  const u8 *x, *fill; // fill may be null
  Indices indices;
  i64 stride; // in bytes, of the indexed axis
  i64 pieces;
  Piece piece;
  Walk walk; // over the pieces of out: bytes of x, and positions of indices
};

INLINE void take_kernel(const TakeArgs &args) {
#pragma unroll 1
  for (i64 n = thread_number(); n < args.pieces; n += thread_count()) {
    Offsets at = locate(args.walk, n);
    i64 index = args.indices[at.of[1]];
    const u8 *from = args.indices.is_bad(index) ? args.fill : args.x + at.of[0] + index * args.stride;
    u8 *to = args.out + n * args.piece.size;
    if (from) args.piece.copy(to, from);
    else for (int i = 0; i < args.piece.size; i++) to[i] = 0; // later steps of the failed call still run
  }
}
