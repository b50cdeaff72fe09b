package backendtest

import (
	"sync"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// body is what the steps of one round give.
type body struct {
	next    []node // for each carried value
	results []node
	until   *node
}

// loop is the problem of steps that repeat. The reference builds them anew for each round,
// as a chain that runs once, so steps must use the same data every time.
func (s *suite) loop(rounds int, starts []*operand, steps func(p *problem, carried []node) body) *problem {
	build := func(values []*operand) (*problem, body) {
		p := s.problem()
		var carried []node
		for _, o := range values {
			carried = append(carried, p.shared(o))
		}
		return p, steps(p, carried)
	}
	last := sync.OnceValues(func() (body, int) {
		values := starts
		for round := 1; ; round++ {
			_, b := build(values)
			if round == rounds || b.until != nil && b.until.known().Data[0] != 0 {
				return b, round
			}
			values = nil
			for _, n := range b.next {
				values = append(values, s.operand(n.known()))
			}
		}
	})

	p, b := build(starts)
	p.chain.Loop = &op.Repeat{Rounds: rounds}
	for i, n := range b.next {
		p.chain.Loop.Carries = append(p.chain.Loop.Carries, op.Carry{Input: i, Next: n.ref})
	}
	if b.until != nil {
		p.chain.Loop.Until = &b.until.ref
	}
	for i, n := range b.results {
		p.ask(node{ref: n.ref, want: func() expected {
			final, _ := last()
			return final.results[i].want()
		}})
	}
	p.rounds = func() int {
		_, count := last()
		return count
	}
	return p
}

var loopFamilies = []family{
	{"Rounds", []tensor.DType{tensor.Int8, tensor.Float16, tensor.Float32, tensor.Complex128}, loopRounds},
	{"Jobs", wideFloats, func(s *suite) { s.solveTogether(s.loops()...) }},
	{"Paused", float32Only, loopPaused},
	{"Cancelled", float32Only, loopCancelled},
	{"BadIndex", float32Only, loopBadIndex},
}

// fibonacci goes wrong if one carried value changes before the other has been read.
func (s *suite) fibonacci(rounds int) *problem {
	starts := []*operand{s.operand(s.anyLayout(s.ordinary(3, 7))), s.operand(s.ordinary(3, 7))}
	return s.loop(rounds, starts, func(p *problem, x []node) body {
		sum, second := p.step(op.Add.Map(), x[0], x[1]), p.step(op.Reshape{Shape: []int{3, 7}}, x[1])
		return body{next: []node{second, sum}, results: []node{second}}
	})
}

// counting adds 1 to a resident number until it reaches the limit. The result is not carried.
func (s *suite) counting(rounds int, limit float64) *problem {
	return s.loop(rounds, []*operand{s.resident(s.vector(0))}, func(p *problem, x []node) body {
		next := p.step(op.Add.Map(), x[0], p.input(s.vector(1)))
		until := p.step(op.IsEqual.Map(), next, p.input(s.vector(limit)))
		return body{[]node{next}, []node{p.step(op.Multiply.Map(), x[0], next)}, &until}
	})
}

func loopRounds(s *suite) {
	for _, rounds := range []int{1, 2, 7} {
		s.solve(s.fibonacci(rounds))
		for _, limit := range []float64{1, 2, 5} {
			// The second call would notice if a device had changed its copy of the start.
			p := s.counting(rounds, limit)
			s.solve(p)
			s.solve(p)
		}
	}
	x, y := s.ordinary(5, 5), s.ordinary(5, 5)
	// Two values swap, and one is transposed.
	s.solve(s.loop(3, []*operand{s.operand(x), s.operand(y)}, func(p *problem, x []node) body {
		next := []node{p.step(lastAxesSwapped(2), x[1]), p.step(op.Slice{Start: 4, Stop: -6, Step: -1}, x[0])}
		return body{next: next, results: next}
	}))
	// Nothing is carried, and the flag and the result depend on no round.
	for _, stop := range []float64{0, 1} {
		s.solve(s.loop(3, nil, func(p *problem, _ []node) body {
			until := p.step(op.LogicalNot.Map(), p.input(s.as(tensor.Bool).vector(1-stop)))
			return body{nil, []node{p.step(op.Negative.Map(), p.input(x))}, &until}
		}))
	}
	// The next value depends on no round, two inputs share it, and the flag is a result.
	s.solve(s.loop(4, []*operand{s.operand(x), s.operand(y)}, func(p *problem, carried []node) body {
		fixed := p.step(op.Negative.Map(), p.input(x))
		until := p.step(along(op.MinValue), p.step(op.IsEqual.Map(), carried[0], carried[1]))
		return body{[]node{fixed, fixed}, []node{until, p.step(op.Subtract.Map(), carried[0], carried[1])}, &until}
	}))
}

// loops returns small forms of real jobs, whose products are exact.
func (s *suite) loops() []*problem {
	links, bias := s.resident(s.sparse(30, 30, 3)), s.tying(30)
	ranks := s.loop(5, []*operand{s.resident(s.tying(30))}, func(p *problem, x []node) body {
		hoisted := p.step(op.Add.Map(), p.shared(links), p.shared(links))
		next := p.step(op.AddMM{Alpha: 0.25, Beta: 1}, hoisted.transposed(), x[0], p.step(op.Abs.Map(), p.input(bias)))
		return body{next: []node{next}, results: []node{next}}
	})
	weights := s.tying(9, 9)
	layers := s.loop(3, []*operand{s.operand(s.tying(40, 9))}, func(p *problem, x []node) body {
		w := p.step(op.Negative.Map(), p.input(weights))
		hidden := p.step(op.Maximum.Map(), p.step(plainProduct, x[0], w), p.input(s.filled(0)))
		next := p.step(op.Minimum.Map(), p.step(plainProduct, hidden, w.transposed()), p.input(s.filled(2)))
		return body{next: []node{next}, results: []node{next}}
	})
	return []*problem{ranks, layers.inBlocks(), s.kMeans(s.resident(s.small(20, 90, 3)), s.small(20, 4, 3), 4), s.fibonacci(6), s.counting(9, 4)}
}

// kMeans stops when no centre moves. It rounds the centres to whole numbers.
func (s *suite) kMeans(points *operand, centres op.Value, rounds int) *problem {
	k := centres.Shape[0]
	return s.loop(rounds, []*operand{s.operand(centres)}, func(p *problem, c []node) body {
		x := p.shared(points)
		norms := p.step(along(op.Sum, 1), p.step(op.Multiply.Map(), c[0], c[0]))
		labels := p.step(op.IndexReduce{Kind: op.Min, Axes: []int{1}}, p.step(op.AddMM{Alpha: -2, Beta: 1}, x, c[0].transposed(), norms))
		sums, counts := p.step(op.IndexAdd{}, c[0], labels, x), p.step(op.IndexAdd{}, p.input(s.filled(1, k, 1)), labels, p.input(s.filled(1)))
		whole := p.step(op.Map{Func: op.Cast, To: tensor.Int32}, p.step(op.Divide.Map(), sums, counts))
		next := p.step(op.Map{Func: op.Cast, To: s.dtype}, whole)
		until := p.step(along(op.MinValue), p.step(op.IsEqual.Map(), next, c[0]))
		return body{[]node{next}, []node{next, labels}, &until}
	})
}

// loopPaused resumes each loop with nothing but its state, as another device would get it.
func loopPaused(s *suite) {
	for _, every := range []int{1, 3} {
		for _, t := range s.startAll(s.loops()...) {
			asked := 0
			t.call.Preempt = func() bool {
				asked++
				return asked%every == 0
			}
			batches := 1
			for s.finish(s.send(t), t); t.call.Paused && t.call.Err == nil && t.call.Rounds > t.resumed; batches++ {
				t.keepOnlyState()
				s.finish(s.send(t), t)
			}
			if want := (t.problem.rounds() + every - 1) / every; batches != want {
				s.failf("asked to pause every %d rounds, it took %d batches, want %d%v", every, batches, want, t.problem)
			}
		}
	}
}

// keepOnlyState gives a paused call other memory for its scratch and outputs.
func (t *trial) keepOnlyState() {
	t.scratch = newGuarded(len(t.call.Scratch))
	copy(t.scratch.data, t.call.Scratch[:min(t.call.Program.Loop.State, len(t.call.Scratch))])
	t.call.Scratch = t.scratch.data
	for i := range t.outputs {
		t.outputs[i] = newGuarded(len(t.call.Outputs[i]))
		t.call.Outputs[i] = t.outputs[i].data
	}
}

func loopCancelled(s *suite) {
	const rounds = 20_000
	if batch := s.startAll(s.counting(rounds, -1), s.fibonacci(3)); len(batch) == 2 {
		cancelAfter(batch[0], 20)
		if report := s.send(batch...); batch[0].call.Err == nil || batch[0].call.Rounds == rounds {
			s.failf("a loop that was cancelled ran %d rounds, and its error is %v", batch[0].call.Rounds, batch[0].call.Err)
		} else {
			s.finish(report, batch...)
		}
	}
}

// loopBadIndex follows links until one leads out of the table. Later rounds must not hide that.
func loopBadIndex(s *suite) {
	indices := s.as(tensor.Int32)
	table := indices.vector(1, 2, 7, 0)
	p := s.loop(9, []*operand{s.operand(indices.vector(0, 3))}, func(p *problem, at []node) body {
		next := p.step(op.Take{}, p.input(table), at[0])
		return body{next: []node{next}, results: []node{next}}
	})
	p.failing = &node{ref: p.results[0].ref, want: func() expected {
		return referenceTake(op.Take{}, []op.Value{table, indices.vector(7, 2)})
	}}
	s.solveTogether(p, s.fibonacci(3))
}
