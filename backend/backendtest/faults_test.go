package backendtest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// failures runs the family with a name such as "AddMM/Shapes".
func failures(t *testing.T, d device.Device, name string, dtype tensor.DType) error {
	t.Helper()
	for _, g := range groups {
		for _, f := range g.families {
			if g.name+"/"+f.name == name && slices.Contains(f.types, dtype) {
				return errors.Join(f.run(d, dtype).failures...)
			}
		}
	}
	t.Fatalf("there is no family %s for %v", name, dtype)
	return nil
}

// fault is a faulty device, and the family that must fail on it with a certain text.
type fault struct {
	name, family string
	dtype        tensor.DType
	device       model
	want         string
}

func expectCaught(t *testing.T, faults []fault) {
	for _, c := range faults {
		t.Run(c.name, func(t *testing.T) {
			if err := failures(t, c.device, c.family, c.dtype); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s gave %.300v, want a failure with %q", c.family, fmt.Sprint(err), c.want)
			}
		})
	}
}

const (
	f16, f32, f64, c128 = tensor.Float16, tensor.Float32, tensor.Float64, tensor.Complex128

	wrong = ", want "
)

func TestPlantedFaultsAreCaught(t *testing.T) {
	tenBits := mappingOperands(func(z complex128) complex128 { return complex(round(f16, real(z)), 0) })
	declining := func(kind string) model {
		return model{kind: kind, decline: func(compile.Step) error { return errors.New("no kernel") }}
	}
	expectCaught(t, []fault{
		{"a product 4 eps off", "AddMM/Shapes", f64, scaled(1 + 0x1p-50), wrong},
		{"TF32 unasked", "AddMM/TF32", f32, tenBits, wrong},
		{"TF32 in a batch", "Device/ProductBatch", f32, tenBits, "is 8192, want 8196"},
		{"subnormal operands flushed", "AddMM/Special", f32, mappingOperands(flushed), wrong},
		{"beta ignored", "AddMM/BroadcastC", f16, changing(func(o *op.AddMM, _ []op.Value) { o.Beta = 1 }), wrong},
		{"a row of C read as a column", "AddMM/BroadcastC", f32, changing(func(_ *op.AddMM, operands []op.Value) {
			if c := &operands[2]; operands[0].Shape[0] == operands[1].Shape[1] {
				c.Shape = reversed(c.Shape)
			}
		}), wrong},
		{"zeros of A skipped", "AddMM/Special", f64, changing(func(_ *op.AddMM, operands []op.Value) {
			if quantum(reals(operands[0])...) > 0x1p1000 {
				clear(operands[1].Data)
			}
		}), "want NaN"},
		{"alpha times an empty sum", "AddMM/Empty", f32, model{after: func(o op.Op, results []op.Value, _ *device.Call, _ device.Reporter) {
			mapElements(results[0], func(z complex128) complex128 { return z + complex(0*o.(op.AddMM).Alpha, 0) })
		}}, "is NaN"},

		{"subtraction that adds", "Map/subtract/Lengths", tensor.Uint8, changing(func(o *op.Map, _ []op.Value) { o.Func = op.Add }), wrong},
		{"a lost sign of zero", "Map/add/Special", f16, mappingResults(func(z complex128) complex128 { return z + 0 }), "is 0, want -0"},
		{"a lost sparse entry", "Sparse/Merge", f32, writing(func(v op.Value, _ *device.Call) {
			if v.Layout == op.CSR {
				offsets, _, _ := v.Sparse()
				offsets[v.Shape[0]] = offsets[max(v.Shape[0]-1, 0)]
			}
		}), "row offset"},
		{"sparse columns cut to 32 bits", "Sparse/Merge", f64, writing(func(v op.Value, _ *device.Call) {
			if v.Layout == op.CSR {
				_, columns, _ := entries(v)
				for i, column := range columns {
					columns[i] = int64(uint32(column))
				}
			}
		}), "has column"},

		{"exp 3 ULP off", "Exp/Range", f32, ulpsDown(3), wrong},
		{"exp 2 ULP off", "Exp/Range", f64, ulpsDown(2), wrong},
		{"exp 1 ULP off", "Map/exp/Broadcast", f16, ulpsDown(1), wrong},
		{"subnormal results flushed", "Exp/Range", f32, mappingResults(flushed), "is 0, want"},
		{"overflow too early", "Exp/Range", f64, mappingOperands(func(z complex128) complex128 {
			if real(z) > 709.44 {
				return 1000
			}
			return z
		}), "is +Inf, want 1.6549840276802644e+308"},
		{"complex exp 8 eps off", "Map/exp/Broadcast", c128, scaled(1 + 0x1p-49), wrong},
		{"a multiplication by 1", "Exp/AnnexG", c128, scaled(1), "is (1+0i), want (1-0i)"},
		{"large angles reduced plainly", "Exp/ComplexRange", c128, mappingOperands(func(z complex128) complex128 {
			if math.Abs(imag(z)) > 1e15 {
				return complex(real(z), math.Mod(imag(z), 2*math.Pi))
			}
			return z
		}), wrong},
		{"alpha = 0 reads x", "Exp/Alpha", f32, changing(func(o *op.Map, _ []op.Value) { o.Alpha += 1e-200 }), "want 0"},

		{"a tail computed another way", "Map/exp/Lengths", f32, writing(func(v op.Value, _ *device.Call) {
			if last := v.Shape.Count() - 1; last < 8 {
				setWhole(v, last, wholeAt(v, last)+1)
			}
		}), wrong},
		{"a complex product rounded once", "Map/multiply/Lengths", tensor.Complex64, replacing(func(o op.Map, x []op.Value) op.Value {
			return formula{complex: multiply[complex128]}.apply(o, x).Value
		}), wrong},
		{"an expression kept in float32", "Expr/Rounding", f16, replacing(func(o op.Expr, x []op.Value) op.Value {
			o.Code = slices.Clone(o.Code)
			for i := range o.Code {
				o.Code[i].DType = f32
			}
			for i := range x {
				x[i] = cast(x[i], f32)
			}
			return cast(model{}.compute(o, x)[0].Value, f16)
		}), "want 0"},
		{"a running sum", "Reduce/sum/Long", f32, summingInLanes(1), wrong},
		{"a running sum in each of 32 lanes", "Reduce/sum/Long", f64, summingInLanes(32), wrong},
		{"a sum whose order depends on the rows", "Reduce/sum/SameBits", f32, replacing(func(o op.Reduce, x []op.Value) op.Value {
			return summingInLanes(64+x[0].Shape[0]).instead(o, x)
		}), wrong},
		{"a sum that turns Inf into NaN", "Reduce/sum/Special", f32, mappingResults(func(z complex128) complex128 { return z + 0*z }), "is NaN"},
		{"bytes summed without their signs", "Reduce/sum/Axes", tensor.Int8, changing(func(_ *op.Reduce, x []op.Value) { x[0].DType = tensor.Uint8 }), wrong},

		{"ties to the highest index", "IndexReduce/Ties", tensor.Int32, backward(), wrong},
		{"top K ties to the highest index", "IndexReduce/NaN", f32, backward(), wrong},
		{"NaN always skipped", "IndexReduce/NaN", f16, changing(func(o *op.IndexReduce, _ []op.Value) { o.SkipNaN = true }), wrong},
		{"NaN never skipped", "Fused/NaN", f32, changing(func(o *op.Search, _ []op.Value) { o.Reduce.SkipNaN = false }), wrong},
		{"−0 below +0", "IndexReduce/Ties", f64, mappingOperands(func(z complex128) complex128 {
			if same(real(z), negativeZero) {
				return -math.SmallestNonzeroFloat64
			}
			return z
		}), wrong},
		{"unsigned read as signed", "IndexReduce/Special", tensor.Uint64, changing(func(_ *op.IndexReduce, x []op.Value) { x[0].DType = tensor.Int64 }), wrong},
		{"eps ignored", "IndexReduce/Conditions", f32, changing(func(o *op.IndexReduce, _ []op.Value) { o.Where.Eps = 0 }), wrong},
		{"an int64 named through float64", "IndexReduce/Conditions", tensor.Int64, changing(func(o *op.IndexReduce, _ []op.Value) {
			if v, ok := o.Where.Value.(int64); ok {
				o.Where.Value = float64(v)
			}
		}), wrong},
		{"fused sums compared unrounded", "Fused/Rounded", f16, changing(func(_ *op.Search, operands []op.Value) {
			for i, v := range operands {
				operands[i] = cast(v, f32)
			}
		}), "wanted: step 2\n"}, // the indices, not the values
		{"the wrong extreme", "Fused/Inexact", f32, changing(func(o *op.Search, _ []op.Value) { o.Reduce.Kind = op.Max }), "was placed before"},
		{"a fused product with 10 bits", "Fused/Inexact", f64, tenBits, "not the product's"},

		{"a write past the result", "Map/add/Lengths", f32, writing(func(v op.Value, _ *device.Call) { *beside(v.Data[len(v.Data)-1:], 1) = 0 }), "result 1: the memory after"},
		{"a write before an input", "Map/exp/Broadcast", f32, writing(func(_ op.Value, c *device.Call) { *beside(c.Inputs[0].Data, -1) = 0 }), "input 1: the memory before"},
		{"a write past scratch", "Chain/RBF", f32, writing(func(_ op.Value, c *device.Call) { *beside(c.Scratch, len(c.Scratch)) = 0 }), "scratch: the memory after"},
		{"an input used as scratch", "Map/add/Lengths", f32, writing(func(_ op.Value, c *device.Call) { c.Inputs[1].Data[0]++ }), "input 2: it was changed"},
		{"a NaN left unwritten", "AddMM/Special", f32, writing(func(v op.Value, _ *device.Call) {
			if math.IsNaN(real(at(v, 0))) {
				copy(elementBytes(v, 0), dirt)
			}
		}), "was not written"},
		{"an intermediate freed early", "Chain/Random", f32, writing(func(_ op.Value, c *device.Call) { clear(c.Scratch) }), wrong},
		{"a failed call", "Device/MixedBatch", f32, writing(func(_ op.Value, c *device.Call) { c.Err = errors.New("boom") }), "it failed: boom"},
		{"a second observation", "Map/add/Lengths", f32, model{after: func(o op.Op, _ []op.Value, _ *device.Call, r device.Reporter) {
			r.Kernel(o.Name(), f32, 0)
		}}, "add of float32 was reported 2 times"},
		{"Compute not set", "Map/add/Lengths", f32, writing(func(_ op.Value, c *device.Call) { c.Compute = 0 }), "Compute is 0s"},
		{"cancellation swallowed", "Device/Cancelled", f32, writing(func(v op.Value, c *device.Call) {
			if c.Context.Err() != nil {
				clear(v.Data)
			}
		}), wrong},
		{"the CPU declines integers", "Map/add/Lengths", tensor.Int8, declining(device.CPU), "declined"},
		{"CUDA declines integers", "Map/add/Lengths", tensor.Int8, declining(device.CUDA), "declined"},
		{"CUDA declines a float16 product", "AddMM/Vectors", f16, declining(device.CUDA), "declined"},
	})
}

func TestWhatIsAllowedPasses(t *testing.T) {
	err := errors.Join(
		failures(t, ulpsDown(2), "Map/exp/Broadcast", tensor.Float32),
		failures(t, ulpsDown(1), "Map/exp/Broadcast", tensor.Float64),
		failures(t, ulpsDown(4), "Map/sigmoid/Broadcast", tensor.Float64),
		failures(t, scaled(1+0x1p-17), "Softmax/Lengths", tensor.Float32),
		failures(t, mappingResults(func(z complex128) complex128 { return z * (1 + 0x1p-50) }), "Map/exp/Broadcast", tensor.Complex128),
		failures(t, mappingResults(func(z complex128) complex128 { return z + 0 }), "AddMM/Special", tensor.Float32),
		failures(t, model{kind: device.CUDA, decline: func(compile.Step) error { return errors.New("no kernel") }}, "AddMM/Vectors", tensor.BFloat16),
	)
	if err != nil {
		t.Error(err)
	}
}

// hoarder claims to hold every resident.
type hoarder struct{ model }

func (hoarder) Holds(uint64) bool { return true }
func (hoarder) Forget(uint64)     {}
func (hoarder) MemoryInUse() int  { return 0 }

func TestFaultyKeeperIsCaught(t *testing.T) {
	err := failures(t, hoarder{}, "Device/Keeper", tensor.Float32)
	for _, want := range []string{"before the first use, Holds is true", "MemoryInUse is 0", "after Forget"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want a failure with %q", err, want)
		}
	}
}

func TestARowWithoutAReferenceFails(t *testing.T) {
	formula, reduction := formulas[op.Add], reductions[op.Sum]
	defer func() { formulas[op.Add], reductions[op.Sum] = formula, reduction }()
	delete(formulas, op.Add)
	delete(reductions, op.Sum)
	for _, family := range []string{"Map/add/Example", "Reduce/sum/Lengths"} {
		if err := failures(t, model{}, family, tensor.Int8); !strings.Contains(fmt.Sprint(err), "has no reference") {
			t.Errorf("%s gave %v", family, err)
		}
	}
}

func TestPreciseFunctions(t *testing.T) {
	sin, cos := preciseSinCos(1e22)
	// No float64 is closer to an odd multiple of π/2 than this one.
	_, tiny := preciseSinCos(6381956970095103 * 0x1p797)
	for name, c := range map[string][2]float64{
		"exp(1)":      {nearest(preciseExp(precise(1))), math.E},
		"exp(709.7)":  {nearest(preciseExp(precise(709.7))), 1.6549840276802644e308},
		"exp(-745)":   {nearest(preciseExp(precise(-745))), 5e-324},
		"exp(-745.2)": {nearest(preciseExp(precise(-745.2))), 0},
		"log(10)":     {nearest(preciseLog(10)), math.Ln10},
		"log(5e-324)": {nearest(preciseLog(5e-324)), -1074 * math.Ln2},
		"log(1+eps)":  {nearest(preciseLog(1 + 0x1p-52)), 0x1p-52 - 0x1p-105},
		"tanh(1)":     {nearest(preciseTanh(1)), (math.E*math.E - 1) / (math.E*math.E + 1)},
		"sigmoid(-1)": {nearest(preciseSigmoid(-1)), 1 / (1 + math.E)},
		"a tiny erf":  {nearest(preciseErf(0x1p-1000)), 0x1p-999 / math.SqrtPi},
		"erf(1)":      {nearest(preciseErf(1)), 0.842700792949714869},
		"erf(-4)":     {nearest(preciseErf(-4)), -0.999999984582742100},
		"sin(1e22)":   {nearest(sin), -0.8522008497671888},
		"cos(1e22)":   {nearest(cos), 0.523214785395139},
		"hardest cos": {nearest(tiny), -4.687165924254628e-19},
	} {
		if c[0] != c[1] {
			t.Errorf("%s is %v, want %v", name, c[0], c[1])
		}
	}
}
