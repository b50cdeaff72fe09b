package elementwise

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// forEveryKernel calls test for each function and each type that it accepts.
func forEveryKernel(test func(m op.Map, dtype tensor.DType)) {
	for f := op.Func(1); f.Known(); f++ {
		for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
			if f != op.Cast && op.Functions[f].Types.Has(dtype) {
				test(f.Map(), dtype)
			}
			for to := tensor.Bool; f == op.Cast && to <= tensor.Complex128; to++ {
				if !dtype.IsComplex() || to.IsComplex() {
					test(op.Map{Func: f, To: to}, dtype)
				}
			}
		}
	}
}

func TestEveryRowHasKernels(t *testing.T) {
	forEveryKernel(func(m op.Map, dtype tensor.DType) {
		if !Supports(isa.Portable, m.Expr([]op.Spec{{DType: dtype}})) {
			t.Errorf("%+v has no portable kernel for %v", m, dtype)
		}
	})
}

// operandsFor returns random operands, in which ordinary numbers, special ones and
// arbitrary bits are mixed.
func operandsFor(rng *rand.Rand, m op.Map, dtype tensor.DType, n int) (args []op.Operand) {
	special := []float64{0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1), math.NaN()}
	for i := range op.Functions[m.Func].Operands {
		dtype := dtype
		if i < m.Func.Conditions() {
			dtype = tensor.Bool
		}
		part := partOf(dtype)
		data := noise(rng, n*dtype.Size())
		for at := 0; at < len(data); at += part.Size() {
			x := []float64{special[rng.IntN(len(special))], rng.NormFloat64() * 4}[rng.IntN(2)]
			switch element := data[at:]; {
			case part == tensor.Bool:
				element[0] &= 1
			case rng.IntN(3) == 0:
			case part.IsInteger():
				copy(element[:part.Size()], raw.Bytes([]int64{rng.Int64N(3) - 1}))
			case part == tensor.Float16:
				raw.As[tensor.F16](element)[0] = tensor.NewF16(x)
			case part == tensor.BFloat16:
				raw.As[tensor.BF16](element)[0] = tensor.NewBF16(x)
			case part == tensor.Float32:
				raw.As[float32](element)[0] = float32(x)
			case part == tensor.Float64:
				raw.As[float64](element)[0] = x
			}
		}
		args = append(args, packed(dtype, data).Operand())
	}
	return args
}

func partOf(dtype tensor.DType) tensor.DType {
	if dtype.IsComplex() {
		return dtype - tensor.Complex64 + tensor.Float32
	}
	return dtype
}

// firstDifference returns the first byte at which two results differ, or −1. All
// NaNs are alike.
func firstDifference(dtype tensor.DType, a, b []byte) int {
	isNaN := func(element []byte) bool {
		switch partOf(dtype) {
		case tensor.Float16:
			return math.IsNaN(float64(raw.As[tensor.F16](element)[0].Float32()))
		case tensor.BFloat16:
			return math.IsNaN(float64(raw.As[tensor.BF16](element)[0].Float32()))
		case tensor.Float32:
			return math.IsNaN(float64(raw.As[float32](element)[0]))
		}
		return partOf(dtype) == tensor.Float64 && math.IsNaN(raw.As[float64](element)[0])
	}
	for at, size := 0, partOf(dtype).Size(); at < len(a); at += size {
		if x, y := a[at:][:size], b[at:][:size]; !bytes.Equal(x, y) && (!isNaN(x) || !isNaN(y)) {
			return at
		}
	}
	return -1
}

// Every set gives the portable kernel's bits for an exact function, and AVX-512 gives
// AVX2's for an approximate one.
func TestKernelSetsAgree(t *testing.T) {
	const n = 3001
	rng := rand.New(rand.NewPCG(1, 2))
	forEveryKernel(func(m op.Map, dtype tensor.DType) {
		args, result := operandsFor(rng, m, dtype, n), m.ResultType(dtype)
		var want op.Value
		for _, set := range isa.Supported() {
			got := packed(result, noise(rng, n*result.Size()))
			if run(1, set, m, got, args...); set == isa.Portable || set == isa.AVX2 && approximate[m.Func] {
				want = got
			} else if at := firstDifference(result, got.Data, want.Data); at >= 0 {
				t.Errorf("%v, %+v of %v: at byte %d is %x, want %x", set, m, dtype, at, got.Data[at:][:partOf(result).Size()], want.Data[at:][:partOf(result).Size()])
			}
		}
	})
}

var approximate = map[op.Func]bool{op.Exp: true, op.Log: true, op.Tanh: true, op.Sigmoid: true, op.Erf: true, op.Pow: true}

func TestResultsDoNotDependOnPositionOrOnWorkingInPlace(t *testing.T) {
	const n = 1100
	forKernelSets(t, func(t *testing.T, set isa.Set) {
		rng := rand.New(rand.NewPCG(3, 4))
		forEveryKernel(func(m op.Map, dtype tensor.DType) {
			args, result := operandsFor(rng, m, dtype, n), m.ResultType(dtype)
			want, got := packed(result, noise(rng, n*result.Size())), noise(rng, n*result.Size())
			run(1, set, m, want, args...)
			if result == dtype {
				got = args[len(args)-1].Data
			}
			for at, count := 0, 1; at < n; at, count = at+count, min(2*count+1, n-at-count) {
				var parts []op.Operand
				for _, x := range args {
					parts = append(parts, op.Operand{View: op.NewView(x.DType, tensor.Shape{count}, []int{1}, at), Data: x.Data})
				}
				run(1, set, m, packed(result, got[at*result.Size():][:count*result.Size()]), parts...)
			}
			if !bytes.Equal(got, want.Data) {
				t.Errorf("%+v of %v differs when computed in pieces", m, dtype)
			}
		})
	})
}
