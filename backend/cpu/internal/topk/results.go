package topk

import (
	"math"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// Results is where a search writes its choices, Top for each query.
type Results struct {
	Top    int
	Int64s []int64 // the indices, in one of these two types
	Int32s []int32
	Values op.Value // of no type unless they are wanted
	// Floors may hold, for each query, the [Threshold] of earlier candidates. The search
	// may then leave out any choice whose score does not exceed that.
	Floors []float64
}

// Floor returns a query's floor, or NaN if it has none.
func (r *Results) Floor(query int) float64 {
	if r.Floors == nil {
		return math.NaN()
	}
	return r.Floors[query]
}

// NewResults describes the results of a step that reduces by o.
func NewResults(o op.IndexReduce, results []op.Value) Results {
	r := Results{Top: max(1, o.Top)}
	if o.Int32 {
		r.Int32s = raw.As[int32](results[0].Data)
	} else {
		r.Int64s = raw.As[int64](results[0].Data)
	}
	if o.Values {
		r.Values = results[1]
	}
	return r
}

// Write stores a query's choices of the ranks from up to to. The entries are sorted
// and come from [Order.Offer]. Ranks past their end get −1 and NaN.
func (r *Results) Write(query, from, to int, chosen []Entry) {
	for rank := from; rank < to; rank++ {
		at, value, index := query*r.Top+rank, math.NaN(), -1
		if rank < len(chosen) {
			value, index = Decode(chosen[rank])
		}
		if r.Int32s != nil {
			r.Int32s[at] = int32(index)
		} else {
			r.Int64s[at] = int64(index)
		}
		switch data := r.Values.Data; r.Values.DType {
		case tensor.Float16:
			raw.As[tensor.F16](data)[at] = tensor.NewF16(value)
		case tensor.BFloat16:
			raw.As[tensor.BF16](data)[at] = tensor.NewBF16(value)
		case tensor.Float32:
			raw.As[float32](data)[at] = float32(value)
		case tensor.Float64:
			raw.As[float64](data)[at] = value
		}
	}
}
