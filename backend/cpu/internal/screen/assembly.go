//go:build (amd64 || arm64) && !noasm

package screen

// assembled gives k a generated function, and checks every bound for that.
func assembled(k kernel, bounds func(bounds *float32, hits, panels, ahead *byte, codes *int32,
	weights, thresholds, c *float32, queries, count, steps, columns, aheadStep int),
) *kernel {
	k.bounds = func(t *tile) {
		rows := t.count * k.panelRows
		_, _ = t.bounds[t.queries-1][rows-1], t.c[rows-1]
		_ = t.panels[rows*(t.steps+t.columns)*stepCodes-1]
		_, _ = t.codes[k.queryWords(t.steps)*tileQueries-1], t.weights[t.columns*tileQueries-1]
		bounds(&t.bounds[0][0], &t.hits[0][0], &t.panels[0], &t.ahead[0], &t.codes[0],
			&t.weights[0], &t.thresholds[0], &t.c[0], t.queries, t.count, t.steps, t.columns, t.aheadStep)
	}
	return &k
}
