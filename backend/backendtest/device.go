package backendtest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linalgd/linalgd/internal/device"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

var deviceFamilies = []family{
	{"Info", float32Only, deviceInfo},
	{"MixedBatch", float32Only, func(s *suite) { s.solveTogether(s.assorted()...) }},
	{"ProductBatch", floatTypes, deviceProductBatch},
	{"Cancelled", float32Only, deviceCancelled},
	{"Resident", floatTypes, deviceResident},
	{"Keeper", float32Only, deviceKeeper},
	{"Concurrent", float32Only, deviceConcurrent},
	{large, float32Only, deviceLarge},
}

func deviceInfo(s *suite) {
	info := s.device.Info()
	named := info.Name != "" && info.Model != "" && info.Kind != ""
	if !named || info.Lanes < 4 || info.FlopRate <= 0 || info.ByteRate <= 0 {
		s.failf("Info is %+v, and needs names, a kind, at least 4 lanes and rates above 0", info)
	}
	if _, keeps := s.device.(device.Keeper); info.Memory > 0 && (!keeps || info.LinkRate <= 0) {
		s.failf("a device with memory of its own must be a Keeper and have a link rate")
	}
	s.check(op.Add.Map(), s.ordinary(3), s.ordinary(3))
	if again := s.device.Info(); again != info {
		s.failf("Info changed from %+v to %+v", info, again)
	}
}

// deviceProductBatch sends products that a device may join into one, among
// others that differ from them in just one way.
func deviceProductBatch(s *suite) {
	for _, size := range [][3]int{{1, 9, 7}, {8, 8, 8}, {13, 5, 21}} {
		m, k, n := size[0], size[1], size[2]
		for _, c := range []tensor.Shape{nil, {n}, {m, n}} {
			a, b := pick(s, layouts...), pick(s, layouts...)
			product := func(o op.AddMM, a, b op.Layout, c tensor.Shape) *problem {
				operands := []op.Value{inLayout(s.ordinary(m, k), a), inLayout(s.ordinary(k, n), b)}
				if c != nil {
					operands = append(operands, s.ordinary(c...))
				}
				return s.single(o, operands...)
			}
			var batch []*problem
			for range 9 {
				batch = append(batch, product(plainProduct, a, b, c))
			}
			s.solveTogether(batch...)
			s.solveTogether(slices.Insert(batch, 4,
				product(op.AddMM{Alpha: 2, Beta: 1}, a, b, c), product(op.AddMM{Alpha: 1, Beta: 2}, a, b, c),
				product(plainProduct, op.ColumnMajor-a, b, c), product(plainProduct, a, op.ColumnMajor-b, c),
				product(plainProduct, a, b, tensor.Shape{m, 1}))...)
		}
	}
	if s.dtype == tensor.Float32 {
		probe := func(tf32 bool) *problem {
			return s.single(op.AddMM{Alpha: 1, TF32: tf32}, s.filled(1024.5, 32, 8), s.filled(1, 8, 32))
		}
		s.solveTogether(probe(true), probe(false), probe(true), probe(false))
	}
}

// cancelAfter cancels a call once the device has looked at its context so many
// times, which is partway through the work on any machine.
func cancelAfter(t *trial, looks int32) {
	c := &countdown{}
	c.Context, c.cancel = context.WithCancel(context.Background())
	c.left.Store(looks)
	t.call.Context = c
}

type countdown struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int32
}

func (c *countdown) look() context.Context {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context
}

func (c *countdown) Done() <-chan struct{} { return c.look().Done() }
func (c *countdown) Err() error            { return c.look().Err() }

// deviceCancelled lets a short cancelled call either stop or finish, and its batch-mates only finish.
func deviceCancelled(s *suite) {
	b := s.resident(s.ordinary(6, 10))
	var products []*problem
	for range 7 {
		p := s.problem()
		products = append(products, p.end(plainProduct, p.input(s.ordinary(4, 6)), p.shared(b)))
	}
	for _, problems := range [][]*problem{products, products[:1], s.assorted()} {
		batch := s.startAll(problems...)
		for i := 0; i < len(batch); i += 3 {
			cancelAfter(batch[i], int32(i%2))
		}
		if len(batch) > 0 {
			s.finish(s.send(batch...), batch...)
		}
	}
}

// search is a top-K query against a matrix of rows.
func (s *suite) search(base *operand, queries int) *problem {
	p := s.problem()
	scores := p.step(plainProduct, p.input(s.tying(queries, base.written.Shape[1])), p.shared(base).transposed())
	return p.end(s.extreme(op.Max, 5, 1), scores)
}

// deviceResident reads one resident in every role, since a device may keep it packed for only one.
func deviceResident(s *suite) {
	const n = 37
	for _, layout := range layouts {
		first, second := s.resident(inLayout(s.tying(n, n), layout)), s.resident(inLayout(s.tying(n, n), layout))
		sparse := s.resident(s.sparse(n, n, 4))
		var batch []*problem
		for _, o := range []*operand{first, second} {
			use := func(step func(p *problem, kept node) *problem) {
				p := s.problem()
				batch = append(batch, step(p, p.shared(o)))
			}
			use(func(p *problem, kept node) *problem { return p.end(s.exactScales(), p.input(s.tying(9, n)), kept) })
			use(func(p *problem, kept node) *problem { return p.end(s.exactScales(), kept, p.input(s.tying(n, 9))) })
			use(func(p *problem, kept node) *problem { return p.end(s.exactScales(), kept, kept.transposed(), kept) })
			use(func(p *problem, kept node) *problem { return p.end(plainProduct, kept, p.shared(first)) })
			use(func(p *problem, kept node) *problem {
				return p.end(op.Add.Map(), kept, p.shared(sparse)).end(plainExp, kept)
			})
			use(func(p *problem, _ node) *problem {
				return p.end(op.Add.Map(), p.shared(sparse), p.input(s.sparse(n, n, 3)))
			})
			batch = append(batch, s.search(o, 1), s.search(o, 1), s.search(o, 20))
		}
		s.solveTogether(batch...)
		for _, p := range batch {
			s.solve(p)
		}
	}
	// Only the number names a resident: other data may come to lie at the same address.
	old := s.resident(s.tying(n, n))
	s.solve(s.search(old, 2))
	s.forgetResidents()
	successor := s.resident(s.tying(n, n))
	successor.memory = old.memory
	copy(successor.memory.data, successor.prepared)
	s.solve(s.search(successor, 2))
}

func deviceKeeper(s *suite) {
	keeper, ok := s.device.(device.Keeper)
	if !ok {
		return
	}
	base := s.resident(s.tying(500, 32))
	size := len(base.prepared)
	// expect runs a search and checks whether it had to copy the base.
	expect := func(when string, held bool) {
		if keeper.Holds(base.resident) != held {
			s.failf("%s, Holds is %t", when, !held)
		}
		t := s.start(s.search(base, 1))
		if t == nil {
			return
		}
		report := s.send(t)
		s.finish(report, t)
		if s.device.Info().LinkRate > 0 && (report.toDevice < size != held || report.toHost == 0) {
			s.failf("%s, a call on a resident of %d bytes copied %d in and %d out", when, size, report.toDevice, report.toHost)
		}
	}
	expect("before the first use", false)
	expect("after the first use", true)
	if inUse := keeper.MemoryInUse(); inUse < size {
		s.failf("MemoryInUse is %d while a resident of %d bytes is held", inUse, size)
	}
	keeper.Forget(base.resident)
	if keeper.Holds(base.resident) {
		s.failf("after Forget, Holds is true")
	}
	keeper.Forget(lastResident.Add(1)) // never seen, which is no error
	base = s.resident(s.tying(500, 32))
	expect("for the next resident", false)
}

// solveOnEveryLane gives each lane its own batches, and runs the lanes at once.
func (s *suite) solveOnEveryLane(batches func() [][]*problem) {
	lanes := make([][][]*trial, s.device.Info().Lanes)
	for lane := range lanes {
		for _, problems := range batches() {
			if batch := s.startAll(problems...); len(batch) > 0 {
				lanes[lane] = append(lanes[lane], batch)
			}
		}
	}
	reports := make([][]*recorder, len(lanes))
	var running sync.WaitGroup
	for lane, batches := range lanes {
		running.Go(func() {
			for _, batch := range batches {
				reports[lane] = append(reports[lane], s.send(batch...))
			}
		})
	}
	running.Wait()
	for lane, batches := range lanes {
		for i, batch := range batches {
			s.finish(reports[lane][i], batch...)
		}
	}
}

func deviceConcurrent(s *suite) {
	base := s.resident(s.tying(300, 16)) // every lane is the first to need it
	s.solveOnEveryLane(func() [][]*problem {
		return slices.Collect(slices.Chunk(append([]*problem{s.search(base, 3)}, s.assorted()...), 4))
	})
}

// deviceLarge has programs long enough to be split, sliced and interrupted.
func deviceLarge(s *suite) {
	x := s.ordinary(700, 500)
	problems := []*problem{
		s.single(plainProduct, s.ordinary(170, 200), s.ordinary(200, 190)),
		s.single(s.extreme(op.Max, 0, 1), x),
		s.single(s.extreme(op.Min, 9), x),
		s.single(op.Add.Map(), x, x),
		s.single(op.Add.Map(), s.sparse(9000, 50, 8), s.sparse(9000, 50, 8)),
		s.fused(plainProduct, s.extreme(op.Max, 3, 1), s.tying(20, 64), s.tying(64, 4000)),
	}
	// Each lane wants all the threads at once.
	s.solveOnEveryLane(func() [][]*problem { return [][]*problem{problems[:2]} })

	// Work that is dropped halfway must not pass for finished.
	for _, looks := range []int32{1, 2, 4} {
		batch := s.startAll(problems...)
		for _, t := range batch {
			cancelAfter(t, looks)
		}
		if batch = append(batch, s.startAll(problems[0])...); len(batch) > 0 {
			s.finish(s.send(batch...), batch...)
		}
	}

	square := zeros(s.dtype, 1024, 1024)
	if t := s.start(s.single(plainProduct, square, square)); t != nil {
		cancelAfter(t, 0)
		if s.send(t); !errors.Is(t.call.Err, context.Canceled) {
			s.failf("a long call that was cancelled ended with the error %v%v", t.call.Err, t.problem)
		}
	}
}
