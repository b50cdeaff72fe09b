package client

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// replicas is the way to a target's servers. balanced spreads calls over those
// that report themselves healthy. anyReplica, idle until there are none, takes
// whichever answers: a replica that is draining, or a proxy in front of one,
// still serves.
type replicas struct{ balanced, anyReplica *grpc.ClientConn }

func dialReplicas(target string, cfg config) (replicas, error) {
	balanced, err := dial(target, cfg, leastRequest)
	if err != nil {
		return replicas{}, err
	}
	anyReplica, err := dial(target, cfg, firstToAnswer)
	if err != nil {
		return replicas{}, errors.Join(err, balanced.Close())
	}
	return replicas{balanced, anyReplica}, nil
}

func (r replicas) close() error { return errors.Join(r.balanced.Close(), r.anyReplica.Close()) }

// use runs call on a healthy replica, or on any if it reached none.
func (r replicas) use(call func(*grpc.ClientConn) (reached bool, err error)) error {
	reached, err := call(r.balanced)
	if !reached && status.Code(err) == codes.Unavailable {
		_, err = call(r.anyReplica)
	}
	return err
}

// exchange sends one message and receives one. On the wire that is a stream
// like any other, but gRPC spends no goroutine on watching it.
func (r replicas) exchange(ctx context.Context, method string, request, response any) error {
	return r.use(func(conn *grpc.ClientConn) (bool, error) {
		var server peer.Peer
		err := conn.Invoke(ctx, method, request, response, grpc.Peer(&server))
		return server.Addr != nil, err
	})
}

var bothWays = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}

// open starts a stream, which lasts until it is read to its end or ctx ends.
func (r replicas) open(ctx context.Context, method string) (stream grpc.ClientStream, err error) {
	err = r.use(func(conn *grpc.ClientConn) (bool, error) {
		stream, err = conn.NewStream(ctx, bothWays, method)
		return err == nil, err
	})
	return stream, err
}
