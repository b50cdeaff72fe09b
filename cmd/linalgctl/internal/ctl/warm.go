package ctl

import (
	"cmp"
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
)

func (a *app) warmCommand() *cli.Command {
	return a.residentCommand("warm", "upload files to every replica, for later calls with --resident", "warmed", (*client.Client).Warm)
}

func (a *app) dropCommand() *cli.Command {
	return a.residentCommand("drop", "free the resident copies of files on every replica", "dropped", (*client.Client).Drop)
}

func (a *app) residentCommand(name, usage, did string, change func(*client.Client, context.Context, ...client.Stored) (int, error)) *cli.Command {
	return &cli.Command{
		Name:            name,
		Usage:           usage,
		ArgsUsage:       "FILE...",
		Description:     "Give the same --dtype as the calls do.\n\nExample:\n  linalgctl --server a:7070,b:7070 " + name + " base.npy",
		HideHelpCommand: true,
		OnUsageError:    onUsageError,
		CommandNotFound: showHelp,
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if !cmd.Args().Present() || len(a.later) > 0 || a.server == "" {
				return usagef("%s takes --server and at least one file, and no steps", name)
			}
			s, err := a.connect()
			if err != nil {
				return err
			}
			defer s.close()
			tensors, err := a.loadResident(cmd.Args().Slice())
			if err != nil {
				return err
			}
			ctx, cancel := s.callContext(ctx)
			defer cancel()
			replicas, err := change(s.client, ctx, tensors...)
			if replicas > 0 {
				fmt.Printf("replicas %s: %d\n", did, replicas)
			}
			return s.nameTimeout(err)
		},
	}
}

// loadResident reads files into the form that a step gives them, so that the digests agree.
func (a *app) loadResident(names []string) (tensors []client.Stored, err error) {
	a.resident = names
	l := loader{settings: &a.settings}
	for _, name := range names {
		f, err := l.load(name, a.dtype)
		if err != nil {
			return nil, err
		}
		operand, err := l.operand(f, cmp.Or(a.dtype, f.tensor.DType()), true)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, operand.(client.Stored))
	}
	return tensors, nil
}
