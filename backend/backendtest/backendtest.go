// Package backendtest is the conformance suite that every back end passes.
//
// Each case is a chain that is compiled and run on the device, then compared
// element by element with a naive reference. The reference reads the chain as
// written and follows docs/operations.md, bounds included; it shares no
// arithmetic with any back end or with the compiler's lowering.
package backendtest

import (
	"hash/fnv"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Run checks a device, and leaves it open. Subtests are named by operation,
// family and type, as in IndexReduce/Top/float32 or Map/add/Lengths/int8. The
// families named Large are skipped under -short. Only a CUDA device may decline
// a program, and only a product in bfloat16, which older GPUs lack.
func Run(t *testing.T, d backend.Device) {
	// The cases keep little memory alive, which makes the collector run very often.
	// This untouched block spaces its runs, and saves a quarter of the suite's time.
	defer runtime.KeepAlive(make([]byte, ballast))
	for _, g := range groups {
		t.Run(g.name, func(t *testing.T) {
			for _, f := range g.families {
				t.Run(f.name, func(t *testing.T) { runFamily(t, d, f) })
			}
		})
	}
}

func runFamily(t *testing.T, d backend.Device, f family) {
	if strings.HasSuffix(f.name, large) && testing.Short() {
		t.Skip("large cases are left out under -short")
	}
	for _, dtype := range f.types {
		t.Run(dtype.String(), func(t *testing.T) { f.run(d, dtype).report(t) })
	}
}

func (s *suite) report(t testing.TB) {
	for _, err := range s.failures[:min(len(s.failures), shownFailures)] {
		t.Error(err)
	}
	switch {
	case len(s.failures) > shownFailures:
		t.Errorf("and %d more cases failed", len(s.failures)-shownFailures)
	case s.started == 0 && s.declined != nil:
		t.Skipf("declined: %v", s.declined)
	}
}

// shownFailures keeps one broken kernel from filling the screen.
const shownFailures = 3

const ballast = 32 << 20

const large = "Large"

type group struct {
	name     string
	families []family
}

var groups = []group{
	{"AddMM", addMMFamilies},
	{"Map", mapFamilies()},
	{"Reduce", reduceFamilies()},
	{"Sparse", sparseFamilies},
	{"Exp", expFamilies},
	{"Accuracy", accuracyFamilies},
	{"Expr", exprFamilies},
	{"Softmax", softmaxFamilies},
	{"Index", indexFamilies},
	{"IndexReduce", indexReduceFamilies},
	{"Fused", fusedFamilies},
	{"Epilogue", epilogueFamilies},
	{"Views", viewFamilies},
	{"Chain", chainFamilies},
	{"Blocks", blockFamilies},
	{"Loop", loopFamilies},
	{"Device", deviceFamilies},
}

// family is a set of related cases, run once for each type.
type family struct {
	name  string
	types []tensor.DType
	cases func(*suite)
}

// run seeds the data from the family's name and the type, so that a case is the
// same whichever others run.
func (f family) run(d backend.Device, dtype tensor.DType) *suite {
	name := fnv.New64()
	name.Write([]byte(f.name))
	s := &suite{device: d, dtype: dtype, rand: rand.New(rand.NewPCG(name.Sum64(), uint64(dtype)))}
	defer s.forgetResidents()
	f.cases(s)
	return s
}

// suite is the state of one family's run for one type.
type suite struct {
	device backend.Device
	dtype  tensor.DType
	rand   *rand.Rand
	views  bool // inputs are stored inside larger tensors, and read through view steps

	residents []uint64
	started   int   // calls that the device accepted
	declined  error // why it last declined one
	failures  []error
}

var (
	float32Only  = []tensor.DType{tensor.Float32}
	wideFloats   = []tensor.DType{tensor.Float32, tensor.Float64}
	halfFloats   = []tensor.DType{tensor.Float16, tensor.BFloat16}
	floatTypes   = slices.Concat(halfFloats, wideFloats)
	floatSizes   = floatTypes[1:] // one type of each size
	complexTypes = []tensor.DType{tensor.Complex64, tensor.Complex128}
	integerTypes = []tensor.DType{
		tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64,
		tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64,
	}
	inexactTypes = slices.Concat(floatTypes, complexTypes)
	numericTypes = slices.Concat(integerTypes, inexactTypes)
	orderedTypes = slices.Concat([]tensor.DType{tensor.Bool}, integerTypes, floatTypes)
	allSizes     = []tensor.DType{tensor.Uint8, tensor.Float16, tensor.Float32, tensor.Int64, tensor.Complex64, tensor.Complex128}
	allTypes     = slices.Concat(orderedTypes, complexTypes)
)

// accepted returns those of the given types that are in a row's set.
func accepted(set op.Types, types []tensor.DType) []tensor.DType {
	return slices.DeleteFunc(slices.Clone(types), func(dtype tensor.DType) bool { return !set.Has(dtype) })
}
