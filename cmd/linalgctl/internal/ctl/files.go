package ctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// standardInput is the operand that stands for standard input.
const standardInput = "-"

// A file is an operand that this process has read.
type file struct {
	name     string
	format   tensorfile.Format
	textType tensor.DType // what text was parsed as, or 0 for its own choice
	tensor   tensor.Tensor
	// forms are the operands made of it. A chain sends each only once.
	forms map[form]client.Operand
}

type form struct {
	dtype  tensor.DType
	sparse bool
}

// A loader reads each of a chain's files once.
type loader struct {
	*settings
	files []*file
}

// load reads a file. If it is text, it is parsed as textType unless that is 0.
func (l *loader) load(name string, textType tensor.DType) (*file, error) {
	for _, f := range l.files {
		switch {
		case !sameFile(f.name, name):
		case !f.format.IsText() || textType == f.textType || textType == f.tensor.DType():
			return f, nil
		case name == standardInput:
			return nil, errors.New("text on standard input can be read as one type only, and the steps need two")
		}
	}
	f := &file{name: name, textType: textType, forms: map[form]client.Operand{}}
	options, done := l.readOptions(f.String(), textType)
	defer done()
	options = append(options, tensorfile.Detected(&f.format))
	var err error
	if name == standardInput {
		if f.tensor, err = tensorfile.ReadFrom(os.Stdin, options...); err != nil {
			return nil, fmt.Errorf("%v: %w", f, err)
		}
	} else if f.tensor, err = tensorfile.Read(name, options...); err != nil {
		return nil, err
	}
	l.files = append(l.files, f)
	return f, nil
}

// readOptions returns the options for reading a file, which show a bar until done is
// called. That also prints any warnings.
func (s *settings) readOptions(label string, textType tensor.DType) (options []tensorfile.Option, done func()) {
	bar := newProgress(label)
	var warnings []string
	options = []tensorfile.Option{
		tensorfile.TextType(textType), tensorfile.SkipRows(s.skipRows), tensorfile.ExpandLimit(s.expandLimit), tensorfile.Progress(bar.report),
		tensorfile.Warnings(func(message string) { warnings = append(warnings, message) }),
	}
	return options, func() {
		bar.close()
		*bar = progress{} // which shows nothing
		for _, warning := range warnings {
			fmt.Fprintf(os.Stderr, "linalgctl: warning: %s: %s\n", label, warning)
		}
	}
}

func (f *file) String() string {
	if f.name == standardInput {
		return "standard input"
	}
	return printable(f.name)
}

// operand returns a file in the given type and in a form that needs no more
// work to be sent: dense, or CSR if it is sparse and may stay so.
func (l *loader) operand(f *file, dtype tensor.DType, takesSparse bool) (client.Operand, error) {
	_, dense := f.tensor.(*tensor.Dense)
	key := form{dtype, takesSparse && !dense}
	if x, ok := f.forms[key]; ok {
		return x, nil
	}
	t, err := tensor.Convert(f.tensor, dtype)
	switch {
	case err != nil || dense:
	case key.sparse:
		t, err = tensor.ToCSR(t)
	default:
		if err = l.allowDense(t); err == nil {
			t, err = tensor.ToDense(t)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%v: %w", f, err)
	}
	if slices.ContainsFunc(l.resident, func(resident string) bool { return covers(resident, f.name) }) {
		t = client.Resident(t)
	}
	f.forms[key] = t
	return t, nil
}

// covers reports whether an operand is the given file, or a member of it.
func covers(name, operand string) bool {
	return sameFile(name, operand) || strings.HasPrefix(absolute(operand), absolute(name)+":")
}

// sameFile reports whether two names lead to one file, which need not exist.
func sameFile(a, b string) bool {
	if a == standardInput || b == standardInput {
		return a == b
	}
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	return absolute(a) == absolute(b)
}

// absolute spells out the folder of a name, as far as it can be found. What
// follows a colon may be a member, and is left as it is.
func absolute(name string) string {
	head, _, _ := strings.Cut(name[len(filepath.VolumeName(name)):], ":")
	folder, _ := filepath.Split(filepath.VolumeName(name) + head)
	path, err := filepath.EvalSymlinks(folder + ".")
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return name
	}
	return path + string(filepath.Separator) + name[len(folder):]
}
