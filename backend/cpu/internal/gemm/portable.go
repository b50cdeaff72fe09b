package gemm

import (
	"github.com/linalgd/linalgd/backend/cpu/internal/topk"
	"github.com/linalgd/linalgd/tensor"
)

var portable = kernelSets{
	tensor.Float16:    portableKernels(widen[tensor.F16], narrow(tensor.NewF16)),
	tensor.BFloat16:   portableKernels(widen[tensor.BF16], narrow(tensor.NewBF16)),
	tensor.Float32:    portableKernels[float32](nil, nil),
	tensor.Float64:    portableKernels[float64](nil, nil),
	tensor.Complex64:  portableKernels[float32](nil, nil),
	tensor.Complex128: portableKernels[float64](nil, nil),
}

func portableKernels[T float](widen func([]T, []uint16), narrow func([]uint16, []T)) *kernels[T] {
	return &kernels[T]{
		multiply: multiply[T], stream: multiply[T], dot: dot[T], axpy: axpy[T], pack: pack[T], transpose: transpose[T], transposePairs: transposePairs[T],
		markHits: markHits[T], argmax: argmax[T], widen: widen, narrow: narrow,
	}
}

// multiply stores x·y in out, as b's flags say.
func multiply[T float](b *block[T]) {
	width := lineBytes / sizeOf[T]()
	var sums [3][4]T
	for i := 0; i < b.rows; i += len(sums) {
		rows := min(len(sums), b.rows-i)
		for j := 0; j < b.cols; j += 4 {
			cols := min(4, b.cols-j)
			if b.depth > 0 {
				x, y := b.x.from(i, 0), b.y.from(0, j/width*b.panel+j%width)
				switch {
				case cols < 4:
					sumEdge(sums[:rows], x, y, cols, b.depth)
				case rows == len(sums):
					sumTile(&sums, x, y, b.depth)
				default:
					for r := range rows {
						sums[r] = sumRow(x.row(r, b.depth), y)
					}
				}
			}
			for r := range rows {
				b.store(sums[r][:cols], i+r, j)
			}
		}
	}
}

// sumTile is the portable micro-kernel. Its 12 sums stay in registers.
func sumTile[T float](sums *[3][4]T, x, y rowMajor[T], depth int) {
	var a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3 T
	as, bs, cs := x.row(0, depth), x.row(1, depth), x.row(2, depth)
	at := 0
	for p, a := range as {
		ys := (*[4]T)(y.data[at : at+4 : at+4])
		at += y.stride
		a0, a1, a2, a3 = a0+a*ys[0], a1+a*ys[1], a2+a*ys[2], a3+a*ys[3]
		b := bs[p]
		b0, b1, b2, b3 = b0+b*ys[0], b1+b*ys[1], b2+b*ys[2], b3+b*ys[3]
		c := cs[p]
		c0, c1, c2, c3 = c0+c*ys[0], c1+c*ys[1], c2+c*ys[2], c3+c*ys[3]
	}
	*sums = [3][4]T{{a0, a1, a2, a3}, {b0, b1, b2, b3}, {c0, c1, c2, c3}}
}

func sumRow[T float](x []T, y rowMajor[T]) [4]T {
	var s0, s1, s2, s3 T
	for p, a := range x {
		ys := y.row(p, 4)
		s0, s1, s2, s3 = s0+a*ys[0], s1+a*ys[1], s2+a*ys[2], s3+a*ys[3]
	}
	return [4]T{s0, s1, s2, s3}
}

func sumEdge[T float](sums [][4]T, x, y rowMajor[T], cols, depth int) {
	for r := range sums {
		for j := range cols {
			var sum T
			for p, a := range x.row(r, depth) {
				sum += a * y.data[p*y.stride+j]
			}
			sums[r][j] = sum
		}
	}
}

func (b *block[T]) store(sums []T, i, j int) {
	out := b.out.from(i, j).row(0, len(sums))
	for at, sum := range sums {
		if b.flags&accumulate != 0 {
			sum += out[at]
		}
		if b.flags&scale != 0 {
			sum *= b.alpha
		}
		if b.flags&addRows != 0 {
			sum += b.beta * b.c.data[i*b.c.stride+j+at]
		}
		if b.flags&addScalars != 0 {
			sum += b.beta * b.c.data[i*b.c.stride]
		}
		out[at] = sum
	}
}

// dot adds to each out[j] the product of x and row j of y.
func dot[T float](out, x []T, y rowMajor[T]) {
	for j := range out {
		var s0, s1, s2, s3 T
		a, b := x, y.row(j, len(x))
		for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
			s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
		}
		for p := range a {
			s0 += a[p] * b[p]
		}
		out[j] += (s0 + s1) + (s2 + s3)
	}
}

// axpy adds to out each row p of y, times x[p].
func axpy[T float](out, x []T, y rowMajor[T]) {
	p := 0
	for ; p+4 <= len(x); p += 4 {
		a, b, c, d := y.row(p, len(out)), y.row(p+1, len(out)), y.row(p+2, len(out)), y.row(p+3, len(out))
		xs := [4]T(x[p:])
		for j := range out {
			out[j] += xs[0]*a[j] + xs[1]*b[j] + xs[2]*c[j] + xs[3]*d[j]
		}
	}
	for ; p < len(x); p++ {
		for j, v := range y.row(p, len(out)) {
			out[j] += x[p] * v
		}
	}
}

// pack copies whole panels of src to contiguous ones that start panel apart.
func pack[T float](dst []T, panel int, src rowMajor[T], rows, panels int) {
	width := lineBytes / sizeOf[T]()
	for p := range rows {
		for i := range panels {
			copy(dst[i*panel+p*width:], src.from(p, i*width).row(0, width))
		}
	}
}

// transpose writes the transpose of src, which is rows×cols.
func transpose[T float](dst, src rowMajor[T], rows, cols int) {
	for i := range rows {
		for j, v := range src.row(i, cols) {
			dst.data[j*dst.stride+i] = v
		}
	}
}

// markHits sets a bit of hits for each element of values, padding included, unless
// its score is at most its threshold. Each row or else each column has a threshold. A row's
// stride is a multiple of group.
func markHits[T float](hits []byte, values rowMajor[T], rows int, thresholds []T, perRow bool, order topk.Order) {
	clear(hits[:rows*values.stride/group])
	for i := range rows {
		for j, v := range values.row(i, values.stride) {
			at := j
			if perRow {
				at = i
			}
			if !(order.Score(float64(v)) <= float64(thresholds[at])) {
				hits[(i*values.stride+j)/group] |= 1 << (j % group)
			}
		}
	}
}

// argmax keeps each column's greatest score, padding included, and the number of
// the first row that had it, counting from first. A score is a value, negated if
// asked. The elements of bestRows have the byte stride of those of scores.
func argmax[T float](scores []T, bestRows []int32, values rowMajor[T], rows, first int, negate bool) (sawNaN bool) {
	sign, apart := T(1), sizeOf[T]()/4
	if negate {
		sign = -1
	}
	for i := range rows {
		for j, v := range values.row(i, values.stride) {
			switch score := sign * v; {
			case score <= scores[j]:
			case score > scores[j]:
				scores[j], bestRows[j*apart] = score, int32(first+i)
			default:
				sawNaN = true
			}
		}
	}
	return sawNaN
}

type half interface {
	~uint16
	Float32() float32
}

func widen[H half](dst []float32, src []uint16) {
	for i, bits := range src {
		dst[i] = H(bits).Float32()
	}
}

func narrow[H half](round func(float64) H) func([]uint16, []float32) {
	return func(dst []uint16, src []float32) {
		for i, v := range src {
			dst[i] = uint16(round(float64(v)))
		}
	}
}
