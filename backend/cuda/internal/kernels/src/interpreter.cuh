// The interpreter, which runs an op.Expr and then stores or reduces its result.
//
// The machine has two vector registers, a and b. An instruction fills them,
// applies a function, and leaves the result in a. Every thread takes the same
// branches, and each decision serves a whole vector, so decoding costs little.
#pragma once
#include "cast.cuh"
#include "fold.cuh"

// A Source is where an instruction finds an operand.
struct Source {
  enum : u8 {
    NONE,
    CONSTANT, // which is already widened
    PREVIOUS, // the latest result
    SAVED,    // an earlier result
    INPUT,
  } kind;
  u8 index;
};

// TEST takes the first of three operands, a bool, from b. The next instruction has the others.
constexpr u8 TEST = 0;

struct alignas(8) Instruction {
  u8 function;
  u8 type, result; // the operands' type, and the result's
  u8 save;         // if not 0, the number under which to keep the result
  Source a, b;
};

// MAX_SAVED is the most results that can wait at once. They and the instructions
// that read them, three at a time, make no more than MAX_CODE.
constexpr int MAX_SAVED = (2 * MAX_CODE + 1) / 3;

struct InterpreterArgs {
  Fold fold;
  Group constants[MAX_CODE];
  Grid grid;
  Operand out, in[MAX_INPUTS];
  int rounds; // the vectors that each thread takes
  int length; // of the code
  Instruction code[2 * MAX_CODE + 1]; // each may need a TEST, and a fold may need a cast
};

template <int N> struct Machine {
  const InterpreterArgs &args;
  Vector<N> *saved; // in local memory; the first is for gathering

  INLINE void fetch(Vector<N> &v, Source source, const Place<N> &place) const {
    if (source.kind == Source::INPUT) {
      const Operand &input = args.in[source.index];
      if (input.access != SCATTERED) {
        v = load(args.grid, input, place);
        return;
      }
      gather(saved[0].groups, N, args.grid, input, place.first, place.inside);
      source = {Source::SAVED, 0};
    }
    if (source.kind == Source::SAVED) v = saved[source.index];
    else if (source.kind == Source::CONSTANT) v.fill(args.constants[source.index]);
  }

  template <u32 TYPES, int OPERANDS, class F> static INLINE void apply(Vector<N> &a, const Vector<N> &b, u32 tested, int type, F f) {
    with_widened<N, TYPES>(type, [&](auto zero) {
      using T = decltype(zero);
      a.generate([&](int i) {
        if constexpr (OPERANDS == 1) return f(a.template get<T>(i));
        else if constexpr (OPERANDS == 2) return f(a.template get<T>(i), b.template get<T>(i));
        else return f(bool(tested >> i & 1), a.template get<T>(i), b.template get<T>(i));
      });
    });
  }

  INLINE Vector<N> run(const Place<N> &place) const {
    Vector<N> a = {};
    u32 tested = 0;
#pragma unroll 1
    for (int next = 0; next < args.length; next++) {
      const Instruction &now = args.code[next];
      Vector<N> b = {};
      if (now.b.kind == Source::PREVIOUS) b = a;
      // Neither operand is used until both loads have started.
      fetch(b, now.b, place);
      fetch(a, now.a, place);
      if (now.a.kind > Source::CONSTANT) a.widen(now.type);
      if (now.b.kind > Source::CONSTANT) b.widen(now.type);
      switch (now.function) {
#define FUNCTION(Name, operands, types) \
  case Func::Name: apply<types, operands>(a, b, tested, now.type, [](auto... x) { return Name(x...); }); break;
        FUNCTIONS(FUNCTION)
#undef FUNCTION
      case Func::Cast:
        if (now.type != now.result) cast(a, now.type, now.result);
        break;
      case TEST:
        tested = 0;
#pragma unroll
        for (int i = 0; i < GROUPS * N; i++) tested |= u32(b.template get<u32>(i) != 0) << i;
      }
      a.narrow(now.result);
      if (now.save) saved[now.save] = a;
    }
    return a;
  }
};

// interpret_kernel needs a thread for each member of each tile.
template <int N> INLINE void interpret_kernel(const InterpreterArgs &args) {
  const Grid &grid = args.grid;
  Vector<N> saved[1 + MAX_SAVED];
  Point tile = grid.tile_of(thread_number()), member = grid.member_of(threadIdx.x);
  Point at = {tile.x * grid.tile.x + member.x * N, tile.y * grid.tile.y + member.y};
  Group sums = args.fold.identity;
#pragma unroll 1
  for (int round = 0; round < args.rounds; round++, at.x += GROUPS * grid.step.x, at.y += GROUPS * grid.step.y) {
    Place<N> place(grid, at);
    if (!place.inside) break;
    Vector<N> result = Machine<N>{args, saved}.run(place);
    if (args.fold.function) accumulate(sums, result, args.fold, place);
    else store(result, grid, args.out, place);
  }
  if (args.fold.function) join_lanes<N>(sums, args.fold, grid);
}
