package tensorfile

import (
	"io"

	"github.com/linalgd/linalgd/tensor"
)

// writeText writes a row for each run of the last axis, and a vector as a column.
func (wr *writing) writeText(w io.Writer, d *tensor.Dense, separator byte) error {
	shape, width := d.Shape(), 1
	if len(shape) > 1 {
		width = shape[len(shape)-1]
	}
	format := newFormatter(d.DType(), d.Bytes())
	return wr.writeFormatted(w, nil, d, func(text []byte, i int) []byte {
		if (i+1)%width == 0 {
			return append(format(text, i), '\n')
		}
		return append(format(text, i), separator)
	})
}

// writeFormatted writes text, and then what format makes of each element of values.
func (wr *writing) writeFormatted(w io.Writer, text []byte, values *tensor.Dense, format formatter) error {
	size := values.DType().Size()
	wr.meter.expect(sizeOf(values))
	for i := range values.Shape().Count() {
		if text = format(text, i); len(text) >= chunkSize {
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
		wr.meter.add(size)
	}
	_, err := w.Write(text)
	return err
}
