package backendtest

import (
	"context"
	"errors"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
)

// fusedScreened searches a matrix that is large enough for a [device.Screener] to want
// its screen. The scores are whole numbers, so ties are common and the results exact.
func fusedScreened(s *suite) {
	screener, ok := s.device.(device.Screener)
	if !ok {
		return
	}
	const rows, width = 15_013, 70
	base, screened := s.resident(s.small(5, rows, width)), 0
	var screen device.Screen
	for _, queries := range []int{1, 2, 15} {
		p := s.problem()
		operands := []node{p.input(s.anyLayout(s.tying(queries, width))), p.shared(base).transposed()}
		if queries > 1 {
			operands = append(operands, p.input(s.tying(rows)))
		}
		reduce, operands := s.extreme(pick(s, op.Max, op.Min), pick(s, 1, 5), 1), []node{p.step(s.exactScales(), operands...)}
		if reduce.Among = queries == 2; reduce.Among {
			operands = append(operands, p.input(s.mask(2, queries, rows)))
		}
		t := s.start(p.end(reduce, operands...))
		if t == nil {
			return
		}
		for _, matrix := range screener.Searched(t.call.Program) {
			if screen == nil {
				var err error
				if screen, err = screener.NewScreen(context.Background(), t.call.Operand(matrix), screenHost(&screened)); err != nil {
					s.failf("making a screen: %w%v", err, p)
					return
				}
			}
			t.call.Inputs[matrix.Slot].Screen = screen
		}
		if screen == nil {
			s.started, s.declined = 0, errors.New("the device wants no screen")
			return
		}
		s.finish(s.send(t), t)
	}
	if screened < rows {
		s.failf("the device made a screen of %d rows, and its searches screened %d", rows, screened)
	}
}

// screenHost gives out dirty memory, and adds up the rows screened.
func screenHost(total *int) device.ScreenHost {
	const alignment = 64
	return device.ScreenHost{
		Count: func(screened, _ int) { *total += screened },
		Allocate: func(bytes int) ([]byte, error) {
			memory := newGuarded(bytes + alignment).data
			for !raw.Aligned(memory, alignment) {
				memory = memory[1:]
			}
			return memory[:bytes:bytes], nil
		},
	}
}
