package ctl

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/tensor"
)

func (a *app) collectionCommand() *cli.Command {
	return &cli.Command{
		Name:      "collection",
		Usage:     "keep vectors in a folder, for search",
		UsageText: "linalgctl collection add|delete|compact|info DIR ...",
		Description: "These need no server. Given one, they tell it to drop what a write has replaced.\n\n" +
			"Example:\n  linalgctl collection add docs vectors.npy\n  linalgctl search docs queries.npy",
		OnUsageError: onUsageError,
		Action: func(context.Context, *cli.Command) error {
			return usagef("collection needs one of add, delete, compact and info")
		},
		Commands: []*cli.Command{
			a.addCommand(),
			a.withOperands("collection delete", "DIR IDS", "remove the rows that have these ids", "docs stale.npy", a.deleteRows),
			a.withOperands("collection compact", "DIR", "merge segments and free the room of deleted rows", "docs", a.compact),
			a.withOperands("collection info", "DIR", "describe a collection", "docs --verify", describeCollection,
				jsonFlag(), &cli.BoolFlag{Name: "verify", Usage: "first read every file, and name those that are damaged"}),
		},
	}
}

// withOperands returns a command that is not a step, and takes exactly the named operands.
func (a *app) withOperands(name, operands, usage, example string, action cli.ActionFunc, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name:            name[strings.LastIndex(name, " ")+1:],
		Usage:           usage,
		UsageText:       "linalgctl " + name + " " + operands + " [FLAGS]",
		Description:     "Example:\n  linalgctl " + name + " " + example,
		Flags:           flags,
		HideHelpCommand: true,
		OnUsageError:    onUsageError,
		CommandNotFound: showHelp,
		Action: func(ctx context.Context, cmd *cli.Command) error {
			switch {
			case len(a.later) > 0:
				return usagef(`%s is not a step, so "then" cannot follow it`, name)
			case cmd.NArg() != len(strings.Fields(operands)):
				return usagef("%s takes the operands %s, but was given %d", name, operands, cmd.NArg())
			}
			return action(ctx, cmd)
		},
	}
}

// writing runs a change to a collection under a bar. The client is nil unless there is a
// server. The change's summary is printed once the bar is gone, which would erase it.
func (a *app) writing(dir string, change func(c *client.Client, report func(done, total int64)) (summary string, err error)) error {
	var c *client.Client
	if a.server != "" {
		s, err := a.connect()
		if err != nil {
			return err
		}
		defer s.close()
		c = s.client
	}
	bar := newProgress(printable(dir))
	summary, err := change(c, bar.report)
	bar.close()
	fmt.Print(summary)
	return err
}

// edit changes a collection that exists.
func (a *app) edit(dir string, change func(*collection.Collection) (summary string, err error)) error {
	return a.writing(dir, func(c *client.Client, report func(done, total int64)) (string, error) {
		coll, err := collection.Open(c, dir, collection.WithProgress(report))
		if err != nil {
			return "", err
		}
		defer coll.Close()
		return change(coll)
	})
}

func (a *app) deleteRows(ctx context.Context, cmd *cli.Command) error {
	return a.edit(cmd.Args().First(), func(coll *collection.Collection) (string, error) {
		ids, err := a.readIDs(cmd.Args().Get(1))
		if err != nil {
			return "", err
		}
		deleted, err := coll.Delete(ctx, ids...)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%d deleted, %d left\n", deleted, coll.Info().Rows), nil
	})
}

func (a *app) compact(ctx context.Context, cmd *cli.Command) error {
	return a.edit(cmd.Args().First(), func(coll *collection.Collection) (string, error) { return "", coll.Compact(ctx) })
}

// readDense reads a file, parsing text as textType unless that is 0.
func (s *settings) readDense(name string, textType tensor.DType) (*tensor.Dense, error) {
	l := loader{settings: s}
	f, err := l.load(strings.TrimPrefix(name, operandMark), textType)
	if err != nil {
		return nil, err
	}
	if d, ok := f.tensor.(*tensor.Dense); ok {
		return d, nil
	}
	if err := s.allowDense(f.tensor); err != nil {
		return nil, fmt.Errorf("%v: %w", f, err)
	}
	return tensor.ToDense(f.tensor)
}

func (s *settings) readIDs(name string) ([]int64, error) {
	d, err := s.readDense(name, tensor.Int64)
	if err != nil {
		return nil, err
	}
	if d, err = tensor.Convert(d, tensor.Int64); err != nil {
		return nil, fmt.Errorf("the ids in %s: %w", printable(name), err)
	}
	return tensor.Values[int64](d)
}

func describeCollection(ctx context.Context, cmd *cli.Command) error {
	dir := cmd.Args().First()
	bar := newProgress(printable(dir))
	coll, err := collection.Open(nil, dir, collection.ReadOnly(), collection.WithProgress(bar.report))
	if err != nil {
		return err
	}
	defer coll.Close()
	if cmd.Bool("verify") {
		err = coll.Verify(ctx)
	}
	if bar.close(); err != nil {
		return err
	}
	info, attributes := coll.Info(), map[string]string{}
	for name, dtype := range info.Attributes {
		attributes[name] = dtype.String()
	}
	if cmd.Bool("json") {
		return printJSON(object{
			"rows": info.Rows, "deleted": info.Deleted, "width": info.Width, "dtype": info.DType.String(), "metric": info.Metric,
			"attributes": attributes, "greatest_id": info.GreatestID, "segments": info.Segments, "segment_bytes": info.SegmentBytes,
			"generation": info.Generation, "disk_bytes": info.DiskBytes, "replica_bytes": info.ReplicaBytes,
		})
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "rows\t%d, and %d deleted but not yet compacted\n", info.Rows, info.Deleted)
	fmt.Fprintf(w, "vectors\t%d × %v, by %s\n", info.Width, info.DType, info.Metric)
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		fmt.Fprintf(w, "attribute\t%s, %s\n", name, attributes[name])
	}
	fmt.Fprintf(w, "segments\t%d, of up to %s\n", info.Segments, byteCount(int64(info.SegmentBytes)))
	fmt.Fprintf(w, "size\t%s on disk, %s on replicas\n", byteCount(info.DiskBytes), byteCount(info.ReplicaBytes))
	return w.Flush()
}
