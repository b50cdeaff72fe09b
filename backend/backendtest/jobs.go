package backendtest

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// jobRounds is how many rounds the benchmark's loops run.
const jobRounds = 10

func elementwiseJob(s *suite) *problem {
	p := s.problem()
	in := p.residents(tensor.Shape{4096, 4096}, tensor.Shape{4096}, tensor.Shape{4096}, nil)
	x := p.step(op.Multiply.Map(), p.step(op.Subtract.Map(), in[0], in[1]), in[2])
	x = p.step(op.Tanh.Map(), p.step(op.Maximum.Map(), x, in[3]))
	return p.end(along(op.Sum, 1), p.step(op.Multiply.Map(), x, x))
}

func classifierJob(s *suite) *problem {
	p, width := s.problem(), 784
	x := p.input(s.ordinary(256, width))
	for layer, next := range []int{1024, 1024, 10} {
		if layer > 0 {
			x = p.step(op.Maximum.Map(), x, p.input(s.filled(0)))
		}
		in := p.residents(tensor.Shape{width, next}, tensor.Shape{next})
		x, width = p.step(plainProduct, x, in[0], in[1]), next
	}
	return p.end(softmaxAlong(1), x)
}

func attentionJob(s *suite) *problem {
	p, heads := s.problem(), tensor.Shape{8, 4096, 64}
	in := p.residents(heads, heads, heads)
	scores := p.step(op.AddMM{Alpha: 0.125}, in[0], p.step(lastAxesSwapped(3), in[1]))
	return p.end(plainProduct, p.step(softmaxAlong(-1), scores), in[2])
}

// kMeansJob may stop early, so it starts far from where it would settle.
func kMeansJob(s *suite) *problem {
	return s.kMeans(s.resident(s.small(1000, 200_000, 64)), s.small(1000, 256, 64), jobRounds)
}

func pageRankJob(s *suite) *problem {
	const pages, links = 1 << 20, 8
	weights := func(shape ...int) op.Value { return s.filled(1.0/links, shape...) }
	matrix := s.resident(s.scattered(pages, pages, func(int) int { return links }, weights))
	return s.loop(jobRounds, []*operand{s.resident(s.filled(1, pages))}, func(p *problem, ranks []node) body {
		next := p.step(op.AddMM{Alpha: 0.85, Beta: 1}, p.shared(matrix), ranks[0], p.input(s.filled(0.15)))
		return body{next: []node{next}, results: []node{next}}
	})
}

// logisticJob fits a logistic regression by gradient descent.
func logisticJob(s *suite) *problem {
	const samples, features = 100_000, 256
	x, y := s.resident(s.ordinary(samples, features)), s.resident(s.uniform(0, 1, samples))
	return s.loop(jobRounds, []*operand{s.operand(s.filled(0, features))}, func(p *problem, w []node) body {
		points := p.shared(x)
		misses := p.step(op.Subtract.Map(), p.step(op.Sigmoid.Map(), p.step(plainProduct, points, w[0])), p.shared(y))
		next := p.step(op.AddMM{Alpha: -1.0 / samples, Beta: 1}, misses, points, w[0])
		return body{next: []node{next}, results: []node{next}}
	})
}
