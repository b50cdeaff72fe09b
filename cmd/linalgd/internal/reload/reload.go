// Package reload keeps a value in step with the files it is parsed from.
package reload

import (
	"bytes"
	"context"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// Reading the files again sees a change however it was made, Kubernetes' swap
// of a symbolic link included.
const interval = 500 * time.Millisecond

// Watch parses the files now, and again whenever their bytes change, until ctx
// ends. The function it returns gives the last value that parsed: a later error
// is logged and changes nothing, so a half-rotated pair of files does no harm.
// A change counts once two readings agree, since a half-written file may parse.
func Watch[T any](ctx context.Context, log *zap.Logger, parse func(contents [][]byte) (T, error), paths ...string) (func() T, error) {
	var current atomic.Pointer[T]
	load := func(r reading) error {
		if r.err != nil {
			return r.err
		}
		value, err := parse(r.contents)
		if err == nil {
			current.Store(&value)
		}
		return err
	}
	loaded := read(paths)
	if err := load(loaded); err != nil {
		return nil, err
	}
	go func() {
		for tick, latest := time.Tick(interval), loaded; ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			previous := latest
			if latest = read(paths); latest.equal(loaded) || !latest.equal(previous) {
				continue
			}
			loaded = latest
			if err := load(loaded); err != nil {
				log.Error("files changed but cannot be used; keeping the old ones", zap.Strings("files", paths), zap.Error(err))
			} else {
				log.Info("reloaded", zap.Strings("files", paths))
			}
		}
	}()
	return func() T { return *current.Load() }, nil
}

// reading is the contents of the files before the first that could not be read.
type reading struct {
	contents [][]byte
	err      error
}

func read(paths []string) (r reading) {
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if r.err = err; err != nil {
			break
		}
		r.contents = append(r.contents, data)
	}
	return r
}

func (r reading) equal(other reading) bool {
	return slices.EqualFunc(r.contents, other.contents, bytes.Equal)
}
