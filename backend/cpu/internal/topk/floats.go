package topk

import (
	"math"

	"github.com/linalgd/linalgd/internal/op"
)

// Order ranks floating values as an extreme [op.IndexReduce] does, for callers
// that cannot read a chosen value again: its entries carry the value with them.
type Order struct {
	Kind    op.Kind
	SkipNaN bool
}

const nanKey = math.MaxInt64

// Score returns v, −v, |v| or −|v|: whichever is greater for a better v.
func (o Order) Score(v float64) float64 {
	if o.Kind == op.AbsMax || o.Kind == op.AbsMin {
		v = math.Abs(v)
	}
	if o.Kind == op.Min || o.Kind == op.AbsMin {
		v = -v
	}
	return v
}

// Offer adds a value to a selector.
func (o Order) Offer(s *Selector, v float64, index int) {
	key := int64(math.Float64bits(math.Abs(v)))
	switch score := o.Score(v); {
	case score < 0:
		key = -key
	case math.IsNaN(v) && o.SkipNaN:
		return
	case math.IsNaN(v):
		key = nanKey
	}
	// The value's sign rides below the index, where it cannot change the order.
	s.Add(Entry{Key: key, Index: int64(index)<<1 | int64(math.Float64bits(v)>>63)})
}

// Threshold returns a [Order.Score] below which no value can be chosen, or NaN
// while any can. A NaN is not below it.
func Threshold(s *Selector) float64 {
	switch key := s.threshold.Key; {
	case !s.full:
		return math.NaN()
	case key == nanKey:
		return math.Inf(1)
	case key < 0:
		return -math.Float64frombits(uint64(-key))
	default:
		return math.Float64frombits(uint64(key))
	}
}

// Decode returns the value and index of an entry that [Order.Offer] made.
func Decode(e Entry) (v float64, index int) {
	magnitude := uint64(max(e.Key, -e.Key)) // nanKey is the bits of a NaN
	return math.Float64frombits(magnitude | uint64(e.Index)<<63), int(e.Index >> 1)
}
