package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"go.uber.org/zap"

	"github.com/linalgd/linalgd/server"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// preload gives the server each tensor file of a folder, under its name less the
// extension. Hidden entries are Kubernetes' own bookkeeping in a volume.
func preload(s *server.Server, folder string, log *zap.Logger) error {
	if folder == "" {
		return nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return fmt.Errorf("--preload: %w", err)
	}
	before := liveHeap()
	for _, entry := range entries {
		file := entry.Name()
		if strings.HasPrefix(file, ".") || entry.IsDir() {
			continue
		}
		format, err := tensorfile.FormatOf(file)
		if err != nil {
			log.Warn("not preloading a file of no known format", zap.String("file", file))
			continue
		}
		left := int64(max(s.MemoryLimit()-max(liveHeap()-before, 0), 0))
		if err := preloadFile(s, filepath.Join(folder, file), file[:len(file)-len(format.String())], format, left, log); err != nil {
			return fmt.Errorf("--preload: %w", err)
		}
		debug.FreeOSMemory() // what parsing left behind
	}
	return nil
}

func preloadFile(s *server.Server, path, name string, format tensorfile.Format, limit int64, log *zap.Logger) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return err
	case !info.Mode().IsRegular(): // opening a pipe would hang the start
		return fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit && (format == tensorfile.NPY || format == tensorfile.NPZ || format == tensorfile.Safetensors):
		return fmt.Errorf("%s is %d bytes, and %d of the memory limit is left", path, info.Size(), limit)
	}
	warn := func(message string) { log.Warn(message, zap.String("file", path)) }
	t, err := tensorfile.Read(path, tensorfile.ExpandLimit(limit), tensorfile.Warnings(warn))
	if err != nil {
		return err
	}
	if err := s.Preload(name, t); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	log.Info("preloaded", zap.String("name", name), zap.Stringer("dtype", t.DType()), zap.Stringer("shape", t.Shape()))
	return nil
}
