package collection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

// Metric is how a vector is scored against a query.
type Metric string

// The metrics.
const (
	Dot    Metric = "dot"    // q·x, greatest first
	Cosine Metric = "cosine" // q·x / (‖q‖·‖x‖), greatest first; 0 if either is a zero vector
	L2     Metric = "l2"     // ‖q−x‖², least first
)

// The limits, each of which is checked before any memory is spent.
const (
	maxWidth      = 1 << 16
	maxAttributes = 64
	maxFilters    = 32
	maxTop        = 1 << 14
	maxHits       = 1 << 26 // of one search
	maxLength     = 1e18    // of a vector or a query, so that every score fits float32

	minSegmentBytes     = 1 << 10
	defaultSegmentBytes = 128 << 20
	maxSegmentBytes     = 1 << 30
)

// Schema is what is fixed when a collection is made.
type Schema struct {
	// Width is the number of elements in a vector, up to 65,536.
	Width int
	// Metric is Cosine by default.
	Metric Metric
	// DType is the type that vectors are stored in: Float32 (the default), Float16 or BFloat16.
	DType tensor.DType
	// Attributes names up to 64 columns that searches can filter on. Each is Int32,
	// Int64, Float32 or Float64, and its name is made of letters, digits and "_".
	Attributes map[string]tensor.DType
	// SegmentBytes bounds the rows of one file, which is also the unit that [Sharded]
	// spreads over replicas. It is from 1 KiB to 1 GiB, and 128 MiB by default.
	SegmentBytes int
}

var (
	metrics        = []Metric{Dot, Cosine, L2}
	vectorTypes    = []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16}
	attributeTypes = []tensor.DType{tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64}
	attributeName  = regexp.MustCompile(`^[A-Za-z0-9_]{1,64}$`)
)

// withDefaults also copies the map, which is the caller's.
func (s Schema) withDefaults() Schema {
	s.Metric, s.DType = cmp.Or(s.Metric, Cosine), cmp.Or(s.DType, tensor.Float32)
	s.SegmentBytes, s.Attributes = cmp.Or(s.SegmentBytes, defaultSegmentBytes), maps.Clone(s.Attributes)
	return s
}

func (s Schema) check() error {
	switch {
	case s.Width < 1 || s.Width > maxWidth:
		return fmt.Errorf("the width is %d, and must be from 1 to %d", s.Width, maxWidth)
	case !slices.Contains(metrics, s.Metric):
		return fmt.Errorf("the metric %q is not one of %v", s.Metric, metrics)
	case !slices.Contains(vectorTypes, s.DType):
		return fmt.Errorf("vectors cannot be stored as %v, only as one of %v", s.DType, vectorTypes)
	case s.SegmentBytes < minSegmentBytes || s.SegmentBytes > maxSegmentBytes:
		return fmt.Errorf("the segment size is %d bytes, and must be from 1 KiB to 1 GiB", s.SegmentBytes)
	case len(s.Attributes) > maxAttributes:
		return fmt.Errorf("there are %d attributes, and the limit is %d", len(s.Attributes), maxAttributes)
	}
	for _, name := range s.attributeNames() {
		if !attributeName.MatchString(name) {
			return fmt.Errorf("the attribute's name %q is not 1 to 64 letters, digits and underscores", name)
		}
		if dtype := s.Attributes[name]; !slices.Contains(attributeTypes, dtype) {
			return fmt.Errorf("the attribute %q is %v, and must be one of %v", name, dtype, attributeTypes)
		}
	}
	return nil
}

func (s Schema) attributeNames() []string { return slices.Sorted(maps.Keys(s.Attributes)) }

func (s Schema) noSuchAttribute(name string) error {
	return invalidf("there is no attribute %q: the collection has %q", name, s.attributeNames())
}

func (s Schema) vectorBytes() int { return s.Width * s.DType.Size() }

// segmentRows returns the most rows that a segment holds.
func (s Schema) segmentRows() int {
	bytes := keyBytes + s.vectorBytes()
	for _, dtype := range s.Attributes {
		bytes += dtype.Size()
	}
	return max(s.SegmentBytes/bytes, 1)
}

// The errors of this package, for [errors.Is]. A mistake in the arguments is a
// [client.ErrInvalid], and a search can also fail as any call of the client can.
var (
	// ErrDamaged is a file that is missing, or is not what was written. The error names it.
	ErrDamaged = errors.New("damaged")
	// ErrLocked is a folder that is already open for writing.
	ErrLocked = errors.New("another writer has the collection open")
	// ErrClosed is the use of a collection after [Collection.Close].
	ErrClosed = errors.New("the collection is closed")
)

// mistake is a [client.ErrInvalid] in this package's own words.
type mistake struct{ error }

func (mistake) Unwrap() error { return client.ErrInvalid }

func invalidf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }
