//go:build cuda

package kernels

import (
	"github.com/linalgd/linalgd/backend/cuda/internal/driver"
	"github.com/linalgd/linalgd/internal/op"
)

// Product is what must agree for the steps of several calls to run as one batched product.
type Product product

// ProductOf describes a task, if it is a product that others may join.
func ProductOf(t Task) (Product, bool) {
	o, ok := t.Op.(op.AddMM)
	if !ok || isSparse(t) {
		return Product{}, false
	}
	p, loops := newBatch(o, t)
	p.a.at, p.b.at, p.c.at = 0, 0, 0
	// Scratch memory is measured for each call alone, so a product that needs some stays alone.
	return Product(p), len(loops) == 0 && p.k > 0 && !p.sumsFirst()
}

// Continues reports whether next can join the batched product of some
// independent tasks: it agrees with them, and keeps their operands at even
// steps in memory.
func Continues(tasks []Task, next Task) bool {
	first, _ := ProductOf(tasks[0])
	if p, _ := ProductOf(next); p != first {
		return false
	}
	// cuBLAS forbids a step of 0, which calls that share a resident operand would have.
	step := distances(tasks[len(tasks)-1], next)
	near := min(step.a, step.b, step.out) > 0 && max(step.a, step.b, step.out) < 1<<31 // as in one batch's block
	return near && (len(tasks) == 1 || step == distances(tasks[0], tasks[1]))
}

// distance is the elements from one product's operands and result to another's.
type distance struct{ a, b, c, out int }

func distances(from, to Task) distance {
	p, q := newProduct(from.Op.(op.AddMM), from), newProduct(to.Op.(op.AddMM), to)
	between := func(a, b driver.Ptr) int { return (int(b) - int(a)) / p.dtype.Size() }
	return distance{between(p.a.at, q.a.at), between(p.b.at, q.b.at), between(p.c.at, q.c.at), between(from.result(0), to.result(0))}
}
