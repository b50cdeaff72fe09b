package server

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/tensor"
)

// gated is the CPU, which a test can hold up so that a batch gathers.
type gated struct {
	device.Device
	mu   sync.Mutex
	open chan struct{}

	seen tally
}

// tally is what a device has been given and has run.
type tally struct{ batches, calls, products int }

// counted returns the tally since it was last asked for.
func (g *gated) counted() (seen tally) {
	g.mu.Lock()
	defer g.mu.Unlock()
	seen, g.seen = g.seen, tally{}
	return seen
}

type productCounter struct {
	device.Reporter
	*gated
}

func (c productCounter) Kernel(name string, dtype tensor.DType, took time.Duration) {
	c.Reporter.Kernel(name, dtype, took)
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.HasPrefix(name, "addmm") {
		c.seen.products++
	}
}

func (g *gated) Run(batch []*device.Call, report device.Reporter) {
	g.mu.Lock()
	open := g.open
	g.seen.batches, g.seen.calls = g.seen.batches+1, g.seen.calls+len(batch)
	g.mu.Unlock()
	if open != nil {
		<-open
	}
	g.Device.Run(batch, productCounter{report, g})
}

// together starts each caller in turn while the device is held, runs then, and
// lets them all go.
func (g *gated) together(callers []func(), then func()) {
	g.mu.Lock()
	g.open = make(chan struct{})
	g.mu.Unlock()
	var all sync.WaitGroup
	for _, caller := range callers {
		all.Go(caller)
		synctest.Wait()
	}
	then()
	synctest.Wait()
	close(g.open)
	all.Wait()
}

func withGate(t *testing.T, test func(*testing.T, *rig, *gated)) {
	g := &gated{Device: cpu.New()}
	withServer(t, Config{Devices: []backend.Device{g}}, func(t *testing.T, r *rig) { test(t, r, g) })
}
