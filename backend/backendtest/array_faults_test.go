package backendtest

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

func TestFaultyFunctionsAreCaught(t *testing.T) {
	through := func(via tensor.DType) model {
		return changing(func(_ *op.Map, x []op.Value) {
			for i := range x {
				x[i] = cast(x[i], via)
			}
		})
	}
	onComplex := func(f func(a, b complex128) complex128) model {
		return replacing(func(o op.Map, x []op.Value) op.Value {
			if o.Func != op.Divide {
				return op.Value{}
			}
			return formula{complex: f}.apply(o, x).Value
		})
	}
	expectCaught(t, []fault{
		{"log 3 ULP off", "Map/log/Range", f64, ulpsDown(3), wrong},
		{"erf 5 ULP off", "Map/erf/Range", f32, ulpsDown(5), wrong},
		{"sqrt 1 ULP off", "Map/sqrt/Range", f64, ulpsDown(1), wrong},
		{"tanh that cancels near 0", "Map/tanh/Range", f64, computing(func(x, _ float64) float64 { return 1 - 2/(math.Exp(2*x)+1) }), wrong},
		{"sigmoid that overflows inside", "Map/sigmoid/Range", f32, computing(func(x, _ float64) float64 { return 1 / (1 + round(f32, math.Exp(-x))) }), "is 0, want"},
		{"pow by repeated squaring", "Accuracy/Pow", f64, computing(math.Pow), wrong},
		{"a maximum that drops NaN", "Map/maximum/Special", f32, computing(math.Max), "is +Inf, want NaN"},
		{"division by a reciprocal", "Map/divide/Lengths", f32, computing(func(a, b float64) float64 { return a * round(f32, 1/b) }), wrong},
		{"integers compared as float64", "Map/less/Special", tensor.Int64, through(f64), wrong},
		{"a cast that rounds twice", "Accuracy/Cast", f64, replacing(func(o op.Map, x []op.Value) op.Value {
			if o.To != f16 {
				return op.Value{}
			}
			return cast(cast(x[0], f32), f16)
		}), "To:0xa"},
		{"an int64 cast through float64", "Accuracy/Cast", tensor.Int64, changing(func(o *op.Map, x []op.Value) {
			if o.To == f32 {
				x[0] = cast(x[0], f64)
			}
		}), wrong},
		{"a cast that wraps", "Accuracy/Cast", f32, changing(func(o *op.Map, x []op.Value) {
			if o.To == tensor.Int32 {
				x[0] = cast(x[0], tensor.Int64)
			}
		}), wrong},
		{"complex division by the norm", "Accuracy/Complex", c128, onComplex(func(a, b complex128) complex128 {
			n, norm := a*complex(real(b), -imag(b)), real(b)*real(b)+imag(b)*imag(b)
			return complex(real(n)/norm, imag(n)/norm)
		}), wrong},
		{"Smith's division, unscaled", "Accuracy/Complex", c128, onComplex(func(a, b complex128) complex128 { return a / b }), wrong},

		{"a mean 100 eps off", "Reduce/mean/Long", f64, scaled(1 + 100*0x1p-52), wrong},
		{"a max that ties the zeros", "Reduce/max/Special", f32, mappingOperands(func(z complex128) complex128 { return z + 0 }), "is 0, want -0"},
		{"softmax 128 eps off", "Softmax/Lengths", f32, scaled(1 + 0x1p-16), wrong},
		{"softmax of −Inf as a low score", "Softmax/Special", f32, mappingOperands(func(z complex128) complex128 {
			return complex(max(real(z), -math.MaxFloat32), 0)
		}), "want NaN"},
		{"a mask ignored", "IndexReduce/Among", f32, changing(func(o *op.IndexReduce, _ []op.Value) { o.Among = false }), wrong},
		{"a search's mask ignored", "Fused/Among", f32, changing(func(o *op.Search, _ []op.Value) { o.Reduce.Among = false }), wrong},
	})
}

func TestFaultyViewsAndProductsAreCaught(t *testing.T) {
	viewing := func(change func(v op.View, strides []int) (offset int)) model {
		return model{reading: func(o *op.Operand) {
			if !o.IsSparse() {
				strides := o.Strides()
				offset := change(o.View, strides)
				o.View = op.NewView(o.DType, o.Shape, strides, offset)
			}
		}}
	}
	aligned := viewing(func(v op.View, strides []int) int {
		if slices.ContainsFunc(strides, func(stride int) bool { return stride < 0 }) {
			return v.Offset
		}
		return v.Offset &^ 3
	})
	expectCaught(t, []fault{
		{"a product's offset rounded down", "Views/AddMM", f32, aligned, wrong},
		{"a concat's offset rounded down", "Views/Concat", f32, aligned, wrong},
		{"a leading dimension ignored", "Views/Fused", f32, viewing(func(v op.View, strides []int) int {
			if len(strides) == 2 && v.IsMatrix() && strides[1] == 1 {
				strides[0] = v.Shape[1]
			}
			return v.Offset
		}), wrong},
		{"a negative stride read as 0", "Views/Reduce", f32, viewing(func(v op.View, strides []int) int {
			for i := range strides {
				strides[i] = max(strides[i], 0)
			}
			return v.Offset
		}), wrong},
		{"the first B for the whole batch", "AddMM/Batched", f32, changing(func(_ *op.AddMM, x []op.Value) {
			if b := x[1]; len(b.Shape) == 3 {
				x[1] = stretch(reshape(b, b.Shape[1:]...), b.Shape)
			}
		}), wrong},
		{"a conjugated B", "AddMM/Complex", c128, changing(func(_ *op.AddMM, x []op.Value) {
			mapElements(x[1], func(z complex128) complex128 { return complex(real(z), -imag(z)) })
		}), wrong},
		{"segments out of order", "Fused/Segments", f32, changing(func(o *op.SegmentedSearch, x []op.Value) {
			x[1], x[o.Operands()] = x[o.Operands()], x[1]
		}), wrong},
		{"a sparse operand made dense", "AddMM/Sparse", f32, changing(func(_ *op.AddMM, x []op.Value) { x[0] = densify(x[0]) }), "is NaN"},
		{"an epilogue applied twice", "Epilogue/Shapes", f32, replacing(func(o op.ProductMap, x []op.Value) op.Value {
			once := model{}.compute(o, x)[0].Value
			return model{}.compute(o.Expr, append([]op.Value{once}, x[o.Product.Operands():]...))[0].Value
		}), wrong},
		{"an epilogue on unrounded sums", "Epilogue/Rounded", f16, replacing(func(o op.ProductMap, x []op.Value) op.Value {
			return referenceAddMM(o.Product, x[:2]).Value
		}), wrong},
	})
}

func TestFaultyIndicesBlocksAndLoopsAreCaught(t *testing.T) {
	onBadIndex := func(change func(call *device.Call, bad *op.IndexError)) model {
		return ending(func(call *device.Call) {
			if bad, ok := errors.AsType[*op.IndexError](call.Err); ok {
				change(call, bad)
			}
		})
	}
	swallowing := onBadIndex(func(call *device.Call, _ *op.IndexError) { call.Err = nil })
	whenPaused := func(change func(call *device.Call)) model {
		return ending(func(call *device.Call) {
			if call.Paused {
				change(call)
			}
		})
	}
	expectCaught(t, []fault{
		{"indices cut to 32 bits", "Index/Take", f32, changing(func(_ *op.Take, x []op.Value) { x[1] = cast(x[1], tensor.Int32) }), wrong},
		{"a bad index ignored", "Index/BadIndex", f32, swallowing, "its error is <nil>"},
		{"a bad index ignored in blocks", "Blocks/BadIndex", f32, swallowing, "its error is <nil>"},
		{"a bad index ignored in a loop", "Loop/BadIndex", f32, swallowing, "its error is <nil>"},
		{"the wrong step named", "Index/BadIndex", f32, onBadIndex(func(_ *device.Call, bad *op.IndexError) { bad.Step = 0 }), "its error is"},
		{"the last bad index named", "Index/BadIndex", f32, changing(func(_ *op.IndexAdd, x []op.Value) {
			x[1] = referenceSlice(op.Slice{Start: -1, Stop: math.MinInt, Step: -1}, x[1])
		}), "its error is"},
		{"a bad index that fails the batch", "Index/BadIndex", f32, model{last: func(batch []*device.Call) { batch[len(batch)/2].Err = batch[0].Err }}, "call 22 of"},
		{"index-add in 16 bits", "Index/IndexAddSums", f16, mappingResults(func(z complex128) complex128 { return complex(min(real(z), 2048), 0) }), "is 2048, want"},
		{"a last block left out", "Blocks/Attention", f32, model{after: func(o op.Op, results []op.Value, _ *device.Call, _ device.Reporter) {
			if _, ok := o.(*compile.Blocks); ok {
				copy(results[0].Data[len(results[0].Data)-4:], dirt)
			}
		}}, "is NaN"},
		{"a flag ignored", "Loop/Rounds", f32, writing(func(_ op.Value, call *device.Call) {
			if until := call.Program.Loop.Until; until >= 0 {
				call.Host(until)[0] = 0
			}
		}), "it ran 7 rounds, want 5"},
		{"a start carried in place", "Loop/Rounds", f32, ending(func(call *device.Call) {
			if len(call.Inputs) > 0 && call.Inputs[0].Resident != 0 {
				copy(call.Inputs[0].Data, call.Scratch)
			}
		}), "input 1: it was changed"},
		{"state lost in a pause", "Loop/Paused", f32, whenPaused(func(call *device.Call) { clear(call.Scratch) }), wrong},
		{"a loop that never pauses", "Loop/Paused", f32, writing(func(_ op.Value, call *device.Call) { call.Preempt = nil }), "it took 1 batches"},
		{"a cancelled loop that passes for finished", "Loop/Cancelled", f32, ending(func(call *device.Call) { call.Err = nil }), "a loop that was cancelled"},
	})
}
