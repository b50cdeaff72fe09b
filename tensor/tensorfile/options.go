package tensorfile

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/linalgd/linalgd/tensor"
)

// DefaultExpandLimit is the [ExpandLimit] that holds unless another is given.
const DefaultExpandLimit int64 = 4 << 30

// An Option adjusts a read or a write. One that does not apply to a format
// is ignored, so one list can serve files of every kind.
type Option func(*settings)

type settings struct {
	skipRows    int
	expandLimit int64
	textType    tensor.DType
	progress    func(done, total int64)
	detected    *Format
	warnings    func(string)
}

// SkipRows drops the first n lines of delimited text, whatever they hold.
func SkipRows(n int) Option { return func(s *settings) { s.skipRows = n } }

// ExpandLimit bounds each thing that can be far larger than its source: a
// file's decompressed bytes, a sparse matrix's row pointers, and its dense
// form. Past the limit the error wraps [ErrExpandLimit].
func ExpandLimit(bytes int64) Option { return func(s *settings) { s.expandLimit = bytes } }

// TextType parses delimited text straight to the given type. Integers stay
// exact, and a number that an integer type cannot hold is an error. Without
// it, or given 0, text is float64, or complex128 if it must be. Given
// bfloat16, it also reads NumPy's two raw bytes (V2) as that type.
func TextType(dtype tensor.DType) Option { return func(s *settings) { s.textType = dtype } }

// Progress calls report, on the caller's goroutine, about once a mebibyte and
// at the end, when done equals total. A read counts the file's bytes, and
// total is -1 until a stream ends; a write counts the tensor's.
func Progress(report func(done, total int64)) Option {
	return func(s *settings) { s.progress = report }
}

// Detected stores the format that a successful read found. Text whose name
// does not say otherwise counts as [CSV].
func Detected(format *Format) Option { return func(s *settings) { s.detected = format } }

// Warnings calls report for each thing in a text that was read but may not be
// what its writer meant, such as a skipped row of only separators. The message
// names the line, but not the file.
func Warnings(report func(message string)) Option { return func(s *settings) { s.warnings = report } }

// warn reports a message, unless it is empty.
func (s *settings) warn(message string) {
	if s.warnings != nil && message != "" {
		s.warnings(message)
	}
}

func newSettings(options []Option) (*settings, error) {
	s := &settings{expandLimit: DefaultExpandLimit}
	for _, option := range options {
		option(s)
	}
	switch {
	case s.skipRows < 0:
		return nil, fmt.Errorf("cannot skip %d rows", s.skipRows)
	case s.expandLimit < 0:
		return nil, fmt.Errorf("the expansion limit, %d, is negative", s.expandLimit)
	case s.textType != 0 && s.textType.Size() == 0:
		return nil, fmt.Errorf("%v is not an element type", s.textType)
	}
	return s, nil
}

// allow refuses count things of size bytes each if they pass the limit. The
// product is a float so that it cannot overflow.
func (s *settings) allow(what string, count float64, size int) error {
	if bytes := count * float64(size); bytes > float64(s.expandLimit) {
		return fmt.Errorf("%s would take %s bytes, %w of %s", what, humanize.Commaf(bytes), ErrExpandLimit, humanize.IBytes(uint64(s.expandLimit)))
	}
	return nil
}

// allowDense refuses a sparse matrix whose dense form passes the limit.
func (s *settings) allowDense(m tensor.Tensor) error {
	shape := m.Shape()
	return s.allow(fmt.Sprintf("the %v matrix, made dense,", shape), float64(shape[0])*float64(shape[1]), m.DType().Size())
}

// allowRows refuses a sparse matrix that is too tall to be put in CSR form,
// as any use of it requires.
func (s *settings) allowRows(rows int) error {
	return s.allow(fmt.Sprintf("pointers to %d rows", rows), float64(rows)+1, 8)
}
