package compile

import (
	"slices"

	"github.com/linalgd/linalgd/internal/op"
)

// foldViews removes each reshape, permutation and slice, and has its readers read
// its operand's slot through a view. A copy remains where the result must be
// stored, and before a reshape that no strides can express.
func foldViews(p *Program) {
	for i := 0; i < len(p.Steps); i++ {
		step := p.Steps[i]
		viewer, ok := step.Op.(op.Viewer)
		if !ok {
			continue
		}
		x, slot := step.Args[0], step.Results[0]
		view, ok := viewer.View(x.View)
		if !ok {
			x = p.insertCopy(i, x)
			view, _ = viewer.View(x.View)
			i++
		}
		if x.View = view; p.isKept(slot) {
			p.Steps[i] = copyStep(x, slot, step.Source)
			continue
		}
		p.Steps = slices.Delete(p.Steps, i, i+1)
		i--
		for _, reader := range p.Steps {
			for j, arg := range reader.Args {
				if arg.Slot != slot {
					continue
				}
				// So far an argument is a whole slot, or its transpose.
				if reader.Args[j] = x; arg.Layout == op.ColumnMajor {
					reader.Args[j].View = x.T()
				}
			}
		}
	}
}
