package device

import (
	"context"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
)

// Screener is a Device that searches a matrix faster, with the same results, if the
// matrix's [Input] comes with a [Screen].
type Screener interface {
	Device
	// Searched returns the arguments of p, all views of its inputs, that would gain by a
	// screen. It is cheap.
	Searched(p *compile.Program) []compile.Arg
	// NewScreen makes the screen of such an argument, on one thread. It takes its memory
	// from host, once, and does not keep the matrix.
	NewScreen(ctx context.Context, matrix op.Operand, host ScreenHost) (Screen, error)
}

// Screen is a compact copy of a matrix, which rules out most of its rows for a search.
// Only the [Screener] that made it can read it, and any number of calls may share it.
type Screen any

// ScreenHost is what a screen needs from the server.
type ScreenHost struct {
	// Allocate returns memory that lasts as long as the screen, aligned to 64 bytes.
	Allocate func(bytes int) ([]byte, error)
	// Count is told, after each search, how many rows it screened and how many of those
	// it had to score. A row counts once for each query.
	Count func(screened, rescored int)
}
