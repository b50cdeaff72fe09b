package ctl

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v3"
)

// textFlag returns a flag that hands its value to set. An error of set's is
// wrong usage. The word of usage in backquotes names the value in the help.
func textFlag(name, usage string, set func(text string) error) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Usage: usage, Validator: set}
}

// A parser turns a flag's text into its value.
type parser[T any] = func(text string) (T, error)

func setTo[T any](value *T, parse parser[T]) func(string) error {
	return func(text string) (err error) {
		*value, err = parse(text)
		return err
	}
}

func nonEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

func oneOf[T ~string](names ...T) parser[T] {
	return func(text string) (T, error) {
		if !slices.Contains(names, T(text)) {
			return "", fmt.Errorf("one of %v is needed", names)
		}
		return T(text), nil
	}
}

func between(low, high int) parser[int] {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		switch {
		case err == nil && low <= n && n <= high:
			return n, nil
		case high == math.MaxInt:
			return 0, fmt.Errorf("a whole number from %d up is needed", low)
		}
		return 0, fmt.Errorf("a whole number from %d to %d is needed", low, high)
	}
}

func parseInteger(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("a whole number is needed")
	}
	return n, nil
}

func parseReal(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errors.New("a real number that fits float64 is needed")
	}
	return x, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("a duration above 0, such as 30s or 1.5m, is needed")
	}
	return d, nil
}
