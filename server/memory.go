package server

import (
	"context"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/server/internal/admission"
	"github.com/linalgd/linalgd/server/internal/pool"
	"github.com/linalgd/linalgd/server/internal/resident"
	"github.com/linalgd/linalgd/server/internal/screens"
)

const (
	minMemoryLimit = 1 << 20
	// A call of at most smallCall bytes may use the express budget, so it does
	// not queue behind large calls that are waiting for memory.
	smallCall = 1 << 20
)

// defaultMemoryLimit leaves room for the transport, the runtime and CUDA's libraries.
func defaultMemoryLimit() int {
	total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		return 1 << 30
	}
	return int(total / 10 * 6)
}

func size(bytes int) string { return humanize.IBytes(uint64(bytes)) }

// memory divides the limit among calls, resident tensors and idle buffers.
type memory struct {
	main, express *admission.Budget
	capacity      int // the most that one call can ever have: main, less the preloads
	pool          *pool.Pool
	residents     *resident.Store
	screens       *screens.Cache
}

func newMemory(config Config, metrics *metrics, log *zap.Logger) *memory {
	express := min(config.MemoryLimit/32, 64<<20)
	m := &memory{capacity: config.MemoryLimit - express, express: admission.NewBudget(express, 0, 0)}
	// Waiting calls hold headers and unread chunks. Those are outside the limit,
	// inside the margin that the manual tells operators to leave.
	m.main = admission.NewBudget(m.capacity, config.MemoryLimit/16+16<<20, config.AdmissionWait)
	m.pool = pool.New(func() int { return m.main.Free() + m.express.Free() })
	m.screens = newScreens(m, metrics, log)
	m.residents = resident.New(screensFirst{m.main, m.screens}, func() int { return m.capacity }, func(e *resident.Entry) {
		for _, d := range config.Devices {
			if keeper, ok := d.(device.Keeper); ok {
				keeper.Forget(e.ID)
			}
		}
		m.screens.Forget(e.ID)
		m.pool.Put(e.Buffer)
	})
	return m
}

func (m *memory) close() {
	m.residents.Close()
	m.pool.Close()
}

// reservation is a call's share of the memory.
type reservation struct {
	budget  *admission.Budget
	account *admission.Account
	bytes   int
	lease   *resident.Lease // nil if the call names no digest
}

func (r reservation) release() {
	if r.lease != nil {
		r.lease.Release()
	}
	if r.budget != nil {
		r.account.Add(-r.bytes)
		r.budget.Release(r.bytes)
	}
}

// takeNow reserves bytes if they are free or the account may evict for them.
func (m *memory) takeNow(account *admission.Account, bytes int) bool {
	if m.main.Take(bytes) {
		return true
	}
	lease, _ := m.residents.Claim(account, nil, bytes)
	return lease != nil
}

// takeExpress lets a small call pass the queue, if its resident tensors are here
// and keeping them pinned leaves room for a waiter that goes before it.
func (m *memory) takeExpress(w admission.Waiter, bytes int, wants []resident.Want) (reservation, bool) {
	if bytes > smallCall || !m.express.Take(bytes) {
		return reservation{}, false
	}
	r := reservation{budget: m.express, account: w.Account, bytes: bytes}
	if len(wants) > 0 {
		if r.lease = m.residents.Pin(wants, m.capacity-m.main.NeededBefore(w)); r.lease == nil {
			m.express.Release(bytes)
			return reservation{}, false
		}
	}
	w.Account.Add(bytes)
	return r, true
}

// reserve waits for a call's own bytes and its resident tensors.
func (m *memory) reserve(ctx context.Context, w admission.Waiter, bytes int, wants []resident.Want) (reservation, error) {
	if r, ok := m.takeExpress(w, bytes, wants); ok {
		return r, nil
	}
	for began := time.Now(); ; {
		var lease *resident.Lease
		var uploading <-chan struct{}
		err := m.main.Admit(ctx, w, func() bool {
			if len(wants) == 0 {
				return m.takeNow(w.Account, bytes)
			}
			lease, uploading = m.residents.Claim(w.Account, wants, bytes)
			return lease != nil || uploading != nil
		})
		if err == nil && uploading == nil {
			w.Account.Add(bytes)
			return reservation{m.main, w.Account, bytes, lease}, nil
		}
		if err == nil {
			err = m.main.Await(ctx, w, uploading)
		}
		if err == nil && isNearlyOver(ctx, began) && m.residents.Absent(wants) > 0 {
			err = busy("another call's upload was cut off, and this one has too little time left to go on with it")
		}
		if err != nil {
			return reservation{}, err
		}
	}
}

// isNearlyOver reports whether a call has under a second, and under half of its time,
// left. What is in transit at a deadline is lost, so an upload is left to a fresher call.
func isNearlyOver(ctx context.Context, began time.Time) bool {
	deadline, limited := ctx.Deadline()
	return limited && time.Until(deadline) < min(deadline.Sub(began)/2, time.Second)
}

func chargeOf(wants []resident.Want) (bytes int) {
	for _, want := range wants {
		bytes += resident.Charge(want.Spec)
	}
	return bytes
}
