package ctl

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
)

func (a *app) explainCommand() *cli.Command {
	return &cli.Command{
		Name:         "explain",
		Usage:        "show what fuses, the memory reserved and whether the call stacks, and run nothing",
		UsageText:    "linalgctl explain STEP [then STEP]...",
		Description:  "Example:\n  linalgctl --resident w.npy explain addmm x.npy w.npy then exp _",
		Commands:     a.stepCommands(explainPlan),
		Action:       needStep,
		OnUsageError: onUsageError,
	}
}

func explainPlan(ctx context.Context, s *session, p *plan) error {
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	text, err := s.client.Explain(ctx, &p.chain, p.args(client.On(s.device))...)
	if err != nil {
		return s.planError(p, err)
	}
	_, err = fmt.Print(p.renumber(text))
	return err
}
