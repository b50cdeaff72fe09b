package argreduce

import (
	"math"

	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// output writes choices into the results.
type output struct {
	plan
	x        []byte
	size     int // of an element
	reversed bool

	int64s  []int64 // the indices, in one of these two types
	int32s  []int32
	values  []byte // nil unless they are wanted
	missing []byte // starts with the value at index −1
}

var missingValues = [...]uint64{
	tensor.Float16:  uint64(tensor.NewF16(math.NaN())),
	tensor.BFloat16: uint64(tensor.NewBF16(math.NaN())),
	tensor.Float32:  uint64(math.Float32bits(float32(math.NaN()))),
	tensor.Float64:  math.Float64bits(math.NaN()),
}

func newOutput(p plan, o op.IndexReduce, x op.Value, results []op.Value) output {
	out := output{plan: p, x: x.Data, size: x.DType.Size(), reversed: o.Kind == op.Last}
	if o.Int32 {
		out.int32s = raw.As[int32](results[0].Data)
	} else {
		out.int64s = raw.As[int64](results[0].Data)
	}
	if o.Values {
		out.values, out.missing = results[1].Data, raw.Bytes(missingValues[x.DType:])
	}
	return out
}

// write records one of a slice's K choices.
func (o *output) write(slice, place int, e topk.Entry) {
	at, index, offset := o.places.at(slice), int(e.Index), 0
	if o.values != nil && e != noEntry {
		offset = o.starts.at(slice) + o.byIndex.at(index)
	}
	if o.reversed {
		at, index, offset = o.slices-1-at, o.length-1-index, o.slices*o.length-1-offset
	}
	if e == noEntry {
		index = -1
	}
	o.writeAt(at*o.k+place, index, offset)
}

// writeAt sets an element of the results to an index, and to the value at offset.
func (o *output) writeAt(at, index, offset int) {
	if o.int64s != nil {
		o.int64s[at] = int64(index)
	} else {
		o.int32s[at] = int32(index)
	}
	switch {
	case o.values == nil:
	case index < 0:
		copy(o.values[at*o.size:], o.missing[:o.size])
	default:
		copy(o.values[at*o.size:], o.x[offset*o.size:][:o.size])
	}
}
