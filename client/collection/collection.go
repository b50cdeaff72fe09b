// Package collection is exact nearest-neighbour search over vectors that change: a set
// of rows, each with an id, a vector and attributes to filter on.
//
// The owner's process, and its folder if it has one, hold the truth. Replicas of linalgd
// hold a cache, which is filled from there when they ask, so restarts need no care.
//
// Rows lie in immutable segments. A write adds a segment, and marks the rows that it
// replaces as deleted; small segments are merged as they pile up. In a folder, a write
// that has returned survives a kill, a full disk or, except on Windows, a power cut. A write
// that fails changes nothing, unless its error says so.
package collection

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/raw"
)

// Collection is safe for concurrent use. Writes take turns, and never hold up searches.
type Collection struct {
	config
	client *client.Client
	disk   disk
	unlock func() error

	// turn is held by whoever changes the state, who may read current without mu.
	turn      chan struct{}
	unflushed bool  // the last rename of the manifest may not be durable
	inDoubt   error // set for good once a failed rename may have taken effect

	mu         sync.Mutex
	current    *snapshot
	closed     bool
	retired    []*snapshot
	releasing  bool // releaseRetired is running
	background sync.WaitGroup
}

// Info describes a collection.
type Info struct {
	Schema
	Rows       int   // that a search can find
	Deleted    int   // rows that take room until they are compacted
	Segments   int   // files of rows
	GreatestID int64 // ever written, or −1
	Generation int64 // grows with every change

	DiskBytes    int64
	ReplicaBytes int64 // on each replica, or on all together if it is [Sharded]
}

// Info describes the present state. It reads nothing.
func (c *Collection) Info() Info {
	c.mu.Lock()
	s := c.current
	c.mu.Unlock()
	info := Info{Schema: s.space.Schema, Rows: s.live(), Segments: len(s.segments), GreatestID: s.GreatestID, Generation: s.Generation}
	info.Attributes = maps.Clone(info.Attributes)
	for _, seg := range s.segments {
		info.Deleted += len(seg.deleted)
		info.DiskBytes += seg.size + 4*int64(len(seg.deleted))
		info.ReplicaBytes += seg.replicaBytes()
	}
	return info
}

// Vector returns the stored vector of an id, or nil if there is none.
func (c *Collection) Vector(id int64) ([]float32, error) {
	s, err := c.acquire()
	if err != nil {
		return nil, err
	}
	defer s.users.Done()
	for _, seg := range s.segments {
		rows, err := seg.find([]int64{id})
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			x := make([]float32, s.Width)
			if _, err := seg.readVector(int(rows[0]), x, raw.Make(s.space.vectorBytes())); err != nil {
				return nil, err
			}
			return x, nil
		}
	}
	return nil, nil
}

// Refresh has a [ReadOnly] collection take up the writes made since it was opened or
// refreshed. If there are none, it reads only the manifest. After an error, the collection
// stays as it was.
func (c *Collection) Refresh(ctx context.Context) error {
	return c.inTurn(ctx, func() error {
		if !c.readOnly {
			return nil
		}
		s, err := load(c.disk, c.current)
		if err == nil && s != c.current {
			c.publish(s)
		}
		return err
	})
}

// Verify reads every segment, and returns an [ErrDamaged] for each that is not as it was
// written. Without it, damage is found only in what a search or a write reads.
func (c *Collection) Verify(ctx context.Context) error {
	s, err := c.acquire()
	if err != nil {
		return err
	}
	defer s.users.Done()
	var total int64
	for _, seg := range s.segments {
		total += seg.replicaBytes()
	}
	var faults []error
	progress := c.newMeter(total)
	for _, seg := range s.segments {
		if faults = append(faults, seg.verify(ctx, func(string) bool { return true }, progress.advance)); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return errors.Join(faults...)
}

// Close waits for the searches and the write in progress, closes the files and frees the
// lock. It loses nothing to leave it out, and it does not close the client.
func (c *Collection) Close() error {
	err := c.inTurn(context.Background(), func() error {
		c.mu.Lock()
		c.closed = true
		c.mu.Unlock()
		c.background.Wait()
		c.current.users.Wait()
		closeAllBut(nil, c.current.segments)
		return errors.Join(c.disk.Close(), c.unlock())
	})
	if errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}

func (c *Collection) inTurn(ctx context.Context, do func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.closed {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return do()
}

// meter adds up the progress of one operation, which may have several goroutines.
type meter struct {
	report      func(done, total int64) // may be nil
	mu          sync.Mutex
	done, total int64
}

func (c *Collection) newMeter(total int64) *meter { return &meter{report: c.progress, total: total} }

func (m *meter) advance(bytes int) { m.add(int64(bytes), 0) }

func (m *meter) add(done, total int64) {
	if m.report != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.done, m.total = m.done+done, m.total+total
		m.report(m.done, m.total)
	}
}
