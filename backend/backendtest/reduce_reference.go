package backendtest

import (
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// reductions needs an entry for each row of op.Reducers. The cases come from the row.
// An entry gives a vector, with an element for each list of positions in x.
var reductions = map[op.ReduceFunc]func(x op.Value, lists [][]int) expected{
	op.Sum:      referenceSum,
	op.Mean:     referenceMean,
	op.MaxValue: extremum(1, greater[float64]),
	op.MinValue: extremum(-1, lesser[float64]),
}

func referenceReduce(o op.Reduce, x op.Value) expected {
	shape, starts, offsets := slicing(x.Shape, o.Axes, o.KeepDims)
	lists := make([][]int, len(starts))
	for i, start := range starts {
		lists[i] = slices.Clone(offsets)
		for j := range offsets {
			lists[i][j] += start
		}
	}
	want := reductions[o.Func](x, lists)
	want.Shape = shape
	return want
}

// extremum is the greatest element if direction is 1, and the least if it is −1.
func extremum(direction int, choose func(a, b float64) float64) func(op.Value, [][]int) expected {
	return func(x op.Value, lists [][]int) expected {
		want := zeros(x.DType, len(lists))
		var xs []float64
		if x.DType.IsFloat() {
			xs = reals(x)
		}
		for i, list := range lists {
			if xs != nil {
				best := xs[list[0]]
				for _, j := range list {
					best = choose(best, xs[j])
				}
				set(want, i, complex(best, 0))
				continue
			}
			best := slices.MaxFunc(list, func(a, b int) int { return direction * compareWhole(x.DType, wholeAt(x, a), wholeAt(x, b)) })
			setWhole(want, i, wholeAt(x, best))
		}
		return expected{Value: want}
	}
}

// sumEpsilons is the bound of a sum, in units of eps·Σ|x|.
const sumEpsilons = 64

func referenceSum(x op.Value, lists [][]int) expected {
	switch {
	case x.DType.IsUnsigned():
		return wholeSums(tensor.Uint64, x, lists)
	case isWhole(x.DType):
		return wholeSums(tensor.Int64, x, lists)
	}
	return boundedSums(x, lists, func(accumulator format, xs []float64) (float64, interval) {
		return sumBound(accumulator, xs, sumEpsilons)
	})
}

func referenceMean(x op.Value, lists [][]int) expected {
	if isWhole(x.DType) {
		x = cast(x, tensor.Float64)
	}
	return boundedSums(x, lists, func(accumulator format, xs []float64) (float64, interval) {
		sum, r := sumBound(accumulator, xs, sumEpsilons)
		n := float64(len(xs))
		if !isFinite(sum/n) || r == anything {
			return sum / n, interval{r.low / n, r.high / n}
		}
		// Even an exact sum may be multiplied by a rounded 1/n.
		slack := 2*accumulator.eps*math.Abs(sum/n) + accumulator.tiniest
		return sum / n, interval{min(r.low/n, sum/n-slack), max(r.high/n, sum/n+slack)}
	})
}

func wholeSums(result tensor.DType, x op.Value, lists [][]int) expected {
	want := zeros(result, len(lists))
	for i, list := range lists {
		var sum uint64
		for _, j := range list {
			sum += wholeAt(x, j)
		}
		setWhole(want, i, sum)
	}
	return expected{Value: want}
}

// boundedSums applies a bound to each list of elements, or to each part of complex ones.
func boundedSums(x op.Value, lists [][]int, bound func(accumulator format, xs []float64) (float64, interval)) expected {
	all, width, accumulator := reals(x), partsOf(x.DType), formatOf(computeType(x.DType))
	var xs []float64
	return bounded(op.Spec{DType: x.DType, Shape: tensor.Shape{len(lists)}}, func(i int) (float64, interval) {
		xs = xs[:0]
		for _, j := range lists[i/width] {
			xs = append(xs, all[j*width+i%width])
		}
		return bound(accumulator, xs)
	})
}

// sumBound allows so many times eps·Σ|x|, or nothing if every partial sum is exact.
// It allows anything if a partial sum may overflow.
func sumBound(accumulator format, xs []float64, epsilons int) (float64, interval) {
	var sum, rest, magnitude, notFinite float64
	for _, x := range xs {
		if !isFinite(x) {
			notFinite += x
			continue
		}
		next, lost := twoSum(sum, x)
		sum, rest, magnitude = next, rest+lost, magnitude+math.Abs(x)
	}
	switch bound := float64(epsilons) * accumulator.eps * magnitude; {
	case math.IsNaN(notFinite):
		return only(nan)
	case magnitude+bound > accumulator.largest:
		return sum + notFinite, anything
	case notFinite != 0:
		return only(notFinite)
	case magnitude < quantum(xs...)/accumulator.eps:
		return only(sum)
	default:
		return sum + rest, interval{sum + rest - bound, sum + rest + bound}
	}
}
