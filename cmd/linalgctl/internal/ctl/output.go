package ctl

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/term"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// An output is a result that the command asks for. Only a plan's last can have
// no path, and is then printed.
type output struct {
	ref  client.Ref
	path string
}

// endSignals are those by which a user or a supervisor asks the command to end.
// Catching one that the parent had ignored, as nohup does, would bring it back.
var endSignals = append(slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored), syscall.SIGTERM)

// deliver writes the results that have files, and prints the one that has none.
func (s *settings) deliver(outputs []output, results []client.Result) error {
	if err := s.writeFiles(outputs, results); err != nil {
		return err
	}
	last := len(outputs) - 1
	switch {
	case outputs[last].path != "":
		return nil
	case isTerminal(os.Stdout):
		width, _, _ := term.GetSize(int(os.Stdout.Fd()))
		return printTable(os.Stdout, tensorOf(results[last]), width)
	}
	return tensorfile.WriteTo(os.Stdout, tensorfile.CSV, tensorOf(results[last]), tensorfile.ExpandLimit(s.expandLimit))
}

func (s *settings) writeFiles(outputs []output, results []client.Result) error {
	for i, out := range outputs {
		if out.path == "" {
			continue
		}
		if err := s.writeFile(out.path, tensorOf(results[i])); err != nil {
			return err
		}
	}
	return nil
}

// writeFile holds off signals, since dying in the middle of a file would leave
// its temporary copy behind. A pipe has none, and may block for ever.
func (s *settings) writeFile(path string, t tensor.Tensor) error {
	signals := make(chan os.Signal, 1)
	if !isStream(path) {
		signal.Notify(signals, endSignals...)
	}
	bar := newProgress(printable(path))
	err := tensorfile.Write(path, t, tensorfile.ExpandLimit(s.expandLimit), tensorfile.Progress(bar.report))
	bar.close()
	signal.Stop(signals)
	if err == nil && len(signals) > 0 {
		return fmt.Errorf("interrupted after writing %q", path)
	}
	return err
}

// isStream reports whether path is a pipe or a device.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func tensorOf(r client.Result) tensor.Tensor {
	if r.Sparse != nil {
		return r.Sparse
	}
	return r.Dense
}
