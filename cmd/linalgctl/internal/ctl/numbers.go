package ctl

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
)

// parseNumber keeps an integer exact.
func parseNumber(text string) (client.Operand, error) {
	if text == "true" || text == "false" {
		return client.Scalar(text == "true"), nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && text != "-0" {
		return client.Scalar(n), nil
	}
	if n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64); err == nil {
		return client.Scalar(n), nil
	}
	if x, err := parseReal(text); err == nil {
		return client.Scalar(x), nil
	}
	z, err := parseComplex(text)
	return client.Scalar(z), err
}

// parseComplex also takes NumPy's j for i, which is how results are printed.
func parseComplex(text string) (complex128, error) {
	z, err := strconv.ParseComplex(strings.Replace(text, "j", "i", 1), 128)
	if err != nil {
		return 0, errors.New("a number such as 2 or 1+2i is needed")
	}
	return z, nil
}

// numberOperand returns the number that a word stands for, or nil. A file of that name wins.
func numberOperand(word string) client.Operand {
	x, err := parseNumber(word)
	if err != nil {
		return nil
	}
	if info, err := os.Stat(word); err == nil && !info.IsDir() {
		return nil
	}
	return x
}

// operandMark precedes a negative number that is an operand, at which package cli
// would otherwise stop reading flags. No real argument can contain it.
const operandMark = "\x00"

// markNegatives marks each negative number that is not the value of a flag.
func markNegatives(root *cli.Command, args []string) []string {
	var valued []string
	_ = root.Walk(func(cmd *cli.Command) error { // it returns only the visitor's errors
		for _, flag := range cmd.Flags {
			if _, toggle := flag.(*cli.BoolFlag); !toggle {
				valued = append(valued, flag.Names()...)
			}
		}
		return nil
	})
	args = slices.Clone(args)
	for i := 0; i < len(args); i++ {
		switch _, err := parseNumber(args[i]); {
		case !strings.HasPrefix(args[i], "-"):
		case err == nil:
			args[i] = operandMark + args[i]
		case slices.Contains(valued, strings.TrimLeft(args[i], "-")):
			i++
		}
	}
	return args
}
