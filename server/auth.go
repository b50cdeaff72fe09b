package server

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/linalgd/linalgd/internal/wire"
)

type tokenHolder struct{} // the context key of a token's name

// authenticate checks the bearer token. Health checks need none, since probes
// and balancers have none.
func (s *Server) authenticate(ctx context.Context, method string) (context.Context, error) {
	if s.config.Authenticate == nil || strings.HasPrefix(method, "/"+healthpb.Health_ServiceDesc.ServiceName+"/") {
		return ctx, nil
	}
	scheme, token, _ := strings.Cut(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return nil, s.conclude(ctx, wire.Errorf(wire.Unauthenticated, "the server needs a bearer token"))
	}
	name, ok := s.config.Authenticate(token)
	if !ok {
		return nil, s.conclude(ctx, wire.Errorf(wire.Unauthenticated, "the server does not know this token"))
	}
	return context.WithValue(ctx, tokenHolder{}, name), nil
}

// identity is who a caller is. Callers with neither token nor certificate share the zero value.
type identity struct {
	name        string // the token's, or the certificate's common name
	certificate string // all that tells one certificate's holder from another's
}

// identityOf prefers a token to a certificate, which may be a proxy's.
func identityOf(ctx context.Context) identity {
	if name, ok := ctx.Value(tokenHolder{}).(string); ok {
		return identity{name: name}
	}
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok && len(info.State.VerifiedChains) > 0 {
			// The names and not the key, so that a renewed certificate is the same caller.
			c := info.State.VerifiedChains[0][0]
			return identity{c.Subject.CommonName, fmt.Sprintf("%q %q %q %q %q %q", c.RawIssuer, c.RawSubject, c.DNSNames, c.URIs, c.EmailAddresses, c.IPAddresses)}
		}
	}
	return identity{}
}
