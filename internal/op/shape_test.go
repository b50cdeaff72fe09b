package op

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/linalgd/linalgd/tensor"
)

// offsets lists where a view's elements lie, in row-major order.
func offsets(v View) (list []int) {
	for i := range v.Shape.Count() {
		at := v.Offset
		for axis, n := range coordinates(v.Shape, i) {
			at += n * v.Strides()[axis]
		}
		list = append(list, at)
	}
	return list
}

func TestSliceIsPythons(t *testing.T) {
	const least, most = math.MinInt, math.MaxInt
	for _, c := range []struct {
		start, stop, step int
		want              []int
	}{
		{least, most, 1, []int{0, 1, 2, 3, 4}}, {most, least, -1, []int{4, 3, 2, 1, 0}},
		{1, -1, 2, []int{1, 3}}, {-2, 0, -2, []int{3, 1}}, {-9, 2, 1, []int{0, 1}}, {9, -9, -3, []int{4, 1}},
		{3, 3, 1, nil}, {4, 1, 1, nil}, {1, 4, -1, nil}, {-9, least, -1, nil},
		{2, most, most, []int{2}}, {2, least, least, []int{2}},
	} {
		v, _ := Slice{Start: c.start, Stop: c.stop, Step: c.step}.View(f32(5).View())
		if got := offsets(v); !slices.Equal(got, c.want) {
			t.Errorf("[%d:%d:%d] takes %v, want %v", c.start, c.stop, c.step, got, c.want)
		}
	}
}

func TestAReshapedViewKeepsItsElementsInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	views, copies := 0, 0
	for range 3000 {
		x := Spec{DType: tensor.Float32, Shape: tensor.Shape{1 + r.IntN(4), 1 + r.IntN(4), 1 + r.IntN(6)}}.View()
		x, _ = Slice{Axis: r.IntN(3), Stop: math.MaxInt, Step: 1 + r.IntN(2)}.View(x)
		if r.IntN(2) == 0 {
			x, _ = Permute{Axes: r.Perm(3)}.View(x)
		}
		o := Reshape{Shape: []int{1 + r.IntN(4), -1, 1 + r.IntN(3)}}
		if _, err := o.Results([]Spec{x.Spec}); err != nil {
			continue
		}
		got, ok := o.View(x)
		switch {
		case !ok && x.Layout == RowMajor:
			t.Fatalf("%+v needs a copy to become %v", x, o.Shape)
		case !ok:
			copies++
		case !slices.Equal(offsets(got), offsets(x)):
			t.Fatalf("%+v became %+v", x, got)
		default:
			views++
		}
	}
	if views < 100 || copies < 100 {
		t.Errorf("%d views and %d copies are too few to tell", views, copies)
	}
}
