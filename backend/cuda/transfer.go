//go:build cuda

package cuda

import (
	"context"

	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
)

const (
	// stageBytes is large enough that starting a copy is a small part of its time.
	stageBytes = 2 << 20
	// directBytes is about a millisecond on a slow link.
	directBytes = 16 << 20
)

// stage is one of a lane's two pinned buffers. The host works on one while the
// GPU copies the other.
type stage struct {
	memory driver.Pinned
	copied driver.Event
}

// transfer is copies between pieces of host memory and their places on the device.
type transfer struct {
	// separate says that the places are not in one block, so no copy may span two.
	separate bool
	payload  int
	chunks   []chunk
}

// chunk is one copy: straight from or to pinned memory, or of pieces through a stage.
type chunk struct {
	start  driver.Ptr
	direct driver.Pinned
	pieces []piece
}

type piece struct {
	offset int
	host   []byte
}

// add appends host memory, whose place comes after those of earlier pieces.
func (t *transfer) add(address driver.Ptr, host []byte, pinned bool) {
	t.payload += len(host)
	for at := address; len(host) > 0; {
		n := min(len(host), directBytes)
		if pinned {
			t.chunks = append(t.chunks, chunk{start: at, direct: host[:n]})
		} else {
			n = t.stage(at, host)
		}
		at, host = at+driver.Ptr(n), host[n:]
	}
}

// stage adds as many bytes as one chunk has room for, and returns their number.
func (t *transfer) stage(at driver.Ptr, host []byte) int {
	last := len(t.chunks) - 1
	if last < 0 || t.separate || t.chunks[last].direct != nil || at-t.chunks[last].start >= stageBytes {
		t.chunks, last = append(t.chunks, chunk{start: at}), last+1
	}
	c := &t.chunks[last]
	offset := int(at - c.start)
	n := min(len(host), stageBytes-offset)
	c.pieces = append(c.pieces, piece{offset, host[:n]})
	return n
}

// hostSide returns the pinned memory that a transfer's i-th chunk uses.
func (l *lane) hostSide(c chunk, i int) driver.Pinned {
	if c.direct != nil {
		return c.direct
	}
	last := c.pieces[len(c.pieces)-1]
	return l.staging[i%2].memory[:last.offset+len(last.host)]
}

// upload starts with the stream idle, and returns with the last copies still under way.
func (l *lane) upload(ctx context.Context, t transfer) error {
	for i, c := range t.chunks {
		if i >= 2 {
			if err := l.awaitChunk(ctx, i-2); err != nil {
				return err
			}
		}
		pinned := l.hostSide(c, i)
		for _, p := range c.pieces {
			copy(pinned[p.offset:], p.host)
		}
		l.Upload(c.start, pinned)
		if i+2 < len(t.chunks) {
			l.Record(l.staging[i%2].copied)
		}
	}
	return nil
}

// download follows the stream's other work. If it succeeds, the stream is idle.
func (l *lane) download(ctx context.Context, t transfer) error {
	last := len(t.chunks) - 1
	request := func(i int) {
		if i <= last {
			l.Download(l.hostSide(t.chunks[i], i), t.chunks[i].start)
		}
		if i < last {
			l.Record(l.staging[i%2].copied)
		}
	}
	deliver := func(i int) {
		for _, p := range t.chunks[i].pieces {
			copy(p.host, l.staging[i%2].memory[p.offset:])
		}
	}
	request(0)
	for i := range last {
		request(i + 1)
		if err := l.awaitChunk(ctx, i); err != nil {
			return err
		}
		deliver(i)
	}
	err := l.Finish()
	if err == nil && last >= 0 {
		deliver(last)
	}
	return err
}

func (l *lane) awaitChunk(ctx context.Context, i int) error {
	if err := l.Await(l.staging[i%2].copied); err != nil {
		return err
	}
	return ctx.Err()
}
