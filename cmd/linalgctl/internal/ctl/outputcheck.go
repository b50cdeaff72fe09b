package ctl

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

func parseOutput(path string) (string, error) {
	_, err := tensorfile.FormatOf(path)
	return path, err
}

// checkOutputs refuses files that could not be written, or not all of them. An empty path is no file.
func checkOutputs(paths []string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	for i, path := range paths {
		if slices.ContainsFunc(paths[:i], func(earlier string) bool { return sameFile(earlier, path) }) {
			return usagef("two results would be written to %q", path)
		}
		if err := checkWritable(path); err != nil {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			return fmt.Errorf("cannot write %q: %w", path, err)
		}
	}
	return nil
}

// checkWritable tries what replacing a file takes, and changes nothing.
func checkWritable(path string) error {
	if isStream(path) { // opening a pipe would end its reader
		return nil
	}
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_ = old.Close()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folder, _ := filepath.Split(path)
	probe, err := os.CreateTemp(folder+".", ".*.partial")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// checkFormats refuses results that their files' formats cannot hold.
func (s *settings) checkFormats(outputs []output) error {
	for _, out := range outputs {
		if out.path == "" && isTerminal(os.Stdout) {
			continue
		}
		name, format := "standard output", tensorfile.CSV
		if out.path != "" {
			name = printable(out.path)
			format, _ = tensorfile.FormatOf(out.path) // the flag has checked it
		}
		if err := s.checkFormat(format, out.ref); err != nil {
			return fmt.Errorf("%s: the result is %v %v: %w", name, out.ref.DType(), out.ref.Shape(), err)
		}
	}
	return nil
}

func (s *settings) checkFormat(format tensorfile.Format, result client.Ref) error {
	keepsSparse := format == tensorfile.NPZ || format == tensorfile.MatrixMarket || format == tensorfile.MatrixMarketGzip
	if result.IsSparse() && !keepsSparse {
		if err := s.allowDense(result); err != nil {
			return err
		}
	}
	// One element of the same type and rank stands in for the result.
	sample, err := tensor.Zeros(result.DType(), slices.Repeat([]int{1}, len(result.Shape()))...)
	if err != nil {
		return err
	}
	return tensorfile.WriteTo(io.Discard, format, sample)
}
