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
	d.Methods = []grpc.MethodDesc{unary(s, "Info", s.info), unary(s, "Drop", s.drop), {MethodName: "Explain", Handler: s.serveExplain}}
	d.Streams = slices.Clone(d.Streams)
	for i := range d.Streams {
		method := "/" + d.ServiceName + "/" + d.Streams[i].StreamName
		d.Streams[i].Handler = func(_ any, stream grpc.ServerStream) error { return s.serve(stream, method) }
	}
	return &d
}

// unary describes a method of one message each way, which refuses unknown fields as the others do.
func unary[R any, P interface {
	*R
	wire.Message
}](s *Server, name string, answer func(context.Context, P) (wire.Message, error)) grpc.MethodDesc {
	info := &grpc.UnaryServerInfo{FullMethod: "/" + pb.Linalg_ServiceDesc.ServiceName + "/" + name}
	handler := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		request := P(new(R))
		if err := decode(request); err != nil {
			return nil, err
		}
		return intercept(ctx, request, info, func(ctx context.Context, _ any) (any, error) {
			if err := wire.CheckKnown(request); err != nil {
				return nil, s.conclude(ctx, invalid(err))
			}
			response, err := answer(ctx, request)
			return response, s.conclude(ctx, err)
		})
	}
	return grpc.MethodDesc{MethodName: name, Handler: handler}
}

func (s *Server) info(context.Context, *wire.InfoRequest) (wire.Message, error) {
	info := &wire.InfoResponse{
		Version:        version.String(),
		MemoryLimit:    int64(s.config.MemoryLimit),
		MaxInlineBytes: wire.MaxInline,
		MaxSteps:       op.MaxSteps,
		Capabilities:   append(wire.Capabilities(), "warm", "drop"),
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
