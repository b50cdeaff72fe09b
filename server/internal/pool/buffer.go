package pool

import "sync"

// Buffer is memory from a pool. It holds its last user's bytes.
type Buffer struct {
	Data []byte // aligned to 64 bytes

	mu       sync.Mutex
	pinnable bool // it is large, and nobody has tried to pin it
	copied   int  // bytes that devices have copied while it was not pinned
	unpin    func() error
}

// Adopt returns a buffer for memory that is not from a pool and is never put in
// one. Its owner must call Unpin before letting go of it.
func Adopt(data []byte) *Buffer {
	return &Buffer{Data: data[:len(data):len(data)], pinnable: len(data) > MaxSmall}
}

// pinSpeedup is about how much faster it is to pin memory than to copy it.
const pinSpeedup = 2

// Pin implements device.Owner. It pins once earlier copies have taken as long as
// pinning will, so a buffer that is copied only once is never pinned.
func (b *Buffer) Pin(size int, pin func(block []byte) (unpin func() error, err error)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pinnable && b.copied >= cap(b.Data)/pinSpeedup {
		b.pinnable = false
		if unpin, err := pin(b.Data[:cap(b.Data)]); err == nil {
			b.unpin = unpin
		}
	}
	b.copied += size
	return b.unpin != nil
}

// Unpin undoes Pin, for a buffer that nobody uses. It may wait for a device's other work.
func (b *Buffer) Unpin() error {
	if b.unpin == nil {
		return nil
	}
	unpin := b.unpin
	b.unpin = nil
	return unpin()
}
