package collection

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/linalgd/linalgd/client"
)

// snapshot is one state of a collection, with its files open. A search uses one from
// start to end, which is why it sees each write whole or not at all.
type snapshot struct {
	manifest
	sum      digest
	space    space
	segments []*segment

	users sync.WaitGroup
}

func (s *snapshot) live() int { return group(s.segments).live() }

// load opens the state that is on a disk. It shares the files of old, which may be
// nil, and returns old itself if nothing has changed.
func load(d disk, old *snapshot) (*snapshot, error) {
	var failed digest
	var failure error
	for {
		m, sum, err := readManifest(d)
		switch {
		case err != nil:
			return nil, err
		case old != nil && sum == old.sum:
			return old, nil
		case failure != nil && sum == failed:
			return nil, failure
		}
		s := &snapshot{manifest: m, sum: sum, space: space{m.schema(), m.Centre}}
		if failure = s.openSegments(d, old); failure == nil {
			return s, nil
		}
		failed = sum // unless the writer has replaced it meanwhile, and removed its files
		closeAllBut(old, s.segments)
	}
}

func (s *snapshot) openSegments(d disk, old *snapshot) (err error) {
	open := map[string]*segment{}
	if old != nil {
		for _, seg := range old.segments {
			open[seg.File] = seg
		}
	}
	for i, entry := range s.Segments {
		seg := open[entry.File]
		if seg == nil {
			if seg, err = openSegment(d, s.space, entry); err != nil {
				return err
			}
		}
		s.segments = append(s.segments, seg)
		if seg, err = seg.readDeleted(entry.Deleted); err != nil {
			return err
		}
		s.segments[i] = seg
	}
	return nil
}

// closeAllBut closes the segments' files, but for those that keep uses. It may be nil.
func closeAllBut(keep *snapshot, segments []*segment) {
	done := map[*dataFile]bool{}
	if keep != nil {
		for _, s := range keep.segments {
			done[s.dataFile] = true
		}
	}
	for _, s := range segments {
		if !done[s.dataFile] {
			done[s.dataFile], _ = true, s.Close() // it was only read
		}
	}
}

// acquire returns the present state, whose files stay open until its users are done.
func (c *Collection) acquire() (*snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, ErrClosed
	}
	c.current.users.Add(1)
	return c.current, nil
}

// publish makes a state the present one. The caller has the turn to change it.
func (c *Collection) publish(s *snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, c.retired = s, append(c.retired, c.current)
	if !c.releasing {
		c.releasing = true
		c.background.Go(c.releaseRetired)
	}
}

// releaseRetired waits for the searches of earlier states, and frees what only they used.
func (c *Collection) releaseRetired() {
	for {
		c.mu.Lock()
		retired, keep, more := c.retired, c.current, len(c.retired) > 0
		c.retired, c.releasing = nil, more
		c.mu.Unlock()
		if !more {
			return
		}
		var segments []*segment
		for _, s := range retired {
			s.users.Wait()
			segments = append(segments, s.segments...)
		}
		closeAllBut(keep, segments)
		if !c.readOnly && c.client != nil {
			c.drop(unusedTensors(keep, segments))
		}
	}
}

// unusedTensors returns those of the segments that keep has no use for. It compares
// digests, since equal tensors are one on a replica.
func unusedTensors(keep *snapshot, segments []*segment) []client.Stored {
	unused := map[digest]client.Stored{}
	for _, s := range segments {
		for name, t := range s.tensors {
			unused[s.Digests[name]] = t
		}
		t, sum := s.mask()
		unused[sum] = t
	}
	for _, s := range keep.segments {
		for _, sum := range s.Digests {
			delete(unused, sum)
		}
		_, sum := s.mask()
		delete(unused, sum)
	}
	return slices.Collect(maps.Values(unused))
}

const (
	dropTimeout = 2 * time.Second
	dropBatch   = 1024
)

// drop frees the replicas' memory sooner than eviction would, so a failure does not matter.
func (c *Collection) drop(tensors []client.Stored) {
	ctx, cancel := context.WithTimeout(context.Background(), dropTimeout)
	defer cancel()
	for batch := range slices.Chunk(tensors, dropBatch) {
		_, _ = c.client.Drop(ctx, batch...)
	}
}
