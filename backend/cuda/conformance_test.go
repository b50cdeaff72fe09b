//go:build cuda

package cuda

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/backend/backendtest"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

var large = flag.Bool("large", false, "test tensors past 2^31 elements, which takes about 9 GiB on the host and as much on the GPU")

func TestConformance(t *testing.T) { backendtest.Run(t, openGPU(t, Config{})) }

// Small cases take the paths of large ones when the pieces are small and the
// GPU seems wide.
func TestConformanceInPieces(t *testing.T) {
	g := openGPU(t, Config{})
	g.card.Processors, g.card.TileBytes, g.card.SliceFlops = 132, 64<<10, 1e4
	g.separate = g.separate || onTestDriver(g)
	backendtest.Run(t, g)
}

func TestLarge(t *testing.T) {
	g := openGPU(t, Config{})
	if !*large || g.info.Memory < 10<<30 {
		t.Skip("needs -large, and a GPU with 10 GiB free")
	}
	backendtest.RunLarge(t, g)
}

func TestEveryGPUOpens(t *testing.T) {
	n, err := Count()
	if err != nil {
		t.Fatal(err)
	}
	for ordinal := range n {
		d, err := Open(ordinal, Config{})
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%s is %s, with %d MiB for tensors", d.Info().Name, d.Info().Model, d.Info().Memory>>20)
		for _, warning := range Warnings(d) {
			t.Logf("warning: %v", warning)
		}
		if wrong := d.(*gpu).wrong; len(wrong) > 0 {
			t.Errorf("these kernels took part in wrong answers: %v", wrong)
		}
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	}
}

func openRealGPU(b *testing.B) *gpu {
	g := openGPU(b, Config{})
	if onTestDriver(g) {
		b.Fatal("the test driver is not a GPU, and is never timed")
	}
	return g
}

func BenchmarkDevice(b *testing.B) { backendtest.Benchmark(b, openRealGPU(b)) }

// BenchmarkSmallCall times what a call costs before it does any work.
func BenchmarkSmallCall(b *testing.B) {
	g, call := openRealGPU(b), single(b, op.IndexReduce{Kind: op.Max}, ramp(1, 16, 0))
	for b.Loop() {
		solve(b, g, call)
	}
}

// BenchmarkUpload times a call whose kernel and result are negligible beside its operand.
func BenchmarkUpload(b *testing.B) {
	g, call := openRealGPU(b), single(b, op.IndexReduce{Kind: op.Max}, ramp(1, 256*mebi, 0))
	defer pinnable(b, call)()
	b.SetBytes(int64(len(call.Inputs[0].Data)))
	solve(b, g, call)
	for b.Loop() {
		solve(b, g, call)
	}
}

// The lengths and K straddle each change of method: one pass or several, one
// launch or several, scanning or sorting, one tile or several.
func TestTopOfLongSlices(t *testing.T) {
	g := openGPU(t, Config{})
	g.card.Processors, g.card.TileBytes = 132, 128<<10
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ rows, length, top int }{
		{1, 2_200_003, 1}, {1, 250_007, 10}, {2, 2049, 32}, {2, 4100, 33}, {1, 8200, 256}, {3, 257, 257},
		{2, 1025, 300}, {1, 11_000, 300}, {2, 5500, 5400}, {1, 5461 + 300, 513}, {17, 700, 2},
	} {
		values := make([]float32, c.rows*c.length)
		for i := range values {
			if values[i] = float32(random.IntN(c.length / 3)); random.IntN(50) == 0 {
				values[i] = float32(math.NaN())
			}
		}
		for _, skipNaN := range []bool{false, true} {
			reduce := op.IndexReduce{Kind: op.Min, Axes: []int{1}, Top: c.top, SkipNaN: skipNaN}
			got := raw.As[int64](solve(t, g, single(t, reduce, matrix(c.rows, values))))
			for row := range c.rows {
				if want := least(values[row*c.length:][:c.length], c.top, skipNaN); !slices.Equal(got[row*c.top:][:c.top], want) {
					t.Errorf("%+v, skipping NaN %t: row %d is wrong", c, skipNaN, row)
				}
			}
		}
	}
}

// The last tile of a sort may be one element long, and start inside a packet of columns.
func TestTopOfColumnsWithOneRowOver(t *testing.T) {
	const top, columns = 300, 16
	g := openGPU(t, Config{})
	g.card.TileBytes = 16 << 10
	for _, rows := range []int{1024, 1025, 1026} {
		got := raw.As[int64](solve(t, g, single(t, op.IndexReduce{Kind: op.Max, Axes: []int{0}, Top: top}, ramp(rows, columns, 0))))
		for i, index := range got {
			if want := int64(rows - 1 - i%top); index != want {
				t.Fatalf("of %d rows, column %d has %d in place %d, want %d", rows, i/top, index, i%top, want)
			}
		}
	}
}

// The rows of a tile of C start at any address, though those of the tile do not.
func TestFusedTilesOfAnOddC(t *testing.T) {
	const rows, columns = 9, 1001
	g := openGPU(t, Config{})
	g.card.TileBytes = 8 << 10
	c, want := make([]float32, rows*columns), make([]int64, rows)
	for row := range rows {
		c[row*columns+111*row], want[row] = 1, int64(111*row)
	}
	steps := []op.Op{op.AddMM{Alpha: 1, Beta: 1}, op.IndexReduce{Kind: op.Max, Axes: []int{1}}}
	call := chainOf(t, steps, ramp(rows, 1, 0), matrix(1, make([]float32, columns)), matrix(rows, c))
	if got := raw.As[int64](solve(t, g, call)); !slices.Equal(got, want) {
		t.Errorf("the indices are %v, want %v", got, want)
	}
}

// least returns the positions of the least values, with NaN least of all or left out.
func least(values []float32, top int, skipNaN bool) (order []int64) {
	for i, v := range values {
		if !skipNaN || !math.IsNaN(float64(v)) {
			order = append(order, int64(i))
		}
	}
	compare := func(i, j int64) int { return cmp.Or(cmp.Compare(values[i], values[j]), cmp.Compare(i, j)) }
	if top == 1 {
		return []int64{slices.MinFunc(order, compare)}
	}
	slices.SortFunc(order, compare)
	return append(order, slices.Repeat([]int64{-1}, top)...)[:top]
}

// Complex results rely on this, which is tighter than the suite's bound.
func TestFloat32ExpIsWithinOneULP(t *testing.T) {
	var x []float32
	for bits := uint64(0); bits < 1<<32; bits += 2053 {
		if v := math.Float32frombits(uint32(bits)); -110 < v && v < 88.7 {
			x = append(x, v)
		}
	}
	got := raw.As[float32](solve(t, openGPU(t, Config{}), single(t, op.Exp.Map(), matrix(1, x))))
	for i, y := range got {
		exact := math.Exp(float64(x[i]))
		below, above := math.Nextafter32(y, -1), math.Nextafter32(y, math.MaxFloat32)
		if !(float64(below) < exact && exact < float64(above)) {
			t.Fatalf("exp(%g) = %g, and is exactly %g", x[i], y, exact)
		}
	}
}

// The suite skips what a device declines, so a row with no kernel would go unnoticed.
func TestNoKnownAnswerIsDeclined(t *testing.T) {
	g := openGPU(t, Config{})
	g.card.Ampere = true
	for _, k := range everyKnownAnswer() {
		if _, err := g.Scratch(single(t, k.op, k.operands...).Program); err != nil {
			t.Error(err)
		}
	}
}

// novel is an operation that has no kernel.
type novel struct{ op.Map }

func TestDeclines(t *testing.T) {
	g := openGPU(t, Config{})
	g.card.Ampere = false
	for _, c := range []struct {
		o     op.Op
		dtype tensor.DType
		runs  bool
	}{
		{op.Add.Map(), tensor.Int32, true}, {op.Add.Map(), tensor.BFloat16, true}, {novel{op.Add.Map()}, tensor.Float32, false},
		{op.AddMM{Alpha: 1}, tensor.BFloat16, false}, {op.AddMM{Alpha: 1}, tensor.Float16, true},
	} {
		x := denseOf(c.dtype, 1, 1)
		if _, err := g.Scratch(single(t, c.o, x, x).Program); (err == nil) != c.runs {
			t.Errorf("%s of %v before Ampere: %v", c.o.Name(), c.dtype, err)
		}
	}
}
