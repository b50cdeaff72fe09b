package tensorfile_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

var formats = []tensorfile.Format{
	tensorfile.NPY, tensorfile.NPZ, tensorfile.Safetensors, tensorfile.MatrixMarket, tensorfile.MatrixMarketGzip,
	tensorfile.CSV, tensorfile.TSV, tensorfile.TXT,
}

func Example() {
	t, err := tensorfile.ReadFrom(strings.NewReader("mass;length\n1,5;20\n0,25;30\n"))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(t)
	if err := tensorfile.WriteTo(os.Stdout, tensorfile.CSV, t); err != nil {
		fmt.Println(err)
	}
	// Output:
	// float64 2×2
	// 1.5,20
	// 0.25,30
}

func TestTheManual(test *testing.T) {
	test.Chdir(filepath.Dir(save(test, "model.safetensors",
		safetensors(`{"embed.weight":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}`, "\x01\x02"))))
	copyMember := func() error {
		t, err := tensorfile.Read("model.safetensors:embed.weight")
		if err != nil {
			return err
		}
		return tensorfile.Write("embed.npy", t)
	}
	if err := copyMember(); err != nil {
		test.Fatal(err)
	}
	same(test, must(tensorfile.Read("embed.npy")), dense([]uint8{1, 2}, 2))
}

// randomBits returns a matrix of any finite values.
func randomBits(dtype tensor.DType, rows, cols int) *tensor.Dense {
	d := must(tensor.Zeros(dtype, rows, cols))
	data := d.Bytes()
	must(rand.NewChaCha8([32]byte{byte(dtype)}).Read(data))
	for i := range data {
		if dtype == tensor.Bool {
			data[i] &= 1
		} else if !dtype.IsInteger() && i%2 == 1 {
			data[i] &^= 4 // a bit of every type's exponent
		}
	}
	return d
}

func TestEveryTypeInEveryFormat(t *testing.T) {
	for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
		d := randomBits(dtype, 5, 7)
		forms := []tensor.Tensor{
			d, d.T(), must(d.Slice(1, 2, 5)),
			must(tensor.ToCOO(d)), must(tensor.ToCSR(d)), must(tensor.ToDIA(d)), must(tensor.ToELL(d)), must(tensor.ToHYB(d)),
		}
		for _, format := range formats {
			if format == tensorfile.Safetensors && dtype == tensor.Complex128 {
				continue
			}
			t.Run(fmt.Sprint(dtype, format), func(t *testing.T) {
				for _, form := range forms {
					got := must(tensorfile.ReadFrom(strings.NewReader(encode(format, form)), tensorfile.TextType(dtype)))
					same(t, must(tensor.Convert(got, dtype)), must(tensor.ToDense(form)))

					_, wasDense := form.(*tensor.Dense)
					keepsSparse := format == tensorfile.NPZ || strings.HasPrefix(format.String(), ".mtx")
					if _, isDense := got.(*tensor.Dense); isDense != (wasDense || !keepsSparse) {
						t.Errorf("%T came back as %T", form, got)
					}
				}
			})
		}
	}
}

func TestLargeFiles(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const chunks = 1 << 20 // of text and its numbers, for each core
	d := randomBits(tensor.Int64, 500, 600)
	for _, format := range formats {
		var calls, done, total int64
		progress := tensorfile.Progress(func(now, all int64) {
			if now < done || all >= 0 && now > all {
				t.Errorf("%v: progress went from %d to %d of %d", format, done, now, all)
			}
			calls, done, total = calls+1, now, all
		})
		finished := func(want int64) {
			t.Helper()
			if calls < 3 || done != total || total < want*99/100 || total > want*101/100 {
				t.Errorf("%v: %d reports ended at %d of %d, want about %d", format, calls, done, total, want)
			}
			calls, done = 0, 0
		}
		path := filepath.Join(t.TempDir(), "A"+strings.ToUpper(format.String()))
		if err := tensorfile.Write(path, d, progress); err != nil {
			t.Fatal(err)
		}
		finished(int64(len(d.Bytes())))

		var found tensorfile.Format
		var got tensor.Tensor
		options := []tensorfile.Option{progress, tensorfile.TextType(tensor.Int64), tensorfile.Detected(&found)}
		memory := allocated(func() { got = must(tensorfile.Read(path, options...)) })
		same(t, got, d)
		content := must(os.ReadFile(path))
		finished(int64(len(content)))
		if found != format || memory > uint64(len(d.Bytes()))*3/2+chunks {
			t.Errorf("%v: found %v, and allocated %d bytes for %d", format, found, memory, len(d.Bytes()))
		}

		same(t, must(tensorfile.ReadFrom(stream{strings.NewReader(string(content))}, options...)), d)
		finished(int64(len(content)))
		if found != format && (!format.IsText() || found != tensorfile.CSV) {
			t.Errorf("%v: found %v in a stream", format, found)
		}
	}
}

func TestInputThatStopsEarly(t *testing.T) {
	broken := errors.New("broken")
	for _, format := range formats {
		content := encode(format, dense([]float64{1, 2, 3, 4}, 2, 2))
		path := save(t, "a"+format.String(), content)
		for n := len(content) - 1; n >= 0; n-- {
			r := io.MultiReader(strings.NewReader(content[:n]), iotest.ErrReader(broken))
			if _, err := tensorfile.ReadFrom(r); !errors.Is(err, broken) {
				t.Errorf("%v failing at byte %d: got %v", format, n, err)
			}
			if format.IsText() || format == tensorfile.MatrixMarket {
				continue // a shorter text can be valid
			}
			_, err := tensorfile.Read(must(path, os.Truncate(path, int64(n))))
			failsWith(t, err, path)
		}
	}
}

func TestReadFromStartsWhereTheReaderIs(t *testing.T) {
	file := must(os.Open(save(t, "a", "junk"+npy("|u1", "", "\x07"))))
	defer file.Close()
	must(file.Seek(4, io.SeekStart))
	same(t, must(tensorfile.ReadFrom(file)), dense([]uint8{7}))
}

func TestBadNames(t *testing.T) {
	folder := t.TempDir()
	_, err := tensorfile.Read(filepath.Join(folder, "gone.npz:a"))
	if failsWith(t, err, "gone.npz: "); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
	_, err = tensorfile.Read(folder)
	failsWith(t, err, folder)
	_, err = tensorfile.Read(save(t, "a.csv", "1") + ":x")
	failsWith(t, err, "have members")
	_, err = tensorfile.FormatOf("a\n.xlsx")
	failsWith(t, err, `"a\n.xlsx"`, ".npy, .npz")
}

func TestFailedWriteLeavesNoTrace(t *testing.T) {
	for name, c := range map[string]struct {
		tensor.Tensor
		want string
	}{
		"a.safetensors": {dense([]complex128{1}), "no complex128"},
		"a.mtx.gz":      {dense([]int8{1}, 1, 1, 1), "at most 2 axes"},
		"a.npy":         {nil, "nil"},
		"a.mtx":         {(*tensor.Dense)(nil), "nil"},
		"a.npz":         {(*tensor.CSR)(nil), "nil"},
		"a.csv":         {&tensor.COO{RowIndices: []int64{4}}, "RowIndices"},
	} {
		path := save(t, name, "precious")
		failsWith(t, tensorfile.Write(path, c.Tensor), name, c.want)
		failsWith(t, tensorfile.Write(path+name, c.Tensor), name, c.want)
		if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 || string(must(os.ReadFile(path))) != "precious" {
			t.Errorf("%s: the folder changed, and holds %v", name, files)
		}
	}
}

// A fullDisk fails once it has taken so many bytes.
type fullDisk int

var errFull = errors.New("full")

func (d *fullDisk) Write(p []byte) (int, error) {
	if *d -= fullDisk(len(p)); *d < 0 {
		return 0, errFull
	}
	return len(p), nil
}

func TestWriteErrorsAreReturned(t *testing.T) {
	d := randomBits(tensor.Int64, 100, 100)
	for _, format := range formats {
		for _, room := range []fullDisk{0, fullDisk(len(encode(format, d)) - 1)} {
			if err := tensorfile.WriteTo(&room, format, d); !errors.Is(err, errFull) {
				t.Errorf("%v: got %v", format, err)
			}
		}
	}
}
