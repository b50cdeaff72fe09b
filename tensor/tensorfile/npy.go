package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

const (
	npyMagic     = "\x93NUMPY"
	maxNPYHeader = 1 << 20 // a tensor's header is under 400 bytes, less padding
)

// npyTypes holds NumPy's kind and size for each type that it has.
var npyTypes = map[tensor.DType]string{
	tensor.Bool: "b1",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

// typeNamed returns the type that a format's table gives the name, or 0.
func typeNamed(table map[tensor.DType]string, name string) tensor.DType {
	for dtype, its := range table {
		if its == name {
			return dtype
		}
	}
	return 0
}

type npyHeader struct {
	descr     string // without its byte order
	bigEndian bool
	fortran   bool
	shape     tensor.Shape
}

func (rd *reading) readNPY(src *source) (*tensor.Dense, error) {
	t, err := whole(rd.openNPY(src))
	if err != nil {
		return nil, err
	}
	return tensor.ToDense(t)
}

func (rd *reading) openNPY(src *source) (tensor.Tensor, error) {
	h, err := readNPYHeader(src)
	if err != nil {
		return nil, err
	}
	dtype := typeNamed(npyTypes, h.descr)
	switch {
	case h.descr == "V2" && rd.textType == tensor.BFloat16:
		dtype = tensor.BFloat16
	case h.descr == "V2":
		return nil, errors.New(`the array holds raw bytes ("V2"): if they are bfloat16, give that as the dtype`)
	case dtype == 0:
		return nil, fmt.Errorf("the array holds %s (%s), which a tensor cannot", describeNPYType(h.descr), quote(h.descr))
	}
	t, err := packed(src, dtype, h.shape, func(data []byte, last bool) error {
		if h.bigEndian {
			swapBytes(data, partType(dtype).Size())
		}
		if !last {
			return nil
		}
		// Reaching the end is also what makes an archive verify its checksum.
		rest, err := src.peek(1)
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("more bytes follow the %v %v that the header declares", dtype, h.shape)
		}
		return err
	})
	if !h.fortran {
		return t, err
	}
	if t, err = whole(t, err); err != nil {
		return nil, err
	}
	return fromColumnMajor(dtype, t.(*tensor.Dense).Bytes(), h.shape)
}

// fromColumnMajor returns a transposed view of data.
func fromColumnMajor(dtype tensor.DType, data []byte, shape tensor.Shape) (*tensor.Dense, error) {
	shape = slices.Clone(shape)
	slices.Reverse(shape)
	d, err := tensor.FromBytes(dtype, data, shape...)
	if err != nil {
		return nil, err
	}
	return d.T(), nil
}

func readNPYHeader(src *source) (npyHeader, error) {
	start, err := src.take("the header", len(npyMagic)+2)
	if err != nil {
		return npyHeader{}, err
	}
	version, ok := strings.CutPrefix(string(start), npyMagic)
	if !ok {
		return npyHeader{}, fmt.Errorf("not an .npy file: it starts with %s", quote(start))
	}
	if version[0] < 1 || version[0] > 3 {
		return npyHeader{}, fmt.Errorf(".npy version %d.%d is not one of 1 to 3", version[0], version[1])
	}
	field, err := src.take("the header's length", 2*int(min(version[0], 2)))
	if err != nil {
		return npyHeader{}, err
	}
	length := binary.LittleEndian.Uint32(append(field, 0, 0))
	if length > maxNPYHeader {
		return npyHeader{}, fmt.Errorf("the header declares %d bytes, and the limit is %d", length, maxNPYHeader)
	}
	text, err := src.take("the header", int(length))
	if err != nil {
		return npyHeader{}, err
	}
	return parseNPYHeader(strings.TrimSpace(string(text)))
}

// The header is a Python dictionary with three keys, in any order.
var (
	npyDescr = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]*)['"]|\[)`)
	npyOrder = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^()]*)\)`)
)

func parseNPYHeader(text string) (npyHeader, error) {
	descr, order, shape := npyDescr.FindStringSubmatch(text), npyOrder.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return npyHeader{}, fmt.Errorf("the header must give descr, fortran_order and shape, but is %s", quote(text))
	}
	if strings.HasSuffix(descr[0], "[") {
		return npyHeader{}, errors.New("the array holds records, which a tensor cannot")
	}
	h := npyHeader{descr: descr[2], bigEndian: descr[1] == ">", fortran: order[1] == "True"}
	for _, length := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		n, err := strconv.Atoi(strings.TrimSuffix(length, "L")) // Python 2 wrote 3L
		if err != nil {
			return npyHeader{}, fmt.Errorf("the header's shape has %s for a length", quote(length))
		}
		h.shape = append(h.shape, n)
	}
	return h, h.shape.Validate()
}

func describeNPYType(descr string) string {
	switch strings.TrimRight(descr, "0123456789[]YMWDhmsunp") {
	case "O":
		return "pickled Python objects"
	case "S", "U":
		return "strings"
	case "V":
		return "raw bytes"
	case "f", "c":
		return "long doubles"
	}
	return "a type other than numbers"
}

// swapBytes reverses each run of size bytes.
func swapBytes(data []byte, size int) {
	switch size {
	case 2:
		mapInPlace(raw.As[uint16](data), bits.ReverseBytes16)
	case 4:
		mapInPlace(raw.As[uint32](data), bits.ReverseBytes32)
	case 8:
		mapInPlace(raw.As[uint64](data), bits.ReverseBytes64)
	}
}

func mapInPlace[T any](s []T, f func(T) T) {
	for i, x := range s {
		s[i] = f(x)
	}
}

func (wr *writing) writeNPY(w io.Writer, d *tensor.Dense) error {
	if d.DType() == tensor.BFloat16 { // NumPy lacks it, and float32 holds it exactly
		wide, err := tensor.Convert(d, tensor.Float32)
		if err != nil {
			return err
		}
		d = wide
		wr.meter.expect(sizeOf(d))
	}
	descr, shape, fortran := npyTypes[d.DType()], d.Shape(), !d.IsPacked() && d.T().IsPacked()
	if fortran {
		d = d.T()
	}
	return wr.writeBytes(w, npyHeader{descr: descr, fortran: fortran, shape: shape}.encode(), d.Bytes())
}

// encode returns a little-endian version 1 header, padded as NumPy pads it so
// that the elements start at a multiple of 64 bytes.
func (h npyHeader) encode() []byte {
	order, shape := "False", ""
	if h.fortran {
		order = "True"
	}
	for _, n := range h.shape {
		shape += strconv.Itoa(n) + ","
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': %s, 'shape': (%s), }", h.descr, order, shape)
	const before = len(npyMagic) + 4
	text += strings.Repeat(" ", 63-(before+len(text))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...)
}
