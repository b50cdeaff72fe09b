// Package daemon is the linalgd command: flags, files, signals and listeners
// around package server.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"
	"go.uber.org/zap/zapcore"

	"github.com/linalgd/linalgd/internal/version"
	"github.com/linalgd/linalgd/server"
)

type options struct {
	listen, metricsListen string
	devices, cublas       string
	memoryLimit           byteSize
	gpuMemoryLimit        byteSize
	noScreen              bool
	preload               string

	tlsCert, tlsKey, tlsClientCA string
	tokenFile                    string
	allowUnauthenticated         bool

	admissionWait, stallTimeout, maxConnectionAge time.Duration
	maxCallTime, slowCall                         time.Duration
	shares                                        shares
	drainDelay, drainTimeout                      time.Duration

	logLevel zapcore.Level
	pprof    bool
}

const description = `Serves matrix products, elementwise functions, reductions, top K and loops of them
over gRPC, from the CPU and any GPUs.

Examples:
  linalgd
  linalgd --memory-limit 8GiB --preload ./matrices
  linalgd --listen :7070 --tls-cert tls.crt --tls-key tls.key --token-file tokens`

// Main runs the command until ctx ends or a signal stops it, and returns its exit
// status: 0, 1 for a failure, or 2 for wrong usage.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var o options
	status := 2
	command := &cli.Command{
		Name:                  "linalgd",
		Usage:                 "a linear-algebra service",
		Description:           description,
		Version:               version.String(),
		Flags:                 o.flags(),
		HideHelpCommand:       true,
		EnableShellCompletion: true,
		Writer:                stdout,
		ErrWriter:             stderr,
		OnUsageError:          func(_ context.Context, _ *cli.Command, err error, _ bool) error { return err },
		ExitErrHandler:        func(context.Context, *cli.Command, error) {},
		Action: func(ctx context.Context, c *cli.Command) error {
			if c.Args().Present() {
				return fmt.Errorf("unexpected argument %q", c.Args().First())
			}
			status = 1
			return o.run(ctx, newLogger(stderr, o.logLevel))
		},
	}
	if err := command.Run(ctx, args); err != nil {
		fmt.Fprintln(stderr, "linalgd:", err)
		return status
	}
	return 0
}

func (o *options) flags() []cli.Flag {
	variable := func(name string) cli.ValueSourceChain {
		return cli.EnvVars("LINALGD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	}
	text := func(to *string, name, value, usage string) cli.Flag {
		return &cli.StringFlag{Name: name, Value: value, Usage: usage, Destination: to, Sources: variable(name)}
	}
	toggle := func(to *bool, name, usage string) cli.Flag {
		return &cli.BoolFlag{Name: name, Usage: usage, Destination: to, Sources: variable(name)}
	}
	parsed := func(to cli.Value, name, value, usage string) cli.Flag {
		return &cli.GenericFlag{Name: name, Value: to, DefaultText: value, Usage: usage, Sources: variable(name)}
	}
	duration := func(to *time.Duration, name string, value, least time.Duration, usage string) cli.Flag {
		return &cli.DurationFlag{Name: name, Value: value, Usage: usage, Destination: to, Sources: variable(name),
			Validator: func(d time.Duration) error {
				if d < least {
					return fmt.Errorf("it must be at least %v", least)
				}
				return nil
			}}
	}
	defaults := server.DefaultConfig()
	return []cli.Flag{
		text(&o.listen, "listen", "127.0.0.1:7070", "gRPC `ADDRESS`: HOST:PORT or unix:PATH"),
		text(&o.metricsListen, "metrics-listen", "127.0.0.1:7071", "HTTP `ADDRESS` of /metrics, /healthz and /readyz; empty for none"),
		text(&o.devices, "devices", "auto", "auto (the CPU and every usable GPU), or a `LIST` of cpu, cuda and cuda:N"),
		parsed(&o.memoryLimit, "memory-limit", "60% of the cgroup's or host's memory", "`SIZE` of the budget for tensors, such as 8GiB"),
		parsed(&o.gpuMemoryLimit, "gpu-memory-limit", "most of what is free", "`SIZE` of the budget for tensors on each GPU"),
		text(&o.cublas, "cublas", "", "`FILE` of the cuBLAS library, if the dynamic linker does not find it"),
		text(&o.preload, "preload", "", "`FOLDER` whose tensor files become @NAME"),
		toggle(&o.noScreen, "no-screen", "make no 8-bit copies to speed up searches of resident and preloaded matrices"),
		text(&o.tlsCert, "tls-cert", "", "PEM `FILE` of the server's certificate chain"),
		text(&o.tlsKey, "tls-key", "", "PEM `FILE` of its key"),
		text(&o.tlsClientCA, "tls-client-ca", "", "PEM `FILE` of the authorities whose client certificates are required"),
		text(&o.tokenFile, "token-file", "", "`FILE` with a line NAME:TOKEN for each caller"),
		toggle(&o.allowUnauthenticated, "allow-unauthenticated", "listen beyond loopback with neither tokens nor client certificates"),
		duration(&o.admissionWait, "admission-wait", defaults.AdmissionWait, time.Millisecond, "how long a call may wait for memory"),
		duration(&o.stallTimeout, "stall-timeout", defaults.StallTimeout, time.Millisecond, "how long a caller may take over its header, or over moving 1/32 of its reservation"),
		duration(&o.maxCallTime, "max-call-time", defaults.MaxCallTime, 0, "how long a call may last; 0 for no limit"),
		parsed(&o.shares, "share", "1 each", "`NAME=WEIGHT` of an identity's share of memory and devices; repeat it, or separate with commas"),
		duration(&o.maxConnectionAge, "max-connection-age", defaults.MaxConnectionAge, time.Millisecond, "when callers are asked to reconnect, so that they find new replicas"),
		duration(&o.drainDelay, "drain-delay", time.Second, 0, "on SIGTERM, how long to keep serving while not ready"),
		duration(&o.drainTimeout, "drain-timeout", 25*time.Second, 0, "then, how long to wait for calls under way"),
		parsed(&o.logLevel, "log-level", "info", "`LEVEL`: debug, info, warn or error"),
		duration(&o.slowCall, "slow-call", 5*time.Second, 0, "log where the time went in a call this long; 0 for none"),
		toggle(&o.pprof, "pprof", "serve Go's profiles at /debug/pprof/ on the metrics address"),
	}
}

// byteSize is a flag such as 8GiB. It is 0 until it is set.
type byteSize int

func (b *byteSize) Get() any       { return int(*b) }
func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	// The parser drops commas, which would make 15 of "1,5".
	if err != nil || n < 1<<20 || n > math.MaxInt/4 || strings.Contains(text, ",") {
		return errors.New("a size of at least 1MiB is needed, such as 512MiB or 1.5GiB")
	}
	*b = byteSize(n)
	return nil
}

// shares is a flag such as search=3,batch=0.5. Each use adds to it.
type shares map[string]float64

func (s *shares) Get() any       { return *s }
func (s *shares) String() string { return "" }

func (s *shares) Set(text string) error {
	if *s == nil {
		*s = shares{}
	}
	for item := range strings.SplitSeq(text, ",") {
		i := strings.LastIndexByte(item, '=')
		name := strings.TrimSpace(item[:max(i, 0)])
		weight, err := strconv.ParseFloat(strings.TrimSpace(item[i+1:]), 64)
		if inRange := 0.001 <= weight && weight <= 1000; name == "" || err != nil || !inRange {
			return fmt.Errorf("%q is not NAME=WEIGHT, with a weight from 0.001 to 1000", item)
		}
		(*s)[name] = weight
	}
	return nil
}
