package ctl

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
)

// loopSettings is what --repeat, --carry and --until say.
type loopSettings struct {
	rounds  int
	carries []*carry
	until   string
}

// A carry is one --carry OPERAND=RESULT.
type carry struct {
	operand, next string
	start         client.Operand // once a step has read it
	variable      client.Variable
}

func (l *loopSettings) flags() []cli.Flag {
	return []cli.Flag{
		textFlag("repeat", "run the steps up to `N` times in one call", setTo(&l.rounds, between(1, math.MaxInt))),
		textFlag("carry", "give an operand a step's result in the next round, as in `x.npy=_3` (repeatable)", l.addCarry),
		textFlag("until", "end the loop after the round in which this `RESULT`, such as _4, is true", setTo(&l.until, nonEmpty)),
	}
}

func (l *loopSettings) addCarry(text string) error {
	at := strings.LastIndex(text, "=")
	if at < 1 {
		return errors.New("an operand and a result, such as x.npy=_3, are needed")
	}
	l.carries = append(l.carries, &carry{operand: text[:at], next: text[at+1:]})
	return nil
}

// check refuses what is wrong whatever the files hold. operands are the files and preloads that the steps name.
func (l *loopSettings) check(steps []*step, operands []string) error {
	if l.rounds == 0 && (l.until != "" || l.carries != nil) {
		return usagef("--carry and --until need --repeat")
	}
	for i, c := range l.carries {
		if !slices.ContainsFunc(operands, c.names) {
			return usagef("--carry %q is not among the operands", c.operand)
		}
		if slices.ContainsFunc(l.carries[:i], func(earlier *carry) bool { return earlier.names(c.operand) }) {
			return usagef("--carry %q is given twice", c.operand)
		}
		if err := checkReference(c.next, steps); err != nil {
			return usagef("--carry: %w", err)
		}
	}
	if l.until != "" {
		if err := checkReference(l.until, steps); err != nil {
			return usagef("--until: %w", err)
		}
	}
	return nil
}

func (c *carry) names(word string) bool { return sameFile(c.operand, word) }

// carried returns the variable that stands for an operand, or x if it is not carried.
func (l *loopSettings) carried(word string, x client.Operand) (client.Operand, error) {
	i := slices.IndexFunc(l.carries, func(c *carry) bool { return c.names(word) })
	if i < 0 {
		return x, nil
	}
	c := l.carries[i]
	if c.start == nil {
		c.start, c.variable = x, client.NewVariable(x)
	}
	if c.start != x {
		return nil, fmt.Errorf("%s is carried, so it has one type, but the steps need it as %v and as %v", printable(word), c.start.DType(), x.DType())
	}
	return c.variable, nil
}

// repeat makes the plan's chain a loop, if the flags ask for one.
func (p *planner) repeat() {
	l := &p.session.loop
	if l.rounds == 0 {
		return
	}
	p.chain.Repeat(l.rounds)
	for _, c := range l.carries {
		next, _ := p.result(c.next)
		p.chain.Carry(c.variable, next)
	}
	if flag, ok := p.result(l.until); ok {
		p.chain.Until(flag)
	}
}
