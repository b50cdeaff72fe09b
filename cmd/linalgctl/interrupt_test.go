//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const interruptedRows = 1 << 20 // more than a pipe holds

// startWriting starts a command that will write ones to path. It returns once
// the command has checked the path and is reading its operand.
func startWriting(t *testing.T, path string) *exec.Cmd {
	t.Helper()
	t.Setenv("LINALG_SERVER", "")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, "linalgctl", "exp", "-", "-o", path)
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err == nil {
		_, err = io.WriteString(input, strings.Repeat("0\n", interruptedRows))
	}
	if err != nil {
		t.Fatal(err)
	}
	_ = input.Close()
	return command
}

func TestSignalLetsAFileFinish(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "out.csv")
	command := startWriting(t, path)
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for begun := []os.DirEntry(nil); len(begun) == 0 && len(ended) == 0; {
		begun, _ = os.ReadDir(folder)
	}
	_ = command.Process.Signal(syscall.SIGTERM) // fails if the command has finished already
	<-ended
	if got, err := os.ReadFile(path); err != nil || string(got) != strings.Repeat("1\n", interruptedRows) {
		t.Errorf("got %d bytes and the error %v, want %d bytes", len(got), err, 2*interruptedRows)
	}
}

func TestSignalEndsAWriteToAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.csv")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	command := startWriting(t, path)
	ended := make(chan error, 1)
	go func() { // if the command ends without opening the pipe, the test must not wait for it
		ended <- command.Wait()
		if end, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			_ = end.Close()
		}
	}()
	pipe, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	if err := command.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; command.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("got %v, want SIGTERM to end the command while nothing reads its pipe", err)
	}
}
