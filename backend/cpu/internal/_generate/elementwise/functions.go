package main

import "math"

// function is a row of op.Functions, for some of its types. The types that no row
// lists run in plain Go, except that a 16-bit float borrows float32's kernel.
type function struct {
	name  string // of the op.Func
	types []*dtype
	to    *dtype // the result's type, if it differs
	// One of these computes the function.
	unary  func(m machine, x vec) vec
	binary func(m machine, a, b vec) vec
	choice func(m machine, condition, a, b vec) vec
	custom func(m machine, o operands) (turn func(x []vec) vec)

	// vectors is those in a turn of the loop, if not four. A function of many dependent
	// steps takes as many as the set's registers hold.
	vectors  perSet
	identity *float64 // is not nil for a function that can fold a row into one element
}

type perSet map[*instructionSet]int

var functions = []function{
	{name: "Add", types: integers, binary: machine.addBits},
	{name: "Add", types: inexact, binary: machine.add, identity: new(negativeZero)},
	{name: "Subtract", types: integers, binary: machine.subBits},
	{name: "Subtract", types: inexact, binary: machine.sub},
	{name: "Multiply", types: floats, binary: machine.mul},
	{name: "Divide", types: floats, binary: machine.div},
	{name: "Maximum", types: floats, binary: maximum, identity: new(math.Inf(-1))},
	{name: "Minimum", types: floats, binary: minimum, identity: new(math.Inf(1))},
	{name: "Negative", types: wideFloats, unary: func(m machine, x vec) vec { return m.xor(x, m.constant(negativeZero)) }},
	{name: "Abs", types: wideFloats, unary: machine.abs},
	{name: "Sqrt", types: wideFloats, unary: func(m machine, x vec) vec { return m.apply(m.float("VSQRT"), x) }},

	{name: "Exp", types: []*dtype{f16, bf16}, custom: scaledExp},
	{name: "Exp", types: wideFloats, custom: scaledExp, vectors: perSet{avx512: 8}},
	{name: "Exp", types: complexes, custom: complexExp},
	{name: "Log", types: wideFloats, unary: logarithm, vectors: perSet{avx2: 2}},
	{name: "Tanh", types: wideFloats, unary: tanh, vectors: perSet{avx2: 2}},
	{name: "Sigmoid", types: wideFloats, unary: sigmoid, vectors: perSet{avx2: 2}},
	{name: "Erf", types: wideFloats, unary: erf, vectors: perSet{avx2: 2}},
	{name: "Pow", types: wideFloats, binary: pow, vectors: perSet{avx2: 1, avx512: 2}},

	{name: "IsEqual", types: wideFloats, to: condition, binary: holds(equal)},
	{name: "IsNotEqual", types: wideFloats, to: condition, binary: holds(notEqual)},
	{name: "IsLess", types: wideFloats, to: condition, binary: holds(less)},
	{name: "IsLessEqual", types: wideFloats, to: condition, binary: holds(lessOrEqual)},
	{name: "IsGreater", types: wideFloats, to: condition, binary: holds(greater)},
	{name: "IsGreaterEqual", types: wideFloats, to: condition, binary: holds(greaterOrEqual)},
	{name: "IsEqual", types: wideIntegers, to: condition, binary: holdsForIntegers(equal)},
	{name: "IsNotEqual", types: wideIntegers, to: condition, binary: holdsForIntegers(notEqual)},
	{name: "IsLess", types: wideIntegers, to: condition, binary: holdsForIntegers(less)},
	{name: "IsLessEqual", types: wideIntegers, to: condition, binary: holdsForIntegers(lessOrEqual)},
	{name: "IsGreater", types: wideIntegers, to: condition, binary: holdsForIntegers(greater)},
	{name: "IsGreaterEqual", types: wideIntegers, to: condition, binary: holdsForIntegers(greaterOrEqual)},
	{name: "LogicalAnd", types: bools, binary: machine.and},
	{name: "LogicalOr", types: bools, binary: machine.or},
	{name: "LogicalNot", types: bools, unary: func(m machine, x vec) vec { return m.xor(x, m.bits(0x0101010101010101)) }},
	{name: "Select", types: wideFloats, choice: choice},

	{name: "Cast", types: []*dtype{f16, bf16}, to: f32, unary: unchanged},
	{name: "Cast", types: []*dtype{f32}, to: f16, unary: unchanged},
	{name: "Cast", types: []*dtype{f32}, to: bf16, unary: plainNaN},
	{name: "Cast", types: []*dtype{f32InWideLanes}, to: f64, unary: unchanged},
	{name: "Cast", types: []*dtype{f64}, to: f32InWideLanes, unary: unchanged},
	{name: "Cast", types: smallIntegers, to: f32, unary: func(m machine, x vec) vec { return m.apply("VCVTDQ2PS", x) }},
}

// maximum and minimum take both orders of the operands, which differ only for NaN and
// for zeros of opposite signs.
func maximum(m machine, a, b vec) vec {
	p, q := m.max(a, b), m.max(b, a)
	return m.sub(m.or(p, q), m.xor(p, q))
}

func minimum(m machine, a, b vec) vec { return m.or(m.min(a, b), m.min(b, a)) }

func holds(predicate int) func(m machine, a, b vec) vec {
	return func(m machine, a, b vec) vec { return m.where(m.compare(a, predicate, b), m.bits(1), m.bits(0)) }
}

// holdsForIntegers has only "equal" and "greater" to work with.
func holdsForIntegers(predicate int) func(m machine, a, b vec) vec {
	return func(m machine, a, b vec) vec {
		stem, ifSet := "VPCMPGT", uint64(1)
		if predicate == equal || predicate == notEqual {
			stem = "VPCMPEQ"
		}
		if predicate == less || predicate == greaterOrEqual {
			a, b = b, a
		}
		if predicate == notEqual || predicate == lessOrEqual || predicate == greaterOrEqual {
			ifSet = 0
		}
		return m.where(into(m.mask, m.integer(stem), b, a), m.bits(ifSet), m.bits(1-ifSet))
	}
}

func choice(m machine, condition, a, b vec) vec {
	return m.where(m.signMask(m.shiftLeft(condition, 8*m.width-1)), a, b)
}

func unchanged(_ machine, x vec) vec { return x }

// plainNaN clears the payload of a NaN.
func plainNaN(m machine, x vec) vec {
	return m.where(m.compare(x, unordered, x), m.constant(math.NaN()), x)
}
