package compile

import "slices"

// hoist moves the steps that no carried value reaches in front of the loop. A step
// that writes an output stays, since only the arena outlives a pause.
func hoist(p *Program) {
	if p.Loop == nil {
		return
	}
	varies := make([]bool, len(p.Slots))
	for _, c := range p.Loop.carries {
		varies[c.current] = true
	}
	var before, inside []Step
	for _, step := range p.Steps {
		step.once = !slices.ContainsFunc(step.Args, func(a Arg) bool { return varies[a.Slot] }) &&
			!slices.ContainsFunc(step.Results, func(slot int) bool { return slices.Contains(p.Outputs, slot) })
		if step.once {
			before = append(before, step)
			continue
		}
		inside = append(inside, step)
		for _, slot := range step.Results {
			varies[slot] = true
		}
	}
	p.Steps = slices.Concat(before, inside)
}
