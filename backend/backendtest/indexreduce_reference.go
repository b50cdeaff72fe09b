package backendtest

import (
	"math"
	"slices"
	"sort"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// slicing returns the shape of a reduction's result, less any axis for top K,
// where each slice of a row-major tensor starts, and where its elements are
// from there.
func slicing(shape tensor.Shape, axes []int, keepDims bool) (result tensor.Shape, starts, offsets []int) {
	kept, reduced := slices.Clone(shape), slices.Clone(shape)
	for axis, n := range shape {
		if len(axes) > 0 && !slices.Contains(axes, axis) && !slices.Contains(axes, axis-len(shape)) {
			reduced[axis], result = 1, append(result, n)
			continue
		}
		if kept[axis] = 1; keepDims {
			result = append(result, 1)
		}
	}
	return result, positions(kept, shape.Strides()), positions(reduced, shape.Strides())
}

func referenceIndexReduce(o op.IndexReduce, operands []op.Value) (indices, values op.Value) {
	x, hidden := operands[0], func(int) bool { return false }
	if o.Among {
		mask := stretch(operands[1], x.Shape).Data
		hidden = func(i int) bool { return mask[i] == 0 }
	}
	shape, starts, offsets := slicing(x.Shape, o.Axes, o.KeepDims)
	if o.Top > 0 {
		shape = append(shape, o.Top)
	}
	indices, values = zeros(tensor.Int64, shape...), zeros(x.DType, shape...)
	if o.Int32 {
		indices = zeros(tensor.Int32, shape...)
	}
	places, choose := max(o.Top, 1), chooser(o, x, offsets, hidden)
	for slice, start := range starts {
		chosen := choose(start)
		for place := range places {
			i := slice*places + place
			if place < len(chosen) {
				setWhole(indices, i, uint64(chosen[place]))
				copy(elementBytes(values, i), elementBytes(x, start+offsets[chosen[place]]))
				continue
			}
			if set(indices, i, -1); x.DType.IsFloat() {
				set(values, i, complex(nan, 0))
			}
		}
	}
	return indices, values
}

// chooser returns the function that lists a slice's chosen indices, best first.
func chooser(o op.IndexReduce, x op.Value, offsets []int, hidden func(i int) bool) func(start int) []int {
	if o.Kind == op.First || o.Kind == op.Last {
		holds, walk := condition(o.Where, x), slices.All[[]int]
		if o.Kind == op.Last {
			walk = slices.Backward
		}
		return func(start int) []int {
			for index, offset := range walk(offsets) {
				if !hidden(start+offset) && holds(start+offset) {
					return []int{index}
				}
			}
			return nil
		}
	}
	beats, isNaN := ranking(o.Kind, x)
	places := max(o.Top, 1)
	return func(start int) (best []int) {
		for index, offset := range offsets {
			passes := func(place int) bool { return beats(start+offset, start+offsets[best[place]]) }
			if hidden(start+offset) || o.SkipNaN && isNaN(start+offset) || len(best) == places && !passes(places-1) {
				continue
			}
			best = slices.Insert(best, sort.Search(len(best), passes), index)
			best = best[:min(len(best), places)]
		}
		return best
	}
}

// ranking returns whether x's i-th element is strictly better than its j-th.
func ranking(kind op.Kind, x op.Value) (beats func(i, j int) bool, isNaN func(i int) bool) {
	if x.DType.IsFloat() {
		scores := reals(x)
		for i, value := range scores {
			scores[i] = score(kind, value)
		}
		isNaN = func(i int) bool { return math.IsNaN(scores[i]) }
		return func(i, j int) bool { return scores[i] > scores[j] || isNaN(i) && !isNaN(j) }, isNaN
	}
	scores := make([]uint64, x.Shape.Count())
	for i := range scores {
		n := wholeAt(x, i)
		switch {
		case !isSigned(x.DType):
		case kind == op.Max || kind == op.Min:
			n += 1 << 63
		case int64(n) < 0:
			n = -n
		}
		if scores[i] = n; kind == op.Min || kind == op.AbsMin {
			scores[i] = math.MaxUint64 - n
		}
	}
	return func(i, j int) bool { return scores[i] > scores[j] }, func(int) bool { return false }
}

// score is greatest for the number that an extreme kind chooses.
func score(kind op.Kind, x float64) float64 {
	if kind == op.AbsMax || kind == op.AbsMin {
		x = math.Abs(x)
	}
	if kind == op.Min || kind == op.AbsMin {
		return -x
	}
	return x
}
