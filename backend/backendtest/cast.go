package backendtest

import (
	"math"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func referenceCast(m op.Map, x []op.Value) expected { return expected{Value: cast(x[0], m.To)} }

func cast(x op.Value, to tensor.DType) op.Value {
	want := zeros(to, x.Shape...)
	for i := range x.Shape.Count() {
		switch {
		case to == tensor.Bool:
			if !isZero(x, i) {
				want.Data[i] = 1
			}
		case isWhole(x.DType) && isWhole(to):
			setWhole(want, i, wholeAt(x, i))
		case isWhole(x.DType):
			digits := uint(1 - math.Ilogb(formatOf(to).eps))
			set(want, i, complex(nearest(exactly(numberAt(x, i)).SetPrec(digits)), 0))
		case isWhole(to):
			setWhole(want, i, saturate(real(at(x, i)), to))
		default:
			set(want, i, at(x, i))
		}
	}
	return want
}

// saturate truncates x, and keeps it within an integer type's range.
func saturate(x float64, to tensor.DType) uint64 {
	bits, least := 8*to.Size(), 0.0
	if isSigned(to) {
		bits--
		least = -math.Ldexp(1, bits)
	}
	switch {
	case math.IsNaN(x):
		return 0
	case x >= math.Ldexp(1, bits):
		return 1<<bits - 1
	case x < 0:
		return uint64(int64(max(x, least)))
	}
	return uint64(x)
}

func castTargets(from tensor.DType) []tensor.DType {
	if from.IsComplex() {
		return complexTypes
	}
	return allTypes
}

// castPairs converts to every type, near each type's limits and at each type's ties.
func castPairs(s *suite) {
	hard := []op.Value{s.edges(), s.noise(100), s.uniform(-3, 3, 30), s.nearTies()}
	if !isWhole(s.dtype) {
		for _, limit := range []float64{0x1p7, 0x1p8, 0x1p15, 0x1p16, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 65520, 0x1.ffp127, 0x1p-25, 0x1p-134, 0x1p-150} {
			eps := formatOf(s.dtype).eps
			for _, x := range []float64{limit, limit - 1, limit - 0.5, limit + 0.5, limit + 1, limit * (1 - eps/2), limit * (1 + eps)} {
				hard = append(hard, s.vector(x, -x))
			}
		}
	}
	x := referenceConcat(op.Concat{}, hard)
	for _, to := range castTargets(s.dtype) {
		s.check(op.Map{Func: op.Cast, To: to}, x)
	}
}

// nearTies holds numbers halfway between two of each floating type's, and their
// neighbours, which come out wrong if they are rounded twice.
func (s *suite) nearTies() op.Value {
	var ns []uint64
	for _, to := range floatTypes {
		for _, top := range []int{14, 22, 30, 52, 62, 63} {
			if half := uint64(math.Ldexp(formatOf(to).eps, top-1)); half > 0 {
				for _, tie := range []uint64{1<<top + half, 1<<top + 3*half} {
					ns = append(ns, tie-1, tie, tie+1, -tie-1)
				}
			}
		}
	}
	v := zeros(s.dtype, len(ns))
	for i, n := range ns {
		if isWhole(s.dtype) && s.dtype != tensor.Bool {
			setWhole(v, i, n)
		} else {
			fraction, _ := math.Frexp(float64(int64(n)))
			set(v, i, complex(fraction, 0))
		}
	}
	return v
}
