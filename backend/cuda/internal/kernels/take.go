//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// These repeat indices.cuh, which describes them.
type (
	indices struct {
		start                 driver.Ptr
		count, narrow, length int
	}

	checkArgs struct {
		indices        indices
		fromEnd, fault driver.Ptr
		source         int
	}

	piece struct{ size, word int }

	takeArgs struct {
		out, x, fill   driver.Ptr
		indices        indices
		stride, pieces int
		piece          piece
		walk           walk
	}
)

// indices describes the second operand, which indexes an axis of the first.
func (t Task) indices(axis int) indices {
	s := t.strided(1)
	return indices{s.at, s.Shape.Count(), flag(s.DType == tensor.Int32), t.Args[0].Shape[axis]}
}

// checkIndices records the first bad index as the call's fault, unless it has one.
func (e *Encoder) checkIndices(t Task, list indices) {
	args := checkArgs{indices: list, fromEnd: e.take(8), fault: t.Fault, source: t.Source}
	e.Queue.Zero(args.fromEnd, 8)
	launch(e, "find_fault", list.count, args)
	launch(e, "record_fault", 1, args)
}

// gather runs a Take.
func (e *Encoder) gather(o op.Take, t Task) {
	x, out := t.strided(0), t.output()
	axis, _ := op.AxisOf(x.Shape, o.Axis)
	size, strides, indexShape := x.DType.Size(), x.Strides(), t.Args[1].Shape
	args := takeArgs{out: out.at, x: x.at, indices: t.indices(axis), stride: strides[axis] * size}
	if o.Fill {
		args.fill = t.strided(2).at
	} else {
		e.checkIndices(t, args.indices)
	}
	if out.Shape.Count() == 0 {
		return
	}
	// Seen in the result's shape, X does not move with the indices, and they move with nothing else.
	inX := slices.Concat(strides[:axis], make([]int, len(indexShape)), strides[axis+1:])
	inIndices := slices.Concat(make([]int, axis), indexShape.Strides(), make([]int, len(strides)-axis-1))
	loops := nestOf(out.Shape, allAxes, x.restrided(out.Shape, inX), x.restrided(out.Shape, inIndices))

	// Neighbouring elements move together if they all stay aligned.
	offsets := int(out.at|x.at|args.fill) | args.stride | packetBytes
	for i, loop := range loops {
		if loop.Strides[0] *= size; i > 0 {
			offsets |= loop.Strides[0]
		}
	}
	args.piece.size = size
	if inner := &loops[0]; !o.Fill && inner.Strides[0] == size && inner.Strides[1] == 0 {
		args.piece.size = max(lowestBit(offsets|inner.Size*size), size)
		inner.Size, inner.Strides[0] = inner.Size*size/args.piece.size, args.piece.size
	}
	args.piece.word, args.pieces, args.walk = lowestBit(offsets|args.piece.size), loops.count(), loops.walk()
	launch(e, "take", args.pieces, args)
}

func lowestBit(n int) int { return n & -n }

func (e *Encoder) concat(o op.Concat, out strided, in []strided) {
	axis, _ := op.AxisOf(out.Shape, o.Axis)
	strides := out.Strides()
	for _, s := range in {
		e.copy(out.restrided(s.Shape, strides), s)
		out.at += driver.Ptr(s.Shape[axis] * strides[axis] * out.DType.Size())
	}
}
