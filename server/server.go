// Package server is linalgd without its flags: the gRPC service, and the HTTP
// handler for metrics and probes. It joins the scheduler to the devices it is
// given.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/scheduler"
	"github.com/linalgd/linalgd/server/internal/resident"
)

// Config describes a server. Only Devices is required; see [DefaultConfig].
type Config struct {
	// Devices belong to the server, which closes them when it shuts down.
	Devices []backend.Device
	// MemoryLimit is the bytes that operands, results, scratch and resident
	// tensors may take. The default is 60% of the cgroup's or host's memory.
	MemoryLimit int
	// AdmissionWait is how long a call may wait for memory.
	AdmissionWait time.Duration
	// StallTimeout ends a call whose caller, in that time, does not complete its
	// header, or move chunks of 64 KiB and a thirty-second of what the call has reserved.
	StallTimeout time.Duration
	// MaxCallTime ends a call that has lasted so long. A negative value is no limit.
	MaxCallTime time.Duration
	// Shares gives weights to identities, by a token's name or a certificate's common
	// name. The others weigh 1. Identities that compete for memory or for a device
	// get them in proportion.
	Shares map[string]float64
	// MaxConnectionAge is when callers are asked to reconnect, which is how they
	// find new replicas. Calls under way finish.
	MaxConnectionAge time.Duration
	// NoScreen turns off the 8-bit copies that speed up searches of resident and
	// preloaded matrices.
	NoScreen bool
	// TLS, if not nil, encrypts connections. A verified client certificate is its
	// caller's identity.
	TLS *tls.Config
	// Authenticate, if not nil, gives the identity of a bearer token's holder, and
	// makes a token necessary for everything but health checks.
	Authenticate func(token string) (name string, ok bool)
	// Logger is told of failed calls and devices. The default discards everything.
	Logger *zap.Logger
	// SlowCall, if above 0, has the Logger told where a longer call's time went.
	SlowCall time.Duration
	// TracerProvider, if not nil, gets spans for each call, under the trace that its
	// metadata names by the W3C convention.
	TracerProvider trace.TracerProvider
}

// DefaultConfig returns the values that [New] takes for fields that are zero.
func DefaultConfig() Config {
	return Config{
		MemoryLimit:      defaultMemoryLimit(),
		AdmissionWait:    5 * time.Second,
		StallTimeout:     20 * time.Second,
		MaxCallTime:      10 * time.Minute,
		MaxConnectionAge: time.Minute,
		Logger:           zap.NewNop(),
	}
}

// The range of a share.
const minWeight, maxWeight = 0.001, 1000

// maxStreams is the calls that one connection may have open. A client queues
// any more on its own side.
const maxStreams = 256

// Server serves calls from any number of listeners.
type Server struct {
	config    Config
	log       *zap.Logger
	grpc      *grpc.Server
	health    *health
	metrics   *metrics
	headers   *pendingHeaders
	memory    *memory
	workers   []*worker
	scheduler *scheduler.Scheduler[*call]
	preloaded map[string]*resident.Entry // fixed once serving starts
	tenants   sync.Map                   // identity to *tenant
	tracer    trace.Tracer               // or nil

	handshakes handshakes
	calls      *goroutines // which may outlast their handlers
	shutdown   sync.Once
}

// New returns a server that is not yet serving. If it fails, the devices are
// still the caller's to close.
func New(config Config) (*Server, error) {
	if len(config.Devices) == 0 {
		return nil, errors.New("server: there is no device")
	}
	if config.AdmissionWait < 0 || config.StallTimeout < 0 || config.MaxConnectionAge < 0 {
		return nil, errors.New("server: a duration is negative")
	}
	defaults := DefaultConfig()
	config.MemoryLimit = cmp.Or(config.MemoryLimit, defaults.MemoryLimit)
	config.AdmissionWait = cmp.Or(config.AdmissionWait, defaults.AdmissionWait)
	config.StallTimeout = cmp.Or(config.StallTimeout, defaults.StallTimeout)
	config.MaxConnectionAge = cmp.Or(config.MaxConnectionAge, defaults.MaxConnectionAge)
	config.MaxCallTime = cmp.Or(config.MaxCallTime, defaults.MaxCallTime)
	config.Shares = maps.Clone(config.Shares)
	for name, weight := range config.Shares {
		if inRange := minWeight <= weight && weight <= maxWeight; !inRange {
			return nil, fmt.Errorf("server: the share of %q is %v, and must be from %v to %v", name, weight, minWeight, maxWeight)
		}
	}
	if config.MemoryLimit < minMemoryLimit {
		return nil, fmt.Errorf("server: the memory limit is %d bytes, and must be at least %s", config.MemoryLimit, size(minMemoryLimit))
	}

	s := &Server{
		config:    config,
		log:       cmp.Or(config.Logger, defaults.Logger),
		health:    newHealth(),
		metrics:   newMetrics(),
		headers:   newPendingHeaders(config.MemoryLimit),
		preloaded: map[string]*resident.Entry{},
	}
	s.handshakes.byPeer = map[net.Addr][]net.Conn{}
	if config.TracerProvider != nil {
		s.tracer = config.TracerProvider.Tracer("github.com/linalgd/linalgd/server")
	}
	s.memory = newMemory(config, s.metrics, s.log)
	s.calls = newGoroutines(keptGoroutines())
	var devices []scheduler.Device[*call]
	for _, d := range config.Devices {
		w := newWorker(s, d)
		s.workers = append(s.workers, w)
		devices = append(devices, scheduler.Device[*call]{
			Lanes: w.info.Lanes, Run: w.run, TimeShared: w.info.Kind == device.CPU,
			StoppedEarly: (*call).stoppedEarly,
		})
	}
	s.scheduler = scheduler.New(devices)

	s.grpc = grpc.NewServer(s.grpcOptions()...)
	s.grpc.RegisterService(s.service(), nil)
	healthpb.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	s.metrics.watch(s)
	return s, nil
}

func (s *Server) grpcOptions() []grpc.ServerOption {
	// gRPC stops pinging a connection that has reached its age, so a frozen caller
	// could keep it for ever. It is closed once its last call must have ended.
	var grace time.Duration // none
	if s.config.MaxCallTime > 0 {
		grace = min(s.config.MaxCallTime, math.MaxInt64/2) + time.Minute
	}
	options := append(wire.ServerOptions(s.config.MemoryLimit, s.headers.arrived),
		grpc.StreamInterceptor(s.interceptStream),
		grpc.UnaryInterceptor(s.interceptUnary),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(64<<10),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.NumStreamWorkers(uint32(keptGoroutines())),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			MaxConnectionAge: s.config.MaxConnectionAge, MaxConnectionAgeGrace: grace, Time: 30 * time.Second, Timeout: 20 * time.Second,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	if s.config.TLS != nil {
		// Under TLS each connection keeps its read buffer, and a read gives one
		// record of at most 16 KiB.
		options = append(options, grpc.Creds(credentials.NewTLS(s.config.TLS)), grpc.ReadBufferSize(16<<10))
	}
	return options
}

// MemoryLimit returns the limit in force.
func (s *Server) MemoryLimit() int { return s.config.MemoryLimit }

// Serve makes the server ready and answers calls until [Server.Shutdown].
func (s *Server) Serve(listener net.Listener) error {
	s.health.start()
	if err := s.grpc.Serve(trackedListener{listener, &s.handshakes}); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Handler serves /metrics, /healthz (liveness) and /readyz (readiness).
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", s.health.serveLiveness)
	mux.HandleFunc("GET /readyz", s.health.serveReadiness)
	return mux
}

// Drain reports the server as not ready, for good. It goes on serving, since
// balancers take a moment to notice.
func (s *Server) Drain() { s.health.drain() }

// Shutdown refuses new calls, waits for those under way until ctx ends, cancels
// the rest, and frees the devices and the memory.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.shutdown.Do(func() {
		s.health.stop()
		defer context.AfterFunc(ctx, func() {
			s.handshakes.close()
			s.grpc.Stop()
		})()
		defer time.AfterFunc(handshakeGrace, s.handshakes.close).Stop()
		s.grpc.GracefulStop()
		s.calls.close()
		for _, e := range s.preloaded {
			s.memory.screens.Forget(e.ID)
		}
		s.memory.close()
		for _, e := range s.preloaded {
			_ = e.Buffer.Unpin() // fails only on a lost GPU, and the memory then stays pinned
		}
		for _, w := range s.workers {
			err = errors.Join(err, w.device.Close())
		}
	})
	return err
}
