package server

import (
	"runtime"
	"sync"
)

// keptGoroutines is how many calls can be under way before one needs a new
// goroutine. Calls block, so it is far more than the processors.
func keptGoroutines() int { return 64 * runtime.GOMAXPROCS(0) }

// goroutines runs functions on goroutines that it reuses. Growing a new stack
// for every call would cost small calls about a twentieth of their rate.
type goroutines struct {
	idle    chan func()
	running sync.WaitGroup
}

// newGoroutines keeps n. Any more that are needed are started for the occasion.
func newGoroutines(n int) *goroutines {
	g := &goroutines{idle: make(chan func())}
	for range n {
		g.running.Go(func() {
			for f := range g.idle {
				f()
			}
		})
	}
	return g
}

func (g *goroutines) start(f func()) {
	select {
	case g.idle <- f:
	default:
		g.running.Go(f)
	}
}

// close waits for the functions that are running. None may be started afterwards.
func (g *goroutines) close() {
	close(g.idle)
	g.running.Wait()
}
