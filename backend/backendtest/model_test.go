package backendtest

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// model is a device that runs each lowered step through the reference. Faults
// are planted by setting its hooks.
type model struct {
	kind    string
	decline func(compile.Step) error
	// reading may change the view through which a step reads an argument.
	reading func(*op.Operand)
	// before may change an operation, and its operands, which are copies. It sees
	// each part of a fused step.
	before func(o op.Op, operands []op.Value) op.Op
	// instead computes an operation in place of the reference, unless it returns no data.
	instead func(o op.Op, operands []op.Value) op.Value
	// after may change what the step wrote, or anything else in the call.
	after func(o op.Op, results []op.Value, call *device.Call, report device.Reporter)
	// last may change the calls of a batch that has run.
	last func(batch []*device.Call)
}

func TestMain(m *testing.M) {
	defer runtime.KeepAlive(make([]byte, ballast)) // as in Run
	m.Run()
}

func (m model) Info() device.Info {
	kind := device.CPU
	if m.kind != "" {
		kind = m.kind
	}
	return device.Info{Name: "model", Kind: kind, Model: "the reference", Lanes: 4, FlopRate: 1, ByteRate: 1}
}

func (m model) Scratch(p *compile.Program) (int, error) {
	for _, step := range p.Steps {
		if m.decline != nil {
			if err := m.decline(step); err != nil {
				return 0, err
			}
		}
	}
	return p.Arena, nil
}

func (m model) Run(batch []*device.Call, report device.Reporter) {
	for _, call := range batch {
		if call.Err = call.Context.Err(); call.Err == nil {
			call.Err = cmp.Or(m.run(call, report), call.Err)
		}
	}
	if m.last != nil {
		m.last(batch)
	}
}

func (m model) run(call *device.Call, report device.Reporter) error {
	steps, loop := call.Program.Steps, call.Program.Loop
	if loop == nil {
		return m.steps(call, steps, report)
	}
	if call.Rounds == 0 {
		if err := m.steps(call, steps[:loop.Start], report); err != nil {
			return err
		}
	}
	return call.Repeat(func() (bool, error) {
		err := m.steps(call, steps[loop.Start:], report)
		return loop.Until >= 0 && call.Host(loop.Until)[0] != 0, err
	})
}

func (m model) steps(call *device.Call, steps []compile.Step, report device.Reporter) (err error) {
	for _, step := range steps {
		var results []op.Value
		for _, slot := range step.Results {
			results = append(results, op.Value{Spec: call.Program.Slots[slot].Spec, Data: call.Host(slot)})
		}
		if blocks, ok := step.Op.(*compile.Blocks); ok {
			err = m.blocks(call, step, blocks)
		} else {
			err = m.step(call, step, results)
		}
		if err != nil {
			return err
		}
		call.Compute += time.Microsecond
		report.Kernel(step.Op.Name(), step.Args[0].DType, time.Microsecond)
		if m.after != nil {
			m.after(step.Op, results, call, report)
		}
	}
	return nil
}

// blocks runs each block as a call of its own. Their size varies from program to program.
func (m model) blocks(call *device.Call, step compile.Step, blocks *compile.Blocks) error {
	plan := blocks.Split(blocks.RowBytes() * (1 + (step.Source+len(call.Program.Slots))%7))
	for i := range plan.Count {
		program, starts := plan.Block(i)
		block := device.Call{Context: call.Context, Program: program, Scratch: newGuarded(program.Arena).data}
		for _, arg := range step.Args {
			block.Inputs = append(block.Inputs, device.Input{Data: call.Host(arg.Slot)})
		}
		for j, slot := range program.Outputs {
			block.Outputs = append(block.Outputs, call.Host(step.Results[j])[starts[j]:][:program.Slots[slot].Bytes()])
		}
		if err := m.steps(&block, program.Steps, &recorder{kernels: map[kernel]int{}}); err != nil {
			return err
		}
	}
	return nil
}

func (m model) step(call *device.Call, step compile.Step, results []op.Value) error {
	var operands []op.Value
	for i, arg := range step.Args {
		if !promised(step.Op, i, arg.View) {
			return fmt.Errorf("argument %d of %s is the view %+v, which no back end need read", i+1, step.Op.Name(), arg.View)
		}
		operand := call.Operand(arg)
		if m.reading != nil {
			m.reading(&operand)
		}
		operands = append(operands, packed(operand))
	}
	computed := m.compute(step.Op, operands)
	if bad := computed[0].badIndex; bad != nil {
		bad.Step = step.Source
		return bad
	}
	for i, v := range results {
		if v.IsSparse() {
			offsets, columns, elements := entries(computed[i].Value)
			toOffsets, toColumns, toElements := v.Sparse()
			copy(toOffsets, offsets)
			copy(toColumns, columns)
			copy(toElements, elements.Data)
		} else if copy(v.Data, computed[i].Data); len(v.Data) != len(computed[i].Data) {
			return fmt.Errorf("%s gives %v for a slot of %v", step.Op.Name(), computed[i].Spec, v.Spec)
		}
	}
	return nil
}

// promised reports whether a view has the form that an operation's i-th argument has in a program.
func promised(o op.Op, i int, v op.View) bool {
	matrix := func() bool { return len(v.Shape) >= 2 && (v.IsSparse() || v.IsMatrix()) }
	switch o := o.(type) {
	case op.AddMM:
		return i < o.Operands() && matrix()
	case op.Search, op.SegmentedSearch:
		return len(v.Shape) == 2 && !v.IsSparse() && matrix()
	case op.ProductMap:
		return !v.IsSparse() && (i >= o.Product.Operands() || matrix())
	case op.IndexReduce:
		return i == 1 || v.Layout == op.RowMajor || v.Layout == op.ColumnMajor
	case op.Take:
		return i != 1 || v.Layout == op.RowMajor
	case op.IndexAdd:
		return i == 2 || v.Layout == op.RowMajor
	case op.Softmax, op.Concat:
		return v.Layout == op.RowMajor
	case op.SparseAdd:
		return v.Layout != op.CSC
	case op.Expr, op.MapReduce:
		return !v.IsSparse()
	}
	return false
}

// packed copies an argument into a row-major or sparse value.
func packed(arg op.Operand) op.Value {
	whole := op.Value{Spec: arg.Spec, Data: arg.Data}
	switch arg.Layout {
	case op.CSR:
		return clone(whole)
	case op.CSC:
		return transpose(op.Value{Spec: arg.Spec.T(), Data: arg.Data})
	}
	return gather(whole, arg.Shape, arg.Offset, arg.Strides())
}

func clone(v op.Value) op.Value {
	return op.Value{Spec: v.Spec, Data: append(raw.Make(len(v.Data))[:0], v.Data...)}
}

// compute takes a fused operation apart, and gives the parts to the reference.
func (m model) compute(o op.Op, operands []op.Value) []expected {
	if m.before != nil {
		o = m.before(o, operands)
	}
	if m.instead != nil {
		if result := m.instead(o, operands); result.Data != nil {
			return []expected{{Value: result}}
		}
	}
	switch o := o.(type) {
	case op.Expr:
		values := operands
		for _, in := range o.Code {
			var args []op.Value
			for _, value := range in.Operands {
				args = append(args, clone(values[value]))
			}
			if args[len(args)-1].DType != in.DType {
				panic("an instruction has the wrong type")
			}
			values = append(values, m.compute(in.Map, args)[0].Value)
		}
		return []expected{{Value: stretch(values[len(values)-1], commonShape(operands...))}}
	case op.MapReduce:
		return m.then(o.Expr, len(operands), o.Reduce, operands)
	case op.Search:
		return m.then(o.Product, o.Product.Operands(), o.Reduce, operands)
	case op.SegmentedSearch:
		operands[1] = referenceConcat(op.Concat{Axis: 1}, slices.Concat(operands[1:2], operands[o.Operands():]))
		return m.compute(o.Search, operands[:o.Operands()])
	case op.ProductMap:
		return m.then(o.Product, o.Product.Operands(), o.Expr, operands)
	case op.SparseAdd:
		if o.Subtract {
			return m.compute(op.Subtract.Map(), operands)
		}
		return m.compute(op.Add.Map(), operands)
	}
	return reference(o, operands)
}

// then gives so many operands to one operation, and its result and the rest to another.
func (m model) then(first op.Op, n int, second op.Op, operands []op.Value) []expected {
	return m.compute(second, append([]op.Value{m.compute(first, operands[:n:n])[0].Value}, operands[n:]...))
}

func (model) Close() error { return nil }

// The reference reads chains as written and the model runs them as compiled, so
// this tests lowering, fusion and the arena as well as the suite itself.
func TestModelPasses(t *testing.T) {
	for _, g := range groups {
		for _, f := range g.families {
			if !strings.HasSuffix(f.name, large) && f.name != "Blocks" { // size means nothing to the model
				t.Run(g.name+"/"+f.name, func(t *testing.T) { runFamily(t, model{}, f) })
			}
		}
	}
}
