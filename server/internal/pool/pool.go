// Package pool recycles the memory that tensors occupy in the server. Touching
// fresh pages costs more than most operations do.
//
// Large buffers are mapped outside Go's heap, so that the garbage collector
// neither doubles them nor delays their return.
package pool

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxSmall is the largest buffer that lives on Go's heap.
	MaxSmall  = 1 << smallBits
	smallBits = 17
	// keep is how long after the last Put the idle buffers are unmapped.
	keep = 30 * time.Second
)

// Size returns the bytes that a buffer of n takes. Rounding up lets calls of
// similar sizes reuse one another's.
func Size(n int) int {
	power := bits.Len(uint(max(n, 64) - 1))
	if power <= smallBits {
		return 1 << power
	}
	step := 1 << (power - 5)
	return (n + step - 1) &^ (step - 1)
}

// Pool is safe for concurrent use.
type Pool struct {
	spare func() int
	small [smallBits + 1]sync.Pool

	mu        sync.Mutex
	idle      []*Buffer    // oldest first
	idleBytes atomic.Int64 // changed under mu
	unpinning int          // the part of idleBytes that has left idle and is not yet unmapped
	unpinned  sync.Cond    // signals that unpinning fell
	expiry    *time.Timer
}

// New returns a pool whose idle buffers give way when they exceed spare(), the
// part of the memory limit that nobody has reserved.
func New(spare func() int) *Pool {
	p := &Pool{spare: spare}
	p.unpinned.L = &p.mu
	p.expiry = time.AfterFunc(keep, func() { p.trim(0, false) })
	return p
}

// Get returns a buffer of n bytes, for which the caller has reserved Size(n).
func (p *Pool) Get(n int) (*Buffer, error) {
	size := Size(n)
	b := p.reuse(size)
	// Small calls too: their headers and buffers are part of the limit.
	if spare := p.spare(); p.Idle() > spare {
		p.trim(spare, b == nil && size > MaxSmall)
	}
	switch {
	case b != nil:
	case size <= MaxSmall:
		b = &Buffer{Data: make([]byte, size)}
	default:
		data, err := mapMemory(size)
		if err != nil {
			return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
		}
		b = &Buffer{Data: data, pinnable: outsideHeap}
	}
	b.Data = b.Data[:n]
	return b, nil
}

func (p *Pool) reuse(size int) (found *Buffer) {
	if size <= MaxSmall {
		found, _ = p.small[bits.TrailingZeros(uint(size))].Get().(*Buffer)
		return found
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, b := range slices.Backward(p.idle) {
		if cap(b.Data) == size {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.idleBytes.Add(-int64(size))
			return b
		}
	}
	return nil
}

// Put takes back a buffer, which nothing may touch afterwards. It ignores nil.
func (p *Pool) Put(b *Buffer) {
	if b == nil {
		return
	}
	size := cap(b.Data)
	if size <= MaxSmall {
		p.small[bits.TrailingZeros(uint(size))].Put(b)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, b)
	p.idleBytes.Add(int64(size))
	p.expiry.Reset(keep)
}

// Idle returns the bytes of large buffers that wait for reuse.
func (p *Pool) Idle() int { return int(p.idleBytes.Load()) }

// Close frees the idle buffers.
func (p *Pool) Close() {
	p.expiry.Stop()
	p.trim(0, true)
}

// trim frees the oldest idle buffers beyond limit. Unpinning can take as long as a
// GPU's running kernels, so it goes on in the background, and only a caller that
// is about to map the room waits for it.
func (p *Pool) trim(limit int, wait bool) {
	p.mu.Lock()
	defer p.mu.Unlock() // held while unmapping, so that nobody maps the room before it is free
	for len(p.idle) > 0 && p.Idle()-p.unpinning > limit {
		b := p.idle[0]
		if p.idle = slices.Delete(p.idle, 0, 1); b.unpin == nil {
			p.unmap(b)
		} else {
			p.unpinning += cap(b.Data)
			go p.unpinAndUnmap(b)
		}
	}
	for wait && p.unpinning > 0 && p.Idle() > limit {
		p.unpinned.Wait()
	}
}

// unpinAndUnmap leaves a buffer mapped, and counted as idle, if it stays pinned.
// Otherwise the driver would take new memory at that address for the old pages.
func (p *Pool) unpinAndUnmap(b *Buffer) {
	err := b.Unpin()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unpinning -= cap(b.Data); err == nil {
		p.unmap(b)
	}
	p.unpinned.Broadcast()
}

func (p *Pool) unmap(b *Buffer) {
	unmapMemory(b.Data[:cap(b.Data)])
	p.idleBytes.Add(-int64(cap(b.Data)))
}
