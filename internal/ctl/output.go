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

// writeFiles lets a signal end the command only between files, since dying in
// the middle of one would leave its temporary copy behind.
func (s *settings) writeFiles(outputs []output, results []client.Result) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endSignals...)
	defer signal.Stop(signals)
	for i, out := range outputs {
		if out.path == "" {
			continue
		}
		bar := newProgress(printable(out.path))
		err := tensorfile.Write(out.path, tensorOf(results[i]), tensorfile.ExpandLimit(s.expandLimit), tensorfile.Progress(bar.report))
		bar.close()
		if err != nil {
			return err
		}
		if len(signals) > 0 {
			return fmt.Errorf("interrupted after writing %q", out.path)
		}
	}
	return nil
}

func tensorOf(r client.Result) tensor.Tensor {
	if r.Sparse != nil {
		return r.Sparse
	}
	return r.Dense
}
