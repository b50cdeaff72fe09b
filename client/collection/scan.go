package collection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/internal/balance"
	"github.com/linalgd/linalgd/client/internal/hook"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/raw"
	"github.com/linalgd/linalgd/tensor"
)

// scan has the replicas find each query's top rows in every segment.
func (s *search) scan(ctx context.Context, queries *tensor.Dense, top int) ([]*shortlist, error) {
	if s.sharded {
		return s.scanShards(ctx, queries, top)
	}
	lists, err := s.scanSegments(ctx, s.state.segments, queries, top)
	if errors.Is(err, client.ErrTooLarge) {
		err = fmt.Errorf("%w; unless a collection is sharded, each replica holds all of it", err)
	}
	return lists, err
}

// scanShards calls each replica once, for all the segments that it owns. If one cannot
// answer, its segments go to the others.
func (s *search) scanShards(ctx context.Context, queries *tensor.Dense, top int) (lists []*shortlist, err error) {
	shards := make([]balance.Shard, len(s.state.segments))
	for i, seg := range s.state.segments {
		sum := seg.Digests[matrixName]
		shards[i] = balance.Shard{Key: balance.Hash(sum[:]), Size: seg.replicaBytes()}
	}
	var mu sync.Mutex
	done, failures := map[*segment]bool{}, map[string]error{}
	for len(done) < len(shards) {
		members, err := hook.Members(ctx, s.client)
		if err != nil {
			return nil, err
		}
		for i, m := range members {
			if failure := failures[m.Address]; failure != nil {
				members[i].Usable, err = false, failure
			}
		}
		if !slices.ContainsFunc(members, func(m balance.Member) bool { return m.Usable }) {
			return nil, err
		}
		owned := make([][]*segment, len(members))
		for i, owner := range balance.Place(shards, members) {
			if seg := s.state.segments[i]; !done[seg] {
				owned[owner] = append(owned[owner], seg)
			}
		}
		calls, ctx := errgroup.WithContext(ctx)
		for i, segments := range owned {
			calls.Go(func() error {
				found, err := s.scanSegments(balance.Pin(ctx, members[i].Address), segments, queries, top)
				mu.Lock()
				defer mu.Unlock()
				if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOldReplica) {
					failures[members[i].Address] = err
					return nil
				}
				for _, seg := range segments {
					done[seg] = true
				}
				lists = append(lists, found...)
				return err
			})
		}
		if err := calls.Wait(); err != nil {
			return nil, err
		}
	}
	// Equal scores are then merged in one order, whichever replica answered first.
	slices.SortFunc(lists, func(a, b *shortlist) int { return strings.Compare(a.segments[0].File, b.segments[0].File) })
	return lists, nil
}

// scanSegments makes one call, unless the segments are more than a chain can hold.
func (s *search) scanSegments(ctx context.Context, segments []*segment, queries *tensor.Dense, top int) (lists []*shortlist, err error) {
	const fixedSteps = 5 // three concatenations, the product and the choice
	steps := 0
	for _, t := range s.tests {
		steps += t.steps()
	}
	for part := range slices.Chunk(segments, (op.MaxSteps-fixedSteps)/max(steps, 1)) {
		l, err := s.call(ctx, part, queries, top)
		if err != nil {
			return nil, err
		}
		lists = append(lists, l)
	}
	return lists, nil
}

// shortlist is the answer to one call: for each query, the best rows of the segments joined.
type shortlist struct {
	segments []*segment
	starts   []int64 // each segment's first row, and then the number of rows
	top      int
	rows     []int64 // −1 where too few passed
	scores   []float32
}

// call makes the chain that the server runs as one fused search, copying no segment.
func (s *search) call(ctx context.Context, segments []*segment, queries *tensor.Dense, top int) (*shortlist, error) {
	l := &shortlist{segments: segments, starts: make([]int64, len(segments)+1)}
	for i, seg := range segments {
		l.starts[i+1] = l.starts[i] + int64(seg.Rows)
	}
	l.top = int(min(int64(top), l.starts[len(segments)]))

	var chain client.Chain
	joined := func(name string) client.Operand {
		return concat(&chain, segments, func(seg *segment) client.Operand { return seg.tensors[name] })
	}
	product, choice := []client.CallOption{client.Alpha(s.alpha)}, []client.CallOption{client.Axes(1), client.Top(l.top)}
	if s.state.Metric == L2 {
		product = append(product, client.Plus(joined(biasName)))
	}
	if mask := passing(&chain, segments, s.tests); mask != nil {
		choice = append(choice, client.Among(mask))
	}
	best := chain.IndexReduce(chain.AddMM(queries, client.Transposed(joined(matrixName)), product...), client.Max, choice...)

	var stats client.Stats
	var moved, due int64
	args := []client.RunArg{best, best.Values(), client.On(s.device), client.WithStats(&stats), client.WithProgress(func(done, total int64) {
		s.meter.add(done-moved, total-due)
		moved, due = done, total
	})}
	if s.givesWay {
		args = append(args, client.Background())
	}
	results, err := s.client.Run(ctx, &chain, args...)
	if s.stats != nil {
		s.stats(stats)
	}
	if err != nil {
		return nil, err
	}
	l.rows = raw.As[int64](results[0].Dense.Bytes())
	if slices.Max(l.rows) >= l.starts[len(segments)] {
		return nil, fmt.Errorf("%w: the replica chose a row that does not exist", client.ErrInternal)
	}
	l.scores = make([]float32, len(l.rows))
	decode(l.scores, results[1].Dense.Bytes(), queries.DType())
	return l, nil
}

// appendTo appends one query's rows, best first, and reports whether they are all that passed.
func (l *shortlist) appendTo(nominees []nominee, query int) (_ []nominee, complete bool) {
	nominees = slices.Grow(nominees, l.top)
	for i := query * l.top; i < (query+1)*l.top; i++ {
		if l.rows[i] < 0 {
			return nominees, true
		}
		next, _ := slices.BinarySearch(l.starts, l.rows[i]+1)
		nominees = append(nominees, nominee{l.segments[next-1], int(l.rows[i] - l.starts[next-1]), l.scores[i]})
	}
	return nominees, int64(l.top) == l.starts[len(l.segments)]
}
