// Package stack runs several callers' programs as one, when they multiply rows of
// their own by the same resident matrices. A product of few rows is limited by
// reading its matrix, so the rows of many cost little more than the rows of one.
package stack

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
)

// maxRows bounds a stack. By then a product is limited by arithmetic, and more
// rows would only make each caller wait longer.
const maxRows = 256

// maxConstant is the bytes of the largest element. A larger input that is neither
// resident nor the caller's own is one that no step reads.
const maxConstant = 16

// Part is a call that can be stacked with those that have an equal Key.
type Part struct {
	Key  string
	call *device.Call
	*compile.Stacking
}

// Plan returns how a program stacks, or an error that says why it does not.
func Plan(p *compile.Program, resident func(input int) bool) (*compile.Stacking, error) {
	s, err := p.Stacking(resident)
	if err == nil && s.Rows > maxRows/2 {
		err = fmt.Errorf("its %d rows are enough by themselves, and only calls of up to %d stack", s.Rows, maxRows/2)
	}
	return s, err
}

// Of returns the call as a part of a stack, or nil if it cannot be one.
func Of(call *device.Call) *Part {
	s, err := Plan(call.Program, func(input int) bool { return call.Inputs[input].Resident != 0 })
	if err != nil {
		return nil
	}
	key := s.AppendKey(make([]byte, 0, 1024))
	for slot, input := range call.Inputs {
		if s.Roles[slot] != compile.Shared {
			continue
		}
		if key = binary.AppendUvarint(key, input.Resident); input.Resident == 0 && len(input.Data) <= maxConstant {
			key = append(binary.AppendUvarint(key, uint64(len(input.Data))), input.Data...)
		}
	}
	return &Part{Key: string(key), call: call, Stacking: s}
}

// Share returns how much of a full stack the part is.
func (p *Part) Share() float64 { return float64(p.Rows) / maxRows }

// agrees reports whether two parts of a stack can share an input.
func (p *Part) agrees(other *Part, slot int) bool {
	a, b := p.call.Inputs[slot], other.call.Inputs[slot]
	if p.Roles[slot] == compile.Either {
		return a.Resident == b.Resident && (a.Resident != 0 || bytes.Equal(a.Data, b.Data))
	}
	return p.Roles[slot] == compile.Shared
}

// eachRun pairs the part's bytes of one of its own slots with the same bytes of the
// stack's, which has rowBytes for each row. It returns the rest of the stack's.
func (p *Part) eachRun(slot int, own, stacked []byte, rowBytes int, visit func(own, stacked []byte)) []byte {
	run := p.Stride(slot) * p.call.Program.Slots[slot].DType.Size()
	next, period := run, run*p.Rows
	if run == 0 { // every row has all of it
		run, period = len(own), len(own)
	}
	for row := range p.Rows {
		for from, to := row*next, row*rowBytes; from < len(own); from, to = from+period, to+run {
			visit(own[from:][:run], stacked[to:][:run])
		}
	}
	return stacked[p.Rows*rowBytes:]
}
