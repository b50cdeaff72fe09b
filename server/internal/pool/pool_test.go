package pool

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/linalgd/linalgd/internal/raw"
)

func get(t *testing.T, p *Pool, n int) *Buffer {
	t.Helper()
	b, err := p.Get(n)
	if err != nil {
		t.Fatal(err)
	}
	if len(b.Data) != n || cap(b.Data) != Size(n) || !raw.Aligned(b.Data, 64) {
		t.Fatalf("asked for %d bytes: got %d of %d, or they are not aligned", n, len(b.Data), cap(b.Data))
	}
	return b
}

func TestSizes(t *testing.T) {
	p := New(func() int { return 0 })
	defer p.Close()
	for n := 0; n < 1<<26; n = n*3/2 + 1 {
		p.Put(get(t, p, n))
		if size := Size(n); size < n || n > 1<<smallBits && size > n+n/16 {
			t.Errorf("Size(%d) = %d", n, size)
		}
	}
}

func TestLargeBuffersArePinnedOnTheSecondCopy(t *testing.T) {
	const size = 8 << 20
	p, pins := New(func() int { return 0 }), 0
	pin := func([]byte) (func() error, error) {
		pins++
		return func() error { pins--; return nil }, nil
	}
	small, scratch := get(t, p, MaxSmall), get(t, p, size)
	for range 4 {
		if small.Pin(MaxSmall, pin) || scratch.Pin(size/16, pin) {
			t.Error("a small buffer, or one that is hardly copied, was pinned")
		}
	}
	large, preload := get(t, p, size), Adopt(make([]byte, size))
	for b, pinnable := range map[*Buffer]bool{large: outsideHeap, preload: true} {
		if before := pins; b.Pin(size, pin) || b.Pin(size, pin) != pinnable || b.Pin(1, pin) != pinnable || pins > before+1 {
			t.Errorf("a large buffer was not pinned at its second copy alone: %d times", pins-before)
		}
	}
	p.Put(scratch)
	p.Put(large)
	if p.Close(); preload.Unpin() != nil || pins != 0 {
		t.Error("a buffer was freed while pinned")
	}
}

func TestOnlyNewMemoryWaitsForUnpinning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mib = 1 << 20
		p, unpinned := New(func() int { return 0 }), make(chan error)
		defer p.Close()
		pinned, other := get(t, p, mib), get(t, p, 2*mib)
		pinned.unpin = func() error { return <-unpinned }
		p.Put(pinned)
		p.Put(get(t, p, 100)) // starts the unpinning
		p.Put(other)
		p.Put(get(t, p, 2*mib))
		var mapped atomic.Bool
		go func() {
			b, _ := p.Get(3 * mib)
			mapped.Store(true)
			p.Put(b)
		}()
		if synctest.Wait(); mapped.Load() {
			t.Error("memory was mapped before its room was free")
		}
		unpinned <- nil
		if synctest.Wait(); !mapped.Load() || p.Idle() != 3*mib {
			t.Errorf("after unpinning, %d bytes are idle, want the new buffer's", p.Idle())
		}
	})
}

func TestABufferThatStaysPinnedStaysMapped(t *testing.T) {
	p := New(func() int { return 0 })
	b := get(t, p, 1<<20)
	b.unpin = func() error { return errors.New("refused") }
	p.Put(b)
	p.Close()
	if b.Data[0] = 1; p.Idle() != 1<<20 {
		t.Errorf("%d bytes count as idle, want the buffer's", p.Idle())
	}
}

func TestIdleBuffersAreReusedGiveWayAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mib = 1 << 20
		spare := 8 * mib
		p := New(func() int { return spare })
		defer p.Close()
		first, second := get(t, p, mib), get(t, p, 2*mib)
		p.Put(first)
		if again := get(t, p, mib-100); again != first {
			t.Error("a buffer of the same class was not reused")
		}
		p.Put(first)
		p.Put(second)
		spare = 2 * mib
		third := get(t, p, 4*mib)
		if p.Idle() != 2*mib {
			t.Errorf("%d bytes are idle, want the newer buffer's", p.Idle())
		}
		p.Put(third)
		time.Sleep(keep)
		synctest.Wait()
		if p.Idle() != 0 {
			t.Errorf("%d bytes outlived their time", p.Idle())
		}
	})
}
