package ctl

import (
	"strings"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Each row of the table of functions is a step.
func init() {
	for f, row := range op.Functions {
		if f := op.Func(f); f.Known() {
			operations = append(operations, mapOperation(f, row))
		}
	}
}

func mapOperation(f op.Func, row op.Function) *operation {
	operands := strings.Join(row.Operands, " ")
	o := &operation{
		name: strings.ReplaceAll(row.Name, "_", "-"), usage: row.Doc + ", element by element", operands: operands,
		example: strings.ToLower(strings.ReplaceAll(operands, " ", ".npy ")) + ".npy -o y.npy",
		types:   row.Types,
		define: func(*step) appender {
			return func(chain *client.Chain, x []client.Operand) client.Ref { return chain.Map(row.Name, x...) }
		},
	}
	if f.TakesSparse() {
		o.sparseOperands = 2
	}
	switch f {
	case op.Exp:
		o.define = defineExp
	case op.Cast:
		o.define, o.example = defineCast, "x.npy --to float16 -o y.npy"
	}
	return o
}

func defineExp(s *step) appender {
	valueOption(s, "alpha", "scale by this `NUMBER`, such as 2, or 1+2i for complex data (default: 1)", parseComplex, client.ComplexAlpha)
	return func(chain *client.Chain, x []client.Operand) client.Ref { return chain.Exp(x[0], s.options...) }
}

func defineCast(s *step) appender {
	var to tensor.DType
	s.flag("to", "convert to this `TYPE`, such as float16", setTo(&to, tensor.ParseDType)).Required = true
	return func(chain *client.Chain, x []client.Operand) client.Ref { return chain.Cast(x[0], to) }
}
