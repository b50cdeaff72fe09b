package ctl

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
)

func (a *app) infoCommand() *cli.Command {
	return &cli.Command{
		Name:            "info",
		Usage:           "describe the server: its devices, memory and preloaded tensors",
		Description:     "Example:\n  linalgctl --server gpu1:7070 info",
		Flags:           []cli.Flag{jsonFlag()},
		HideHelpCommand: true,
		OnUsageError:    onUsageError,
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() || len(a.later) > 0 {
				return usagef("info takes no operands and no steps")
			}
			info, err := a.info(ctx)
			switch {
			case err != nil:
				return err
			case cmd.Bool("json"):
				return printJSON(infoJSON(info))
			}
			return printInfo(info)
		},
	}
}

func (a *app) info(ctx context.Context) (*client.Info, error) {
	s, err := a.connect()
	if err != nil {
		return nil, err
	}
	defer s.close()
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	info, err := s.client.Info(ctx)
	return info, s.nameTimeout(err)
}

func printInfo(info *client.Info) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "version\t%s\n", info.Version)
	fmt.Fprintf(w, "memory\tup to %s\n", byteCount(info.MemoryLimit))
	fmt.Fprintf(w, "chains\tup to %d steps\n", info.MaxSteps)
	label := "can do"
	for line := range slices.Chunk(info.Capabilities, 8) {
		fmt.Fprintf(w, "%s\t%s\n", label, printable(strings.Join(line, " ")))
		label = ""
	}
	for _, d := range info.Devices {
		about := d.Model
		if d.Memory > 0 {
			about += ", " + byteCount(d.Memory)
		}
		if !d.Healthy {
			about += ", UNHEALTHY"
		}
		fmt.Fprintf(w, "%s\t%s\n", d.Name, about)
	}
	for _, name := range slices.Sorted(maps.Keys(info.Preloaded)) {
		t, layout := info.Preloaded[name], ""
		if t.IsSparse() {
			layout = "sparse "
		}
		fmt.Fprintf(w, "@%s\t%s%v %v\n", printable(name), layout, t.DType(), t.Shape())
	}
	return w.Flush()
}

type object = map[string]any

func infoJSON(info *client.Info) object {
	devices, preloaded := []object{}, []object{}
	for _, d := range info.Devices {
		devices = append(devices, object{"name": d.Name, "kind": d.Kind, "model": d.Model, "memory_bytes": d.Memory, "healthy": d.Healthy})
	}
	for _, name := range slices.Sorted(maps.Keys(info.Preloaded)) {
		t := info.Preloaded[name]
		preloaded = append(preloaded, object{"name": name, "dtype": t.DType().String(), "shape": append([]int{}, t.Shape()...), "sparse": t.IsSparse()})
	}
	return object{
		"version": info.Version, "devices": devices, "preloaded": preloaded, "max_steps": info.MaxSteps,
		"memory_limit_bytes": info.MemoryLimit, "capabilities": info.Capabilities,
	}
}

func jsonFlag() *cli.BoolFlag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
