//go:build cuda

package kernels

import (
	"slices"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
)

// spmmArgs repeats spmm.cuh, which describes it.
type spmmArgs struct {
	a                           csr
	b, c, out                   driver.Ptr
	rows, width                 int
	bStride, cStride, outStride int
	alpha, beta                 float64
	size, groupBits             int
	level, items, levels        int
	sums                        [maxLevels]driver.Ptr
	walk, cWalk                 walk
}

const (
	fanBits   = 8
	maxLevels = 7
	// wideResult is enough columns that threads should share a row by columns, and not by entries.
	wideResult = 8
)

// rowsOf is a dense operand as a matrix: its slices along one axis are the rows.
type rowsOf struct {
	strided     // the first row, in which that axis has length 1
	stride  int // from row to row
}

func (s strided) rows(axis int) rowsOf {
	shape, strides := slices.Clone(s.Shape), s.BroadcastStrides(len(s.Shape))
	shape[axis] = 1
	return rowsOf{s.restrided(shape, strides), strides[axis]}
}

// sparseProduct runs an AddMM of which one operand is sparse. A sparse B multiplies
// as its transpose does, along the last axis.
func (e *Encoder) sparseProduct(o op.AddMM, t Task) (err error) {
	side := flag(t.Args[1].IsSparse())
	s, dense := t.Args[side].Spec, t.strided(1-side)
	if side == 1 {
		s = s.T()
	}
	axis, shape := len(dense.Shape)-2+side, slices.Clone(dense.Shape)
	shape[axis] = s.Shape[0]
	out := packed(t.result(0), s.DType, shape)
	if shape.Count() == 0 {
		return nil
	}
	args := spmmArgs{a: csrAt(t.operand(side), s), rows: s.Shape[0], alpha: o.Alpha, beta: o.Beta}
	if size := s.DType.Size(); s.Layout == op.CSC {
		args.a, err = e.groupByIndex(groupArgs{
			indices: indices{start: args.a.columns, count: s.Entries, length: s.Shape[0]},
			from:    args.a, fromRows: s.Shape[1], element: piece{size, min(size, 8)},
		})
		if err != nil {
			return err
		}
	}
	var c rowsOf
	if o.Beta != 0 {
		c = t.strided(2).restrided(shape, t.Args[2].BroadcastStrides(len(shape))).rows(axis)
	}
	if s.Entries > 2*s.Shape[1] { // each row is read often enough to repay a copy
		dense = e.withPackedRows(dense, axis)
	}
	e.spmm(args, s.Entries, min(s.Entries, s.Shape[1]), dense.rows(axis), c, out.rows(axis))
	return e.Queue.Pace(t.Program.Cost(t.Step))
}

// withPackedRows returns s, or a copy in which neighbouring threads read neighbouring elements of a row.
func (e *Encoder) withPackedRows(s strided, axis int) strided {
	row := s.rows(axis)
	width := row.Shape.Count()
	if width < wideResult || nestOf(row.Shape, allAxes, row.strided)[0].Strides[0] == 1 {
		return s
	}
	strides := row.Shape.Strides()
	strides[axis] = width
	copied := e.temporary(s.DType, s.Shape).restrided(s.Shape, strides)
	e.copy(copied, s)
	return copied
}

// indexAdd is a product too: X plus a matrix of ones, with a row for each index, times VALUES.
func (e *Encoder) indexAdd(o op.IndexAdd, t Task) error {
	x, shape := t.strided(0), o.ValuesShape(t.Operands())
	axis, _ := op.AxisOf(x.Shape, o.Axis)
	list, end := t.indices(axis), axis+len(t.Args[1].Shape)
	if e.checkIndices(t, list); x.Shape.Count() == 0 {
		return nil
	}
	values, strides := t.strided(2), t.Args[2].BroadcastStrides(len(shape))
	positions := nestOf(shape[axis:end], allAxes, values.restrided(shape[axis:end], strides[axis:end]))
	ones, err := e.groupByIndex(groupArgs{indices: list, walk: positions.walk()})
	if err != nil {
		return err
	}
	b := rowsOf{values.restrided(x.rows(axis).Shape, slices.Replace(strides, axis, end, 0)), 1}
	e.spmm(spmmArgs{a: ones, rows: list.length, alpha: 1, beta: 1}, list.count, list.count, b, x.rows(axis), t.output().rows(axis))
	return e.Queue.Pace(t.Program.Cost(t.Step))
}

// spmm writes alpha·A·B + beta·C, given A and the scales in args, and the most
// entries that A and any one of its rows can have.
func (e *Encoder) spmm(args spmmArgs, entries, longest int, b, c, out rowsOf) {
	args.b, args.bStride, args.c, args.cStride, args.out, args.outStride = b.at, b.stride, c.at, c.stride, out.at, out.stride
	args.walk, args.cWalk = nestOf(out.Shape, allAxes, b.strided, out.strided).walk(), nestOf(out.Shape, allAxes, c.strided).walk()
	args.width, args.size = out.Shape.Count(), out.DType.Size()
	run := func(level, items, terms int) {
		args.level, args.items, args.groupBits = level, items, 0
		if args.width < wideResult {
			args.groupBits = log2(min(terms/4, warpThreads))
		}
		launch(e, typed("spmm", out.DType), items*args.width<<args.groupBits, args)
	}
	for level := 1; longest>>(fanBits*level) > 0; level++ {
		items := entries >> (fanBits * level)
		args.levels, args.sums[level] = level, e.take(items*args.width*widened(out.DType).Size())
		run(level, items, 1<<fanBits)
	}
	run(0, args.rows, entries/args.rows)
}
