// Package linalgtest gives tests a real linalgd inside their own process.
package linalgtest

import (
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/server/embedded"
	"github.com/linalgd/linalgd/tensor"
)

// Option configures the server.
type Option func(*config)

type config struct {
	preloads map[string]tensor.Tensor
}

// Preload gives the server a tensor for [client.Client.Preloaded] to find.
// It must not change afterwards.
func Preload(name string, t tensor.Tensor) Option {
	return func(c *config) { c.preloads[name] = t }
}

// New starts a server on the CPU and returns its client. It opens no port, and
// stops when the test ends.
func New(t testing.TB, options ...Option) *client.Client {
	t.Helper()
	cfg := config{preloads: map[string]tensor.Tensor{}}
	for _, option := range options {
		option(&cfg)
	}
	var preloads []embedded.Preload
	for name, t := range cfg.preloads {
		preloads = append(preloads, embedded.Preload{Name: name, Tensor: t})
	}
	c, stop, err := embedded.Start(preloads...)
	if err != nil {
		t.Fatalf("starting linalgd: %v", err)
	}
	t.Cleanup(stop)
	return c
}
