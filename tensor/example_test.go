package tensor_test

import (
	"fmt"
	"log"

	"github.com/linalgd/linalgd/tensor"
)

func ExampleNew() {
	a, err := tensor.New([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(a, "and", a.T())
	fmt.Println(tensor.Values[float32](a.T()))
	// Output:
	// float32 2×3 and float32 3×2
	// [1 4 2 5 3 6] <nil>
}

// A gonum matrix's RawMatrix has these four fields.
func ExampleStrided() {
	m := struct {
		Rows, Cols, Stride int
		Data               []float64
	}{2, 2, 3, []float64{1, 2, -1, 3, 4, -1}}

	a, err := tensor.Strided(m.Data, tensor.Shape{m.Rows, m.Cols}, m.Stride, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float64](a))

	// Writing through the view leaves the gaps alone.
	if err := tensor.Copy(a, a.T()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Data)
	// Output:
	// [1 2 3 4] <nil>
	// [1 3 -1 2 4 -1]
}

func ExampleConvert() {
	a, err := tensor.New([]float64{1, 2.5}, 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Convert(a, tensor.BFloat16))
	_, err = tensor.Convert(a, tensor.Int32)
	fmt.Println(err)
	// Output:
	// bfloat16 [2] <nil>
	// element [1] is 2.5, which int32 cannot hold
}

func ExampleToCSR() {
	values, err := tensor.New([]float32{5, 6, 7}, 3)
	if err != nil {
		log.Fatal(err)
	}
	m, err := tensor.ToCSR(&tensor.COO{Rows: 3, Cols: 4, RowIndices: []int64{2, 0, 2}, ColIndices: []int64{3, 1, 0}, Values: values})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.RowOffsets, m.ColIndices)
	fmt.Println(tensor.Values[float32](m.Values))
	// Output:
	// [0 1 1 3] [1 3 0]
	// [6 5 7] <nil>
}
