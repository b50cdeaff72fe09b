package client

import (
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/pickfirst"
)

// plainPickFirst names gRPC's pick_first policy with its errors reworded. A picker
// is the last place where a failure to connect is still a value and not a status's
// text. A dialer would see it too, but would turn off gRPC's support for proxies.
const plainPickFirst = "linalgd_pick_first"

func init() { balancer.Register(plainPolicy{balancer.Get(pickfirst.Name).(policy)}) }

type policy interface {
	balancer.Builder
	balancer.ConfigParser
}

type plainPolicy struct{ policy }

func (plainPolicy) Name() string { return plainPickFirst }

func (p plainPolicy) Build(conn balancer.ClientConn, options balancer.BuildOptions) balancer.Balancer {
	return p.policy.Build(plainConn{conn}, options)
}

type plainConn struct{ balancer.ClientConn }

func (c plainConn) UpdateState(state balancer.State) {
	state.Picker = plainPicker{state.Picker}
	c.ClientConn.UpdateState(state)
}

type plainPicker struct{ balancer.Picker }

func (p plainPicker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	result, err := p.Picker.Pick(info)
	if errors.Unwrap(err) != nil { // gRPC's own signals have no cause, and must pass unchanged
		err = fmt.Errorf("cannot connect: %s", whyUnreachable(err))
	}
	return result, err
}

// whyUnreachable describes the cause that a transport's error wraps.
func whyUnreachable(err error) string {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case fromSystem && failed != nil && failed.Op == "dial":
		return errno.Error()
	case fromSystem && failed != nil, errors.Is(err, io.EOF):
		return "the server hung up during the handshake: it may need TLS, or a client certificate"
	case errors.Is(err, net.ErrClosed): // by gRPC, when its time is up
		return "the server did not finish the handshake in time"
	}
	return errors.Unwrap(err).Error()
}
