package argreduce

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// mask says which elements may be chosen. Its data is nil if all may.
type mask struct {
	data          []byte
	start         int
	kept, reduced grid // from a slice's place in the result, and from an element's index
}

func newMask(o op.IndexReduce, shape tensor.Shape, m op.Operand) mask {
	axes, _ := op.AxesOf(shape, o.Axes)
	r := axes.Reduction(op.NewView(m.DType, shape, m.BroadcastStrides(len(shape)), m.Offset))
	_, _, kept := grids(r.Kept)
	_, _, reduced := grids(r.Reduced)
	return mask{m.Data, m.Offset, kept, reduced}
}

// maskOffset returns where the mask has element at of a slice, both counted in the
// order of memory.
func (s *search[K]) maskOffset(slice, at int) int {
	place, index := s.places.at(slice), s.indices.at(at)
	if s.reversed {
		place, index = s.slices-1-place, s.length-1-index
	}
	return s.mask.start + s.mask.kept.at(place) + s.mask.reduced.at(index)
}

// hide gives the least key to the hidden ones among a slice's keys, which start at
// element at, and returns the greatest key that is left.
func (s *search[K]) hide(keys []K, slice, at int) K {
	least := s.Least()
	top, offset, step := least, s.maskOffset(slice, at), s.mask.reduced[0].Stride
	if s.reversed {
		step = -step
	}
	linear := s.ordered() && len(s.mask.reduced) == 1
	for i, key := range keys {
		if !linear {
			offset = s.maskOffset(slice, at+i)
		}
		// No branch depends on the mask, which is as good as random.
		shown := -K(s.mask.data[offset])
		key = key&shown | least&^shown
		keys[i], top, offset = key, max(top, key), offset+step
	}
	return top
}
