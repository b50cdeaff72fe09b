package tensorfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/linalgd/linalgd/tensor"
)

// Write stores t in the format that path's extension names. The file appears
// whole or not at all: on an error an existing one is left as it was. A file
// that is replaced keeps its permissions, and a symbolic link is followed.
//
// A sparse tensor stays sparse in .npz and Matrix Market, and is otherwise
// made dense within the [ExpandLimit].
func Write(path string, t tensor.Tensor, options ...Option) error {
	format, err := FormatOf(path)
	if err != nil {
		return err
	}
	return inFile(path, replace(path, func(w io.Writer) error { return WriteTo(w, format, t, options...) }))
}

// WriteTo writes t to w in the given format, as [Write] does to a file. It
// does its own buffering, and writes nothing if the format cannot hold t.
func WriteTo(w io.Writer, format Format, t tensor.Tensor, options ...Option) error {
	s, err := newSettings(options)
	if err != nil {
		return err
	}
	if d, dense := t.(*tensor.Dense); t == nil || dense && (d == nil || d.DType() == 0) {
		return errors.New("the tensor is nil")
	}
	wr := &writing{settings: s, meter: meter{report: s.progress}}
	out := bufio.NewWriterSize(w, 64<<10)
	if err := wr.encode(out, format, t); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	wr.meter.finish()
	return nil
}

// A writing is one call of WriteTo.
type writing struct {
	*settings
	meter meter
}

func (wr *writing) encode(w io.Writer, format Format, t tensor.Tensor) error {
	m, sparse := t.(sparseMatrix)
	if sparse {
		if err := m.Validate(); err != nil {
			return err
		}
	}
	switch {
	case format == MatrixMarket:
		return wr.writeMatrixMarket(w, t)
	case format == MatrixMarketGzip:
		return writeGzip(w, func(w io.Writer) error { return wr.writeMatrixMarket(w, t) })
	case format == NPZ && sparse:
		return wr.writeSciPy(w, t)
	case sparse:
		if err := wr.allowDense(t); err != nil {
			return err
		}
	}
	d, err := tensor.ToDense(t)
	if err != nil {
		return err
	}
	wr.meter.expect(sizeOf(d))
	switch format {
	case NPY:
		return wr.writeNPY(w, d)
	case NPZ:
		return writeNPZ(w, wr.arrayEntry("arr_0", d))
	case Safetensors:
		return wr.writeSafetensors(w, d)
	case CSV:
		return wr.writeText(w, d, ',')
	case TSV:
		return wr.writeText(w, d, '\t')
	case TXT:
		return wr.writeText(w, d, ' ')
	}
	return fmt.Errorf("%v is not a format that is written", format)
}

func sizeOf(d *tensor.Dense) int64 { return int64(d.Shape().Count()) * int64(d.DType().Size()) }

// writeBytes writes a header and then a tensor's bytes, which count as progress.
func (wr *writing) writeBytes(w io.Writer, header, data []byte) error {
	_, err := w.Write(header)
	for len(data) > 0 && err == nil {
		var n int
		n, err = w.Write(data[:min(len(data), block)])
		wr.meter.add(n)
		data = data[n:]
	}
	return err
}
