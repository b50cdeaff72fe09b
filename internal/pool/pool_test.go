package pool

import (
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

func TestOnlyMappedBuffersArePinnedAndOnlyForLargeCopies(t *testing.T) {
	p, pins := New(func() int { return 0 }), 0
	pin := func([]byte) (func(), error) {
		pins++
		return func() { pins-- }, nil
	}
	small, large := get(t, p, MaxSmall), get(t, p, 8<<20)
	if small.Pin(MaxSmall, pin) || large.Pin(1<<19, pin) || pins != 0 {
		t.Error("a buffer on the heap, or one that is hardly copied, was pinned")
	}
	if large.Pin(1<<20, pin) != OutsideHeap || large.Pin(1, pin) != OutsideHeap || pins > 1 {
		t.Errorf("a large buffer was not pinned once: %d times", pins)
	}
	p.Put(large)
	if p.Close(); pins != 0 {
		t.Error("a buffer was freed while pinned")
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
