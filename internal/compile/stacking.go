package compile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	"github.com/linalgd/linalgd/internal/op"
)

// Stacking says how a call can share one run of its steps with other callers. Each
// caller has rows of its own, which every step treats independently.
type Stacking struct {
	// Rows is how many the caller has. A vector is one.
	Rows int
	// Roles has one for each input.
	Roles []Role
	// Top is the K of a search whose results go only to the caller, or 0. Callers
	// may differ in it, since the best K are the first of any longer list.
	Top int

	own     ownership
	strides []int    // as in rowSplit
	oneRow  *Program // the caller's program for a single row
	search  int      // the step that Top is of
}

// Role is what an input may be for the callers in one stack.
type Role uint8

// The roles.
const (
	// Shared is the same for all: a resident tensor, or a constant of one element.
	Shared Role = iota
	// Own is each caller's own.
	Own
	// Either is shared if the callers happen to agree, and otherwise each one's own.
	// It is a number that is broadcast beside the rows, or what goes to make a mask.
	Either
)

// ownership marks the slots that differ from caller to caller.
type ownership []bool

func (o ownership) has(arg Arg) bool { return o[arg.Slot] }

// ownership marks some inputs, and what is computed from them.
func (p *Program) ownership(ownInput func(input int) bool) ownership {
	own := make(ownership, len(p.Slots))
	for slot := range p.Inputs {
		own[slot] = ownInput(slot)
	}
	for _, step := range p.Steps {
		for _, slot := range step.Results {
			own[slot] = slices.ContainsFunc(step.Args, own.has)
		}
	}
	return own
}

var errNothingShared = errors.New("no step multiplies the caller's rows by a resident or preloaded matrix")

// Stacking returns how the program stacks, given which inputs are resident, or an
// error that says what prevents it.
func (p *Program) Stacking(resident func(input int) bool) (*Stacking, error) {
	if p.Loop != nil {
		return nil, errors.New("it is a loop")
	}
	if i := slices.IndexFunc(p.Steps, func(s Step) bool { _, ok := s.Op.(*Blocks); return ok }); i >= 0 {
		return nil, p.Steps[i].prevents("is large enough by itself to run in blocks")
	}
	if !slices.ContainsFunc(p.Steps, Step.isProduct) {
		return nil, errNothingShared
	}
	s := &Stacking{Rows: 1, oneRow: p}
	s.findRoles(p, resident)
	first := slices.IndexFunc(p.Steps, func(step Step) bool { return step.isProduct() && s.own.has(step.Args[0]) != s.own.has(step.Args[1]) })
	if first < 0 {
		return nil, errNothingShared
	}
	if i := slices.IndexFunc(p.Outputs, func(slot int) bool { return !s.own[slot] }); i >= 0 {
		return nil, fmt.Errorf("result %d does not depend on the caller's rows", i+1)
	}
	if err := s.findRows(p, first); err != nil {
		return nil, err
	}
	s.findTop()
	return s, s.tryStack()
}

func (s *Stacking) findRoles(p *Program, resident func(input int) bool) {
	s.own = p.ownership(func(slot int) bool {
		return !resident(slot) && p.readers(slot) > 0 && p.Slots[slot].Bytes() > p.Slots[slot].DType.Size()
	})
	masks := p.maskSlots()
	s.Roles = make([]Role, p.Inputs)
	for slot := range p.Inputs {
		besideRows := !resident(slot) && !slices.ContainsFunc(p.Steps, func(step Step) bool {
			return step.Reads(slot) && (!s.own[step.Results[0]] || !step.broadcasts(slot))
		})
		switch {
		case s.own[slot]:
			s.Roles[slot] = Own
		case p.readers(slot) > 0 && (besideRows || masks[slot]):
			s.Roles[slot] = Either
		}
	}
}

// tryStack checks that a stack can be made. If it can only while the callers agree on
// the inputs that are Either, those become Shared.
func (s *Stacking) tryStack() error {
	_, err := s.stack(2, s.Top, s.oneRow.ownership(func(input int) bool { return s.Roles[input] != Shared }))
	if err == nil || !slices.Contains(s.Roles, Either) {
		return err
	}
	for input, role := range s.Roles {
		if role == Either {
			s.Roles[input] = Shared
		}
	}
	return s.tryStack()
}

// broadcasts reports whether a step reads a slot only element by element.
func (s Step) broadcasts(slot int) bool {
	switch s.Op.(type) {
	case op.Expr, op.MapReduce:
		return true
	}
	return s.isProduct() && s.Args[0].Slot != slot && s.Args[1].Slot != slot
}

// maskSlots marks the slots that serve only to make the masks of searches.
func (p *Program) maskSlots() []bool {
	masks := slices.Repeat([]bool{true}, len(p.Slots))
	for _, slot := range p.Outputs {
		masks[slot] = false
	}
	for _, step := range slices.Backward(p.Steps) {
		search, searches := step.search()
		for j, arg := range step.Args {
			switch step.Op.(type) {
			case op.Expr, op.Concat:
				masks[arg.Slot] = masks[arg.Slot] && masks[step.Results[0]]
			default:
				masks[arg.Slot] = masks[arg.Slot] && searches && search.Reduce.Among && j == search.Operands()-1
			}
		}
	}
	return masks
}

func (s *Stacking) findTop() {
	p := s.oneRow
	for i, step := range p.Steps {
		reads := func(reader Step) bool { return slices.ContainsFunc(step.Results, reader.Reads) }
		if search, ok := step.search(); ok && step.Args[0].Shape[0] == 1 && !slices.ContainsFunc(p.Steps, reads) {
			s.Top, s.search = search.Reduce.Top, i
		}
	}
}

// search returns the step's search, whether or not it has segments.
func (s Step) search() (op.Search, bool) {
	if o, ok := s.Op.(op.SegmentedSearch); ok {
		return o.Search, true
	}
	o, ok := s.Op.(op.Search)
	return o, ok
}

// withTop returns a search for another K.
func withTop(o op.Op, top int) op.Op {
	if segmented, ok := o.(op.SegmentedSearch); ok {
		segmented.Reduce.Top = top
		return segmented
	}
	search := o.(op.Search)
	search.Reduce.Top = top
	return search
}

func (s Step) isProduct() bool {
	switch s.Op.(type) {
	case op.AddMM, op.Search, op.SegmentedSearch, op.ProductMap:
		return true
	}
	return false
}

func (s Step) prevents(why string) error { return fmt.Errorf("step %d %s", s.Source+1, why) }

// Stride returns the elements from one of the caller's rows to the next in one of
// its own slots, which then holds some × Rows × stride elements. It is 0 if every
// row has the whole slot.
func (s *Stacking) Stride(slot int) int { return s.strides[slot] }

// similarTop is the K up to which a search takes much the same time whatever K is.
const similarTop = 128

// AppendKey appends bytes that are equal for programs that can be stacked together,
// given the same Shared inputs.
func (s *Stacking) AppendKey(key []byte) []byte {
	for i, step := range s.oneRow.Steps {
		if s.Top > 0 && i == s.search {
			step.Op = withTop(step.Op, bits.Len(uint(max(s.Top, similarTop)-1)))
		}
		key = appendInts(fmt.Appendf(key, "%#v", step.Op), step.Results...)
		for _, arg := range step.Args {
			key = appendInts(appendInts(key, arg.Slot, int(arg.DType), arg.Offset, s.oneRow.Slots[arg.Slot].Bytes()), arg.Shape...)
			if arg.IsSparse() {
				key = appendInts(key, int(arg.Layout))
			} else {
				key = appendInts(key, arg.BroadcastStrides(len(arg.Shape))...)
			}
		}
	}
	for _, role := range s.Roles {
		key = strconv.AppendBool(key, role == Shared)
	}
	return appendInts(key, s.oneRow.Outputs...)
}

func appendInts(key []byte, list ...int) []byte {
	key = binary.AppendUvarint(key, uint64(len(list)))
	for _, n := range list {
		key = binary.AppendVarint(key, int64(n))
	}
	return key
}
