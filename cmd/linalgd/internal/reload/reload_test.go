package reload

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

var errBroken = errors.New("broken")

func join(files [][]byte) (string, error) {
	text := bytes.Join(files, nil)
	if bytes.Contains(text, []byte("broken")) {
		return "", errBroken
	}
	return string(text), nil
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWatchFollowsTheFiles(t *testing.T) {
	a, b := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	synctest.Test(t, func(t *testing.T) {
		write(t, a, "a")
		write(t, b, "b")
		core, logs := observer.New(zap.InfoLevel)
		current, err := Watch(t.Context(), zap.New(core), join, a, b)
		if err != nil {
			t.Fatal(err)
		}
		expect := func(after string, readings time.Duration, want string, lines int) {
			t.Helper()
			time.Sleep(readings * interval)
			synctest.Wait()
			if got, logged := current(), len(logs.TakeAll()); got != want || logged != lines {
				t.Errorf("after %s: %q and %d log lines, want %q and %d", after, got, logged, want, lines)
			}
		}
		expect("no change", 10, "ab", 0)
		write(t, b, "half")
		expect("half a write", 1, "ab", 0)
		write(t, b, "B")
		expect("a change", 2, "aB", 1)
		write(t, b, "broken")
		expect("a bad file", 10, "aB", 1)
		os.Remove(b)
		expect("a removal", 10, "aB", 1)
		write(t, b, "")
		expect("a missing file's return, empty", 2, "a", 1)
	})
}

func TestWatchNeedsAGoodStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if _, err := Watch(t.Context(), zap.NewNop(), join, path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	write(t, path, "broken")
	if _, err := Watch(t.Context(), zap.NewNop(), join, path); !errors.Is(err, errBroken) {
		t.Errorf("a bad file gave %v", err)
	}
}
