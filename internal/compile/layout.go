package compile

import "slices"

// Alignment is that of intermediates: what CUDA gives its own allocations.
const Alignment = 256

// Align rounds n up to a multiple of [Alignment].
func Align(n int) int { return (n + Alignment - 1) &^ (Alignment - 1) }

// layOut gives each intermediate the lowest free place in the arena, and frees it
// after its last reader. What lasts from round to round of a loop comes first.
func layOut(p *Program) {
	lastReader := make([]int, len(p.Slots))
	for i, step := range p.Steps {
		for _, arg := range step.Args {
			lastReader[arg.Slot] = i
		}
	}
	var live []int // slots, by offset
	place := func(slot int) {
		if slices.Contains(p.Outputs, slot) || slices.Contains(live, slot) {
			return
		}
		size, offset, at := Align(p.Slots[slot].Bytes()), 0, 0
		for ; at < len(live) && offset+size > p.Slots[live[at]].Offset; at++ {
			offset = p.Slots[live[at]].Offset + Align(p.Slots[live[at]].Bytes())
		}
		p.Slots[slot].Offset = offset
		p.Arena = max(p.Arena, offset+size)
		live = slices.Insert(live, at, slot)
	}
	if p.Arena = 0; p.Loop != nil {
		if p.Loop.Until >= 0 {
			lastReader[p.Loop.Until] = len(p.Steps)
		}
		for _, step := range p.Steps[:p.Loop.Start] {
			for _, slot := range step.Results {
				if lastReader[slot] >= p.Loop.Start || p.isCarried(slot) {
					lastReader[slot] = len(p.Steps)
					place(slot)
				}
			}
		}
		p.Loop.State = p.Arena
	}
	for i, step := range p.Steps {
		for _, slot := range step.Results {
			place(slot)
		}
		live = slices.DeleteFunc(live, func(slot int) bool { return lastReader[slot] <= i })
	}
}

func (p *Program) isCarried(slot int) bool {
	return slices.ContainsFunc(p.Loop.carries, func(c carry) bool { return c.current == slot })
}
