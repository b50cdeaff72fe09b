package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/linalgd/linalgd/client/internal/balance"
	"github.com/linalgd/linalgd/internal/wire"
)

func dial(target string, cfg config) (*grpc.ClientConn, error) {
	addresses := strings.Split(target, ",")
	for i := range addresses {
		addresses[i] = strings.TrimSpace(addresses[i])
		if scheme, rest, _ := strings.Cut(addresses[i], "://"); slices.Contains([]string{"http", "https"}, strings.ToLower(scheme)) && rest != "" {
			return nil, fmt.Errorf("the target %q is a URL: give host:port, and choose TLS with its own option", addresses[i])
		}
	}
	if slices.Contains(addresses, "") {
		return nil, fmt.Errorf("the target %q has an empty address", target)
	}
	options, err := security(addresses, cfg)
	if err != nil {
		return nil, err
	}
	options = append(options, wire.DialOptions()...)
	options = append(options,
		grpc.WithDefaultServiceConfig(balance.ServiceConfig),
		grpc.WithDisableServiceConfig(), // no TXT lookup, which can hold up the first call
		// A restarted replica is back in use within seconds, not gRPC's two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		// A node that vanishes mid-call is noticed, so the call moves on.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
	)
	if target = addresses[0]; len(addresses) > 1 {
		list, err := listResolver(addresses)
		if err != nil {
			return nil, err
		}
		target, options = list.Scheme()+":///"+target, append(options, grpc.WithResolvers(list))
	}
	return grpc.NewClient(target, append(options, cfg.dial...)...)
}

func listResolver(addresses []string) (*manual.Resolver, error) {
	var state resolver.State
	for _, address := range addresses {
		if host, _, err := net.SplitHostPort(address); err != nil || host == "unix" {
			return nil, fmt.Errorf("%q is not host:port, as each address of a list must be", address)
		}
		state.Endpoints = append(state.Endpoints, resolver.Endpoint{Addresses: []resolver.Address{{Addr: address, ServerName: address}}})
	}
	list := manual.NewBuilderWithScheme("list")
	list.InitialState(state)
	return list, nil
}

func security(addresses []string, cfg config) ([]grpc.DialOption, error) {
	transport := insecure.NewCredentials()
	if cfg.tls != nil {
		transport = credentials.NewTLS(cfg.tls)
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	if cfg.token == "" {
		return options, nil
	}
	if strings.ContainsFunc(cfg.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token must be printable ASCII with no spaces or line ends")
	}
	for _, address := range addresses {
		if cfg.tls == nil && !cfg.cleartextToken && !isLocal(address) {
			return nil, fmt.Errorf("the token would travel to %s in clear text: use TLS, or allow clear text explicitly", address)
		}
	}
	return append(options, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + cfg.token})), nil
}

// isLocal reports whether a target is sure to stay on this host.
func isLocal(target string) bool {
	if strings.HasPrefix(target, "unix:") || strings.HasPrefix(target, "unix-abstract:") {
		return true
	}
	host, _, err := net.SplitHostPort(strings.TrimPrefix(strings.TrimPrefix(target, "dns:///"), "passthrough:///"))
	return err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false because security has applied a finer rule.
func (bearer) RequireTransportSecurity() bool { return false }
