package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/linalgd/linalgd/internal/daemontest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"linalgctl": main}) }

func TestScripts(t *testing.T) {
	authority := daemontest.NewAuthority(t, "test")
	serve := servers{authority, authority.Issue("both")}.serve
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or every command takes a second under -race
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "empty": empty, "serve": serve},
	})
}

// status N ARGS... runs linalgctl, which must fail with the exit status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("linalgctl", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// empty FOLDER checks that a folder holds nothing, not even a hidden file.
func empty(ts *testscript.TestScript, _ bool, args []string) {
	if entries, err := os.ReadDir(ts.MkAbs(args[0])); err != nil || len(entries) > 0 {
		ts.Fatalf("%s holds %v (%v)", args[0], entries, err)
	}
}
