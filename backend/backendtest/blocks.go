package backendtest

import (
	"github.com/linalgd/linalgd/internal/op"
)

// blockFamilies are chains that run on a block of rows at a time. The compiler is told
// to form blocks from any size, so only the Large cases need fill many of a device's.
var blockFamilies = []family{
	{"Attention", floatTypes, func(s *suite) { s.solve(s.attention(3, 21, 19)) }},
	{"Layers", floatTypes, func(s *suite) { s.solve(s.layers(53, 9, 37)) }},
	{"Views", halfAndSingle, inViews(blockViews)},
	{"Random", halfAndSingle, blockRandom},
	{"BadIndex", float32Only, func(s *suite) { s.solve(s.lookups(200, 9)) }},
	{large, float32Only, blockLarge},
}

func (p *problem) inBlocks() *problem {
	p.blocksFrom = 1
	return p.compilingTo("blocks")
}

// attention has exact scores, so that only its last product may vary.
func (s *suite) attention(heads, queries, keys int) *problem {
	const width = 4
	p := s.problem()
	q, k, v := p.input(s.tying(heads, queries, width)), p.input(s.tying(heads, keys, width)), p.input(s.ordinary(heads, keys, width))
	scores := p.step(op.AddMM{Alpha: 0.5}, q, p.step(lastAxesSwapped(3), k))
	mask := p.input(s.sprinkle(s.filled(0, queries, keys), 5, s.vector(-inf)))
	return p.end(plainProduct, p.step(softmaxAlong(-1), p.step(op.Add.Map(), scores, mask)), v).inBlocks()
}

// layers is a classifier with two results of different types, whose blocks start at odd bytes.
func (s *suite) layers(rows, inputs, hidden int) *problem {
	p := s.problem()
	x := p.step(plainProduct, p.input(s.anyLayout(s.tying(rows, inputs))), p.input(s.tying(inputs, hidden)), p.input(s.tying(hidden)))
	x = p.step(plainProduct, p.step(op.Maximum.Map(), x, p.input(s.filled(0))), p.input(s.tying(hidden, 5)))
	return p.end(op.IndexReduce{Kind: op.Max, Axes: []int{1}, Top: 3, Int32: true, Values: true}, x).inBlocks()
}

// lookups sums rows of a table, and has bad indices in several blocks.
func (s *suite) lookups(rows, width int) *problem {
	p, indices := s.problem(), s.indices(7, rows)
	for i := rows / 2; i < rows; i += rows / 10 {
		setWhole(indices, i, uint64(i))
	}
	taken := p.step(op.Take{}, p.input(s.ordinary(7, width)), p.input(indices))
	return p.failingAt(taken, p.step(along(op.Sum, 1), taken)).inBlocks()
}

func blockViews(s *suite) {
	for range 3 {
		s.solve(s.attention(2, 9, 11).compilingTo(""))
		s.solve(s.layers(23, 5, 17))
	}
}

func blockRandom(s *suite) {
	for found := 0; found < 25; {
		p := s.randomChain().inBlocks()
		if _, err := p.compile(); err == nil {
			found++
			s.solve(p)
		} else if _, err = p.compilingTo("").compile(); err != nil {
			s.failf("compiling: %w%v", err, p)
			return
		}
	}
}

func blockLarge(s *suite) {
	s.solve(s.attention(2, 250, 410))
	s.solve(s.layers(2001, 3, 200))
	s.solve(s.lookups(2000, 400))

	// Blocks that are dropped halfway must not pass for finished.
	p := s.layers(2001, 3, 200)
	for _, looks := range []int32{1, 3} {
		if t := s.start(p); t != nil {
			cancelAfter(t, looks)
			s.finish(s.send(t), t)
		}
	}
}
