package server

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/screens"
)

// newScreens returns the cache of 8-bit copies, and registers its metrics.
func newScreens(m *memory, metrics *metrics, log *zap.Logger) *screens.Cache {
	screened := metrics.counters("linalgd_search_screened_rows_total", "Rows compared with a query through an 8-bit copy.").WithLabelValues()
	rescored := metrics.counters("linalgd_search_rescored_rows_total", "Screened rows that could not be ruled out, and were scored.").WithLabelValues()
	cache := screens.New(screens.Config{
		Budget: m.main, Pool: m.pool,
		Reserve: m.capacity / 16, // so that the next few calls do not drop a new copy
		Count: func(rows, survivors int) {
			screened.Add(float64(rows))
			rescored.Add(float64(survivors))
		},
		Failed: func(err error) { log.Error("searches go on without a copy", zap.Error(err)) },
	})
	promauto.With(metrics.registry).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "linalgd_search_screen_bytes", Help: "Bytes of the limit held by 8-bit copies."},
		func() float64 {
			bytes, _ := cache.Usage()
			return float64(bytes)
		})
	return cache
}

// screensFirst is the main budget as resident tensors see it: copies give way before
// any of them is evicted.
type screensFirst struct {
	*admission.Budget
	screens *screens.Cache
}

func (b screensFirst) Take(n int) bool {
	if b.Budget.Take(n) {
		return true
	}
	b.screens.Shed(n)
	return b.Budget.Take(n)
}

// Free is hopelessly low while a dropped copy is still in use, so that a call waits for
// that memory and evicts nothing.
func (b screensFirst) Free() int {
	if _, dropping := b.screens.Usage(); dropping > 0 {
		return math.MinInt / 2
	}
	return b.Budget.Free()
}

// attachScreens gives each matrix that a batch searches its copy, if it has one, and
// returns the function that takes them back.
func (w *worker) attachScreens(batch []*call) (detach func()) {
	screener, ok := w.device.(device.Screener)
	if !ok || w.server.config.NoScreen {
		return func() {}
	}
	cache := w.server.memory.screens
	var used []*screens.Copy
	for _, c := range batch {
		for _, matrix := range screener.Searched(c.program) {
			in := &c.work.Inputs[matrix.Slot]
			if in.Resident == 0 {
				continue
			}
			if found := cache.Acquire(screener, in.Resident, c.work.Operand(matrix)); found != nil {
				in.Screen, used = found.Screen, append(used, found)
			}
		}
	}
	return func() {
		for _, c := range batch {
			for i := range c.work.Inputs {
				c.work.Inputs[i].Screen = nil
			}
		}
		for _, found := range used {
			cache.Release(found)
		}
	}
}
