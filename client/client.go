// Package client is the Go SDK of linalgd. It is pure Go: no cgo, no driver and
// no GPU are needed where it runs.
//
// A [Client] has a method for each operation, and [Client.Run] for a [Chain] of
// them. Wrap an operand that many calls share in [Resident], so that it
// travels once.
//
// Every method blocks until the result has arrived, retrying on another replica
// if need be. Once it returns, for any reason, the SDK no longer touches the
// caller's slices. Errors work with [errors.Is]: see [ErrInvalid] and its
// neighbours, and the errors of package context.
package client

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/linalgd/linalgd/client/internal/balance"
)

// Client calls one linalgd or balances over several. It is safe for concurrent
// use; make one and share it.
type Client struct {
	target   string
	attempts int
	closed   atomic.Bool
	budget   retryBudget
	roster   balance.Roster
	conn     *grpc.ClientConn
}

// Option configures a [Client].
type Option func(*config)

type config struct {
	token          string
	tls            *tls.Config
	cleartextToken bool
	attempts       int
	dial           []grpc.DialOption
}

// WithToken sends a bearer token with every call. Without [WithTLS] the target
// must be loopback or a Unix socket, unless [WithCleartextToken] is given.
func WithToken(token string) Option { return func(c *config) { c.token = token } }

// WithCleartextToken lets the token travel unencrypted to any target, as is
// right where a service mesh encrypts the traffic.
func WithCleartextToken() Option { return func(c *config) { c.cleartextToken = true } }

// WithTLS encrypts the connections. A nil config trusts the system's roots.
func WithTLS(tlsConfig *tls.Config) Option {
	if tlsConfig == nil {
		tlsConfig = &tls.Config{}
	}
	return func(c *config) { c.tls = tlsConfig }
}

// WithAttempts sets how often a call is tried before it fails; 1 turns retries
// off. The default of 8 spans about 3 seconds of pauses. Calls with under two
// seconds left also share a budget for retries after [ErrBusy]: one for every ten
// calls that succeed. Once it is spent, a refused call fails near its deadline.
func WithAttempts(n int) Option { return func(c *config) { c.attempts = n } }

// WithDialOptions adds gRPC settings, such as a dialer, or OpenTelemetry's stats
// handler, which joins the server's spans to the caller's trace.
// An interceptor must come in both forms, unary and stream, to see every call, and
// the types of the messages that it sees may change.
func WithDialOptions(options ...grpc.DialOption) Option {
	return func(c *config) { c.dial = append(c.dial, options...) }
}

// New returns a client. It connects on first use, so a server that is down is
// an error of the calls, not of New.
//
// The target is "host:port", "unix:PATH", any other gRPC target, or a
// comma-separated list of "host:port". Of the list, or of all that the name
// resolves to, each call takes the least busy of the healthy addresses.
func New(target string, options ...Option) (*Client, error) {
	cfg := config{attempts: 8}
	for _, option := range options {
		option(&cfg)
	}
	if cfg.attempts < 1 {
		return nil, fmt.Errorf("client: attempts is %d, and must be at least 1", cfg.attempts)
	}
	conn, err := dial(target, cfg)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	return &Client{target: target, attempts: cfg.attempts, conn: conn}, nil
}

// Close ends the connections. Calls in flight fail.
func (c *Client) Close() error {
	c.closed.Store(true)
	return c.conn.Close()
}
