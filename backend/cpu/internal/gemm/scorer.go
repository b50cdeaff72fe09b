package gemm

import (
	"math"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// Scorer computes single elements of a real product whose B has contiguous columns.
// Equal columns give equal bits. It is for one goroutine.
type Scorer interface {
	// Score returns the element for a row of A and a column of B, rounded to their type.
	Score(query, candidate int) float64
}

// NewScorer returns the scorer for the arguments of a search.
func (e Engine) NewScorer(o op.AddMM, args []op.Operand) Scorer {
	return e.kernels(args[0].DType).newScorer(o, args)
}

// Rescore returns the scorer's value for an element that a search gave as value. Whether
// a sum overflows depends on its order, so it keeps value unless both are finite.
func Rescore(s Scorer, query, candidate int, value float64) float64 {
	if again := s.Score(query, candidate); math.Abs(again-value) <= math.MaxFloat64 {
		return again
	}
	return value
}

type scorer[T float] struct {
	*kernels[T]
	data    [3][]byte
	strides [3]strides
	block   block[T] // of one element, which applies alpha and C

	query       int // whose row is in row
	row, column []T
	sum, c      [1]T
	rounded     [1]uint16
}

func (k *kernels[T]) newScorer(o op.AddMM, args []op.Operand) Scorer {
	depth := args[0].Shape[1]
	s := &scorer[T]{kernels: k, query: -1, row: make([]T, depth)}
	if k.widen != nil {
		s.column = make([]T, depth)
	}
	s.block = block[T]{
		rows: 1, cols: 1, out: rowMajor[T]{s.sum[:], 1}, c: rowMajor[T]{s.c[:], 1},
		flags: accumulate | scale, alpha: T(o.Alpha), beta: T(o.Beta),
	}
	if args = args[:min(3, len(args))]; o.Beta != 0 {
		s.block.flags |= addScalars
	}
	for i, arg := range args {
		s.data[i], s.strides[i] = dataOf(arg), stridesOf(arg.View, 0)
	}
	return s
}

// read returns len(spare) contiguous elements of an argument: in place, or widened into spare.
func (s *scorer[T]) read(spare []T, arg, row, col int) []T {
	at := row*s.strides[arg].row + col*s.strides[arg].col
	if s.widen == nil {
		return raw.As[T](s.data[arg])[at:]
	}
	s.widen(spare, raw.As[uint16](s.data[arg])[at:][:len(spare)])
	return spare
}

func (s *scorer[T]) Score(query, candidate int) float64 {
	if query != s.query {
		s.query = query
		run := len(s.row)
		if !s.strides[0].byRows() {
			run = 1
		}
		for k := 0; k < len(s.row); k += run {
			copy(s.row[k:][:run], s.read(s.row[k:][:run], 0, query, k))
		}
	}
	s.sum[0] = 0
	s.dot(s.sum[:], s.row, rowMajor[T]{s.read(s.column, 1, 0, candidate), len(s.row)})
	if s.block.flags&addScalars != 0 {
		s.c[0] = s.read(s.c[:], 2, query, candidate)[0]
	}
	if s.block.flags&addScalars != 0 || s.block.alpha != 1 {
		s.multiply(&s.block)
	}
	if s.widen != nil {
		s.narrow(s.rounded[:], s.sum[:])
		s.widen(s.sum[:], s.rounded[:])
	}
	return float64(s.sum[0])
}
