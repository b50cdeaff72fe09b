package parquet_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
	_ "github.com/linalgd/linalgd/tensor/tensorfile/parquet"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// counting returns the tensor whose i-th element is f(i).
func counting[T tensor.Element](f func(int) T, shape ...int) *tensor.Dense {
	values := make([]T, tensor.Shape(shape).Count())
	for i := range values {
		values[i] = f(i)
	}
	return must(tensor.New(values, shape...))
}

// TestRead reads what testdata/make.py has pyarrow write, whole and in batches.
func TestRead(t *testing.T) {
	vectors := counting(func(i int) float32 { return float32(i) / 2 }, 10, 3)
	cases := map[string]*tensor.Dense{
		"snappy.parquet:list":  must(tensor.Convert(vectors, tensor.Float64)),
		"snappy.parquet:half":  must(tensor.Convert(vectors, tensor.Float16)),
		"snappy.parquet:day":   counting(func(i int) int32 { return int32(i) }, 10),
		"zstd.parquet":         vectors,
		"pandas.parquet":       must(tensor.New([]float64{0.5, 3, 1.5, 4}, 2, 2)),
		"pandas.parquet:y,key": must(tensor.New([]int64{3, 7, 4, 2}, 2, 2)),
	}
	for _, codec := range []string{"snappy", "zstd", "gzip"} {
		cases[codec+".parquet:fixed"] = vectors
		cases[codec+".parquet:id"] = counting(func(i int) int64 { return 1<<53 + int64(i) }, 10)
		cases[codec+".parquet:small"] = counting(func(i int) int8 { return int8(i - 5) }, 10)
		cases[codec+".parquet:odd"] = counting(func(i int) bool { return i%2 == 1 }, 10)
	}
	for name, want := range cases {
		got := must(tensor.ToDense(must(tensorfile.Read("testdata/" + name))))
		if got.String() != want.String() || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Errorf("%s: got %v %v, want %v %v", name, got, got.Bytes(), want, want.Bytes())
		}
		rows := must(tensorfile.Open("testdata/" + name))
		var data []byte
		for batch, err := rows.Next(3); !errors.Is(err, io.EOF); batch, err = rows.Next(3) {
			data = append(data, must(batch, err).Bytes()...)
		}
		if must(rows, rows.Close()); !bytes.Equal(data, want.Bytes()) {
			t.Errorf("%s in batches: got %v, want %v", name, data, want.Bytes())
		}
	}
}

func TestRefused(t *testing.T) {
	for column, want := range map[string]string{
		"":         `name a column as FILE:COLUMN, or several as FILE:A,B,C; the file has 12: "id", "text", "fixed"`,
		":other":   `there is no column "other"`,
		":text":    `column "text" holds neither numbers`,
		":price":   `column "price" holds neither numbers`,
		":id,list": `column "list" holds lists`,
		":gap":     `row 7 of column "gap" is null`,
		":id,gap":  `row 7 of column "gap" is null`,
		":holed":   `row 6 of column "holed" is null or empty, or has a null in it`,
		":ragged":  `row 9 of column "ragged" has 1 numbers, but row 0 has 3`,
	} {
		if _, err := tensorfile.Read("testdata/snappy.parquet" + column); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", column, err, want)
		}
	}
	if _, err := tensorfile.Read("testdata/zstd.parquet", tensorfile.ExpandLimit(119)); !errors.Is(err, tensorfile.ErrExpandLimit) {
		t.Errorf("got %v, want ErrExpandLimit", err)
	}
	content := must(os.ReadFile("testdata/zstd.parquet"))
	if _, err := tensorfile.ReadFrom(bytes.NewReader(content[:len(content)-9])); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v for a file that is cut short", err)
	}
}

// FuzzParquet wants a tensor or one clean line from a damaged file.
func FuzzParquet(f *testing.F) {
	content := must(os.ReadFile("testdata/gzip.parquet"))
	for at := 4; at < len(content); at += 29 {
		f.Add(uint16(at), byte(at))
	}
	f.Fuzz(func(t *testing.T, at uint16, b byte) {
		changed := bytes.Clone(content)
		changed[int(at)%len(changed)] = b
		_, err := tensorfile.ReadFrom(bytes.NewReader(changed), tensorfile.ExpandLimit(1<<20))
		if err != nil && strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Errorf("the error has control characters: %q", err)
		}
	})
}
