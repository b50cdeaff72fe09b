// Package ctl is the linalgctl command.
//
// A command line becomes steps (parse.go, and a step_*.go for each operation).
// The steps become a plan, which is a chain with its operands loaded and its
// outputs checked. The plan then runs once, or many times under bench.
package ctl

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/internal/version"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// Main runs the process's command line and returns its exit status.
func Main() int {
	a := new(app)
	root := a.command()
	first := a.splitSteps(markNegatives(root, os.Args[1:]))
	err := root.Run(context.Background(), append([]string{"linalgctl"}, first...))
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "linalgctl:", err)
	status, hint := exitStatus(err)
	if hint != "" {
		fmt.Fprintln(os.Stderr, hint)
	}
	return status
}

// app is one run of the command.
type app struct {
	settings
	later [][]string // the words of each step after a "then"
}

const manual = `Each STEP is one of the operations below, with its operands and flags. Steps
joined by "then" run as one call. The last step prints its result unless it has -o.

An operand is one of:
  a.npy  a.csv  a.mtx  -   a file, or standard input
  m.npz:NAME               a member of an .npz, .safetensors or Octave file, or a Parquet column
  @NAME                    a tensor that the server preloaded
  2  -0.5  inf  true       a number, in the type of the operand beside it
  _  _2  _2.values         the previous result, step 2's, or the values it chose

Examples:
  linalgctl addmm a.csv b.csv
  linalgctl --server gpu1:7070 exp x.npy --alpha 2 -o y.npy
  linalgctl --resident base.npy addmm q.npy base.npy --trans-b \
      then index-reduce _ --op max --axis 1 --top 10
  linalgctl --repeat 100 --carry x.npy=_1 addmm links.npz x.npy 0.15 --alpha 0.85`

func (a *app) command() *cli.Command {
	return &cli.Command{
		Name:  "linalgctl",
		Usage: "run linear algebra on files, through a linalgd or an embedded one",
		UsageText: `linalgctl [FLAGS] STEP [then STEP]...
linalgctl [FLAGS] bench [--callers N] [--duration D] [--json] STEP [then STEP]...
linalgctl [FLAGS] explain STEP [then STEP]...
linalgctl [FLAGS] collection add|delete|compact|info DIR ...
linalgctl [FLAGS] search DIR|FILE QUERIES
linalgctl [FLAGS] warm|drop FILE...
linalgctl [FLAGS] info [--json]`,
		Description:                     manual,
		Version:                         version.String(),
		Flags:                           a.flags(),
		Commands:                        append(a.stepCommands(a.runOnce), a.benchCommand(), a.explainCommand(), a.collectionCommand(), a.searchCommand(), a.infoCommand(), a.warmCommand(), a.dropCommand()),
		Action:                          needStep,
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: func(cmd *cli.Command) { cmd.Hidden = false },
		OnUsageError:                    onUsageError,
		ExitErrHandler:                  func(context.Context, *cli.Command, error) {}, // Main reports it
	}
}

// usageError is a command line that is wrong whatever its files hold.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func onUsageError(_ context.Context, _ *cli.Command, err error, _ bool) error { return usageError{err} }

// exitStatus returns an error's exit status, and a line on what to do about it.
func exitStatus(err error) (status int, hint string) {
	_, misuse := errors.AsType[usageError](err)
	_, noSuchTopic := errors.AsType[cli.ExitCoder](err)
	switch {
	case misuse || noSuchTopic:
		return 2, "See linalgctl --help."
	case errors.Is(err, tensorfile.ErrExpandLimit):
		return 1, "--expand-limit raises the limit."
	case errors.Is(err, tensorfile.ErrHeader):
		return 1, "--skip-rows N skips the first N lines."
	}
	return 1, ""
}
