package client_test

import (
	"crypto/tls"
	"errors"
	"testing"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/linalgtest"
	"github.com/linalgd/linalgd/tensor"
)

// The Go that docs/sdk.md shows is copied from this file.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestManualConnecting(t *testing.T) {
	token, config := "token", new(tls.Config)

	c, err := client.New("dns:///linalgd:7070", client.WithToken(token), client.WithTLS(config))

	check(t, err) // and nothing is dialled until the first call
	check(t, c.Close())
}

func TestManualSearch(t *testing.T) {
	ctx := t.Context()
	rows := make([]float32, 20*256)
	for i := range 20 {
		rows[i*256] = float32(i)
	}
	query := must(tensor.New(rows[256:512], 1, 256))

	c := linalgtest.New(t) // an in-process server, stopped when the test ends

	embeddings, err := tensor.New(rows, len(rows)/256, 256) // wraps a []float32, no copy
	if err != nil {
		t.Fatal(err)
	}

	base := client.Resident(embeddings) // hashed once, uploaded when a replica asks

	var chain client.Chain
	best := chain.IndexReduce(chain.AddMM(query, base.T()), client.Max, client.Axes(1), client.Top(10))
	results, err := c.Run(ctx, &chain, best, best.Values())

	check(t, err)
	expect[int64](t, results[0].Dense, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10)
	expect[float32](t, results[1].Dense, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10)
}

func TestManualViews(t *testing.T) {
	ctx, c := t.Context(), linalgtest.New(t)
	m := struct {
		Rows, Cols, Stride int
		Data               []float64
	}{2, 2, 3, []float64{1, 2, 0, 3, 4}}
	y := must(tensor.New([]float64{1, 1, 1, 1}, 2, 2))

	a, err := tensor.Strided(m.Data, tensor.Shape{m.Rows, m.Cols}, m.Stride, 1) // m is gonum's RawMatrix()

	check(t, err)

	// y = 2·a·aᵀ + y
	_, err = c.AddMM(ctx, a, a.T(), client.Alpha(2), client.Plus(y), client.Into(y))

	check(t, err)
	expect(t, y, 11.0, 23, 23, 51)
	if _, err := c.Exp(ctx, a, client.Top(1)); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("an option that does not fit gave %v", err)
	}
}

func TestManualLoop(t *testing.T) {
	c, ctx := linalgtest.New(t), t.Context()
	a, start := client.Resident(must(tensor.New([]float64{2, 0, 0, 1}, 2, 2))), must(tensor.New([]float64{1, 1}, 2))

	// The power method.
	var chain client.Chain
	x := client.NewVariable(start)
	y := chain.AddMM(a, x)
	next := chain.Divide(y, chain.Sqrt(chain.AddMM(y, y)))
	change := chain.Reduce(chain.Abs(chain.Subtract(next, x)), client.Max)

	chain.Repeat(1000)
	chain.Carry(x, next)
	chain.Until(chain.Less(change, client.Scalar(1e-9)))
	results, err := c.Run(ctx, &chain, next)

	if err != nil {
		t.Fatal(err)
	}
	if v := must(tensor.Values[float64](results[0].Dense)); v[0] != 1 || v[1] > 1e-8 || v[1] < 1e-10 {
		t.Errorf("the eigenvector is %v", v)
	}
}
