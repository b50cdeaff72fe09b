package server

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/version"
	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// service describes the protocol's methods with handlers that use the messages
// of package wire. The streaming ones are all one path.
func (s *Server) service() *grpc.ServiceDesc {
	d := pb.Linalg_ServiceDesc
	d.Methods, d.Streams = []grpc.MethodDesc{{MethodName: "Info", Handler: s.serveInfo}}, slices.Clone(d.Streams)
	for i := range d.Streams {
		method := "/" + d.ServiceName + "/" + d.Streams[i].StreamName
		d.Streams[i].Handler = func(_ any, stream grpc.ServerStream) error { return s.serve(stream, method) }
	}
	return &d
}

//nolint:revive // the signature is gRPC's
func (s *Server) serveInfo(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	var request wire.InfoRequest
	if err := decode(&request); err != nil {
		return nil, err
	}
	return intercept(ctx, &request, &grpc.UnaryServerInfo{FullMethod: pb.Linalg_Info_FullMethodName}, s.info)
}

func (s *Server) info(context.Context, any) (any, error) {
	info := &wire.InfoResponse{
		Version:        version.String(),
		MemoryLimit:    int64(s.config.MemoryLimit),
		MaxInlineBytes: wire.MaxInline,
		MaxSteps:       op.MaxSteps,
	}
	for _, w := range s.workers {
		info.Devices = append(info.Devices, &wire.Device{
			Name: w.info.Name, Kind: w.info.Kind, Model: w.info.Model, Memory: int64(w.info.Memory), Healthy: !w.lost.Load(),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(s.preloaded)) {
		t := wire.EncodeSpec(s.preloaded[name].Spec)
		t.Source = &wire.SourceName{Name: name}
		info.Preloaded = append(info.Preloaded, t)
	}
	return info, nil
}
