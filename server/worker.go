package server

import (
	"errors"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/server/internal/pool"
	"github.com/linalgd/linalgd/server/internal/stack"
)

// worker is a device as the server sees it.
type worker struct {
	server  *Server
	device  device.Device
	info    device.Info
	metrics *deviceMetrics
	lost    atomic.Bool
}

func newWorker(s *Server, d device.Device) *worker {
	info := d.Info()
	return &worker{server: s, device: d, info: info, metrics: s.metrics.forDevice(info.Name)}
}

// run computes one of the scheduler's batches.
func (w *worker) run(batch []*call) {
	w.metrics.batchSize.Observe(float64(len(batch)))
	work := make([]*device.Call, len(batch))
	for i, c := range batch {
		work[i] = &c.work
	}
	report := reporterFor(batch, w.metrics)
	defer w.attachScreens(batch)()
	// If a stack fails, its calls run singly, so that each gets its own outcome.
	if len(batch) == 1 || batch[0].part == nil || w.runStacked(batch, report) != nil {
		w.device.Run(work, report)
	}
	for _, call := range work {
		if errors.Is(call.Err, device.ErrLost) && !w.lost.Swap(true) {
			w.server.log.Error("device lost; only a restart recovers it", zap.String("device", w.info.Name), zap.Error(call.Err))
			w.server.health.fail(w.info.Name + " has failed")
			for _, other := range w.server.workers { // a sticky CUDA error spoils every GPU in the process
				if other.info.Kind == device.CUDA && w.info.Kind == device.CUDA {
					other.lost.Store(true)
				}
			}
		}
	}
}

var errNoRoom = errors.New("no memory to stack the calls")

func (w *worker) runStacked(batch []*call, report device.Reporter) error {
	parts := make([]*stack.Part, len(batch))
	for i, c := range batch {
		parts[i] = c.part
	}
	stacked, err := stack.New(w.device, parts)
	if err != nil {
		return err
	}
	memory, charge := w.server.memory, pool.Size(stacked.Bytes())
	if !memory.takeNow(&batch[0].tenant.account, charge) {
		return errNoRoom
	}
	defer memory.main.Release(charge)
	buffer, err := memory.pool.Get(stacked.Bytes())
	if err != nil {
		return err
	}
	defer memory.pool.Put(buffer)
	return stacked.Run(buffer.Data, buffer, report)
}
