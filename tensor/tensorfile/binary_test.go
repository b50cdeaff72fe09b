package tensorfile_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

func TestNPY(t *testing.T) {
	six := []int16{1, 2, 3, 4, 5, 6}
	const header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3)}"
	for content, want := range map[string]*tensor.Dense{
		npyWith(header, little(six)): dense(six, 2, 3),
		"\x93NUMPY\x02\x00" + little(uint32(len(header))) + header + little(six):            dense(six, 2, 3),
		"\x93NUMPY\x03\x00" + little(uint32(len(header))) + header + little(six):            dense(six, 2, 3),
		npyWith(`{"shape": (2L, 1L, 3L), "fortran_order": True, "descr": ">i2"}`, big(six)): dense([]int16{1, 3, 5, 2, 4, 6}, 2, 1, 3),
		npy(">f8", "", big(2.5)):                 dense([]float64{2.5}),
		npy(">c8", "1,", big(complex64(1+2i))):   dense([]complex64{1 + 2i}, 1),
		npy(">c16", "1,", big(complex128(1+2i))): dense([]complex128{1 + 2i}, 1),
		npy("|b1", "3,", "\x00\x01\x7f"):         dense([]bool{false, true, true}, 3),
		npy("<f4", "0, 3", ""):                   dense([]float32{}, 0, 3),
	} {
		reads(t, "a.NPY", content, want)
	}
}

func TestNPYRefused(t *testing.T) {
	for content, want := range map[string]string{
		npy("|O", "1,", "x"):                    "pickled",
		npy("<U1", "1,", "xxxx"):                "strings",
		npy("<f16", "", ""):                     "long doubles",
		npy("<f8", "-1,", ""):                   "negative",
		npy("<f8", "two,", ""):                  `"two" for a length`,
		npy("<f8", "4294967296,4294967296", ""): "elements",
		npy("|u1", "1,", "xy"):                  "more bytes follow",
		npyWith("{'descr': '<f8'}\n\x1b", ""):   "must give descr, fortran_order and shape",
		"\x93NUMPY\x04\x00\x00\x00":             "version 4.0",
		"\x93NUMPY\x02\x00\xff\xff\xff\xff":     "the limit",
		npyWith("{'descr': [('a', '<f8')], 'fortran_order': False, 'shape': ()}", ""): "records",
	} {
		refuses(t, "a.npy", content, want)
	}
}

func TestNPYWritten(t *testing.T) {
	header := fmt.Sprintf("%-117s\n", "{'descr': '<i2', 'fortran_order': True, 'shape': (3,2,), }")
	six := []int16{1, 2, 3, 4, 5, 6}
	if got, want := encode(tensorfile.NPY, dense(six, 2, 3).T()), npyWith(header, little(six)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMembers(t *testing.T) {
	members := map[string]string{"a": npy("|u1", "", "\x01"), "b:c": npy("|u1", "", "\x02")}
	for name, content := range map[string]string{
		"stored.npz":   npz(zip.Store, members),
		"deflated.npz": npz(zip.Deflate, members),
		"m.safetensors": safetensors(`{"__metadata__":{"x":"y"},"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},`+
			`"b:c":{"dtype":"U8","shape":[],"data_offsets":[1,2]}}`, "\x01\x02"),
	} {
		path := save(t, name, content)
		same(t, must(tensorfile.Read(path+":a")), dense([]uint8{1}))
		same(t, must(tensorfile.Read(path+":b:c")), dense([]uint8{2}))
		refuses(t, name, content, `2 members, so name one as FILE:NAME: "a", "b:c"`)
		_, err := tensorfile.Read(path + ":z")
		failsWith(t, err, `no member "z"`, `"a", "b:c"`)
	}
}

func TestOneMemberIsReadAlone(t *testing.T) {
	const n = 8 << 20
	header := fmt.Sprintf(`{"big":{"dtype":"U8","shape":[%d],"data_offsets":[0,%[1]d]},"s":{"dtype":"U8","shape":[],"data_offsets":[%[1]d,%d]}}`, n, n+1)
	for name, content := range map[string]string{
		"m.safetensors": safetensors(header, strings.Repeat("x", n)+"\x07"),
		"m.npz":         npz(zip.Store, map[string]string{"big": npy("|u1", fmt.Sprint(n), strings.Repeat("x", n)), "s": npy("|u1", "", "\x07")}),
	} {
		var total int64
		progress := tensorfile.Progress(func(_, all int64) { total = all })
		same(t, must(tensorfile.Read(save(t, name, content)+":s", progress)), dense([]uint8{7}))
		if total > n/100 {
			t.Errorf("%s: read %d bytes for one element", name, total)
		}
	}
}

func TestAMemberNamedLikeAFile(t *testing.T) {
	path := save(t, "m.npz", npz(zip.Store, map[string]string{"a.npy": npy("|u1", "", "\x01"), "b": npy("|u1", "", "\x02")}))
	same(t, must(tensorfile.Read(path+":a.npy")), dense([]uint8{1}))
	same(t, must(tensorfile.Read(path+":b.npy")), dense([]uint8{2}))
}

func TestSafetensorsRefused(t *testing.T) {
	for header, want := range map[string]string{
		`{"a":`: "not a JSON object",
		`{}`:    "no tensors",
		`{"a":{"dtype":"U8","data_offsets":[0,1]}}`:                  "must have a dtype, a shape",
		`{"a":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]}}`: `"F8_E4M3"`,
		`{"a":{"dtype":"F32","shape":[1],"data_offsets":[0,2]}}`:     "needs 4 bytes",
		`{"a":{"dtype":"U8","shape":[1],"data_offsets":[-1,0]}}`:     "data_offsets are -1 and 0",
		`{"a":{"dtype":"U8","shape":[1],"data_offsets":[90,91]}}`:    "cut short",
		`{"a":{"dtype":"U8","shape":[-1,-1],"data_offsets":[0,1]}}`:  "negative",
	} {
		refuses(t, "a.safetensors", safetensors(header, "xx"), want)
	}
}

func TestDamagedNPZ(t *testing.T) {
	content := npz(zip.Store, map[string]string{"a": npy("|u1", "4,", "good")})
	refuses(t, "a.npz", strings.Replace(content, "good", "evil", 1), "checksum")
}

func int32s(values ...int32) string { return npy("<i4", fmt.Sprint(len(values)), little(values)) }

func floats(values ...float64) string { return npy("<f8", fmt.Sprint(len(values)), little(values)) }

// sciPy returns a container for a 2×3 matrix, unless members has a shape.
func sciPy(format string, members map[string]string) string {
	all := map[string]string{"format": npy("|S3", "", format), "shape": int32s(2, 3)}
	maps.Copy(all, members)
	return npz(zip.Deflate, all)
}

var sciPyFiles = []string{
	sciPy("csr", map[string]string{"indptr": int32s(0, 3, 4), "indices": int32s(2, 0, 2, 1), "data": floats(1.5, 1, 0.5, 3)}),
	sciPy("csr", map[string]string{"indptr": int32s(0, 2, 3), "indices": int32s(0, 2, 1, 99), "data": floats(1, 2, 3, 99)}),
	sciPy("csc", map[string]string{"indptr": int32s(0, 1, 2, 3), "indices": int32s(0, 1, 0), "data": floats(1, 3, 2)}),
	sciPy("coo", map[string]string{"row": int32s(1, 0, 0), "col": int32s(1, 2, 0), "data": floats(3, 2, 1)}),
	sciPy("", map[string]string{
		"format": npy("<U3", "", little([]rune("coo"))), "coords": npy("<i8", "2,3", little([]int64{1, 0, 0, 1, 2, 0})), "data": floats(3, 2, 1),
	}),
	sciPy("dia", map[string]string{
		"offsets": npy("<i8", "4", little([]int64{2, 0, -1, math.MaxInt64})),
		"data":    npy("<f8", "4,4", little([]float64{9, 9, 2, 9, 1, 3, 9, 9, 0, 9, 9, 9, 9, 9, 9, 9})),
	}),
}

func TestSciPyContainers(t *testing.T) {
	for _, content := range sciPyFiles {
		reads(t, "a.npz", content, dense([]float64{1, 0, 2, 0, 3, 0}, 2, 3))
	}
}

func TestSciPyRefused(t *testing.T) {
	one := floats(1)
	for content, want := range map[string]string{
		sciPy("bsr", map[string]string{"data": one}):                                                  `format "bsr"`,
		sciPy("csr", map[string]string{"data": one}):                                                  `lacks its member "indptr"`,
		sciPy("coo", map[string]string{"data": one, "shape": int32s(3)}):                              "2 axes",
		sciPy("coo", map[string]string{"data": one, "shape": int32s(3, -1)}):                          "cannot be 3×-1",
		sciPy("coo", map[string]string{"data": one, "row": one, "col": one}):                          "holds float64",
		sciPy("coo", map[string]string{"data": one, "row": int32s(2), "col": int32s(0)}):              "[0] is 2",
		sciPy("coo", map[string]string{"data": one, "coords": npy("<i4", "1,2", little(int64(0)))}):   "coords",
		sciPy("csr", map[string]string{"data": one, "indptr": int32s(0, 1, 1), "indices": int32s(3)}): "[0] is 3",
		sciPy("csc", map[string]string{"data": one, "indptr": int32s(0, 1), "indices": int32s(0)}):    "RowOffsets",
		sciPy("dia", map[string]string{"data": one, "offsets": int32s(0)}):                            "must have rank 2",
	} {
		refuses(t, "a.npz", content, want)
	}
}

func TestTinyFileDeclaresHugeTensor(t *testing.T) {
	var lying strings.Builder
	w := zip.NewWriter(&lying)
	member := npy("|u1", "1000000000,", "")
	header := &zip.FileHeader{Name: "a.npy", CompressedSize64: uint64(len(member)), UncompressedSize64: 2e9}
	must(must(w.CreateRaw(header)).Write([]byte(member)))

	for name, content := range map[string]string{
		"a.npy":              member,
		"member.npz":         npz(zip.Deflate, map[string]string{"a": member}),
		"directory.npz":      must(&lying, w.Close()).String(),
		"rows.npz":           sciPy("coo", map[string]string{"shape": int32s(2e9, 1), "row": int32s(), "col": int32s(), "data": floats()}),
		"data.safetensors":   safetensors(`{"a":{"dtype":"U8","shape":[1000000000],"data_offsets":[0,1000000000]}}`, ""),
		"header.safetensors": little(uint64(99e6)) + "{}",
		"array.mtx":          banner + "array real symmetric\n10000 10000\n1\n",
		"entries.mtx":        banner + "coordinate real general\n9 9 100000000\n1 1 1\n",
		"entries.mtx.gz":     gzipped(banner + "coordinate real general\n9 9 100000000\n1 1 1\n"),
		"rows.mtx":           banner + "coordinate real general\n1000000000 1 1\n1 1 1\n",
	} {
		if n := allocated(func() { refuses(t, name, content, "") }); n > 8<<20 {
			t.Errorf("%s: allocated %d bytes", name, n)
		}
	}
}

func TestExpandLimit(t *testing.T) {
	for what, content := range map[string]string{
		"decompressed member": npz(zip.Deflate, map[string]string{"a": floats(make([]float64, 200)...)}),
		"decompressed text":   gzipped(banner + "array real general\n1 1\n1" + strings.Repeat("\n", 1600)),
		"decompressed matrix": gzipped(banner + "array real general\n200 1\n" + strings.Repeat("1\n", 200)),
		"row pointers":        banner + "coordinate real general\n200 1 0\n",
	} {
		if _, err := tensorfile.ReadFrom(strings.NewReader(content), tensorfile.ExpandLimit(1000)); !errors.Is(err, tensorfile.ErrExpandLimit) {
			t.Errorf("%s: got %v, want ErrExpandLimit", what, err)
		}
		if _, err := tensorfile.ReadFrom(strings.NewReader(content), tensorfile.ExpandLimit(2000)); err != nil {
			t.Error(err)
		}
	}
	var out strings.Builder
	huge := &tensor.COO{Rows: 1 << 40, Cols: 1 << 40, Values: dense([]float64{}, 0)}
	for _, format := range []tensorfile.Format{tensorfile.NPY, tensorfile.NPZ, tensorfile.CSV} {
		if err := tensorfile.WriteTo(&out, format, huge); !errors.Is(err, tensorfile.ErrExpandLimit) || out.Len() > 0 {
			t.Errorf("%v: got %v and %d bytes, want ErrExpandLimit and none", format, err, out.Len())
		}
	}
}
