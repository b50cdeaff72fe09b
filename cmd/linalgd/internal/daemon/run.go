package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/linalgd/linalgd/internal/version"
	"github.com/linalgd/linalgd/server"
)

func (o *options) run(ctx context.Context, log *zap.Logger) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	config := server.Config{
		NoScreen:         o.noScreen,
		MemoryLimit:      int(o.memoryLimit),
		AdmissionWait:    o.admissionWait,
		StallTimeout:     o.stallTimeout,
		MaxConnectionAge: o.maxConnectionAge,
		MaxCallTime:      cmp.Or(o.maxCallTime, -1),
		Shares:           o.shares,
		SlowCall:         o.slowCall,
		Logger:           log,
	}
	flush, err := startTracing(ctx, &config)
	if err != nil {
		return err
	}
	defer flush()
	if err := o.secure(ctx, &config); err != nil {
		return err
	}
	if err := o.checkExposure(log); err != nil {
		return err
	}
	if config.Devices, err = o.openDevices(log); err != nil {
		return err
	}
	s, err := server.New(config)
	if err != nil {
		return err
	}
	failed := make(chan error, 2)
	if o.metricsListen != "" { // up before the preloads, so that probes see a live process
		web, err := o.serveHTTP(s, log, failed)
		if err != nil {
			return errors.Join(err, s.Shutdown(ctx))
		}
		defer web.Close()
	}
	return errors.Join(o.serve(ctx, s, log, failed), o.shutDown(s, log))
}

// serve returns when it is time to shut down.
func (o *options) serve(ctx context.Context, s *server.Server, log *zap.Logger, failed chan error) error {
	if err := preload(s, o.preload, log); err != nil {
		return err
	}
	tuneCollector(s.MemoryLimit())
	listener, err := listen(o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(signals)
	go func() { failed <- s.Serve(listener) }()
	log.Info("serving", zap.String("address", addressOf(listener)), zap.String("version", version.String()), zap.Int("memory_limit", s.MemoryLimit()))

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	case received := <-signals:
		signal.Stop(signals) // another signal ends the process at once
		s.Drain()
		log.Info("draining", zap.Stringer("signal", received))
		if received == syscall.SIGTERM {
			time.Sleep(o.drainDelay)
		}
	}
	return nil
}

func (o *options) shutDown(s *server.Server, log *zap.Logger) error {
	ctx, cancel := context.WithTimeout(context.Background(), o.drainTimeout)
	defer cancel()
	err := s.Shutdown(ctx)
	if ctx.Err() != nil {
		log.Warn("the drain timed out, and the calls still under way were cancelled")
	}
	return err
}

func (o *options) serveHTTP(s *server.Server, log *zap.Logger, failed chan<- error) (*http.Server, error) {
	listener, err := listen(o.metricsListen)
	if err != nil {
		return nil, fmt.Errorf("--metrics-listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("/", s.Handler())
	if o.pprof {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, ErrorLog: zap.NewStdLog(log)}
	go func() { failed <- web.Serve(listener) }()
	log.Info("serving metrics", zap.String("address", addressOf(listener)))
	return web, nil
}

// liveHeap returns the bytes on Go's heap, which at the start are the preloads.
func liveHeap() int {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// tuneCollector suits a heap that, preloads aside, is small and short-lived:
// collect seldom, but stay inside the margin above the memory limit. GOGC and
// GOMEMLIMIT still win.
func tuneCollector(memoryLimit int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
	}
	heap := liveHeap() + memoryLimit/4 + 80<<20
	if runtime.GOOS != "linux" { // only there does the server map large buffers outside the heap
		heap += memoryLimit
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(heap))
	}
}

// newLogger writes readable lines to a terminal and JSON to anything else.
func newLogger(w io.Writer, level zapcore.Level) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		encoder = zapcore.NewConsoleEncoder(format)
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, 100, 100))
}
