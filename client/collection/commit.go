package collection

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// write runs a writer's work in its turn.
func (c *Collection) write(ctx context.Context, do func() error) error {
	if c.readOnly {
		return invalidf("the collection was opened read-only")
	}
	return c.inTurn(ctx, do)
}

// errUnchanged is how an edit says that there is nothing to commit.
var errUnchanged = errors.New("unchanged")

// change lets edit write new files and alter a copy of the present state, and commits
// the copy. The order is what makes a write durable:
//
//  1. the new files and the next manifest are written and flushed, and then the folder;
//  2. the next manifest is renamed over the last, which is the moment of the change;
//  3. the folder is flushed, and only then are the files that no longer count removed.
func (c *Collection) change(edit func(next *snapshot) error) error {
	if c.inDoubt != nil {
		return c.inDoubt
	}
	last := c.current
	next := &snapshot{manifest: last.manifest, space: last.space, segments: slices.Clone(last.segments)}
	err := edit(next)
	if err == nil {
		err = c.replaceManifest(next)
	}
	switch {
	case errors.Is(err, errUnchanged) && c.unflushed: // perhaps the same write, tried again
		return c.flush()
	case errors.Is(err, errUnchanged):
		return nil
	case err != nil:
		closeAllBut(last, next.segments)
		c.sweep()
		return err
	}
	c.publish(next)
	return c.flush()
}

// flush makes the present state durable, and then removes what it does not need.
func (c *Collection) flush() error {
	err := c.disk.sync()
	if c.unflushed = err != nil; c.unflushed {
		return fmt.Errorf("the write was made, but may not survive a power cut: %w", err)
	}
	c.sweep()
	return nil
}

// replaceManifest allows for a rename that reports an error after it has taken effect, as
// on a network file system. Either state may then be on disk, so both keep their files.
func (c *Collection) replaceManifest(next *snapshot) error {
	if err := next.writeNextManifest(c.disk); err != nil {
		return err
	}
	err := c.disk.rename(nextManifestName, manifestName)
	if err == nil {
		return nil
	}
	if found, _, readErr := readManifest(c.disk); readErr == nil && found.Generation < next.Generation {
		return err
	}
	c.inDoubt = fmt.Errorf("a write may or may not have been made, so open the collection again: %w", err)
	return c.inDoubt
}

func (s *snapshot) writeNextManifest(d disk) error {
	s.Generation, s.Centre, s.Segments = s.Generation+1, s.space.centre, make([]segmentEntry, len(s.segments))
	for i, seg := range s.segments {
		s.Segments[i] = seg.segmentEntry
	}
	text, err := s.encode()
	if err != nil {
		return err
	}
	if err := writeBytes(d, nextManifestName, text); err != nil {
		return err
	}
	return d.sync()
}

// sweep removes the files that the present state does not name, unless the disk could
// come to hold another state. What it fails to remove, the next sweep finds.
func (c *Collection) sweep() {
	if c.unflushed || c.inDoubt != nil {
		return
	}
	named := map[string]bool{}
	for _, s := range c.current.segments {
		named[s.File], named[s.Deleted.File] = true, true
	}
	names, _ := c.disk.list()
	for _, name := range names {
		if name == nextManifestName || dataName.MatchString(name) && !named[name] {
			_ = c.disk.remove(name)
		}
	}
}
