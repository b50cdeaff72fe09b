package collection

import (
	"context"
	"slices"
	"strings"

	"github.com/linalgd/linalgd/internal/raw"
)

// maxSmallSegments is how many segments may be under half full before a write merges some.
const maxSmallSegments = 8

// Compact rewrites the segments that have deleted rows or room for another's, so that
// searches are as fast as they can be, and has the replicas drop the old ones. Writes do
// enough of this by themselves to keep the segments few.
//
// Each new segment is committed by itself, so the disk needs room for only one more. The
// exception is an L2 collection whose vectors have moved far from where the first lay:
// it is given a new centre, and rewritten all at once.
func (c *Collection) Compact(ctx context.Context) error {
	return c.write(ctx, func() error {
		in, groups := c.current.space, c.current.pack()
		centre, err := c.current.betterCentre()
		if err != nil {
			return err
		}
		if centre != nil {
			in.centre = centre
			return c.merge(ctx, in, c.mergeMeter(groups), groups...)
		}
		return c.mergeEach(ctx, slices.DeleteFunc(groups, func(g group) bool { return len(g) == 1 && len(g[0].deleted) == 0 }))
	})
}

// group is segments that will become one.
type group []*segment

func (g group) live() (rows int) {
	for _, s := range g {
		rows += s.live()
	}
	return rows
}

func bySize(a, b *segment) int { return a.live() - b.live() }

// pack puts each segment, largest first, in the first group that has room.
func (s *snapshot) pack() (groups []group) {
	for _, seg := range slices.Backward(slices.SortedStableFunc(slices.Values(s.segments), bySize)) {
		i := slices.IndexFunc(groups, func(g group) bool { return g.live()+seg.live() <= s.space.segmentRows() })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], seg)
	}
	return groups
}

// smallSegments returns those that are at most half full, smallest first.
func (s *snapshot) smallSegments() group {
	limit := s.space.segmentRows() / 2
	small := slices.DeleteFunc(slices.Clone(s.segments), func(seg *segment) bool { return seg.live() > limit })
	slices.SortStableFunc(small, bySize)
	return small
}

// mergeDue keeps the segments few and mostly live. It merges the two smallest, and each next
// one that is no larger than all before it together, so a large segment is seldom rewritten.
func (c *Collection) mergeDue(ctx context.Context) error {
	for small := c.current.smallSegments(); len(small) > maxSmallSegments; small = c.current.smallSegments() {
		n := 2
		for n < len(small) && small[n].live() <= small[:n].live() && small[:n+1].live() <= c.current.space.segmentRows() {
			n++
		}
		if err := c.mergeEach(ctx, []group{small[:n]}); err != nil {
			return err
		}
	}
	var sparse []group
	for _, s := range c.current.segments {
		if 3*len(s.deleted) > s.Rows {
			sparse = append(sparse, group{s})
		}
	}
	return c.mergeEach(ctx, sparse)
}

func (c *Collection) mergeMeter(groups []group) *meter {
	return c.newMeter(int64(slices.Concat(groups...).live()) * int64(c.current.space.vectorBytes()))
}

func (c *Collection) mergeEach(ctx context.Context, groups []group) error {
	progress := c.mergeMeter(groups)
	for _, g := range groups {
		if err := c.merge(ctx, c.current.space, progress, g); err != nil {
			return err
		}
	}
	return nil
}

// merge replaces each group by one segment, in a single change.
func (c *Collection) merge(ctx context.Context, in space, progress *meter, groups ...group) error {
	return c.change(func(next *snapshot) error {
		next.space = in
		for _, g := range groups {
			rows, err := g.rows(ctx)
			if err != nil {
				return err
			}
			merged, err := writeSegment(ctx, c.disk, in, g.live(), rows, progress)
			if err != nil {
				return err
			}
			next.segments = append(slices.DeleteFunc(next.segments, func(s *segment) bool { return slices.Contains(g, s) }), merged)
		}
		return nil
	})
}

// rows returns a function that gives the group's live rows in order of id.
func (g group) rows(ctx context.Context) (func(*record) error, error) {
	cursors := make([]*cursor, len(g))
	for i, s := range g {
		// Ids and vectors are checked as they are read, but attributes only as a whole.
		if err := s.verify(ctx, func(name string) bool { return strings.HasPrefix(name, attributePrefix) }, func(int) {}); err != nil {
			return nil, err
		}
		cursors[i] = newCursor(s)
	}
	return func(r *record) error {
		var least *cursor
		for _, c := range cursors {
			if err := c.settle(); err != nil {
				return err
			}
			if c.row < c.Rows && (least == nil || c.id() < least.id()) {
				least = c
			}
		}
		least.take(r)
		return nil
	}, nil
}

// cursor reads a segment's live rows in order, a block at a time.
type cursor struct {
	*segment
	row     int
	skipped int // of the deleted rows

	first   int // of the block
	keys    []key
	vectors []byte
	columns []cursorColumn
}

type cursorColumn struct {
	name   string
	size   int
	values []byte
}

func newCursor(s *segment) *cursor {
	rows := min(max(blockBytes/4/(keyBytes+s.space.vectorBytes()), 1), s.Rows)
	c := &cursor{segment: s, keys: make([]key, 0, rows), vectors: raw.Make(rows * s.space.vectorBytes())}
	for _, name := range s.space.attributeNames() {
		size := s.space.Attributes[name].Size()
		c.columns = append(c.columns, cursorColumn{attributePrefix + name, size, make([]byte, rows*size)})
	}
	return c
}

// settle moves to the next live row, if there is one, and reads its block.
func (c *cursor) settle() error {
	for c.skipped < len(c.deleted) && int(c.deleted[c.skipped]) == c.row {
		c.row, c.skipped = c.row+1, c.skipped+1
	}
	if c.row == c.Rows || c.row < c.first+len(c.keys) {
		return nil
	}
	c.first, c.keys = c.row, c.keys[:min(cap(c.keys), c.Rows-c.row)]
	for _, column := range c.columns {
		if err := c.readRows(column.name, c.first, column.values[:len(c.keys)*column.size]); err != nil {
			return err
		}
	}
	return c.readVectors(c.first, c.keys, c.vectors)
}

func (c *cursor) id() int64 { return c.keys[c.row-c.first].id }

// take fills in a record, which is good until the next settle.
func (c *cursor) take(r *record) {
	i, size := c.row-c.first, c.space.vectorBytes()
	r.id, r.vector = c.id(), c.vectors[i*size:][:size]
	for j, column := range c.columns {
		r.attributes[j] = column.values[i*column.size:][:column.size]
	}
	c.row++
}

// betterCentre returns a new centre if a typical vector is four times nearer to it, or else nil.
func (s *snapshot) betterCentre() ([]float32, error) {
	if s.Metric != L2 || len(s.segments) == 0 {
		return nil, nil
	}
	var sample [][]float32
	step, scratch, row := max(s.live()/centreSample, 1), raw.Make(s.space.vectorBytes()), 0
	for _, seg := range s.segments {
		for ; row < seg.Rows; row += step {
			if x := make([]float32, s.Width); !seg.isDeleted(row) {
				if _, err := seg.readVector(row, x, scratch); err != nil {
					return nil, err
				}
				sample = append(sample, x)
			}
		}
		row -= seg.Rows
	}
	if len(sample) == 0 {
		return nil, nil
	}
	centre, nearer := median(sample), 0
	for _, x := range sample {
		if 16*squaredDistance(x, centre) < squaredDistance(x, s.space.centre) {
			nearer++
		}
	}
	if 2*nearer <= len(sample) {
		return nil, nil
	}
	return centre, nil
}
