package compile

import "slices"

// addCarries adds the copies that start each carried value and pass it to the next
// round. No step reads a value after the first of those, so all change together.
func addCarries(p *Program) {
	if p.Loop == nil {
		return
	}
	for _, c := range p.Loop.carries {
		if p.readers(c.current) == 0 {
			continue
		}
		if from := p.producer(c.next); from >= 0 { // an empty value has no step, and needs no copy
			source := p.Steps[from].Source
			first := copyStep(p.whole(c.input), c.current, source)
			first.once = true
			p.Steps = append(slices.Insert(p.Steps, 0, first), copyStep(p.whole(c.next), c.current, source))
		}
	}
	for p.Loop.Start < len(p.Steps) && p.Steps[p.Loop.Start].once {
		p.Loop.Start++
	}
}
