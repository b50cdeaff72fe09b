package collection

import (
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

// Filter is a comparison that a row must pass to be found.
type Filter struct {
	attribute string
	condition client.Condition
	value     *big.Float // nil for NaN
}

// Where compares an attribute with a value, by [client.Equal], [client.NotEqual],
// [client.Less], [client.LessEqual], [client.Greater] or [client.GreaterEqual]. An integer
// attribute is compared exactly. For a floating one the value is first rounded to its
// type, and a row whose attribute is NaN passes only NotEqual.
func Where[T int | int32 | int64 | uint64 | float32 | float64](attribute string, condition client.Condition, value T) Filter {
	f := Filter{attribute, condition, new(big.Float)}
	switch half := T(1) / 2; {
	case math.IsNaN(float64(value)):
		f.value = nil
	case half != 0:
		f.value.SetFloat64(float64(value))
	case value < 0:
		f.value.SetInt64(int64(value))
	default:
		f.value.SetUint64(uint64(value))
	}
	return f
}

// test is all the comparisons on one attribute: a closed range, less some values. Every
// comparison but NotEqual takes this one form, so that callers stack whatever they compare.
type test struct {
	tensorName string
	low, high  *tensor.Dense // both nil if there is no range
	excluded   []*tensor.Dense
}

// steps is the most that the test adds to a chain for each segment.
func (t test) steps() int { return 4 + 2*len(t.excluded) }

// compileFilters returns a test for each attribute, in the order of their names, or false if no row can pass.
func (s Schema) compileFilters(filters []Filter) (tests []test, possible bool, err error) {
	if len(filters) > maxFilters {
		return nil, false, invalidf("there are %d filters, and the limit is %d", len(filters), maxFilters)
	}
	conditions := []client.Condition{client.Equal, client.NotEqual, client.Less, client.LessEqual, client.Greater, client.GreaterEqual}
	byName := map[string][]Filter{}
	for _, f := range filters {
		switch _, known := s.Attributes[f.attribute]; {
		case !known:
			return nil, false, s.noSuchAttribute(f.attribute)
		case !slices.Contains(conditions, f.condition):
			return nil, false, invalidf("the filter on %q has the condition %q, which is not one of %v", f.attribute, f.condition, conditions)
		case f.value == nil:
			return nil, false, invalidf("the filter on %q compares with NaN", f.attribute)
		}
		byName[f.attribute] = append(byName[f.attribute], f)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		t, possible := newTest(name, s.Attributes[name], byName[name])
		if !possible {
			return nil, false, nil
		}
		tests = append(tests, t)
	}
	return tests, true, nil
}

func newTest(name string, dtype tensor.DType, filters []Filter) (t test, possible bool) {
	t.tensorName = attributePrefix + name
	least, greatest := limits(dtype)
	low, high, ranged := least, greatest, false
	for _, f := range filters {
		c := f.condition
		if c == client.NotEqual {
			if v := nearest(dtype, f.value, 1, false); v.Cmp(least) >= 0 && v.Cmp(greatest) <= 0 && v.Cmp(nearest(dtype, f.value, -1, false)) == 0 {
				t.excluded = append(t.excluded, scalar(dtype, v))
			}
			continue
		}
		ranged = true
		if c != client.Less && c != client.LessEqual {
			v := nearest(dtype, f.value, 1, c == client.Greater)
			if v == nil {
				return t, false
			}
			low = slices.MaxFunc([]*big.Float{low, v}, (*big.Float).Cmp)
		}
		if c != client.Greater && c != client.GreaterEqual {
			v := nearest(dtype, f.value, -1, c == client.Less)
			if v == nil {
				return t, false
			}
			high = slices.MinFunc([]*big.Float{high, v}, (*big.Float).Cmp)
		}
	}
	if low.Cmp(high) > 0 {
		return t, false
	}
	if ranged {
		t.low, t.high = scalar(dtype, low), scalar(dtype, high)
	}
	return t, true
}

func limits(dtype tensor.DType) (least, greatest *big.Float) {
	if dtype.IsFloat() {
		return big.NewFloat(math.Inf(-1)), big.NewFloat(math.Inf(1))
	}
	n := int64(math.MinInt64) >> (64 - 8*dtype.Size())
	return new(big.Float).SetInt64(n), new(big.Float).SetInt64(^n)
}

// nearest returns the first value at or beyond v in a direction, 1 or −1, that is a whole
// number or of the floating type. If strict, it is beyond v, or nil past an infinity.
func nearest(dtype tensor.DType, v *big.Float, direction int, strict bool) *big.Float {
	end := math.Inf(direction)
	if dtype.IsFloat() {
		x, _ := v.Float64()
		next := math.Nextafter(x, end)
		if narrow, _ := v.Float32(); dtype == tensor.Float32 {
			x, next = float64(narrow), float64(math.Nextafter32(narrow, float32(end)))
		}
		switch {
		case !strict:
			return big.NewFloat(x)
		case x == end:
			return nil
		}
		return big.NewFloat(next)
	}
	if v.IsInf() {
		return v // which is outside the type's limits, whether strict or not
	}
	n, _ := v.Int(nil)
	if side := new(big.Float).SetInt(n).Cmp(v); side == -direction || side == 0 && strict {
		n.Add(n, big.NewInt(int64(direction)))
	}
	return new(big.Float).SetInt(n)
}

// scalar returns a value that the type holds exactly.
func scalar(dtype tensor.DType, v *big.Float) *tensor.Dense {
	x, _ := v.Float64()
	d, _ := tensor.New([]float64{x})
	if n, _ := v.Int64(); !dtype.IsFloat() {
		d, _ = tensor.New([]int64{n})
	}
	d, _ = tensor.Convert(d, dtype)
	return d
}

// runRows bounds the rows whose attributes are joined before they are compared. Up to it,
// the copy costs less than the steps that it saves.
const runRows = 1 << 18

// passing appends the steps that tell which of the segments' rows are left and pass the
// tests. It returns nil if all do.
func passing(chain *client.Chain, segments []*segment, tests []test) client.Operand {
	var runs [][]*segment
	rows := runRows
	for _, s := range segments {
		if rows += s.Rows; rows > runRows {
			runs, rows = append(runs, nil), s.Rows
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], s)
	}
	if len(tests) == 0 {
		runs = [][]*segment{segments}
	}
	and := func(a, b client.Operand) client.Operand {
		if a == nil {
			return b
		}
		return chain.LogicalAnd(a, b)
	}
	hasDeleted := slices.ContainsFunc(segments, func(s *segment) bool { return len(s.deleted) > 0 })
	return concat(chain, runs, func(run []*segment) (pass client.Operand) {
		if hasDeleted {
			pass = concat(chain, run, func(s *segment) client.Operand { mask, _ := s.mask(); return mask })
		}
		for _, t := range tests {
			column := concat(chain, run, func(s *segment) client.Operand { return s.tensors[t.tensorName] })
			if t.low != nil {
				pass = and(and(pass, chain.GreaterEqual(column, t.low)), chain.LessEqual(column, t.high))
			}
			for _, v := range t.excluded {
				pass = and(pass, chain.NotEqual(column, v))
			}
		}
		return pass
	})
}

// concat joins a tensor of each item, or returns nil if they have none.
func concat[T any](chain *client.Chain, items []T, part func(T) client.Operand) client.Operand {
	parts := make([]client.Operand, len(items))
	for i, item := range items {
		parts[i] = part(item)
	}
	if len(parts) == 1 || parts[0] == nil {
		return parts[0]
	}
	return chain.Concat(0, parts...)
}
