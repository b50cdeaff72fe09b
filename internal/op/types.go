package op

import "github.com/linalgd/linalgd/tensor"

// Types is a set of element types.
type Types uint32

// The sets that operations accept.
const (
	Bools    Types = 1 << tensor.Bool
	Integers Types = 1<<(tensor.Uint64+1) - 1<<tensor.Int8
	Floats   Types = 1<<(tensor.Float64+1) - 1<<tensor.Float16
	Inexact        = Floats | 1<<tensor.Complex64 | 1<<tensor.Complex128
	Numeric        = Integers | Inexact
	Real           = Bools | Integers | Floats
	AnyType        = Real | Inexact
)

// typeNames has each set's name in the manual, and its phrase in errors.
var typeNames = map[Types]struct{ name, phrase string }{
	Bools:   {"bool", "bool"},
	Floats:  {"floating", "float16, bfloat16, float32 or float64"},
	Inexact: {"floating, complex", "a floating or complex type"},
	Numeric: {"all but bool", "a numeric type"},
	Real:    {"all but complex", "a real type"},
	AnyType: {"all", "a known type"},
}

// Has reports whether the set includes a type.
func (s Types) Has(dtype tensor.DType) bool { return s>>dtype&1 != 0 }

func (s Types) String() string { return typeNames[s].name }
