package ctl

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// splitSteps keeps what follows each "then", and returns what precedes the
// first. A step that asks for help or completion is returned alone.
func (a *app) splitSteps(args []string) []string {
	parts := [][]string{nil}
	for _, word := range args {
		if last := len(parts) - 1; word == "then" {
			parts = append(parts, nil)
		} else {
			parts[last] = append(parts[last], word)
		}
	}
	for _, part := range slices.Backward(parts) {
		if slices.Contains(part, "--generate-shell-completion") || slices.Contains(part, "--help") || slices.Contains(part, "-h") {
			return part
		}
	}
	a.later = parts[1:]
	return parts[0]
}

// stepCommands returns the commands that can start a chain. Each parses the
// steps that follow it, and gives their plan to run.
func (a *app) stepCommands(run runner) []*cli.Command {
	var commands []*cli.Command
	for _, o := range operations {
		commands = append(commands, o.command(func(ctx context.Context, first *step) error {
			steps := []*step{first}
			for _, words := range a.later {
				next, err := parseStep(ctx, words)
				if next == nil {
					return err
				}
				steps = append(steps, next)
			}
			return a.execute(ctx, steps, run)
		}))
	}
	return commands
}

// parseStep parses a step after "then", as a subcommand of the command in ctx
// so that it takes the global flags too. It returns nil if it showed help.
func parseStep(ctx context.Context, words []string) (parsed *step, err error) {
	for _, o := range operations {
		if len(words) > 0 && words[0] == o.name {
			err = o.command(func(_ context.Context, s *step) error { parsed = s; return nil }).Run(ctx, words)
			return parsed, err
		}
	}
	return nil, notAStep(words)
}

func needStep(_ context.Context, cmd *cli.Command) error { return notAStep(cmd.Args().Slice()) }

func notAStep(words []string) error {
	var names []string
	for _, o := range operations {
		names = append(names, o.name)
	}
	if len(words) == 0 {
		return usagef("a step is missing: the steps are %s", strings.Join(names, ", "))
	}
	return usagef("%q is not a step: the steps are %s", strings.TrimPrefix(words[0], operandMark), strings.Join(names, ", "))
}

// command returns a command that parses one step and hands it to use.
func (o *operation) command(use func(context.Context, *step) error) *cli.Command {
	s := &step{operation: o}
	s.append = o.define(s)
	s.flag("output", "write the result to this `FILE`, in the format of its extension", setTo(&s.output, parseOutput)).Aliases = []string{"o"}
	return &cli.Command{
		Name:            o.name,
		Usage:           o.usage,
		UsageText:       "linalgctl " + o.name + " " + o.operands + " [FLAGS]",
		Description:     "Example:\n  linalgctl " + o.name + " " + o.example,
		Flags:           s.flags,
		HideHelpCommand: true,
		OnUsageError: func(_ context.Context, _ *cli.Command, err error, _ bool) error {
			return usagef("%s: %w", o.name, err)
		},
		CommandNotFound: showHelp,
		Action: func(ctx context.Context, cmd *cli.Command) error {
			for _, word := range cmd.Args().Slice() {
				s.words = append(s.words, strings.TrimPrefix(word, operandMark))
			}
			most := len(strings.Fields(o.operands))
			if n := len(s.words); n > most && !strings.HasSuffix(o.operands, "...") || n < most-strings.Count(o.operands, "[") {
				return usagef("%s takes the operands %s, but was given %d", o.name, o.operands, n)
			}
			if s.mask != "" {
				s.words = append(s.words, s.mask)
			}
			return use(ctx, s)
		},
	}
}

// showHelp is for --help after an operand, which is otherwise taken for the name of a topic.
func showHelp(_ context.Context, cmd *cli.Command, _ string) { _ = cli.ShowSubcommandHelp(cmd) }
