package backendtest

import (
	"math"
	"math/bits"
	"slices"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// tf32Error is the relative error of a product of two numbers cut to 10 bits.
const tf32Error = 0x1p-9

func referenceAddMM(o op.AddMM, operands []op.Value) expected {
	want, allowed := productBounds(o, operands)
	if slices.ContainsFunc(allowed, func(r interval) bool { return r.low < r.high }) {
		return expected{Value: want, accepts: within(want.DType, allowed)}
	}
	return expected{Value: want}
}

// line is a row of A or a column of B.
type line struct {
	parts  []float64
	sparse bool
	places []int64 // of the stored entries, if sparse
}

// factor is the lines of every matrix of an operand.
type factor struct {
	lines []line
	batch tensor.Shape
	grain float64 // divides every part
}

// rowsOf cuts a dense or sparse operand along its last axis.
func rowsOf(v op.Value) factor {
	last := len(v.Shape) - 1
	f, width := factor{lines: make([]line, v.Shape[:last].Count()), batch: v.Shape[:max(last-1, 0)]}, partsOf(v.DType)
	if v.IsSparse() {
		offsets, columns, elements := entries(withoutRepeats(v))
		xs := reals(elements)
		for r := range f.lines {
			f.lines[r] = line{xs[width*int(offsets[r]) : width*int(offsets[r+1])], true, columns[offsets[r]:offsets[r+1]]}
		}
		f.grain = quantum(xs...)
		return f
	}
	xs, length := reals(v), width*v.Shape[last]
	for r := range f.lines {
		f.lines[r].parts = xs[r*length:][:length]
	}
	f.grain = quantum(xs...)
	return f
}

// matrices returns, for each matrix of a batch, which of the factor's it reads.
func (f factor) matrices(batch tensor.Shape) []int {
	return positions(batch, broadcastStrides(f.batch, len(batch)))
}

// facing returns the parts of l that meet those of another line.
func (l line) facing(other line, width int) (parts []float64) {
	if !other.sparse {
		return l.parts
	}
	for _, place := range other.places {
		parts = append(parts, l.parts[width*int(place):][:width]...)
	}
	return parts
}

// forPart returns the numbers whose dot product with a complex line's parts gives the
// real (0) or the imaginary (1) part of that line's product with y.
func forPart(part int, y []float64) []float64 {
	y = slices.Clone(y)
	for i := 0; i < len(y); i += 2 {
		if part == 0 {
			y[i+1] = -y[i+1]
		} else {
			y[i], y[i+1] = y[i+1], y[i]
		}
	}
	return y
}

// productBounds returns the result and what each element may be. An element whose
// every partial sum is exact in the accumulator has only one value. Each part of a
// complex element is bounded as the real sum of twice as many terms that it is.
func productBounds(o op.AddMM, operands []op.Value) (op.Value, []interval) {
	left, right := operands[0], swapLastAxes(operands[1])
	a, b := rowsOf(left), rowsOf(right)
	batch := commonShape(op.Value{Spec: op.Spec{Shape: a.batch}}, op.Value{Spec: op.Spec{Shape: b.batch}})
	rows, columns := left.Shape[len(a.batch):len(left.Shape)-1], right.Shape[len(b.batch):len(right.Shape)-1] // none for a vector
	m, n, k := rows.Count(), columns.Count(), left.Shape[len(left.Shape)-1]
	dtype, width := left.DType, partsOf(left.DType)
	want := zeros(dtype, slices.Concat(batch, rows, columns)...)

	alpha, beta, c := o.Alpha, 0.0, make([]float64, width*want.Shape.Count())
	if len(operands) == 3 && o.Beta != 0 {
		c, beta = reals(stretch(operands[2], want.Shape)), o.Beta
	}
	if k == 0 {
		alpha = 0
	}
	accumulator := formatOf(computeType(dtype))
	relative := float64(width*k+2) * accumulator.eps
	// Every term is a multiple of grain, so sums below grain/eps are exact.
	grain := min(quantum(alpha)*a.grain*b.grain, quantum(beta)*quantum(c...))
	if o.TF32 {
		relative, grain = relative+tf32Error, 0
	}

	numbers, allowed := parts(want), make([]interval, 0, len(c))
	next := func(x, y []float64) {
		i := len(allowed)
		if alpha == 0 {
			x = nil
		}
		sum, rest, magnitude := dot(x, y)
		value := float64(alpha*sum) + float64(beta*c[i])
		magnitude = math.Abs(alpha)*magnitude + math.Abs(beta*c[i])
		bound := 0.0
		if isFinite(value) && magnitude >= grain/accumulator.eps {
			scaled, scaledRest, _ := dot([]float64{alpha, alpha, beta}, []float64{sum, rest, c[i]})
			value, bound = scaled+scaledRest, relative*magnitude
		}
		set(numbers, i, complex(value, 0))
		if allowed = append(allowed, interval{value - bound, value + bound}); dtype.Size() == 2 {
			allowed[i] = interval{round(dtype, value-bound), round(dtype, value+bound)}
		}
	}
	ofB := b.matrices(batch)
	for matrix, ofA := range a.matrices(batch) {
		for _, row := range a.lines[ofA*m:][:m] {
			for _, column := range b.lines[ofB[matrix]*n:][:n] {
				if x, y := row.facing(column, width), column.facing(row, width); width == 1 {
					next(x, y)
				} else {
					next(x, forPart(0, y))
					next(x, forPart(1, y))
				}
			}
		}
	}
	return want, allowed
}

// swapLastAxes transposes each matrix of a batch, and leaves a vector alone.
func swapLastAxes(v op.Value) op.Value {
	if len(v.Shape) <= 2 {
		return transpose(v)
	}
	return referencePermute(lastAxesSwapped(len(v.Shape)), v)
}

func lastAxesSwapped(rank int) op.Permute {
	axes := positions([]int{rank}, []int{1})
	slices.Reverse(axes[rank-2:])
	return op.Permute{Axes: axes}
}

// dot returns x·y as sum + rest, to twice float64's precision, and |x|·|y|.
// Alone, sum is what plain arithmetic gives, infinities and NaN included.
func dot(x, y []float64) (sum, rest, magnitude float64) {
	for i := range x {
		term := float64(x[i] * y[i])
		next, lost := twoSum(sum, term)
		sum, rest, magnitude = next, rest+lost+math.FMA(x[i], y[i], -term), magnitude+math.Abs(term)
	}
	return sum, rest, magnitude
}

// twoSum returns a + b as it rounds, and exactly what the rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	absorbed := sum - a
	return sum, (a - (sum - absorbed)) + (b - absorbed)
}

// quantum returns the greatest power of two that divides all the finite xs, or
// a huge one if they are all zero.
func quantum(xs ...float64) float64 {
	lowest := 1023
	for _, x := range xs {
		if x != 0 && isFinite(x) {
			b := math.Float64bits(x)
			exponent := max(int(b>>52&0x7ff), 1) - 1075 // of the last bit
			lowest = min(lowest, exponent+bits.TrailingZeros64(b|1<<52))
		}
	}
	return math.Ldexp(1, lowest)
}
