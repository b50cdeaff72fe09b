package backendtest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// guardSize is wider than any kernel's unrolled loop.
const guardSize = 512

// dirt fills guard zones, and outputs and scratch before a call. It is NaN in
// every floating type, and is neither −1 nor a possible index.
var dirt = bytes.Repeat([]byte{0xf5, 0x7f}, guardSize/2)

// isDirt reports whether an element still holds dirt. It cannot tell for types
// so narrow that a NaN may have those bits by chance.
func isDirt(v op.Value, i int) bool {
	return v.DType.Size() >= 4 && bytes.HasPrefix(dirt, elementBytes(v, i))
}

// guarded is dirty memory between two guard zones, aligned to 8 bytes and not to 16.
type guarded struct{ before, data, after []byte }

func newGuarded(size int) guarded {
	all := raw.Make(size + 2*guardSize + 8)
	if raw.Aligned(all, 16) {
		all = all[8:]
	}
	for n := copy(all, dirt); n < len(all); {
		n += copy(all[n:], all[:n])
	}
	end := guardSize + size
	g := guarded{all[:guardSize], all[guardSize:end:end], all[end:][:guardSize]}
	copy(g.after, dirt)
	return g
}

func (g guarded) check() error {
	switch {
	case !bytes.Equal(g.before, dirt):
		return errors.New("the memory before it was written")
	case !bytes.Equal(g.after, dirt):
		return errors.New("the memory after it was written")
	}
	return nil
}

// operand is an input, both as the caller wrote it and as a device receives it.
type operand struct {
	written  op.Value
	known    func() op.Value // written, in row-major order if it is dense
	prepared []byte
	memory   guarded // a copy of prepared
	resident uint64
}

func (s *suite) operand(v op.Value) *operand {
	o := &operand{written: v, prepared: v.Data, memory: newGuarded(len(v.Data))}
	o.known = sync.OnceValue(func() op.Value { return inLayout(v, op.RowMajor) })
	copy(o.memory.data, v.Data)
	if err := (op.Value{Spec: v.Spec, Data: o.memory.data}).Prepare(); err != nil {
		s.failf("preparing %v: %w", o, err)
	}
	if v.Layout == op.CSR {
		o.prepared = bytes.Clone(o.memory.data)
	}
	return o
}

// lastResident is shared by all runs, since a device may outlive one.
var lastResident atomic.Uint64

// resident is an operand that the device may keep until the family ends.
func (s *suite) resident(v op.Value) *operand {
	o := s.operand(v)
	o.resident = lastResident.Add(1)
	s.residents = append(s.residents, o.resident)
	return o
}

func (s *suite) forgetResidents() {
	if keeper, ok := s.device.(device.Keeper); ok {
		for _, resident := range s.residents {
			keeper.Forget(resident)
		}
	}
	s.residents = nil
}

func (o *operand) check() error {
	if !bytes.Equal(o.memory.data, o.prepared) {
		return errors.New("it was changed")
	}
	return o.memory.check()
}

func (o *operand) String() string {
	name := o.written.String()
	switch o.written.Layout {
	case op.ColumnMajor:
		name = "column-major " + name
	case op.CSR:
		name = fmt.Sprintf("%s with %d entries", name, o.written.Entries)
	}
	if o.resident != 0 {
		return "resident " + name
	}
	return name
}
