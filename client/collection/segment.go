package collection

import (
	"context"
	"slices"
	"sync"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/internal/hook"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/internal/wire"
	"github.com/linalgd/linalgd/tensor"
)

// segment is an open file of rows, sorted by id, and which of them have been deleted.
// It never changes: a deletion makes a copy that shares the file.
type segment struct {
	*dataFile
	segmentEntry
	space   space
	nameSum uint32
	deleted []int32 // sorted

	tensors map[string]client.Stored       // by their names in Digests
	mask    func() (client.Stored, digest) // true for the rows that are left
}

// blockBytes is how much of a file is read at a time.
const blockBytes = 1 << 20

// openSegment ignores the entry's deletions.
func openSegment(d disk, in space, e segmentEntry) (*segment, error) {
	f, err := in.segmentLayout(e.Rows).open(d, e.File)
	if err != nil {
		return nil, err
	}
	s := &segment{dataFile: f, segmentEntry: e, space: in, nameSum: checksum([]byte(e.File)), tensors: map[string]client.Stored{}}
	for _, t := range s.lazyTensors() {
		s.tensors[t.name] = client.Resident(t.Lazy)
	}
	return s.without(nil, deletedEntry{}), nil
}

// without returns the segment less the given rows, which the entry describes.
func (s segment) without(deleted []int32, entry deletedEntry) *segment {
	s.deleted, s.Deleted = deleted, entry
	rows := s.Rows
	s.mask = sync.OnceValues(func() (client.Stored, digest) {
		if len(deleted) == 0 {
			entry.Digest = maskDigest(rows, nil)
		}
		read := func(send func([]byte) error) error { return send(maskOf(rows, deleted)) }
		return client.Resident(&hook.Lazy{Spec: specOf(tensor.Bool, rows), Digest: entry.Digest, Read: read}), entry.Digest
	})
	return &s
}

func maskOf(rows int, deleted []int32) []byte {
	mask := slices.Repeat([]byte{1}, rows)
	for _, row := range deleted {
		mask[row] = 0
	}
	return mask
}

func maskDigest(rows int, deleted []int32) digest {
	return wire.Packed{Spec: specOf(tensor.Bool, rows), Parts: [][]byte{maskOf(rows, deleted)}}.Digest()
}

// readDeleted returns the segment less the rows in the entry's file.
func (s *segment) readDeleted(e deletedEntry) (*segment, error) {
	if e == s.Deleted {
		return s, nil
	}
	if e.Rows == 0 {
		return s.without(nil, e), nil
	}
	f, err := deletedLayout(e.Rows).open(s.disk, e.File)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	rows := make([]int32, e.Rows)
	if err := f.readRows("rows", 0, raw.Bytes(rows)); err != nil {
		return nil, err
	}
	if !slices.IsSorted(rows) || rows[0] < 0 || int(rows[e.Rows-1]) >= s.Rows || maskDigest(s.Rows, rows) != e.Digest {
		return nil, f.damaged("its rows do not have the manifest's digest")
	}
	return s.without(rows, e), nil
}

func (s *segment) live() int { return s.Rows - len(s.deleted) }

func (s *segment) isDeleted(row int) bool {
	_, found := slices.BinarySearch(s.deleted, int32(row))
	return found
}

func (s *segment) matrixSpec() op.Spec { return specOf(s.space.matrixType(), s.Rows, s.space.Width) }

// readKeys fills keys from a row on, and checks them.
func (s *segment) readKeys(first int, keys []key) error {
	if err := s.readRows(keysName, first, raw.Bytes(keys)); err != nil {
		return err
	}
	for i, k := range keys {
		if k.idSum != idChecksum(s.nameSum, first+i, k.id) {
			return s.damaged("the id in row %d has the wrong checksum", first+i)
		}
	}
	return nil
}

// readVectors fills keys, and as many vectors, from a row on, and checks both.
func (s *segment) readVectors(first int, keys []key, vectors []byte) error {
	size := s.space.vectorBytes()
	if err := s.readKeys(first, keys); err != nil {
		return err
	}
	if err := s.readRows(vectorsName, first, vectors[:len(keys)*size]); err != nil {
		return err
	}
	for i, k := range keys {
		if k.vectorSum != checksum(vectors[i*size:][:size]) {
			return s.damaged("the vector in row %d has the wrong checksum", first+i)
		}
	}
	return nil
}

// readVector fills x, and returns the row's id. scratch holds one stored vector.
func (s *segment) readVector(row int, x []float32, scratch []byte) (int64, error) {
	var k [1]key
	err := s.readVectors(row, k[:], scratch)
	decode(x, scratch, s.space.DType)
	return k[0].id, err
}

// pageKeys is how many keys are read at once to find an id.
const pageKeys = 256

// find returns, in order, the rows that are left and have one of the sorted ids. It bisects
// the file for all of them together, so few ids read few pages and many read each page once.
func (s *segment) find(ids []int64) (rows []int32, err error) {
	page := make([]key, min(pageKeys, s.Rows))
	var bisect func(ids []int64, from, to int) error
	bisect = func(ids []int64, from, to int) error {
		if len(ids) == 0 {
			return nil
		}
		if to-from <= len(page) {
			err := s.readKeys(from, page[:to-from])
			for i, k := range page[:to-from] {
				if _, wanted := slices.BinarySearch(ids, k.id); wanted && !s.isDeleted(from+i) {
					rows = append(rows, int32(from+i))
				}
			}
			return err
		}
		middle := (from + to) / 2
		if err := s.readKeys(middle, page[:1]); err != nil {
			return err
		}
		below, _ := slices.BinarySearch(ids, page[0].id)
		if err := bisect(ids[:below], from, middle); err != nil {
			return err
		}
		return bisect(ids[below:], middle, to)
	}
	start, _ := slices.BinarySearch(ids, s.FirstID)
	if ids = ids[start:]; len(ids) > 0 && ids[0] <= s.LastID {
		err = bisect(ids, 0, s.Rows)
	}
	return rows, err
}

type namedTensor struct {
	name string
	*hook.Lazy
}

// lazyTensors returns what replicas hold of the segment, but for its mask.
func (s *segment) lazyTensors() []namedTensor {
	tensors := []namedTensor{s.checked(matrixName, s.matrixSpec(), s.readMatrix)}
	for name, m := range s.members {
		if name != keysName && name != vectorsName {
			tensors = append(tensors, s.checked(name, m.Spec, func(first, _ int, into []byte) error { return s.readRows(name, first, into) }))
		}
	}
	return tensors
}

// checked returns a tensor that is read a block at a time, and whose last block is
// withheld unless the whole has the manifest's digest.
func (s *segment) checked(name string, spec op.Spec, fill func(first, rows int, into []byte) error) namedTensor {
	read := func(send func([]byte) error) error {
		hash, rowBytes := wire.NewDigest(spec), spec.Bytes()/s.Rows
		step := min(max(blockBytes/rowBytes, 1), s.Rows)
		buffer := raw.Make(step * rowBytes)
		for first := 0; first < s.Rows; first += step {
			rows := min(step, s.Rows-first)
			block := buffer[:rows*rowBytes]
			if err := fill(first, rows, block); err != nil {
				return err
			}
			if hash.Write(block); first+rows == s.Rows && digest(hash.Sum(nil)) != s.Digests[name] {
				return s.damaged("its %s does not have the manifest's digest", name)
			}
			if err := send(block); err != nil {
				return err
			}
		}
		return nil
	}
	return namedTensor{name, &hook.Lazy{Spec: spec, Digest: s.Digests[name], Read: read}}
}

// readMatrix reads the vectors into the end of the buffer, and turns each into the
// matrix's row. That is at least as large, so it overwrites no vector still to come.
func (s *segment) readMatrix(first, rows int, into []byte) error {
	from, to := s.space.vectorBytes(), len(into)/rows
	vectors, x := into[rows*(to-from):], make([]float32, s.space.Width)
	if err := s.readVectors(first, make([]key, rows), vectors); err != nil || s.space.Metric == Dot {
		return err
	}
	for i := range rows {
		decode(x, vectors[i*from:][:from], s.space.DType)
		s.space.matrixRow(into[i*to:][:to], x)
	}
	return nil
}

// verify reads the tensors that want chooses, and reports the size of each block.
func (s *segment) verify(ctx context.Context, want func(name string) bool, advance func(bytes int)) error {
	for _, t := range s.lazyTensors() {
		if !want(t.name) {
			continue
		}
		if err := t.Read(func(block []byte) error { advance(len(block)); return ctx.Err() }); err != nil {
			return err
		}
	}
	return nil
}

// replicaBytes returns the size of the segment's tensors on a replica.
func (s *segment) replicaBytes() int64 {
	return s.size - int64(len(s.header)+s.Rows*(keyBytes+s.space.vectorBytes())) + int64(s.matrixSpec().Bytes())
}
