package tensorfile_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// eachFile runs f on a file of each kind. Rates are in the file's bytes.
func eachFile(b *testing.B, f func(b *testing.B, path string, t tensor.Tensor)) {
	const side, n = 1000, 1000 * 1000
	random := rand.New(rand.NewPCG(1, 2))
	full, short, whole := make([]float64, 8*n), make([]float64, n), make([]float64, n)
	sparse := &tensor.COO{Rows: n, Cols: n, Values: dense(full[:n], n)}
	for i := range full {
		full[i] = random.NormFloat64()
	}
	for i := range n {
		short[i], whole[i] = float64(random.IntN(1e6))/1e4, float64(random.IntN(256))
		sparse.RowIndices, sparse.ColIndices = append(sparse.RowIndices, int64(i)), append(sparse.ColIndices, random.Int64N(n))
	}
	large := dense(full, 8*side, side)
	for _, file := range []struct {
		name string
		tensor.Tensor
	}{
		{"dense.npy", large}, {"dense.npz", large}, {"dense.safetensors", large},
		{"full.csv", dense(full[:n], side, side)}, {"short.csv", dense(short, side, side)}, {"whole.csv", dense(whole, side, side)},
		{"sparse.mtx", sparse}, {"sparse.mtx.gz", sparse},
	} {
		b.Run(file.name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), file.name)
			must(path, tensorfile.Write(path, file.Tensor))
			b.SetBytes(must(os.Stat(path)).Size())
			b.ReportAllocs()
			f(b, path, file.Tensor)
		})
	}
}

func BenchmarkRead(b *testing.B) {
	eachFile(b, func(b *testing.B, path string, _ tensor.Tensor) {
		for b.Loop() {
			must(tensorfile.Read(path))
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	eachFile(b, func(b *testing.B, path string, t tensor.Tensor) {
		for b.Loop() {
			must(path, os.Remove(path))
			must(path, tensorfile.Write(path, t))
		}
	})
}

// BenchmarkPlain is the yardstick for the binary formats.
func BenchmarkPlain(b *testing.B) {
	data, path := randomBits(tensor.Int64, 8000, 1000).Bytes(), filepath.Join(b.TempDir(), "plain")
	must(path, os.WriteFile(path, data, 0o600))
	b.Run("read", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			must(os.ReadFile(path))
		}
	})
	b.Run("write", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			must(path, os.Remove(path))
			must(path, os.WriteFile(path, data, 0o600))
		}
	})
}
