package client

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/linalgd/linalgd/client/internal/hook"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// Operand is a dense or sparse tensor of package tensor, a [Stored] tensor, a
// [Scalar], a [Transposed] operand or, inside a [Chain], a [Ref] or a [Variable].
type Operand interface{ tensor.Tensor }

// Stored is a tensor that lives on the server, from [Resident] or
// [Client.Preloaded]. It is safe for concurrent use.
type Stored struct {
	origin     *origin
	transposed bool
}

// origin is what a Stored and its transposes share.
type origin struct {
	spec   op.Spec
	err    error
	name   string                   // if preloaded
	hashed func() (resident, error) // otherwise
}

type resident struct {
	wire.Packed
	digest wire.Digest
	read   func(send func([]byte) error) error // in place of Parts, for a [hook.Lazy]
}

func (r resident) message() *wire.Tensor {
	t := wire.EncodeSpec(r.Spec)
	t.Source, t.Resumable = &wire.SourceDigest{Digest: r.digest[:]}, true
	return t
}

// Resident names t by its content. A call then uploads it only to a replica
// that lacks it, so restarts and evictions need no care. t is hashed once, on
// first use, and must not change afterwards. Make one Stored and keep it.
func Resident(t tensor.Tensor) Stored {
	if lazy, ok := t.(*hook.Lazy); ok {
		r := resident{wire.Packed{Spec: lazy.Spec}, lazy.Digest, lazy.Read}
		return Stored{origin: &origin{spec: lazy.Spec, hashed: func() (resident, error) { return r, nil }}}
	}
	o := new(origin)
	o.spec, o.err = describe(t)
	o.hashed = sync.OnceValues(func() (resident, error) {
		packed, err := wire.Pack(t)
		if err != nil {
			return resident{}, err
		}
		return resident{Packed: packed, digest: packed.Digest()}, nil
	})
	return Stored{origin: o}
}

// Preloaded looks up a tensor that the server's operator loaded from a file.
// It costs one small call; keep the result.
func (c *Client) Preloaded(ctx context.Context, name string) (Stored, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return Stored{}, err
	}
	stored, ok := info.Preloaded[name]
	if !ok {
		return Stored{}, callError{wire.Errorf(wire.UnknownName, "the server has not preloaded %q", name)}
	}
	return stored, nil
}

func (s Stored) spec() op.Spec {
	if s.origin == nil {
		return op.Spec{}
	}
	return transposeIf(s.transposed, s.origin.spec)
}

// DType returns the type of the elements.
func (s Stored) DType() tensor.DType { return s.spec().DType }

// Shape returns the shape.
func (s Stored) Shape() tensor.Shape { return slices.Clone(s.spec().Shape) }

// IsSparse reports whether the tensor is a sparse matrix.
func (s Stored) IsSparse() bool { return s.spec().IsSparse() }

// T returns the tensor with its axes reversed. It shares the server's copy.
func (s Stored) T() Stored { return Stored{s.origin, !s.transposed} }

func transposeIf(transpose bool, s op.Spec) op.Spec {
	if transpose {
		return s.T()
	}
	return s
}

func isNil(t tensor.Tensor) bool {
	v := reflect.ValueOf(t)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// describe returns what a step needs to know of a tensor that the caller holds.
func describe(t tensor.Tensor) (op.Spec, error) {
	if isNil(t) {
		return op.Spec{}, errors.New("an operand is nil")
	}
	s := op.Spec{DType: t.DType(), Shape: t.Shape()}
	switch t.(type) {
	case *tensor.Dense:
	case *tensor.COO, *tensor.CSR, *tensor.DIA, *tensor.ELL, *tensor.HYB:
		s.Layout = op.CSR
	default:
		return s, fmt.Errorf("a %T is not a tensor of package tensor", t)
	}
	return s, s.Validate()
}
