package server

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/server/internal/pool"
	"github.com/linalgd/linalgd/server/internal/resident"
	"github.com/linalgd/linalgd/tensor"
)

// Preload lets every caller use t by name. It counts against the memory limit, is
// never evicted, and must not change afterwards. Call Preload before Serve.
func (s *Server) Preload(name string, t tensor.Tensor) error {
	if err := s.preload(name, t); err != nil {
		return fmt.Errorf("preloading %q: %w", name, err)
	}
	return nil
}

func (s *Server) preload(name string, t tensor.Tensor) error {
	switch {
	case s.health.hasStarted():
		return errors.New("the server is already serving")
	case name == "" || !utf8.ValidString(name):
		return errors.New("the name is empty or not UTF-8")
	case s.preloaded[name] != nil:
		return errors.New("the name is taken")
	}
	packed, err := wire.Pack(t)
	if err != nil {
		return err
	}
	charge := resident.Charge(packed.Spec)
	if !s.memory.main.Take(charge) {
		return fmt.Errorf("it needs %s, and %s of the memory limit is left", size(charge), size(s.memory.capacity))
	}
	// This memory never returns to the pool, so a dense tensor can stay where it is.
	value := op.Value{Spec: packed.Spec, Data: packed.Parts[0]}
	if len(packed.Parts) > 1 || !raw.Aligned(value.Data, 8) {
		value.Data = raw.Make(packed.Bytes())[:0]
		for _, part := range packed.Parts {
			value.Data = append(value.Data, part...)
		}
	}
	if err := value.Prepare(); err != nil {
		s.memory.main.Release(charge)
		return err
	}
	pool.UseHugePages(value.Data)
	e := resident.NewEntry(resident.Want{Spec: value.Spec})
	e.Buffer = pool.Adopt(value.Data)
	s.memory.capacity -= charge
	s.preloaded[name] = e
	return nil
}
