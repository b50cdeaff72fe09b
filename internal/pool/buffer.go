package pool

import "sync"

// Buffer is memory from a pool. It holds its last user's bytes.
type Buffer struct {
	Data []byte // aligned to 64 bytes

	mu       sync.Mutex
	pinnable bool // it is mapped, and nobody has tried to pin it
	unpin    func()
}

// pinShare keeps a small copy from pinning, and so touching, a buffer that is
// mostly scratch space. Pinning is about this much faster than copying.
const pinShare = 8

// Pin implements device.Owner.
func (b *Buffer) Pin(size int, pin func(block []byte) (unpin func(), err error)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pinnable && size >= cap(b.Data)/pinShare {
		b.pinnable = false
		if unpin, err := pin(b.Data[:cap(b.Data)]); err == nil {
			b.unpin = unpin
		}
	}
	return b.unpin != nil
}

func (b *Buffer) free() {
	if b.unpin != nil {
		b.unpin()
	}
	unmapMemory(b.Data[:cap(b.Data)])
}
