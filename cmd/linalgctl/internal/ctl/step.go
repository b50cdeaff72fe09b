package ctl

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
)

// An operation is what a step can do. Each has a file that adds it to
// operations.
type operation struct {
	name, usage, example string
	operands             string // their names, optional ones in brackets, and "..." after one that repeats

	sparseOperands int      // how many may be sparse; any other is made dense
	types          op.Types // that it accepts, if files of other types should be promoted to one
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
	mask    string   // the operand of --among, which is also the last of words
	options []client.CallOption

	output, values string // the files of -o and --values
}

func (s *step) String() string { return s.name + " " + printable(strings.Join(s.words, " ")) }

// operandNames returns the name of each of the step's words.
func (s *step) operandNames() []string {
	names := strings.FieldsFunc(s.operands, func(r rune) bool { return !unicode.IsLetter(r) })
	if s.mask != "" {
		names = append(names, "MASK")
	}
	for len(names) < len(s.words) {
		names = append(names, names[len(names)-1])
	}
	return names
}

// axisFlag declares the --axis of a step that works along one.
func (s *step) axisFlag(axis int) *int {
	s.flag("axis", fmt.Sprintf("work along this `AXIS`; a negative one counts from the end (default: %d)", axis), setTo(&axis, parseInteger))
	return &axis
}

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
