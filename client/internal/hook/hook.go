// Package hook is what package collection needs of package client beyond its public API.
package hook

import (
	"context"

	"github.com/linalgd/linalgd/client/internal/balance"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// Lazy is a tensor for client.Resident whose digest is known, and whose bytes are read only
// when a replica asks for them.
type Lazy struct {
	Spec   op.Spec
	Digest wire.Digest
	// Read gives send the bytes in order, in blocks that it may reuse. An error of its
	// own is returned by the call as it is, with no retry.
	Read func(send func(block []byte) error) error
}

// DType implements [tensor.Tensor].
func (l *Lazy) DType() tensor.DType { return l.Spec.DType }

// Shape implements [tensor.Tensor].
func (l *Lazy) Shape() tensor.Shape { return l.Spec.Shape }

// Members returns the replicas of a *client.Client, at least one of which is usable. It makes
// a call only if it knows of none. Package client sets it.
var Members func(ctx context.Context, client any) ([]balance.Member, error)
