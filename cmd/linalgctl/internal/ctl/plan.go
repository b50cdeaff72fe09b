package ctl

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/linalgd/linalgd/client"
)

// A plan is a checked chain, with its operands in memory.
type plan struct {
	chain   client.Chain
	outputs []output
	// written has, for each step of the chain, the step of the command line that it
	// serves, from 1. Converting an operand takes steps that the user did not write.
	written []int
}

var stepNumber = regexp.MustCompile(`\bstep (\d+)`)

// renumber makes a text about the chain count steps as they were written.
func (p *plan) renumber(text string) string {
	return stepNumber.ReplaceAllStringFunc(text, func(match string) string {
		if n, _ := strconv.Atoi(match[len("step "):]); 1 <= n && n <= len(p.written) {
			return fmt.Sprint("step ", p.written[n-1])
		}
		return match
	})
}

// args returns the results that the plan asks for, after the given options.
func (p *plan) args(args ...client.RunArg) []client.RunArg {
	for _, out := range p.outputs {
		args = append(args, out.ref)
	}
	return args
}

// A planner builds a plan step by step.
type planner struct {
	*plan
	loader
	session   *session
	results   []client.Ref // of the steps so far
	preloaded map[string]client.Stored
}

// newPlan loads the operands. Whatever can be refused without the files is
// refused before any is read.
func newPlan(ctx context.Context, s *session, steps []*step) (*plan, error) {
	if err := s.checkSteps(steps); err != nil {
		return nil, err
	}
	p := &planner{plan: new(plan), loader: loader{settings: s.settings}, session: s, preloaded: map[string]client.Stored{}}
	for i, step := range steps {
		if err := p.add(ctx, step, i == len(steps)-1); err != nil {
			if len(steps) > 1 {
				err = fmt.Errorf("step %d, %w", i+1, err)
			}
			return nil, err
		}
	}
	p.repeat()
	return p.plan, nil
}

// checkSteps checks references, the flags that name operands, and the names of outputs.
func (s *settings) checkSteps(steps []*step) error {
	var named, outputs []string
	for i, step := range steps {
		for _, word := range step.words {
			if !reference.MatchString(word) {
				named = append(named, word)
			} else if err := checkReference(word, steps[:i]); err != nil {
				return usagef("%v: %w", step, err)
			}
		}
		outputs = append(outputs, step.output, step.values)
	}
	named = slices.DeleteFunc(named, func(word string) bool { return numberOperand(word) != nil })
	for _, name := range s.resident {
		if !slices.ContainsFunc(named, func(word string) bool { return !isPreloaded(word) && covers(name, word) }) {
			return usagef("--resident %q is not a file among the operands", name)
		}
	}
	if err := s.loop.check(steps, named); err != nil {
		return err
	}
	return checkOutputs(outputs)
}

// checkReference checks that a word names a result of the steps before it.
func checkReference(word string, before []*step) error {
	switch index, values, ok := parseReference(word, len(before)); {
	case !ok || index < 0 || index >= len(before):
		return fmt.Errorf("%s is not the result of an earlier step", printable(word))
	case values && !before[index].choosesValues():
		return fmt.Errorf("step %d is %s, which chooses no values", index+1, before[index].name)
	}
	return nil
}

var reference = regexp.MustCompile(`^_(\d*)(\.values)?$`)

// parseReference reads an operand such as _2.values of the step at position
// current. Both positions count from 0.
func parseReference(word string, current int) (index int, values, ok bool) {
	match := reference.FindStringSubmatch(word)
	if match == nil {
		return 0, false, false
	}
	number := current
	if match[1] != "" {
		number, _ = strconv.Atoi(match[1]) // too many digits give the greatest int
	}
	return number - 1, match[2] != "", true
}

func isPreloaded(word string) bool { return strings.HasPrefix(word, "@") }

// result returns the result that a word such as _2 names, if it is one.
func (p *planner) result(word string) (client.Ref, bool) {
	index, values, ok := parseReference(word, len(p.results))
	switch {
	case !ok:
		return client.Ref{}, false
	case values:
		return p.results[index].Values(), true
	}
	return p.results[index], true
}

func (p *planner) add(ctx context.Context, s *step, last bool) error {
	operands, err := p.operands(ctx, s)
	if err != nil {
		return err
	}
	result := s.append(&p.chain, operands)
	if err := p.chain.Err(); err != nil {
		// The chain's own label lacks the files, and counts the steps that densify.
		_, cause, _ := strings.Cut(err.Error(), ": ")
		return fmt.Errorf("%v: %s", s, cause)
	}
	p.results = append(p.results, result)
	for len(p.written) < p.chain.Len() {
		p.written = append(p.written, len(p.results))
	}
	if s.values != "" {
		p.outputs = append(p.outputs, output{result.Values(), s.values})
	}
	if s.output != "" || last {
		p.outputs = append(p.outputs, output{result, s.output})
	}
	return nil
}
