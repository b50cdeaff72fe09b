package ctl

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// settings is what the global flags say.
type settings struct {
	server                 string
	tls                    bool
	tlsCA, tlsCert, tlsKey string
	tokenFile              string
	cleartextToken         bool
	timeout                time.Duration
	device                 client.Device
	stats, background      bool

	loop        loopSettings
	dtype       tensor.DType
	resident    fileNames
	skipRows    int
	expandLimit int64
}

// flags returns the global flags, and sets their defaults.
func (s *settings) flags() []cli.Flag {
	s.server, s.device, s.expandLimit = os.Getenv("LINALG_SERVER"), client.Auto, tensorfile.DefaultExpandLimit
	file := func(name, usage string, path *string) cli.Flag {
		return textFlag(name, usage, setTo(path, nonEmpty))
	}
	return append([]cli.Flag{
		textFlag("server", "`ADDR` of a linalgd: a gRPC target, or a comma-separated list (default: $LINALG_SERVER, or else an embedded one)",
			setTo(&s.server, nonEmpty)),
		textFlag("device", "compute on this `KIND`: auto, cpu or cuda (default: auto)",
			setTo(&s.device, oneOf(client.Auto, client.CPU, client.CUDA))),
		textFlag("dtype", "convert every file to this `TYPE`, such as float32", setTo(&s.dtype, tensor.ParseDType)),
		&cli.GenericFlag{Name: "resident", Usage: "send this operand's digest, and the `FILE` only to a server that lacks it (repeatable)", Value: &s.resident},
		textFlag("skip-rows", "skip the first `N` lines of each text file", setTo(&s.skipRows, between(0, math.MaxInt))),
		textFlag("expand-limit", "the `SIZE` that a file or sparse matrix may expand to (default: "+byteCount(s.expandLimit)+")",
			setTo(&s.expandLimit, parseSize)),
		textFlag("timeout", "give up on a call after this `DURATION`, such as 30s", setTo(&s.timeout, parseDuration)),
		&cli.BoolFlag{Name: "background", Usage: "give way to other calls on the server", Destination: &s.background},
		&cli.BoolFlag{Name: "stats", Usage: "report the device, times and bytes on standard error", Destination: &s.stats},
		&cli.BoolFlag{Name: "tls", Usage: "use TLS, trusting the system's roots", Destination: &s.tls},
		file("tls-ca", "use TLS, trusting the authorities in this PEM `FILE`", &s.tlsCA),
		file("tls-cert", "use TLS, with the client certificate in this PEM `FILE`", &s.tlsCert),
		file("tls-key", "the PEM `FILE` with the key of --tls-cert", &s.tlsKey),
		file("token-file", "send the bearer token in this `FILE`", &s.tokenFile),
		&cli.BoolFlag{Name: "allow-cleartext-token", Usage: "send the token beyond loopback even without TLS", Destination: &s.cleartextToken},
	}, s.loop.flags()...)
}

// fileNames is a repeatable flag. Unlike a slice flag, it leaves commas alone.
type fileNames []string

func (f *fileNames) Set(name string) error { *f = append(*f, name); return nil }
func (f *fileNames) String() string        { return "" }
func (f *fileNames) Get() any              { return []string(*f) }

// allow refuses to make as many copies of a dense tensor as would pass the
// expansion limit.
func (s *settings) allow(what string, copies int, t tensor.Tensor) error {
	size := float64(copies * t.DType().Size()) // a sparse matrix's element count can overflow an int
	for _, n := range t.Shape() {
		size *= float64(n)
	}
	if size > float64(s.expandLimit) {
		return fmt.Errorf("%s %v %v would take %s bytes, %w of %s", what, t.DType(), t.Shape(),
			humanize.Commaf(size), tensorfile.ErrExpandLimit, byteCount(s.expandLimit))
	}
	return nil
}

func (s *settings) allowDense(sparse tensor.Tensor) error {
	return s.allow("the dense form of a sparse", 1, sparse)
}

func byteCount(n int64) string { return humanize.IBytes(uint64(n)) }

func parseSize(text string) (int64, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 {
		return 0, errors.New("a size such as 8GiB is needed")
	}
	return int64(n), nil
}
