package ctl

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/tensor"
)

// An operation is what a step can do. Each has a file that adds it to
// operations.
type operation struct {
	name, usage, example string
	operands             string // their names, optional ones in brackets

	takesSparse bool // otherwise a sparse operand is made dense
	// promote, if set, returns the type to compute in for files of a common type.
	promote func(tensor.DType) tensor.DType
	// define declares a step's flags, and returns what will add it to a chain.
	define func(*step) appender
}

type appender func(*client.Chain, []client.Operand) client.Ref

var operations []*operation

// A step is one use of an operation on a command line.
type step struct {
	*operation
	flags   []cli.Flag
	append  appender
	words   []string // the operands, as written
	options []client.CallOption

	output, values string // the files of -o and --values
}

func (s *step) String() string { return s.name + " " + printable(strings.Join(s.words, " ")) }

// flag declares a flag that takes a value.
func (s *step) flag(name, usage string, set func(string) error) *cli.StringFlag {
	flag := textFlag(name, usage, set)
	flag.Local, flag.OnlyOnce = true, true
	s.flags = append(s.flags, flag)
	return flag
}

// toggle declares a flag that takes no value.
func (s *step) toggle(name, usage string, on *bool) *cli.BoolFlag {
	flag := &cli.BoolFlag{Name: name, Usage: usage, Destination: on, Local: true, OnlyOnce: true}
	s.flags = append(s.flags, flag)
	return flag
}

// toggleOption declares a flag that stands for a call option.
func (s *step) toggleOption(name, usage string, option client.CallOption) {
	s.toggle(name, usage, nil).Validator = func(on bool) error {
		if on {
			s.options = append(s.options, option)
		}
		return nil
	}
}

// valueOption declares a flag whose value makes a call option.
func valueOption[T any](s *step, name, usage string, parse parser[T], option func(T) client.CallOption) {
	s.flag(name, usage, func(text string) error {
		value, err := parse(text)
		s.options = append(s.options, option(value))
		return err
	})
}

// choosesValues reports whether later steps can name this one's values.
func (s *step) choosesValues() bool {
	return slices.ContainsFunc(s.flags, func(f cli.Flag) bool { return f.Names()[0] == "values" })
}
