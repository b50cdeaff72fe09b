package tensorfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// A container is the archive that scipy.sparse.save_npz writes.
type container struct {
	*archive
	rows, cols int
	data       *tensor.Dense
}

// A sparseMatrix is one of package tensor's sparse formats.
type sparseMatrix interface {
	tensor.Tensor
	Validate() error
}

func (a *archive) readSparse() (tensor.Tensor, error) {
	format, err := readMember(a, a.members["format"], readNPYString)
	if err != nil {
		return nil, err
	}
	c := &container{archive: a}
	read := map[string]func() (sparseMatrix, error){"csr": c.readCSR, "csc": c.readCSC, "coo": c.readCOO, "dia": c.readDIA}[format]
	if read == nil {
		return nil, fmt.Errorf("SciPy's format %s is not one of csr, csc, coo and dia: save the matrix's tocsr()", quote(format))
	}
	shape, err := c.indices("shape")
	if err != nil {
		return nil, err
	}
	if len(shape) != 2 {
		return nil, fmt.Errorf("a sparse array must have 2 axes, not %d", len(shape))
	}
	if slices.Min(shape) < 0 || slices.Max(shape) >= math.MaxInt/2 {
		return nil, fmt.Errorf("a matrix cannot be %d×%d", shape[0], shape[1])
	}
	c.rows, c.cols = int(shape[0]), int(shape[1])
	if err := a.allowRows(c.rows); err != nil {
		return nil, err
	}
	rank := 1
	if format == "dia" {
		rank = 2
	}
	if c.data, err = c.array("data", rank); err != nil {
		return nil, err
	}
	m, err := read()
	if err != nil {
		return nil, err
	}
	if err := m.Validate(); err != nil || m.DType() != tensor.Bool {
		return m, err
	}
	return m, clearRepeats(m)
}

// clearRepeats leaves one true in each position of a bool matrix, so that it
// is still 1 once it is converted to a type in which repeats add up.
func clearRepeats(t tensor.Tensor) error {
	m, err := tensor.ToCOO(t)
	if err != nil {
		return err
	}
	values, order := m.Values.Bytes(), []int(nil) // t's own, as read
	for k, value := range values {
		if value != 0 {
			order = append(order, k)
		}
	}
	compare := func(a, b int) int {
		return cmp.Or(cmp.Compare(m.RowIndices[a], m.RowIndices[b]), cmp.Compare(m.ColIndices[a], m.ColIndices[b]))
	}
	slices.SortFunc(order, compare)
	for i := 1; i < len(order); i++ {
		if compare(order[i-1], order[i]) == 0 {
			values[order[i]] = 0
		}
	}
	return nil
}

// readNPYString reads an array of one short ASCII string.
func readNPYString(src *source) (string, error) {
	h, err := readNPYHeader(src)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(h.descr, "S") && !strings.HasPrefix(h.descr, "U") {
		return "", errors.New("it must name a SciPy sparse format; to read one array of the file, use FILE:NAME")
	}
	text, err := src.peek(64)
	return string(bytes.ReplaceAll(text, []byte{0}, nil)), err
}

func (c *container) array(name string, rank int) (*tensor.Dense, error) {
	if c.members[name] == nil {
		return nil, fmt.Errorf("the sparse matrix lacks its member %q", name)
	}
	d, err := readMember(c.archive, c.members[name], c.readNPY)
	if err == nil && len(d.Shape()) != rank {
		err = fmt.Errorf("member %q is %v, but must have rank %d", name, d, rank)
	}
	return d, err
}

func (c *container) indices(name string) ([]int64, error) {
	d, err := c.array(name, 1)
	if err != nil {
		return nil, err
	}
	return asIndices(name, d)
}

func asIndices(name string, d *tensor.Dense) ([]int64, error) {
	if !d.DType().IsInteger() || d.DType().Size() < 4 {
		return nil, fmt.Errorf("member %q holds %v, but must hold 32-bit or 64-bit integers", name, d.DType())
	}
	d, err := tensor.Convert(d, tensor.Int64)
	if err != nil {
		return nil, fmt.Errorf("member %q: %w", name, err)
	}
	return tensor.Values[int64](d)
}

func (c *container) readCSR() (sparseMatrix, error) { return c.readCompressed(c.rows, c.cols) }

func (c *container) readCSC() (sparseMatrix, error) {
	transposed, err := c.readCompressed(c.cols, c.rows)
	if err != nil {
		return nil, err
	}
	m, err := tensor.ToCOO(transposed)
	if err != nil {
		return nil, fmt.Errorf("as the CSR form of the transpose: %w", err)
	}
	return &tensor.COO{Rows: c.rows, Cols: c.cols, RowIndices: m.ColIndices, ColIndices: m.RowIndices, Values: m.Values}, nil
}

func (c *container) readCompressed(rows, cols int) (*tensor.CSR, error) {
	offsets, errOffsets := c.indices("indptr")
	columns, errColumns := c.indices("indices")
	if err := cmp.Or(errOffsets, errColumns); err != nil {
		return nil, err
	}
	m := &tensor.CSR{Rows: rows, Cols: cols, RowOffsets: offsets, ColIndices: columns, Values: c.data}
	if len(offsets) == 0 || len(columns) != c.data.Shape()[0] {
		return m, nil // for Validate to explain
	}
	// SciPy allows spare room after the last entry.
	var err error
	if used := offsets[len(offsets)-1]; 0 <= used && used < int64(len(columns)) {
		m.ColIndices = columns[:used]
		m.Values, err = c.data.Slice(0, 0, int(used))
	}
	return m, err
}

func (c *container) readCOO() (sparseMatrix, error) {
	m := &tensor.COO{Rows: c.rows, Cols: c.cols, Values: c.data}
	if c.members["coords"] != nil {
		coords, err := c.array("coords", 2)
		if err != nil {
			return nil, err
		}
		if coords.Shape()[0] != 2 {
			return nil, fmt.Errorf(`member "coords" is %v, but must have 2 rows`, coords)
		}
		both, err := asIndices("coords", coords)
		n := len(both) / 2
		m.RowIndices, m.ColIndices = both[:n:n], both[n:]
		return m, err
	}
	var errRows, errColumns error
	m.RowIndices, errRows = c.indices("row")
	m.ColIndices, errColumns = c.indices("col")
	return m, cmp.Or(errRows, errColumns)
}

// readDIA lists the entries of SciPy's diagonals, in which data[k][j] lies in
// column j and row j−offsets[k]. What falls outside the matrix is padding, and
// so is a zero.
func (c *container) readDIA() (sparseMatrix, error) {
	offsets, err := c.indices("offsets")
	if err != nil {
		return nil, err
	}
	if c.data.Shape()[0] != len(offsets) {
		return nil, fmt.Errorf("there are %d offsets, but the data is %v", len(offsets), c.data.Shape())
	}
	dtype, data, length := c.data.DType(), c.data.Bytes(), c.data.Shape()[1]
	size := dtype.Size()
	each := func(visit func(i, j int64, value []byte)) {
		var zeros [16]byte
		for k, offset := range offsets {
			offset = min(max(offset, -int64(c.rows)), int64(c.cols)) // no sum below overflows
			for j := max(offset, 0); j < min(int64(min(length, c.cols)), int64(c.rows)+offset); j++ {
				if value := data[(k*length+int(j))*size:][:size]; !bytes.Equal(value, zeros[:size]) {
					visit(j-offset, j, value)
				}
			}
		}
	}
	n := 0
	each(func(int64, int64, []byte) { n++ })
	if err := c.allow("the diagonals' entries", float64(n), 16+size); err != nil {
		return nil, err
	}
	m := &tensor.COO{Rows: c.rows, Cols: c.cols, RowIndices: make([]int64, 0, n), ColIndices: make([]int64, 0, n)}
	values := raw.Make(n * size)[:0]
	each(func(i, j int64, value []byte) {
		m.RowIndices, m.ColIndices, values = append(m.RowIndices, i), append(m.ColIndices, j), append(values, value...)
	})
	m.Values, err = tensor.FromBytes(dtype, values, n)
	return m, err
}

// writeSciPy writes a sparse matrix as a csr_array.
func (wr *writing) writeSciPy(w io.Writer, t tensor.Tensor) error {
	if err := wr.allowRows(t.Shape()[0]); err != nil {
		return err
	}
	m, err := tensor.ToCSR(t)
	if err != nil {
		return err
	}
	data := m.Values
	if data.DType().IsFloat() && data.DType().Size() == 2 { // SciPy has neither
		if data, err = tensor.Convert(data, tensor.Float32); err != nil {
			return err
		}
	}
	wr.meter.expect(sizeOf(data) + 8*int64(len(m.ColIndices)+len(m.RowOffsets)))
	plain := func(name, descr string, data []byte, shape ...int) zipEntry {
		header := npyHeader{descr: descr, shape: shape}.encode()
		return zipEntry{name, func(w io.Writer) error { return wr.writeBytes(w, header, data) }}
	}
	return writeNPZ(w,
		plain("format", "S3", []byte("csr")),
		plain("_is_array", "b1", []byte{1}),
		plain("shape", "i8", raw.Bytes([]int64{int64(m.Rows), int64(m.Cols)}), 2),
		plain("indptr", "i8", raw.Bytes(m.RowOffsets), len(m.RowOffsets)),
		plain("indices", "i8", raw.Bytes(m.ColIndices), len(m.ColIndices)),
		wr.arrayEntry("data", data))
}
