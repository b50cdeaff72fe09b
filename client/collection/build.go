package collection

import (
	"bufio"
	"context"
	"hash"
	"io"
	"math"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// record is a row on its way into a segment. Its attributes are in the order of their names.
type record struct {
	id         int64
	vector     []byte
	attributes [][]byte
}

// builder writes a segment's members side by side, so that it holds few rows at a time.
type builder struct {
	space   space
	entry   segmentEntry
	nameSum uint32

	keys, vectors, matrix, bias *bufio.Writer
	attributes                  []*bufio.Writer
	writers                     []*bufio.Writer // all of those
	hashes                      map[string]hash.Hash

	x         []float32
	matrixRow []byte
}

// writeSegment writes a file of the rows that next gives, in rising order of id.
func writeSegment(ctx context.Context, d disk, in space, rows int, next func(*record) error, progress *meter) (*segment, error) {
	l, name := in.segmentLayout(rows), newName("segment")
	b := &builder{space: in, entry: segmentEntry{File: name, Rows: rows, Digests: map[string]digest{}}, nameSum: checksum([]byte(name))}
	err := writeFile(d, name, l.size, func(w io.WriterAt) error {
		if _, err := w.WriteAt(l.header, 0); err != nil {
			return err
		}
		b.start(w, l)
		r, step := record{attributes: make([][]byte, len(in.Attributes))}, max(blockBytes/in.vectorBytes(), 1)
		for first := 0; first < rows; first += step {
			n := min(step, rows-first)
			for i := range n {
				if err := next(&r); err != nil {
					return err
				}
				b.add(first+i, r)
			}
			if err := b.flush(ctx); err != nil {
				return err
			}
			progress.advance(n * in.vectorBytes())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for name, h := range b.hashes {
		b.entry.Digests[name] = digest(h.Sum(nil))
	}
	return openSegment(d, in, b.entry)
}

func (b *builder) start(w io.WriterAt, l layout) {
	buffered := func(bytes int, to ...io.Writer) *bufio.Writer {
		b.writers = append(b.writers, bufio.NewWriterSize(io.MultiWriter(to...), min(bytes, 256<<10)))
		return b.writers[len(b.writers)-1]
	}
	matrix := specOf(b.space.matrixType(), b.entry.Rows, b.space.Width)
	b.hashes = map[string]hash.Hash{matrixName: wire.NewDigest(matrix)}
	b.matrix = buffered(matrix.Bytes(), b.hashes[matrixName])
	plain := func(name string) *bufio.Writer {
		return buffered(l.members[name].Bytes(), io.NewOffsetWriter(w, l.members[name].offset))
	}
	hashed := func(name string) *bufio.Writer {
		m := l.members[name]
		b.hashes[name] = wire.NewDigest(m.Spec)
		return buffered(m.Bytes(), io.NewOffsetWriter(w, m.offset), b.hashes[name])
	}
	b.keys, b.vectors = plain(keysName), plain(vectorsName)
	if b.space.Metric == L2 {
		b.bias = hashed(biasName)
	}
	for _, name := range b.space.attributeNames() {
		b.attributes = append(b.attributes, hashed(attributePrefix+name))
	}
	b.x, b.matrixRow = make([]float32, b.space.Width), raw.Make(b.space.Width * tensor.Float32.Size())[:matrix.Bytes()/b.entry.Rows]
}

// add leaves errors to flush: a writer keeps its first.
func (b *builder) add(row int, r record) {
	if b.entry.LastID = r.id; row == 0 {
		b.entry.FirstID = r.id
	}
	_, _ = b.keys.Write(raw.Bytes([]key{{r.id, idChecksum(b.nameSum, row, r.id), checksum(r.vector)}}))
	_, _ = b.vectors.Write(r.vector)
	for i, value := range r.attributes {
		_, _ = b.attributes[i].Write(value)
	}
	decode(b.x, r.vector, b.space.DType)
	if b.space.Metric == Dot {
		b.entry.MaxLength = max(b.entry.MaxLength, math.Sqrt(dot(b.x, b.x)))
	}
	if bias := b.space.matrixRow(b.matrixRow, b.x); b.bias != nil {
		_, _ = b.bias.Write(raw.Bytes([]float32{bias}))
	}
	_, _ = b.matrix.Write(b.matrixRow)
}

func (b *builder) flush(ctx context.Context) error {
	for _, w := range b.writers {
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// writeDeleted writes the file of a segment's deleted rows, and returns the segment without them.
func writeDeleted(s *segment, rows []int32) (*segment, error) {
	entry := deletedEntry{File: newName("deleted"), Rows: len(rows), Digest: maskDigest(s.Rows, rows)}
	return s.without(rows, entry), writeBytes(s.disk, entry.File, append(deletedLayout(len(rows)).header, raw.Bytes(rows)...))
}
