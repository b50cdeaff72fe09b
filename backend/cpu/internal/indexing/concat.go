package indexing

import (
	"context"

	"github.com/linalgd/linalgd/internal/op"
)

// Concat sets dst to the result of o.
func Concat(ctx context.Context, threads int, o op.Concat, dst op.Value, args []op.Operand) error {
	if len(dst.Data) == 0 {
		return nil
	}
	// The result is rows, each of which has one run of bytes from each operand.
	axis, _ := op.AxisOf(dst.Shape, o.Axis)
	rows := dst.Shape[:axis].Count()
	pitch := len(dst.Data) / rows
	return inTasks(ctx, threads, len(dst.Data), 1, func(from, to int) {
		column := 0
		for _, arg := range args {
			data := arg.Packed().Data
			run := len(data) / rows
			for row := from / pitch; row*pitch < to && run > 0; row++ {
				start := row*pitch + column
				if low, high := max(start, from), min(start+run, to); low < high {
					copy(dst.Data[low:high], data[row*run+low-start:])
				}
			}
			column += run
		}
	})
}
