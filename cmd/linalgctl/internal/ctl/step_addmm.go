package ctl

import (
	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
)

func init() {
	operations = append(operations, &operation{
		name: "addmm", usage: "alpha·A·B + beta·C", operands: "A B [C]",
		example: "points.npy centres.npy norms.npy --alpha -2 --trans-b",
		types:   op.Inexact, sparseOperands: 1, define: defineAddMM,
	})
}

func defineAddMM(s *step) appender {
	var transA, transB bool
	valueOption(s, "alpha", "scale the product by this `NUMBER` (default: 1)", parseReal, client.Alpha)
	valueOption(s, "beta", "scale C by this `NUMBER` (default: 1)", parseReal, client.Beta)
	s.toggle("trans-a", "swap the last two axes of A", &transA)
	s.toggle("trans-b", "swap the last two axes of B", &transB)
	s.toggleOption("tf32", "let a GPU round float32 inputs to TF32", client.TF32())
	return func(chain *client.Chain, x []client.Operand) client.Ref {
		if len(x) == 3 {
			s.options = append(s.options, client.Plus(x[2]))
		}
		return chain.AddMM(transposeIf(transA, x[0]), transposeIf(transB, x[1]), s.options...)
	}
}

func transposeIf(transpose bool, x client.Operand) client.Operand {
	if transpose {
		return client.Transposed(x)
	}
	return x
}
