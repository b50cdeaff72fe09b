package op

import (
	"slices"

	"github.com/linalgd/linalgd/tensor"
)

// SegmentedSearch is a [Search] whose B is several matrices side by side, which are
// never joined. Its operands are the Search's, with the first segment as B, and
// then the other segments. C and the mask span them all, and no segment is empty.
type SegmentedSearch struct{ Search }

// Operands returns how many operands a search has before any further segments.
func (o Search) Operands() int {
	if o.Reduce.Among {
		return o.Product.Operands() + 1
	}
	return o.Product.Operands()
}

// joined returns the operands of the search with the segments joined.
func (o SegmentedSearch) joined(operands []Spec) []Spec {
	joined := slices.Clone(operands[:o.Operands()])
	joined[1].Shape = slices.Clone(joined[1].Shape)
	for _, segment := range operands[o.Operands():] {
		joined[1].Shape[1] += segment.Shape[1]
	}
	return joined
}

// Results implements [Op].
func (o SegmentedSearch) Results(operands []Spec) ([]Spec, error) {
	return o.Search.Results(o.joined(operands))
}

// Cost implements [Op].
func (o SegmentedSearch) Cost(operands, results []Spec) Cost {
	return o.Search.Cost(o.joined(operands), results)
}

// Split implements [Splitter].
func (o SegmentedSearch) Split(axis int, operands []Spec) []int {
	axes := o.Search.Split(axis, operands[:o.Operands()])
	if axes == nil {
		return nil
	}
	return append(axes, slices.Repeat([]int{Whole}, len(operands)-o.Operands())...)
}

// Segment is the search of one segment.
type Segment struct {
	// Search chooses values and int64 indices, and no more places than the segment has columns.
	Search
	First   int   // the number, among all the segments', of its first column
	Sources []int // for each of its operands, the whole search's that it is a view of
	// Views are its operands. For a segment of one column, a C or mask with several
	// rows may be a column that is not contiguous.
	Views []View
}

// Segments returns a search for each segment. The whole search's results are the
// best of theirs, with ties going to the earlier segment.
func (o SegmentedSearch) Segments(views []View) []Segment {
	var segments []Segment
	for b, first := 1, 0; b < len(views); b = max(b+1, o.Operands()) {
		s, columns := Segment{Search: o.Search, First: first}, views[b].Shape[1]
		s.Reduce.Top, s.Reduce.Values, s.Reduce.Int32 = min(o.Reduce.Top, columns), true, false
		s.Sources, s.Views = []int{0, b}, []View{views[0], views[b]}
		for i := 2; i < o.Operands(); i++ {
			v := views[i]
			if strides := v.Strides(); v.Shape[1] > 1 {
				v = NewView(v.DType, tensor.Shape{v.Shape[0], columns}, strides, v.Offset+first*strides[1])
			}
			s.Sources, s.Views = append(s.Sources, i), append(s.Views, v)
		}
		segments, first = append(segments, s), first+columns
	}
	return segments
}
