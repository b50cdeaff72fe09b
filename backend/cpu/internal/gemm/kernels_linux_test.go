package gemm

import (
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// twins runs a set's kernels and the portable ones on the same operands. Each operand
// ends where an unreadable page begins, so a kernel that reads past it crashes.
type twins[T float] struct {
	*testing.T
	rng        *rand.Rand
	fast, slow *kernels[T]
	regions    [4][]T
	numbers    []T // small and whole, so that sums are exact in any order
}

const regionElements = 1 << 13

func newTwins[T float](t *testing.T, set isa.Set, dtype tensor.DType) *twins[T] {
	w := &twins[T]{T: t, rng: rand.New(rand.NewPCG(9, 1)), fast: kernelsOf[set][dtype].(*kernels[T]), slow: portable[dtype].(*kernels[T])}
	if reflect.ValueOf(w.fast.multiply).Pointer() == reflect.ValueOf(w.slow.multiply).Pointer() {
		t.Fatal("the set's kernels are the portable ones")
	}
	for i := range w.regions {
		const bytes = 1 << 16 // whole pages, of any size that Linux uses
		memory, err := unix.Mmap(-1, 0, bytes+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		if err := unix.Mprotect(memory[bytes:], unix.PROT_NONE); err != nil {
			t.Fatal(err)
		}
		w.regions[i] = raw.As[T](memory[:bytes])
	}
	for range 2 * regionElements {
		w.numbers = append(w.numbers, T(w.rng.IntN(19)-9))
	}
	return w
}

// vector returns the last n elements of a region, newly filled.
func (w *twins[T]) vector(region, n int) []T {
	v := w.regions[region][len(w.regions[region])-n:]
	copy(v, w.numbers[w.rng.IntN(regionElements):])
	return v
}

// matrix is vector for a matrix that may have gaps between its rows.
func (w *twins[T]) matrix(region, rows, cols int) rowMajor[T] {
	stride := cols + w.rng.IntN(3)
	return rowMajor[T]{w.vector(region, max(0, (rows-1)*stride+cols)), stride}
}

// compare runs both kernels on out, and requires the same in all of it, gaps included.
func (w *twins[T]) compare(out []T, run func(k *kernels[T], out []T), what ...any) {
	w.Helper()
	want := slices.Clone(out)
	run(w.slow, want)
	run(w.fast, out)
	for i := range want {
		if !same(float64(out[i]), float64(want[i])) {
			w.Fatalf("%v: element %d is %v, want %v", what, i, out[i], want[i])
		}
	}
}

func (w *twins[T]) multiply(tileCols int) {
	width := lineBytes / sizeOf[T]()
	for rows := 1; rows <= 2*mr+1; rows++ {
		for cols := 1; cols <= 2*tileCols+1; cols++ {
			// The first pass has every loop and every flag but one, and the second any.
			for pass, depth := range []int{9 + w.rng.IntN(3), w.rng.IntN(9)} {
				b := block[T]{rows: rows, cols: cols, depth: depth, alpha: -2, beta: 3, flags: accumulate | scale | addRows, panel: width}
				b.out, b.x, b.y, b.c = w.matrix(0, rows, cols), w.matrix(1, rows, depth), w.matrix(2, depth, cols), w.matrix(3, rows, cols)
				if pass == 1 {
					b.flags = flags(w.rng.IntN(int(addRows))) | []flags{0, addRows, addScalars, addScalars}[w.rng.IntN(4)]
				}
				if b.flags&addScalars != 0 {
					b.c = w.matrix(3, rows, 1)
				}
				if w.rng.IntN(2) == 0 {
					b.panel = (depth + 1) * width
					b.y = rowMajor[T]{w.vector(2, ceilDiv(cols, width)*b.panel), width}
					b.next, b.nextRows = b.out, w.rng.IntN(rows+1)
				}
				w.compare(b.out.data, func(k *kernels[T], out []T) {
					b.out.data = out
					k.multiply(&b)
				}, "multiply", rows, depth, cols, "with flags", b.flags)
			}
		}
	}
}

func (w *twins[T]) vectorsAndMoves() {
	width := lineBytes / sizeOf[T]()
	for _, rows := range []int{1, 3, 4, 8, 10, 19} {
		for cols := 1; cols <= 2*width+7; cols++ {
			y, along, down := w.matrix(1, rows, cols), w.vector(2, cols), w.vector(3, rows)
			w.compare(w.vector(0, rows), func(k *kernels[T], out []T) { k.dot(out, along, y) }, "dot", rows, cols)
			w.compare(w.vector(0, cols), func(k *kernels[T], out []T) { k.axpy(out, down, y) }, "axpy", rows, cols)
			to := w.matrix(0, cols, rows)
			w.compare(to.data, func(k *kernels[T], out []T) { k.transpose(rowMajor[T]{out, to.stride}, y, rows, cols) }, "transpose", rows, cols)
			if panel, panels := (rows+1)*width, cols/width; cols%width == 0 {
				w.compare(w.vector(0, panels*panel-width), func(k *kernels[T], out []T) { k.pack(out, panel, y, rows, panels) }, "pack", rows, cols)
			}
		}
	}
}

func (w *twins[T]) selections() {
	for range 200 {
		rows, cols := 1+w.rng.IntN(5), group*(1+w.rng.IntN(3))
		values, thresholds := rowMajor[T]{w.vector(1, rows*cols), cols}, w.vector(2, cols)
		for _, v := range [][]T{values.data, thresholds} {
			v[w.rng.IntN(len(v))] = T([]float64{math.NaN(), math.Inf(-1), 0}[w.rng.IntN(3)])
		}
		order, perRow := topk.Order{Kind: op.Max + op.Kind(w.rng.IntN(4))}, w.rng.IntN(2) == 0
		w.compare(make([]T, rows*cols/group), func(k *kernels[T], out []T) {
			hits := dirty(len(out))
			k.markHits(hits, values, rows, thresholds, perRow, order)
			for i, bits := range hits {
				out[i] = T(bits)
			}
		}, "markHits", rows, cols, order, perRow)

		// The results are the scores, their rows, and whether there was a NaN.
		w.compare(w.vector(0, 2*cols+1), func(k *kernels[T], out []T) {
			bestRows := make([]int32, cols*sizeOf[T]()/4)
			if k.argmax(out[:cols], bestRows, values, rows, 1000, order.Kind == op.Min) {
				out[2*cols]++
			}
			for j := range cols {
				out[cols+j] = T(bestRows[j*sizeOf[T]()/4])
			}
		}, "argmax", rows, cols, order)
	}
}

func (w *twins[T]) check(set isa.Set) {
	w.multiply(tiles[set].bytes() / sizeOf[T]())
	w.vectorsAndMoves()
	w.selections()
}

// checkHalves widens every 16-bit number, and narrows a number at or near the tie above each.
func checkHalves(w *twins[float32]) {
	all := make([]uint16, 1<<16)
	for i := range all {
		all[i] = uint16(i)
	}
	wide := make([]float32, len(all))
	w.compare(wide, func(k *kernels[float32], out []float32) { k.widen(out, all) }, "widen")
	for i, v := range wide[1:] {
		tie := math.Float32bits(wide[i]/2 + v/2)
		wide[i] = math.Float32frombits([]uint32{tie, tie, tie - 1, tie + 1, math.Float32bits(v) | 0xffff}[w.rng.IntN(5)])
	}
	w.compare(make([]float32, len(all)), func(k *kernels[float32], out []float32) {
		k.narrow(all, wide)
		w.slow.widen(out, all)
	}, "narrow")
}

func TestKernelsEqualThePortableOnes(t *testing.T) {
	for _, set := range isa.Supported()[1:] {
		t.Run(set.String(), func(t *testing.T) {
			newTwins[float32](t, set, tensor.Float32).check(set)
			newTwins[float64](t, set, tensor.Float64).check(set)
			checkHalves(newTwins[float32](t, set, tensor.Float16))
			checkHalves(newTwins[float32](t, set, tensor.BFloat16))
		})
	}
}
