// Code generated from op's tables by make ptx. DO NOT EDIT.
#pragma once

enum {
  BOOL = 1,
  INT8 = 2,
  INT16 = 3,
  INT32 = 4,
  INT64 = 5,
  UINT8 = 6,
  UINT16 = 7,
  UINT32 = 8,
  UINT64 = 9,
  FLOAT16 = 10,
  BFLOAT16 = 11,
  FLOAT32 = 12,
  FLOAT64 = 13,
  COMPLEX64 = 14,
  COMPLEX128 = 15,
};
constexpr unsigned SMALL_TYPES = 0xcce; // the set of those under four bytes
constexpr int MAX_INPUTS = 8, MAX_CODE = 32;

namespace Func {
enum {
  Add = 1,
  Subtract = 2,
  Exp = 3,
  Cast = 4,
  Multiply = 5,
  Maximum = 6,
  Minimum = 7,
  Divide = 8,
  Negative = 9,
  Abs = 10,
  Sqrt = 11,
  Log = 12,
  Tanh = 13,
  Sigmoid = 14,
  Erf = 15,
  Pow = 16,
  Equal = 17,
  NotEqual = 18,
  Less = 19,
  LessEqual = 20,
  Greater = 21,
  GreaterEqual = 22,
  LogicalAnd = 23,
  LogicalOr = 24,
  LogicalNot = 25,
  Where = 26,
  QuickExp = 255,
};
}

// Each function's name, its count of operands, and the set of their types.
#define FUNCTIONS(X) \
  X(Add, 2, 0xfffc) \
  X(Subtract, 2, 0xfffc) \
  X(Exp, 2, 0xfc00) \
  X(Multiply, 2, 0xfffc) \
  X(Maximum, 2, 0x3ffe) \
  X(Minimum, 2, 0x3ffe) \
  X(Divide, 2, 0xfc00) \
  X(Negative, 1, 0xfffc) \
  X(Abs, 1, 0xfffc) \
  X(Sqrt, 1, 0x3c00) \
  X(Log, 1, 0x3c00) \
  X(Tanh, 1, 0x3c00) \
  X(Sigmoid, 1, 0x3c00) \
  X(Erf, 1, 0x3c00) \
  X(Pow, 2, 0x3c00) \
  X(Equal, 2, 0xfffe) \
  X(NotEqual, 2, 0xfffe) \
  X(Less, 2, 0x3ffe) \
  X(LessEqual, 2, 0x3ffe) \
  X(Greater, 2, 0x3ffe) \
  X(GreaterEqual, 2, 0x3ffe) \
  X(LogicalAnd, 2, 0x2) \
  X(LogicalOr, 2, 0x2) \
  X(LogicalNot, 1, 0x2) \
  X(Where, 3, 0xfffe) \
  X(QuickExp, 2, 1 << FLOAT16 | 1 << BFLOAT16)
