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
	spell := newSpeller(d.DType(), d.Bytes())
	return wr.writeSpelled(w, nil, d, func(text []byte, i int) []byte {
		if (i+1)%width == 0 {
			return append(spell(text, i), '\n')
		}
		return append(spell(text, i), separator)
	})
}

// writeSpelled writes text, and then what spell makes of each element of values.
func (wr *writing) writeSpelled(w io.Writer, text []byte, values *tensor.Dense, spell speller) error {
	size := values.DType().Size()
	wr.meter.expect(sizeOf(values))
	for i := range values.Shape().Count() {
		if text = spell(text, i); len(text) >= lineBuffer {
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
