package collection

import (
	"cmp"
	"math"
	"slices"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// probe is a query, and what is known of the form in which the replicas get it.
type probe struct {
	query  []float32
	length float64 // from the centre for L2, and from the origin otherwise
	moved  float64 // the distance by which rounding to 16 bits moved it, at length 1
}

// probes returns the given queries, and the same as the replicas get them.
func (s *search) probes(queries []int) ([]probe, *tensor.Dense) {
	in := s.state.space
	dtype := in.matrixType()
	size := in.Width * dtype.Size()
	probes, data := make([]probe, len(queries)), raw.Make(len(queries)*size)
	x, rounded := make([]float32, in.Width), make([]float32, in.Width)
	for i, query := range queries {
		p, row := &probes[i], data[i*size:][:size]
		p.query = s.query(query)
		switch copy(x, p.query); {
		case in.Metric == L2:
			in.matrixRow(row, x)
			p.length = math.Sqrt(dot(x, x))
		case in.Metric == Dot && !s.rescores():
			encode(row, x, dtype)
		default:
			p.length = normalise(x)
			encode(row, x, dtype)
			decode(rounded, row, dtype)
			p.moved = math.Sqrt(squaredDistance(x, rounded))
		}
	}
	matrix, _ := tensor.FromBytes(dtype, data, len(queries), in.Width) // the sizes agree
	return probes, matrix
}

// gain is a row's score in float64, negated for L2 so that greater is better.
func (s *search) gain(p probe, x []float32) float64 {
	if s.state.Metric == L2 {
		return -squaredDistance(p.query, x)
	}
	product := dot(p.query, x)
	if s.state.Metric == Cosine && product != 0 {
		product /= p.length * math.Sqrt(dot(x, x))
	}
	return product
}

// rulesOut reports whether no row to which a replica gave at most this score can gain more
// than kth. It allows for the most that AddMM may be wrong by, and for each rounding of its
// operands and its result.
func (s *search) rulesOut(p probe, score, kth float64) bool {
	width := float64(s.state.Width)
	relative := (width + 8) * 0x1p-23
	switch {
	case math.IsInf(score, -1):
		return true
	case s.state.Metric == L2:
		// The score is q·x − ‖x‖²/2 about the centre, and a nearer row lies within reach of it.
		reach := p.length + math.Sqrt(-kth)
		slack := relative*(p.length*reach+reach*reach/2) + 0x1p-22*p.length*p.length + width*0x1p-126
		return kth == 0 || 2*(score+slack)-p.length*p.length <= kth
	case p.length == 0: // every score is exactly 0
		return true
	}
	unit := 0x1p-11
	if s.state.space.DType == tensor.BFloat16 {
		unit = 0x1p-8
	}
	// 2^−24 is the step between float16's subnormal numbers, and 1.01 covers products of errors.
	product := (score+1.01*unit*math.Abs(score)+0x1p-24)/s.alpha + 1.01*s.longest*(p.moved+relative)
	if s.state.Metric == Cosine {
		return product+unit+math.Sqrt(width)*0x1p-24 <= kth
	}
	return product*p.length <= kth
}

// rescore scores nominees from their stored vectors until the rest are ruled out. It reports
// whether the rows that were not nominated, whose scores are at most bar, are ruled out too.
func (s *search) rescore(p probe, nominees []nominee, bar float64) (hits []Hit, sure bool, err error) {
	type scored struct {
		id   int64
		gain float64
	}
	order := func(a, b scored) int { return cmp.Or(cmp.Compare(b.gain, a.gain), cmp.Compare(a.id, b.id)) }
	best := make([]scored, 0, min(s.k, len(nominees))+1)
	x, scratch := make([]float32, s.state.Width), raw.Make(s.state.space.vectorBytes())
	for _, n := range nominees {
		if len(best) == s.k && s.rulesOut(p, float64(n.score), best[s.k-1].gain) {
			break
		}
		id, err := n.segment.readVector(n.row, x, scratch)
		if err != nil {
			return nil, false, err
		}
		row := scored{id, s.gain(p, x)}
		at, _ := slices.BinarySearchFunc(best, row, order)
		best = slices.Insert(best, at, row)[:min(len(best)+1, s.k)]
	}
	hits = make([]Hit, len(best))
	for i, row := range best {
		if hits[i] = (Hit{row.id, float32(row.gain)}); s.state.Metric == L2 {
			hits[i].Score = -hits[i].Score
		}
	}
	return hits, len(best) < s.k || s.rulesOut(p, bar, best[s.k-1].gain), nil
}
