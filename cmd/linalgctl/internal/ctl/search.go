package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// search is one run of the command of that name.
type search struct {
	*app
	top            int
	metric         collection.Metric
	filters        filterList
	sharded        bool
	output, values string

	bar   *progress
	mu    sync.Mutex
	calls []client.Stats
}

func (a *app) searchCommand() *cli.Command {
	s := &search{app: a, top: 10}
	output := textFlag("output", "write the ids to this `FILE`, with a row for each query, padded with -1", setTo(&s.output, parseOutput))
	output.Aliases = []string{"o"}
	return a.withOperands("search", "DIR|FILE QUERIES", "find the best rows of a collection or a matrix for each query, exactly",
		"docs queries.npy --top 5 --where 'year>=2020' -o ids.npy --values scores.npy", s.run,
		textFlag("top", "find `K` rows for each query (default: 10)", setTo(&s.top, between(1, math.MaxInt))),
		metricFlag(&s.metric, "a plain file's `METRIC`"),
		&cli.GenericFlag{Name: "where", Usage: "find only rows that pass `'NAME>=NUMBER'`, by =, !=, <, <=, > or >= (repeatable)", Value: &s.filters},
		&cli.BoolFlag{Name: "sharded", Usage: "spread the segments over the replicas of --server", Destination: &s.sharded},
		output,
		textFlag("values", "write the scores to this `FILE`, padded with NaN", setTo(&s.values, parseOutput)),
	)
}

// filterList is the repeatable flag --where.
type filterList []collection.Filter

var (
	comparison  = regexp.MustCompile(`^\s*(\w+)\s*(!=|<=|>=|==?|<|>)\s*(\S+)\s*$`)
	comparisons = map[string]client.Condition{
		"=": client.Equal, "==": client.Equal, "!=": client.NotEqual,
		"<": client.Less, "<=": client.LessEqual, ">": client.Greater, ">=": client.GreaterEqual,
	}
)

func (f *filterList) String() string { return "" }
func (f *filterList) Get() any       { return []collection.Filter(*f) }

func (f *filterList) Set(text string) error {
	parts := comparison.FindStringSubmatch(text)
	if parts == nil {
		return errors.New("a name, one of = != < <= > >=, and a number are needed")
	}
	name, condition := parts[1], comparisons[parts[2]]
	if n, err := strconv.ParseInt(parts[3], 10, 64); err == nil {
		*f = append(*f, collection.Where(name, condition, n))
		return nil
	}
	x, err := parseReal(parts[3])
	*f = append(*f, collection.Where(name, condition, x))
	return err
}

func (s *search) run(ctx context.Context, cmd *cli.Command) error {
	if err := checkOutputs([]string{s.values, s.output}); err != nil {
		return err
	}
	queries, err := s.readDense(cmd.Args().Get(1), tensor.Float32)
	if err != nil {
		return err
	}
	if shape := queries.Shape(); len(shape) > 0 {
		if bytes := 12 * float64(shape[:len(shape)-1].Count()) * float64(s.top); bytes > float64(s.expandLimit) {
			return fmt.Errorf("the ids and scores would take %s bytes, %w of %s", humanize.Commaf(bytes), tensorfile.ErrExpandLimit, byteCount(s.expandLimit))
		}
	}
	session, err := s.connect()
	if err != nil {
		return err
	}
	defer session.close()
	coll, err := s.open(ctx, session.client, cmd.Args().First())
	if err != nil {
		return err
	}
	defer coll.Close()

	ctx, cancel := session.callContext(ctx)
	defer cancel()
	s.bar = newProgress("transfer")
	start := time.Now()
	hits, err := coll.Search(ctx, queries, s.top, s.filters...)
	elapsed := time.Since(start)
	if s.bar.close(); err != nil {
		return session.nameTimeout(err)
	}
	for _, call := range s.calls {
		printStats(call, elapsed)
	}
	return s.deliverHits(hits)
}

// open makes a plain file a collection in memory.
func (s *search) open(ctx context.Context, c *client.Client, source string) (*collection.Collection, error) {
	options := []collection.Option{collection.On(s.device), collection.WithProgress(func(done, total int64) { s.bar.report(done, total) })}
	if s.sharded {
		options = append(options, collection.Sharded())
	}
	if s.background {
		options = append(options, collection.Background())
	}
	if s.stats {
		options = append(options, collection.WithStats(func(call client.Stats) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.calls = append(s.calls, call)
		}))
	}
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		coll, err := collection.Open(c, source, append(options, collection.ReadOnly())...)
		if err != nil {
			return nil, err
		}
		if err := checkFlag("--metric", s.metric, coll.Info().Metric); err != nil {
			return nil, errors.Join(err, coll.Close())
		}
		return coll, nil
	}
	vectors, err := s.readDense(source, cmp.Or(s.dtype, tensor.Float32))
	if err != nil {
		return nil, err
	}
	var coll *collection.Collection
	schema, err := s.schemaFor(vectors, s.metric)
	if err == nil {
		coll, err = collection.New(c, schema, options...)
	}
	if err == nil {
		s.bar = newProgress("preparing")
		_, err = coll.Append(ctx, vectors)
		s.bar.close()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", printable(source), err)
	}
	return coll, nil
}

func (s *search) deliverHits(hits [][]collection.Hit) (err error) {
	n := len(hits) * s.top
	ids, scores := slices.Repeat([]int64{-1}, n), slices.Repeat([]float32{float32(math.NaN())}, n)
	for i, row := range hits {
		for j, hit := range row {
			ids[i*s.top+j], scores[i*s.top+j] = hit.ID, hit.Score
		}
	}
	results := make([]client.Result, 2)
	if results[0].Dense, err = tensor.New(scores, len(hits), s.top); err != nil {
		return err
	}
	if results[1].Dense, err = tensor.New(ids, len(hits), s.top); err != nil {
		return err
	}
	return s.deliver([]output{{path: s.values}, {path: s.output}}, results)
}
