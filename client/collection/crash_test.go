package collection

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linalgd/linalgd/tensor"
)

// fragile is a disk that asks before each change, and knows what a power cut could leave of it.
type fragile struct {
	*memory
	before func() error

	flushed map[*byte]bool        // the files whose bytes are durable
	durable map[string]memoryFile // the names, as of the last sync
}

func newFragile(before func() error) *fragile {
	return &fragile{memory: &memory{files: map[string]memoryFile{}}, before: before, flushed: map[*byte]bool{}}
}

func (d *fragile) try(change func() error) error {
	if err := d.before(); err != nil {
		return err
	}
	return change()
}

type fragileFile struct {
	memoryFile
	disk *fragile
}

func (f fragileFile) WriteAt(p []byte, at int64) (int, error) {
	if err := f.disk.before(); err != nil {
		return copy(f.memoryFile[at:], p[:len(p)/2]), err
	}
	return f.memoryFile.WriteAt(p, at)
}

func (f fragileFile) Sync() error {
	return f.disk.try(func() error { f.disk.flushed[&f.memoryFile[0]] = true; return nil })
}

func (d *fragile) create(name string, size int64) (newFile, error) {
	if err := d.before(); err != nil {
		return nil, err
	}
	return fragileFile{must(d.memory.create(name, size)).(memoryFile), d}, nil
}

func (d *fragile) rename(from, to string) error {
	return d.try(func() error { return d.memory.rename(from, to) })
}

func (d *fragile) remove(name string) error {
	return d.try(func() error { return d.memory.remove(name) })
}

func (d *fragile) sync() error {
	return d.try(func() error { d.durable = maps.Clone(d.files); return nil })
}

// afterPowerCut gives each name either its durable file or its present one, and zeros for
// bytes that were never flushed.
func (d *fragile) afterPowerCut(rng *rand.Rand) *memory {
	left := map[string]memoryFile{}
	names := append(slices.Collect(maps.Keys(d.files)), slices.Collect(maps.Keys(d.durable))...)
	for _, name := range names {
		f, ok := []map[string]memoryFile{d.files, d.durable}[rng.IntN(2)][name]
		if delete(left, name); ok && d.flushed[&f[0]] {
			left[name] = f
		} else if ok {
			left[name] = make(memoryFile, len(f))
		}
	}
	return &memory{files: left}
}

// holdsOneOf opens a disk for writing, which also clears it of leftovers.
func holdsOneOf(d *memory, states ...model) error {
	coll, err := newCollection(nil, d, nil).open()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(states, func(m model) bool { err = m.heldBy(coll); return err == nil }) {
		return err
	}
	named := 1
	for _, s := range coll.current.segments {
		named += 1 + min(len(s.deleted), 1)
	}
	if len(d.files) != named {
		return fmt.Errorf("%d files are left, and %d count", len(d.files), named)
	}
	return nil
}

func TestAPowerCutAtEveryMoment(t *testing.T) {
	rng, cuts, schema := seeded(1), seeded(2), small(L2, tensor.Float16)
	d := newFragile(func() error { return nil })
	coll, m := must(newCollection(nil, d, nil).create(schema)), model{}
	for i := range 25 {
		o := randomOperation(rng, schema, 0)
		next := m.after(o)
		d.before = func() error {
			if err := holdsOneOf(d.afterPowerCut(cuts), m, next); err != nil {
				t.Fatalf("during write %d: %v", i, err)
			}
			return nil
		}
		check(t, o.do(t.Context(), coll))
		m = next
		for range 4 {
			check(t, holdsOneOf(d.afterPowerCut(cuts), m))
		}
	}
}

func TestWritesThatFail(t *testing.T) {
	rng, faults, schema := seeded(1), seeded(2), small(Cosine, tensor.Float32)
	d, errFull := newFragile(func() error { return nil }), errors.New("no space left on device")
	coll, m := must(newCollection(nil, d, nil).create(schema)), model{}
	unflushed := []model{m} // what a power cut may bring back
	outcomes := map[string]int{}
	for i := range 250 {
		o, countdown, staysFull := randomOperation(rng, schema, 0), faults.IntN(45), faults.IntN(2) == 0
		d.before = func() error {
			if countdown--; countdown == -1 || countdown < 0 && staysFull {
				return errFull
			}
			return nil
		}
		switch err := o.do(t.Context(), coll); {
		case err == nil && len(o.ids) > 0:
			m = m.after(o)
			outcomes["done"], unflushed = outcomes["done"]+1, []model{m}
		case err == nil: // a compaction, which may have had nothing to commit
		case !errors.Is(err, errFull):
			t.Fatal(err)
		case strings.Contains(err.Error(), "the write was made"):
			m = m.after(o)
			outcomes["not flushed"], unflushed = outcomes["not flushed"]+1, append(unflushed, m)
		default:
			outcomes["failed"]++
		}
		err := errors.Join(m.heldBy(coll), holdsOneOf(&memory{files: maps.Clone(d.files)}, m), holdsOneOf(d.afterPowerCut(faults), unflushed...))
		if err != nil {
			t.Fatalf("after write %d: %v", i, err)
		}
	}
	if len(outcomes) < 3 {
		t.Errorf("the outcomes were only %v", outcomes)
	}
}

// lateError is a disk whose renames take effect and then report err.
type lateError struct {
	*memory
	err error
}

func (d *lateError) rename(from, to string) error {
	return errors.Join(d.memory.rename(from, to), d.err)
}

func TestARenameThatFailsAfterTakingEffect(t *testing.T) {
	rng, schema := seeded(1), small(Dot, tensor.Float32)
	d := &lateError{memory: &memory{files: map[string]memoryFile{}}}
	coll, m := must(newCollection(nil, d, nil).create(schema)), model{}
	d.err = errors.New("stale file handle")
	for len(m) == 0 {
		o := randomOperation(rng, schema, 0)
		if m = m.after(o); len(m) > 0 && !errors.Is(o.do(t.Context(), coll), d.err) {
			t.Fatal("the write hid the error")
		}
	}
	d.err = nil
	if err := coll.change(func(*snapshot) error { return nil }); err == nil || !strings.Contains(err.Error(), "open the collection again") {
		t.Errorf("the next write returned %v", err)
	}
	check(t, holdsOneOf(d.memory, m))
}

const writerVariable = "COLLECTION_TEST_WRITER"

func TestMain(m *testing.M) {
	var seed int
	var dir string
	if _, err := fmt.Sscanf(os.Getenv(writerVariable), "%d %q", &seed, &dir); err != nil {
		os.Exit(m.Run())
	}
	// This process is the writer to be killed. It prints a line after each write that returns.
	coll, rng := must(Open(nil, dir)), seeded(seed)
	for {
		if err := randomOperation(rng, coll.Info().Schema, 0).do(context.Background(), coll); err != nil {
			panic(err)
		}
		fmt.Println()
	}
}

func TestAKilledWriterLosesNothing(t *testing.T) {
	dir, schema, m, moments := t.TempDir(), small(Dot, tensor.Float32), model{}, seeded(0)
	check(t, created(t, nil, dir, schema).Close())
	for seed := range 12 {
		writer := exec.CommandContext(t.Context(), must(os.Executable()))
		writer.Env, writer.Stderr = append(os.Environ(), fmt.Sprintf("%s=%d %q", writerVariable, seed, dir)), os.Stderr
		lines := bufio.NewScanner(must(writer.StdoutPipe()))
		check(t, writer.Start())
		rng, returned := seeded(seed), 0
		for last := 1 + moments.IntN(8); lines.Scan(); {
			m = m.after(randomOperation(rng, schema, 0))
			if returned++; returned == last {
				if _, err := Open(nil, dir); !errors.Is(err, ErrLocked) {
					t.Errorf("a second writer got %v", err)
				}
				time.AfterFunc(time.Duration(moments.IntN(3000))*time.Microsecond, func() { _ = writer.Process.Kill() })
			}
		}
		if err := writer.Wait(); err == nil || returned == 0 {
			t.Fatalf("the writer made %d writes and ended with %v", returned, err)
		}
		coll := opened(t, nil, dir)
		if m.heldBy(coll) != nil { // then the write in progress had been committed
			m = m.after(randomOperation(rng, schema, 0))
			check(t, m.heldBy(coll))
		}
		check(t, coll.Close())
	}
}
