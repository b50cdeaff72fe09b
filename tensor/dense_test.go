package tensor_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/tensor"
)

// layout is a view described without the package's help: at lists where its
// elements lie in a slice of size elements, in row-major order.
type layout struct {
	shape   tensor.Shape
	strides []int
	at      []int
	size    int
}

func randomShape(rng *rand.Rand) tensor.Shape {
	if rng.IntN(8) == 0 { // more than one tile of a transposing copy
		return tensor.Shape{30 + rng.IntN(40), 30 + rng.IntN(40)}
	}
	shape := make(tensor.Shape, rng.IntN(5))
	for axis := range shape {
		shape[axis] = (rng.IntN(13) + 2) / 3
	}
	return shape
}

// randomLayout stores the axes in any order and direction, some with gaps.
func randomLayout(rng *rand.Rand, shape tensor.Shape) layout {
	l := layout{shape: shape, strides: make([]int, len(shape)), at: []int{0}, size: 1}
	for _, axis := range rng.Perm(len(shape)) {
		step := l.size + rng.IntN(3)/2
		l.strides[axis] = step * []int{1, 1, -1}[rng.IntN(3)]
		l.size = step * max(shape[axis], 1)
	}
	for axis, n := range shape {
		var at []int
		for _, base := range l.at {
			for i := range n {
				if l.strides[axis] < 0 {
					i -= n - 1
				}
				at = append(at, base+i*l.strides[axis])
			}
		}
		l.at = at
	}
	return l
}

func fill[T any](n int, value func(int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func pick[T any](values []T, at []int) []T {
	return fill(len(at), func(k int) T { return values[at[k]] })
}

func TestViewsHoldTheirElements(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand) {
		l := randomLayout(rng, randomShape(rng))
		values := fill(l.size, func(i int) int32 { return int32(i) })
		d, want := must(tensor.Strided(values, l.shape, l.strides...)), pick(values, l.at)
		wantValues(t, d, want...)
		wantValues(t, d.T().Clone().T(), want...)
		wantValues(t, must(d.Reshape(len(want))), want...)
		if clone := d.Clone(); !clone.IsPacked() || clone.Overlaps(d) {
			t.Errorf("the clone of %v is not packed in memory of its own", d)
		}
		if len(l.shape) == 0 {
			return
		}
		axis := rng.IntN(len(l.shape))
		from := rng.IntN(l.shape[axis] + 1)
		to := from + rng.IntN(l.shape[axis]-from+1)
		var part []int32
		for k, x := range want {
			if i := k / l.shape[axis+1:].Count() % l.shape[axis]; from <= i && i < to {
				part = append(part, x)
			}
		}
		wantValues(t, must(d.Slice(axis, from, to)), part...)
	})
}

func testCopy[T tensor.Element](t *testing.T, value func(int) T) {
	forSeeds(t, func(rng *rand.Rand) {
		shape := randomShape(rng)
		from, to := randomLayout(rng, shape), randomLayout(rng, shape)
		memory := fill(from.size+to.size, value)
		start := rng.IntN(2) * from.size // at 0 the two overlap
		want := slices.Clone(memory)
		for k, x := range pick(memory, from.at) {
			want[start+to.at[k]] = x
		}
		dst := must(tensor.Strided(memory[start:], shape, to.strides...))
		if err := tensor.Copy(dst, must(tensor.Strided(memory, shape, from.strides...))); err != nil {
			t.Fatal(err)
		}
		wantValues(t, vector(memory...), want...)
	})
}

func TestCopyWritesOnlyTheView(t *testing.T) {
	testCopy(t, func(i int) uint8 { return uint8(i) })
	testCopy(t, func(i int) int16 { return int16(i) })
	testCopy(t, func(i int) float32 { return float32(i) })
	testCopy(t, func(i int) complex64 { return complex(float32(i), -float32(i)) })
	testCopy(t, func(i int) complex128 { return complex(float64(i), -float64(i)) })
}

func TestZeroStrideRepeats(t *testing.T) {
	wantValues[int8](t, must(tensor.Strided([]int8{1, 2}, tensor.Shape{3, 2}, 0, 1)), 1, 2, 1, 2, 1, 2)
}

func TestEmptyViewsCostNothing(t *testing.T) {
	d := must(tensor.Strided([]int8(nil), tensor.Shape{1 << 40, 0, 3}, math.MinInt, math.MaxInt, -1))
	wantValues[int8](t, must(d.T().Slice(0, 1, 2)).Clone())
}

func TestFromBytesCopiesOnlyWhatIsMisaligned(t *testing.T) {
	memory := vector[uint32](0x04030201, 0x08070605)
	aligned := must(tensor.FromBytes(tensor.Uint32, memory.Bytes()[4:]))
	shifted := must(tensor.FromBytes(tensor.Uint32, memory.Bytes()[1:5]))
	wantValues[uint32](t, aligned, 0x08070605)
	wantValues[uint32](t, shifted, 0x05040302)
	if !aligned.Overlaps(memory) || shifted.Overlaps(memory) {
		t.Errorf("shares memory: aligned %v, shifted %v", aligned.Overlaps(memory), shifted.Overlaps(memory))
	}
}

func TestShapeArithmetic(t *testing.T) {
	s := tensor.Shape{2, 3, 4, 5}
	if got := []int{s[2:].Count(), s[1:3].Count(), s[1:].Count(), s[:3].Count(), s.Count()}; !slices.Equal(got, []int{20, 12, 60, 24, 120}) {
		t.Errorf("counts are %v", got)
	}
	if got := s.Strides(); !slices.Equal(got, []int{60, 20, 5, 1}) {
		t.Errorf("strides are %v", got)
	}
}

func TestDTypeNamesReadBack(t *testing.T) {
	for _, dtype := range allDTypes() {
		if got := must(tensor.ParseDType(dtype.String())); got != dtype {
			t.Errorf("%v reads back as %v", dtype, got)
		}
	}
}

func TestDenseMistakes(t *testing.T) {
	six := make([]float32, 6)
	d := must(tensor.New(six, 2, 3))
	wantErrors(t, map[string]error{
		"needs 8 values, but there are 6":        errorOf(tensor.New(six, 2, 4)),
		"axis 1 has a negative length":           errorOf(tensor.New(six, 2, -3)),
		"17 axes, and the limit is 16":           errorOf(tensor.Zeros(tensor.Int8, make([]int, 17)...)),
		"has more than 281474976710656 elements": errorOf(tensor.Zeros(tensor.Int8, 0, 1<<32, 1<<32)),
		"DType(0) is not an element type":        errorOf(tensor.Zeros(0, 1)),
		"of 16 bytes are over the limit":         errorOf(tensor.Zeros(tensor.Complex128, 1<<48)),
		"of 4 bytes are over the limit":          errorOf(tensor.Strided(six, tensor.Shape{1 << 24, 1 << 24}, 0, 0)),
		"needs 2 strides":                        errorOf(tensor.Strided(six, tensor.Shape{2, 3}, 1)),
		"[4 1] reaches past the 6 values":        errorOf(tensor.Strided(six, tensor.Shape{2, 3}, 4, 1)),
		"[-9223372036854775808] reaches past":    errorOf(tensor.Strided(six, tensor.Shape{3}, math.MinInt)),
		"reaches past the 0 values":              errorOf(tensor.Strided(six[:0], nil)),
		"needs 8 bytes, but there are 7":         errorOf(tensor.FromBytes(tensor.Float64, make([]byte, 7))),
		"holds float32, not float64":             errorOf(tensor.Values[float64](d)),
		"the tensor is nil":                      errorOf(tensor.Values[float64](nil)),
		"has no axis 2":                          errorOf(d.Slice(2, 0, 0)),
		"1:4 is outside axis 1":                  errorOf(d.Slice(1, 1, 4)),
		"cannot reshape 2×3 to [5]":              errorOf(d.Reshape(5)),
		"cannot copy float32 3×2 into":           tensor.Copy(d, d.T()),
		`unknown type "double"`:                  errorOf(tensor.ParseDType("double")),
	})
}

// A constructor whose error was ignored leaves nil.
func TestViewsOfNil(t *testing.T) {
	var d *tensor.Dense
	for _, err := range []error{errorOf(d.Slice(0, 0, 0)), errorOf(d.Reshape(1)), errorOf(tensor.ToDense(d.T()))} {
		wantErrors(t, map[string]error{"the tensor is nil": err})
	}
}
