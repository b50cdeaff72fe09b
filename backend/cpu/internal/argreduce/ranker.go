package argreduce

import (
	"math"
	"sort"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

//go:generate go run -C ../_generate ./argreduce -out ../argreduce/kernels_amd64.s -stubs ../argreduce/stubs_amd64.go -pkg argreduce

// Key is int64 for elements of 8 bytes, and int32 for the others.
type Key interface{ int32 | int64 }

// rule makes a key of an element's bits x, which are first moved to the key's
// top. It is an array of keys so that the assembly needs no Go types.
type rule = [7]int64

// The places in a rule.
const (
	// An integer is negated if x&keep is negative, and then XORed with flip. The
	// magnitude of a float is negated if x&keep^flip is negative.
	keep = iota
	flip
	// A float whose magnitude is above inf gets the key nan.
	inf
	nan
	// For first and last, a key from low to high then becomes inside, and any
	// other its complement.
	low
	high
	inside
)

// Ranker turns elements of any ordered type into integer keys, greater for a
// better element, and searches such keys. Every kind of [op.IndexReduce] thereby
// becomes one problem: finding the first of the greatest keys.
type Ranker[K Key] struct {
	// Floor is the least key that may be chosen, and no key is above Ceiling.
	Floor, Ceiling K
	// EndsEarly says that a key is likely to reach the ceiling.
	EndsEarly bool

	rule         rule
	elementBytes int
	float        bool
	matches      bool
	*kernels[K]
}

// newRanker returns the ranker for elements of the given type.
func newRanker[K Key](o op.IndexReduce, dtype tensor.DType, set isa.Set) *Ranker[K] {
	least := leastKey[K]()
	r := &Ranker[K]{
		Floor: least, Ceiling: ^least, elementBytes: dtype.Size(), float: dtype.IsFloat(),
		EndsEarly: !o.Kind.Extreme() || dtype == tensor.Bool,
		matches:   !o.Kind.Extreme(), kernels: kernelsFor[K](set),
	}
	abs, lowest := o.Kind == op.AbsMax || o.Kind == op.AbsMin, o.Kind == op.Min || o.Kind == op.AbsMin
	if r.float {
		r.rule = floatRule(dtype, int64(least), abs, lowest, o.SkipNaN)
	} else {
		r.rule = integerRule(dtype, int64(least), abs, lowest)
	}
	if r.matches || r.float {
		r.Floor++
	}
	switch {
	case r.matches:
		r.setRange(o.Where, dtype)
	case dtype == tensor.Bool:
		r.Ceiling = max(r.keyOf(0), r.keyOf(1))
	}
	return r
}

func floatRule(dtype tensor.DType, least int64, abs, lowest, skipNaN bool) rule {
	r := rule{keep: -1, inf: 0x7f80 << 16, nan: ^least}
	switch dtype {
	case tensor.Float16:
		r[inf] = 0x7c00 << 16
	case tensor.Float64:
		r[inf] = 0x7ff0 << 48
	}
	if abs {
		r[keep] = ^least
	}
	if lowest {
		r[flip] = least
	}
	if skipNaN {
		r[nan] = least
	}
	return r
}

func integerRule(dtype tensor.DType, least int64, abs, lowest bool) rule {
	var r rule
	signed := dtype.IsInteger() && !dtype.IsUnsigned()
	if signed && abs {
		r[keep] = least
	}
	if !signed || abs {
		r[flip] = least
	}
	if lowest {
		r[flip] = ^r[flip]
	}
	return r
}

// setRange gives the elements that meet a condition the greatest key, and the
// others the least.
func (r *Ranker[K]) setRange(w op.Where, dtype tensor.DType) {
	var from, to K
	var outside bool
	if r.float {
		m := w.FloatMatch(dtype)
		from, to, outside = r.keyFrom(m.Low, dtype), -r.keyFrom(-m.High, dtype), m.Outside
		if m.NaN != m.Outside { // NaN belongs in the range
			if from > to {
				from, to = r.Ceiling, r.Ceiling
			}
			r.rule[nan] = int64(from)
		}
	} else {
		m := w.IntegerMatch(dtype)
		from, to, outside = r.keyOf(m.Low), r.keyOf(m.High), m.Outside
	}
	r.rule[low], r.rule[high], r.rule[inside] = int64(from), int64(to), int64(r.Ceiling)
	if outside {
		r.rule[inside] = ^r.rule[inside]
	}
}

// keyFrom returns the least key of a floating value that is not below a bound
// of [op.Where.FloatMatch].
func (r *Ranker[K]) keyFrom(bound float64, dtype tensor.DType) K {
	switch dtype {
	case tensor.Float64:
		return r.keyOf(math.Float64bits(bound))
	case tensor.Float32:
		return r.keyOf(uint64(math.Float32bits(float32(bound))))
	}
	most := int(r.rule[inf] >> 16)
	place := sort.Search(2*most, func(i int) bool {
		magnitude := max(i-most, most-i)
		value := tensor.BF16(magnitude).Float32()
		if dtype == tensor.Float16 {
			value = tensor.F16(magnitude).Float32()
		}
		return math.Copysign(float64(value), float64(i-most)) >= bound
	})
	return K(place-most) << 16
}

// keyOf returns the key of an element's bits, before any condition is applied.
func (r *Ranker[K]) keyOf(bits uint64) K {
	var key [1]K
	r.readerFor(1).keys(key[:], raw.Bytes([]uint64{bits}), &r.rule, false, 0)
	return key[0]
}

// Least returns the least key.
func (*Ranker[K]) Least() K { return leastKey[K]() }
