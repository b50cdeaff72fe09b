//go:build cuda

// Package kernels turns a program's steps into launches of the kernels in src,
// and into cuBLAS products. The structs whose names end in Args, and those
// inside them, repeat the kernels' own field for field.
package kernels

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// PTX is every kernel.
//
//go:embed kernels.ptx
var PTX string

// Names lists the kernels in PTX.
func Names() (names []string) {
	for _, match := range regexp.MustCompile(`\.entry (\w+)`).FindAllStringSubmatch(PTX, -1) {
		names = append(names, match[1])
	}
	return names
}

const (
	blockThreads = 256
	warpThreads  = 32
	packetBytes  = 16
	// fullThreads is enough threads to keep a multiprocessor busy to the end:
	// a few times what it runs at once.
	fullThreads = 4096
	maxWaves    = 256
)

// Card is what planning needs to know of a GPU.
type Card struct {
	Processors int
	// Ampere is compute capability 8.0 or later, where tensor cores take bfloat16 and TF32.
	Ampere bool
	// DoubleRatio is how many times faster float32 arithmetic is than float64.
	DoubleRatio int
	// SliceFlops is the most work in one cuBLAS call, which cannot be cancelled.
	SliceFlops float64
	// TileBytes is the size of the pieces in which fused steps and sorts proceed.
	TileBytes int
}

// Check says why the card cannot run a program, if it cannot.
func (c Card) Check(p *compile.Program) error {
	for _, step := range p.Steps {
		if err := c.checkStep(step); err != nil {
			return err
		}
	}
	return nil
}

func (c Card) checkStep(step compile.Step) error {
	switch o := step.Op.(type) {
	case op.AddMM, op.Search, op.SegmentedSearch:
		if step.Args[0].DType == tensor.BFloat16 && !c.Ampere && !isSparse(Task{Step: step}) {
			return fmt.Errorf("%s of bfloat16 needs a GPU of compute capability 8.0 or later", o.Name())
		}
	case op.ProductMap:
		step.Op = o.Product
		return cmp.Or(c.checkStep(step), checkExpr(o.Expr))
	case *compile.Blocks:
		return c.checkBlocks(o)
	case op.Expr:
		return checkExpr(o)
	case op.MapReduce:
		return checkMapReduce(o)
	case op.IndexReduce, op.SparseAdd, op.Softmax, op.Concat, op.Take, op.IndexAdd:
	default:
		return fmt.Errorf("%s has no CUDA kernel", o.Name())
	}
	return nil
}

// Queue takes work for the GPU, which does it in order.
type Queue interface {
	Launch(kernel string, blocks, threads int, args []byte)
	Gemm(driver.Gemm)
	Zero(p driver.Ptr, size int)
	// Pace follows each piece of work, with its cost. It may wait for earlier
	// pieces, and its error says to add no more.
	Pace(op.Cost) error
}

// Task is a step of a program whose slots have addresses, each aligned at least to its element.
type Task struct {
	compile.Step
	Program *compile.Program
	Slots   []driver.Ptr
	Fault   driver.Ptr
}

func (t Task) operand(i int) driver.Ptr { return t.Slots[t.Args[i].Slot] }
func (t Task) result(i int) driver.Ptr  { return t.Slots[t.Results[i]] }
func (t Task) resultSpec() op.Spec      { return t.Program.Slots[t.Results[0]].Spec }

func (t Task) strided(i int) strided { return stridedOf(t.operand(i), t.Args[i].View) }
func (t Task) output() strided       { return stridedOf(t.result(0), t.resultSpec().View()) }

func (t Task) inputs() []strided {
	inputs := make([]strided, len(t.Args))
	for i := range inputs {
		inputs[i] = t.strided(i)
	}
	return inputs
}

// Encoder adds steps to a queue.
type Encoder struct {
	Card
	Queue Queue
	Work  driver.Ptr // scratch memory for any step, of the size that Peak gives

	used, peak int // bytes of Work
}

// Peak returns the most bytes of Work that any step so far has used. To learn
// it beforehand, run the steps into a Queue that discards them.
func (e *Encoder) Peak() int { return e.peak }

// take returns scratch memory that lasts until the step, or the tile, ends.
func (e *Encoder) take(size int) driver.Ptr {
	p := e.Work + driver.Ptr(e.used)
	e.used += compile.Align(size)
	e.peak = max(e.peak, e.used)
	return p
}

// Run adds one task, or several products that [Continues] has accepted.
func (e *Encoder) Run(tasks []Task) error {
	e.used = 0
	return e.encode(tasks)
}

func (e *Encoder) encode(tasks []Task) error {
	t := tasks[0]
	switch o := t.Op.(type) {
	case op.AddMM:
		return e.addMM(o, tasks)
	case op.ProductMap:
		return e.productMap(o, t)
	case *compile.Blocks:
		return e.blocks(o, t)
	case op.Search:
		return e.search(o, t)
	case op.SegmentedSearch:
		return e.search(o.Search, t)
	case op.IndexReduce:
		return e.indexReduce(o, t)
	case op.SparseAdd:
		e.sparseAdd(o, t)
	case op.Expr:
		e.evaluate(o, t.output(), t.inputs()...)
	case op.MapReduce:
		e.reduce(o, t.output(), t.inputs()...)
	case op.Softmax:
		e.softmax(o, t.output(), t.strided(0))
	case op.Concat:
		e.concat(o, t.output(), t.inputs())
	case op.Take:
		e.gather(o, t)
	case op.IndexAdd:
		return e.indexAdd(o, t)
	default:
		return fmt.Errorf("%s has no launch, though Check accepts it", t.Op.Name())
	}
	return e.Queue.Pace(t.Program.Cost(t.Step))
}

// launch starts a kernel with a thread for each of so many jobs. Past some
// hundreds of waves of blocks, each thread takes several.
func launch[Args any](e *Encoder, name string, jobs int, args Args) {
	blocks := min(max(ceilDiv(jobs, blockThreads), 1), maxWaves*e.fullBlocks())
	e.Queue.Launch(name, blocks, blockThreads, raw.Bytes([]Args{args}))
}

// launchAll starts a kernel that needs all of so many threads.
func launchAll[Args any](e *Encoder, name string, threads int, args Args) {
	e.Queue.Launch(name, ceilDiv(threads, blockThreads), blockThreads, raw.Bytes([]Args{args}))
}

// typed names the kernel for a type. The integers and bool share one.
func typed(name string, dtype tensor.DType) string {
	if op.Inexact.Has(dtype) {
		return name + "_" + dtype.String()
	}
	return name + "_integer"
}

func (c Card) fullBlocks() int { return c.Processors * fullThreads / blockThreads }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
