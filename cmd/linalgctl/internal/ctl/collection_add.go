package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/client/collection"
	"github.com/linalgd/linalgd/tensor"
)

// addition is one run of "collection add".
type addition struct {
	*app
	dir, vectors, ids string
	attributes        fileNames // each NAME=FILE
	metric            collection.Metric
	segmentBytes      int64
	batchBytes        int // the most vectors, as the file has them, that are sure to be one write

	report  func(done, total int64)
	batched bool   // the progress reported is the whole file's, not each write's
	summary string // the ids that were chosen
}

func metricFlag(metric *collection.Metric, usage string) cli.Flag {
	return textFlag("metric", usage+": dot, cosine or l2 (default: cosine)", setTo(metric, oneOf(collection.Dot, collection.Cosine, collection.L2)))
}

func (a *app) addCommand() *cli.Command {
	add := &addition{app: a, batchBytes: 128 << 20}
	return a.withOperands("collection add", "DIR VECTORS", "store each row of a matrix, in place of any that has its id, and make the folder if need be",
		"docs vectors.npy --ids ids.npy --attribute tenant=tenants.npy", add.run,
		textFlag("ids", "a `FILE` with each row's id (default: count on from the greatest so far)", setTo(&add.ids, nonEmpty)),
		&cli.GenericFlag{Name: "attribute", Usage: "`NAME=FILE`, with a number for each row, to filter on (repeatable)", Value: &add.attributes},
		metricFlag(&add.metric, "a new collection's `METRIC`"),
		textFlag("segment-size", "a new collection's largest file, and so the `SIZE` of a shard (default: 128 MiB)", setTo(&add.segmentBytes, parseSize)),
	)
}

func (add *addition) run(ctx context.Context, cmd *cli.Command) error {
	add.dir, add.vectors = cmd.Args().First(), cmd.Args().Get(1)
	if i := slices.IndexFunc(add.attributes, func(word string) bool { return !strings.Contains(word, "=") }); i >= 0 {
		return usagef("--attribute %q is not NAME=FILE", add.attributes[i])
	}
	return add.writing(add.dir, func(c *client.Client, report func(done, total int64)) (string, error) {
		add.report = report
		err := add.store(ctx, c)
		return add.summary, err
	})
}

func (add *addition) store(ctx context.Context, c *client.Client) error {
	progress := collection.WithProgress(func(done, total int64) {
		if !add.batched {
			add.report(done, total)
		}
	})
	coll, err := collection.Open(c, add.dir, progress)
	if errors.Is(err, fs.ErrNotExist) {
		return add.create(ctx, c, progress)
	} else if err != nil {
		return err
	}
	defer coll.Close()
	schema := coll.Info().Schema
	if err := add.checkAgainst(schema); err != nil {
		return err
	}
	r, err := add.read(schema)
	defer r.close()
	if err != nil {
		return err
	}
	return add.write(ctx, coll, r)
}

// checkAgainst refuses flags that contradict a collection that exists.
func (add *addition) checkAgainst(s collection.Schema) error {
	return cmp.Or(
		checkFlag("--metric", add.metric, s.Metric), checkFlag("--dtype", add.dtype, s.DType),
		checkFlag("--segment-size", add.segmentBytes, int64(s.SegmentBytes)),
	)
}

func checkFlag[T comparable](flag string, given, fixed T) error {
	if given != *new(T) && given != fixed {
		return fmt.Errorf("%s is %v, but the collection was made with %v", flag, given, fixed)
	}
	return nil
}

// create makes a collection to fit the files. If they are refused, it takes it away again.
func (add *addition) create(ctx context.Context, c *client.Client, progress collection.Option) error {
	r, err := add.read(collection.Schema{})
	defer r.close()
	if err != nil {
		return err
	}
	schema, err := add.schemaFor(r.vectors, add.metric)
	if err != nil {
		return fmt.Errorf("%s: %w", printable(add.vectors), err)
	}
	schema.SegmentBytes = int(add.segmentBytes)
	for _, column := range r.columns {
		schema.Attributes[column.Name] = attributeType(column.Values.DType())
	}
	before, absent := os.ReadDir(add.dir)
	coll, err := collection.Create(c, add.dir, schema, progress)
	if err != nil {
		return err
	}
	defer coll.Close()
	if err = add.write(ctx, coll, r); err != nil && coll.Info().Rows == 0 {
		after, _ := os.ReadDir(add.dir)
		for _, e := range after {
			if !slices.ContainsFunc(before, func(old fs.DirEntry) bool { return old.Name() == e.Name() }) {
				_ = os.Remove(filepath.Join(add.dir, e.Name())) // the write's error is the one to tell
			}
		}
		if absent != nil {
			_ = os.Remove(add.dir)
		}
	}
	return err
}

// schemaFor keeps a 16-bit floating type, and stores any other as float32.
func (s *settings) schemaFor(vectors tensor.Tensor, metric collection.Metric) (collection.Schema, error) {
	schema, shape := collection.Schema{Metric: metric, DType: s.dtype, Attributes: map[string]tensor.DType{}}, vectors.Shape()
	if len(shape) != 1 && len(shape) != 2 {
		return schema, fmt.Errorf("it is %v, and a matrix with a vector in each row is needed", shape)
	}
	if t := vectors.DType(); s.dtype == 0 && t.IsFloat() && t.Size() == 2 {
		schema.DType = t
	}
	schema.Width = shape[len(shape)-1]
	return schema, nil
}

// attributeType returns the narrowest type of attribute that holds a file's values.
func attributeType(t tensor.DType) tensor.DType {
	for _, to := range []tensor.DType{tensor.Int32, tensor.Int64, tensor.Float32} {
		if widens(t, to) {
			return to
		}
	}
	if t.IsInteger() {
		return tensor.Int64
	}
	return tensor.Float64
}

// newRows is what one run stores.
type newRows struct {
	vectors tensor.Tensor // a *tensor.Dense, or the *tensorfile.Rows of a large matrix
	ids     []int64       // nil to count on
	columns []collection.Column
}

// read parses text in the schema's types. Where it has none, an attribute is int64 if it can be.
func (add *addition) read(s collection.Schema) (r newRows, err error) {
	if r.vectors, err = add.openVectors(cmp.Or(s.DType, add.dtype, tensor.Float32)); err != nil {
		return r, err
	}
	if add.ids != "" {
		if r.ids, err = add.readIDs(add.ids); err != nil {
			return r, err
		}
		r.ids = append([]int64{}, r.ids...)
	}
	for _, word := range add.attributes {
		name, path, _ := strings.Cut(word, "=")
		values, err := add.readDense(path, cmp.Or(s.Attributes[name], tensor.Int64))
		if err != nil && s.Attributes[name] == 0 && path != standardInput && !isStream(path) {
			values, err = add.readDense(path, tensor.Float64)
		}
		if err != nil {
			return r, err
		}
		r.columns = append(r.columns, collection.Column{Name: name, Values: values})
	}
	return r, nil
}
