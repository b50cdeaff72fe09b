package screen

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/linalgd/linalgd/backend/cpu/internal/isa"
	"github.com/linalgd/linalgd/backend/cpu/internal/parallel"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// The float32 columns that every copy has. The outlying columns follow, then their
// norm if there are any, and then the component along the mean if the copy has it.
const (
	scaleColumn = iota
	lostColumn  // ‖e‖
	keptColumn  // ‖x̂‖
	firstOutlier

	maxOutliers = 16
	maxColumns  = firstOutlier + maxOutliers + 2
)

const (
	// sampleRows estimate the mean and the variances well enough. Any estimate gives
	// exact results.
	sampleRows = 4096
	// outlierVariance is how many times the other columns' variance makes a column an outlier.
	outlierVariance = 16
)

// Copy is the 8-bit copy of one matrix. It is safe for concurrent use once filled.
type Copy struct {
	kernel         *kernel
	matrix         op.View // B of the searches: each of its columns is one of the copy's rows
	rows, width    int
	steps, columns int
	mean           []float64
	meanNorm       float64
	outliers       []int
	// direction is the mean's unit vector, without the outliers, or nil if the mean is
	// small. Taking it out of a query that resembles the rows leaves less to round.
	direction []float64
	panels    []byte
}

// Kernel is the code that screens rows, which decides the format of a copy.
type Kernel struct{ kernel *kernel }

// Kernels returns those that can run here with a given set, the fastest last.
func Kernels(set isa.Set) (all []Kernel) {
	for _, k := range kernels(set) {
		all = append(all, Kernel{k})
	}
	return all
}

func (k Kernel) String() string { return k.kernel.name }

// NewCopy chooses the format of a copy of B, a matrix that [Suits] accepts, from a
// sample of it. The copy then needs [Copy.Fill].
func (k Kernel) NewCopy(b op.Operand) *Copy { return newCopy(k.kernel, b) }

func newCopy(k *kernel, b op.Operand) *Copy {
	c := &Copy{kernel: k, matrix: b.View, width: b.Shape[0], rows: b.Shape[1], steps: stepsFor(b.Shape[0])}
	variances := c.sample(b)
	c.chooseOutliers(variances)
	c.meanNorm, c.columns = norm(c.mean), firstOutlier+len(c.outliers)+min(1, len(c.outliers))

	direction, spread := slices.Clone(c.mean), 0.0
	for _, j := range c.outliers {
		direction[j], variances[j] = 0, 0
	}
	for _, v := range variances {
		spread += v
	}
	if length := norm(direction); length > max(minScale, math.Sqrt(spread)/2) {
		for j := range direction {
			direction[j] /= length
		}
		c.direction = direction
		c.columns++
	}
	return c
}

func stepsFor(width int) int { return ceilDiv(width, stepCodes*unroll) * unroll }

// sample sets the mean, and returns each column's variance.
func (c *Copy) sample(b op.Operand) []float64 {
	c.mean = make([]float64, c.width)
	row, variances, stride := make([]float64, c.width), make([]float64, c.width), b.Strides()[1]
	taken, count := min(c.rows, sampleRows), 0.0
	for i := range taken {
		if load(row, b, b.Offset+i*c.rows/taken*stride, 1); !(norm(row) <= maxNorm) {
			continue
		}
		count++
		for j, v := range row { // Welford's update
			step := v - c.mean[j]
			c.mean[j] += step / count
			variances[j] += (step*(v-c.mean[j]) - variances[j]) / count
		}
	}
	return variances
}

// chooseOutliers picks the columns that would make a row's scale too coarse for the rest.
func (c *Copy) chooseOutliers(variances []float64) {
	order := make([]int, c.width)
	for j := range order {
		order[j] = j
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(variances[b], variances[a]) })
	most, typical := min(maxOutliers, c.width/8), 0.0
	for _, j := range order[most:] {
		typical += variances[j] / float64(c.width-most)
	}
	for _, j := range order[:most] {
		if variances[j] > outlierVariance*typical {
			c.outliers = append(c.outliers, j)
		}
	}
}

// rowBytes is what the copy holds for each row.
func (c *Copy) rowBytes() int { return (c.steps + c.columns) * stepCodes }

// Bytes returns the memory that [Copy.Fill] needs.
func (c *Copy) Bytes() int {
	return ceilDiv(c.rows, c.kernel.panelRows) * c.kernel.panelRows * c.rowBytes()
}

// Fill makes the copy in memory, which it keeps. It uses one thread, and yields often.
func (c *Copy) Fill(ctx context.Context, b op.Operand, memory []byte) error {
	c.panels = memory[:c.Bytes()]
	lanes, stride := c.kernel.panelRows, b.Strides()[1]
	z, columns := c.newQuantizer(), make([]float32, c.columns)
	return parallel.For(ctx, 1, ceilDiv(c.rows, lanes), func(_, i int) {
		panel := raw.As[uint32](c.panels[i*lanes*c.rowBytes():][:lanes*c.rowBytes()])
		for lane := range lanes {
			// The last row also pads the last panel.
			load(z.values[:c.width], b, b.Offset+min(i*lanes+lane, c.rows-1)*stride, 1)
			c.encodeRow(&z, columns)
			for step, codes := range raw.As[uint32](raw.Bytes(z.codes)) {
				panel[step*lanes+lane] = codes ^ uint32(c.kernel.bias)*0x01010101
			}
			for j, v := range columns {
				panel[(c.steps+j)*lanes+lane] = math.Float32bits(v)
			}
		}
	})
}

// encodeRow turns the row that z holds into its codes and columns.
func (c *Copy) encodeRow(z *quantizer, columns []float32) {
	row := z.values[:c.width]
	if !(norm(row) <= maxNorm) {
		clear(z.codes)
		clear(columns)
		columns[lostColumn] = float32(math.NaN())
		return
	}
	for j, mean := range c.mean {
		row[j] -= mean
	}
	outlying := 0.0
	for i, j := range c.outliers {
		outlying += row[j] * row[j]
		columns[firstOutlier+i], row[j] = float32(row[j]), 0
	}
	if len(c.outliers) > 0 {
		columns[firstOutlier+len(c.outliers)] = roundUp(math.Sqrt(outlying))
	}
	if c.direction != nil {
		columns[c.columns-1] = float32(dot(c.direction, row))
	}
	scale, kept, lost := z.quantize(false)
	// The floor covers whatever underflowed, here or in a column.
	const floor = 0x1p-100
	columns[scaleColumn], columns[keptColumn], columns[lostColumn] = scale, roundUp(kept), roundUp(lost+floor)
}
