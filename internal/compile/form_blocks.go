package compile

import (
	"slices"
)

// blockedBytes is the size from which intermediates are worth not holding whole:
// they no longer stay in a last-level cache.
const blockedBytes = 16 << 20

// formBlocks finds steps that treat rows independently and pass large intermediates
// to one last step, and replaces them with [Blocks].
func formBlocks(p *Program) {
	if !slices.ContainsFunc(p.Slots[p.Inputs:], func(s Slot) bool { return s.Bytes() > p.blocksFrom/4 }) {
		return
	}
	for last := len(p.Steps) - 1; last > 0; last-- {
		members := p.blockMembers(last)
		if members == nil {
			continue
		}
		body, args := p.extract(members)
		p.Steps[last].Op, p.Steps[last].Args = newBlocks(body, p.blocksFrom/16), args
		for _, i := range slices.Backward(members[:len(members)-1]) {
			p.Steps = slices.Delete(p.Steps, i, i+1)
			last--
		}
	}
}

// blockMembers returns the steps that run in blocks with a last one, or nil. If
// even one position along its first axis has large intermediates, as one head of
// attention has, they are the steps that can be split along the next axis too.
func (p *Program) blockMembers(last int) (members []int) {
	numbers := make([]int, len(p.Steps)) // in p, of the steps of part
	for i := range numbers {
		numbers[i] = i
	}
	for part := p; ; last = len(part.Steps) - 1 {
		_, found := part.splitFrom(last)
		if len(found) < 2 {
			return members
		}
		body, _ := part.extract(found)
		if body.Arena < p.blocksFrom {
			return members
		}
		members = nil
		for _, i := range found {
			members = append(members, numbers[i])
		}
		split, _ := body.splitFrom(len(body.Steps) - 1)
		part, numbers = split.resize(1), members
	}
}

// splitFrom splits a step along the first axis of its result, and with it the steps
// whose results only split steps read. It returns those steps, in order.
func (p *Program) splitFrom(last int) (*rowSplit, []int) {
	shape := p.Steps[last].results()[0].Shape
	axis := slices.IndexFunc(shape, func(n int) bool { return n > 1 })
	if axis < 0 {
		return nil, nil
	}
	r := newRowSplit(p, shape[axis])
	if !r.splitStep(last, shape[axis+1:].Count()) {
		return nil, nil
	}
	members := []int{last}
	for i := last - 1; i >= 0 && p.Steps[i].once == p.Steps[last].once; i-- {
		if stride := r.strideForReaders(p.Steps[i].Results); stride > 0 && r.splitStep(i, stride) {
			members = append(members, i)
		}
	}
	slices.Reverse(members)
	return r, members
}

// strideForReaders returns the stride by which every reader splits some slots, or 0.
func (r *rowSplit) strideForReaders(slots []int) (stride int) {
	if slices.ContainsFunc(slots, r.isKept) {
		return 0
	}
	for i, step := range r.Steps {
		for j, arg := range step.Args {
			if !slices.Contains(slots, arg.Slot) {
				continue
			}
			own := r.strideOf(i, j)
			if own == 0 || stride != 0 && own != stride {
				return 0
			}
			stride = own
		}
	}
	return stride
}

// extract returns a program of some steps, whose outputs are the last one's results.
// It has an input for each argument that comes from outside, which it also returns.
func (p *Program) extract(members []int) (body *Program, args []Arg) {
	inside := func(a Arg) bool { return slices.Contains(members, p.producer(a.Slot)) }
	body = new(Program)
	for _, i := range members {
		step := p.Steps[i]
		step.Args = slices.Clone(step.Args)
		for j, arg := range step.Args {
			if !inside(arg) {
				step.Args[j].Slot, args = body.newSlot(p.Slots[arg.Slot].Spec), append(args, arg)
			}
		}
		body.Steps = append(body.Steps, step)
	}
	body.Inputs = len(args)
	renamed := map[int]int{}
	for n, i := range members {
		step := &body.Steps[n]
		for j, arg := range p.Steps[i].Args {
			if inside(arg) {
				step.Args[j].Slot = renamed[arg.Slot]
			}
		}
		step.Results = slices.Clone(step.Results)
		for j, slot := range step.Results {
			step.Results[j] = body.newSlot(p.Slots[slot].Spec)
			renamed[slot] = step.Results[j]
		}
		body.Outputs = step.Results
	}
	layOut(body)
	return body, args
}
