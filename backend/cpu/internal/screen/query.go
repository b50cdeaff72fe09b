package screen

import (
	"math"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// groupSize returns the steps between a query's corrections.
func (k *kernel) groupSize(steps int) int {
	if k.short {
		return groupSteps
	}
	return steps
}

// queryWords returns the int32s that hold one query's codes and corrections.
func (k *kernel) queryWords(steps int) int { return steps + ceilDiv(steps, k.groupSize(steps)) }

// encodeQuery writes the codes and weights of factor times the query that z holds,
// at every tileQueries-th element. It returns the query's offset: no row's float score
// exceeds the kernel's bound by more than that, before rounding to the result's type.
func (c *Copy) encodeQuery(z *quantizer, factor float64, codes []int32, weights []float32) (offset float64) {
	q := z.values[:c.width]
	finite := norm(q)*max(1, math.Abs(factor)) <= maxNorm
	for j := range q {
		if q[j] *= factor; !finite {
			q[j] = 0
		}
	}
	// In any order of summation, a float32 score is off by at most about
	// width·2⁻²⁴·‖q‖·‖x‖, and the kernel's own sum by 4·(columns+5)·2⁻²⁴·‖q‖·‖x−μ‖. This is
	// twice their total, for each unit of the norms that add up to ‖x‖ or more.
	rounding := float64(c.width+4*c.columns+32) * 0x1p-23 * (norm(q) + minScale)
	underflow := float64(c.width+c.columns+8) * math.SmallestNonzeroFloat32 * max(1, math.Abs(factor))
	offset = dot(q, c.mean) + rounding*c.meanNorm + underflow

	weight := func(column int) *float32 { return &weights[column*tileQueries] }
	for i, j := range c.outliers {
		*weight(firstOutlier + i), q[j] = float32(q[j]), 0
	}
	if len(c.outliers) > 0 {
		*weight(firstOutlier + len(c.outliers)) = roundUp(rounding)
	}
	if c.direction != nil {
		along := dot(c.direction, q)
		for j, d := range c.direction {
			q[j] -= along * d
		}
		*weight(c.columns - 1) = float32(along)
	}
	scale, _, lost := z.quantize(true)
	*weight(scaleColumn), *weight(lostColumn), *weight(keptColumn) = scale, roundUp(norm(q)+rounding), roundUp(lost+rounding)
	if !finite {
		*weight(lostColumn) = float32(math.NaN())
	}
	c.kernel.packQuery(codes, z.codes)
	return offset
}

// packQuery writes each group's correction and then its steps.
func (k *kernel) packQuery(dst []int32, codes []int8) {
	steps := raw.As[int32](raw.Bytes(codes))
	at, size := 0, k.groupSize(len(steps))
	for from := 0; from < len(steps); from += size {
		to := min(from+size, len(steps))
		var halves [2]int32
		for i, code := range codes[from*stepCodes : to*stepCodes] {
			halves[i/2&1] -= k.bias * int32(code)
		}
		if dst[at] = halves[0] + halves[1]; k.short {
			dst[at] = halves[0]&0xffff | halves[1]<<16
		}
		for _, step := range steps[from:to] {
			at += tileQueries
			dst[at] = step
		}
		at += tileQueries
	}
}

// threshold returns the bound below which a row can neither beat nor tie a score of the
// given type, for a query with the given offset. A score of NaN means that there is none yet.
func threshold(score, offset float64, dtype tensor.DType) float32 {
	// Anything above the type's next lower number might round to the score.
	gap, least, most := 0x1p-23, float64(math.SmallestNonzeroFloat32), float64(math.MaxFloat32)
	switch dtype {
	case tensor.Float16:
		gap, least, most = 0x1p-10, 0x1p-24, 65504
	case tensor.BFloat16:
		gap, least, most = 0x1p-7, 0x1p-133, 0x1.fep127
	}
	score = min(score, most)
	limit := score - gap*math.Abs(score) - least - offset
	if !(limit >= -math.MaxFloat32) {
		return float32(math.Inf(-1))
	}
	return -roundUp(-min(limit, math.MaxFloat32))
}

// addend returns a bound on what a term of beta·C adds to a score, with room for the
// rounding of the sum. It keeps −Inf.
func addend(term float64) float32 {
	const slack = 0x1p-21
	return float32(term * (1 + math.Copysign(slack, term)))
}
