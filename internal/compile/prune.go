package compile

import "slices"

// prune drops the steps whose results are empty or unread. An empty view reads
// nothing, so it gets an empty slot of its own.
func prune(p *Program) {
	needed := func(slot int) bool { return p.Slots[slot].Bytes() > 0 && p.readers(slot) > 0 }
	for i, step := range slices.Backward(p.Steps) {
		if !slices.ContainsFunc(step.Results, needed) {
			p.Steps = slices.Delete(p.Steps, i, i+1)
			continue
		}
		for j, arg := range step.Args {
			if arg.Bytes() == 0 && p.Slots[arg.Slot].Bytes() > 0 {
				step.Args[j].Slot = p.newSlot(arg.Spec)
			}
		}
	}
}
