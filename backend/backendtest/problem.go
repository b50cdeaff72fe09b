package backendtest

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/linalgd/linalgd/internal/compile"
	"github.com/linalgd/linalgd/internal/op"
)

// problem is a chain with its data.
type problem struct {
	suite    *suite
	chain    op.Chain
	operands []*operand
	results  []node

	blocksFrom int        // if not 0, intermediates of so many bytes run in blocks
	kernel     string     // if not empty, the compiled program must have such a step
	failing    *node      // the step with a bad index, if any
	rounds     func() int // that a loop must run
}

// node is a tensor in a problem. The reference is evaluated on demand, once.
type node struct {
	ref op.Ref
	// want is what the device must give for a step's result.
	want func() expected
	// known is what later steps read: a row-major or sparse value.
	known func() op.Value
	// chosen is the elements that an IndexReduce step chose.
	chosen *node
}

func (s *suite) problem() *problem { return &problem{suite: s} }

// single is the problem of one operation.
func (s *suite) single(o op.Op, operands ...op.Value) *problem {
	p := s.problem()
	nodes := make([]node, len(operands))
	for i, v := range operands {
		nodes[i] = p.input(v)
	}
	return p.end(o, nodes...)
}

func (p *problem) input(v op.Value) node {
	if p.suite.views && !v.IsSparse() {
		return p.view(v)
	}
	return p.shared(p.suite.operand(v))
}

// shared adds an input that other problems may use too.
func (p *problem) shared(o *operand) node {
	p.chain.Inputs, p.operands = append(p.chain.Inputs, o.written.Spec), append(p.operands, o)
	return node{ref: op.Ref{Source: op.FromInput, Index: len(p.operands) - 1}, known: o.known}
}

func (n node) transposed() node {
	ref := n.ref
	ref.Transpose = !ref.Transpose
	return node{ref: ref, known: sync.OnceValue(func() op.Value { return transpose(n.known()) })}
}

func (p *problem) step(o op.Op, operands ...node) node {
	link := op.Link{Op: o}
	for _, n := range operands {
		link.Operands = append(link.Operands, n.ref)
	}
	index := len(p.chain.Links)
	p.chain.Links = append(p.chain.Links, link)

	values := func() (values []op.Value) {
		for _, n := range operands {
			values = append(values, n.known())
		}
		return values
	}
	wants := sync.OnceValue(func() []expected { return reference(o, values()) })
	result := func(source op.Source, i int) node {
		// Where a bound leaves the bits open, a chain must give what the device
		// gives for the step alone. Only a product may vary within its bound.
		known := sync.OnceValue(func() op.Value {
			if wants()[i].accepts != nil {
				if alone := p.suite.solveAlone(o, values()); alone != nil {
					return alone[i]
				}
			}
			return wants()[i].Value
		})
		want := func() expected {
			if _, product := o.(op.AddMM); product || len(p.chain.Links) == 1 {
				return wants()[i]
			}
			return expected{Value: known(), badIndex: wants()[i].badIndex}
		}
		return node{ref: op.Ref{Source: source, Index: index}, want: want, known: known}
	}
	n, chosen := result(op.FromStep, 0), result(op.FromValues, 1)
	n.chosen = &chosen
	return n
}

// solveAlone runs one operation on operands that are not views.
func (s *suite) solveAlone(o op.Op, operands []op.Value) []op.Value {
	defer func(views bool) { s.views = views }(s.views)
	s.views = false
	return s.solve(s.single(o, operands...))
}

// ask makes nodes results of the chain.
func (p *problem) ask(nodes ...node) *problem {
	for _, n := range nodes {
		p.chain.Results, p.results = append(p.chain.Results, n.ref), append(p.results, n)
	}
	return p
}

// end adds a step and asks for its results.
func (p *problem) end(o op.Op, operands ...node) *problem {
	n := p.step(o, operands...)
	if reduce, ok := o.(op.IndexReduce); ok && reduce.Values {
		return p.ask(n, *n.chosen)
	}
	return p.ask(n)
}

// expecting replaces the reference for the first result with given bits.
func (p *problem) expecting(v op.Value) *problem {
	p.results[0].want = func() expected { return expected{Value: v} }
	return p
}

// compilingTo makes sure that a case tests the kernel that it is meant for.
func (p *problem) compilingTo(kernel string) *problem {
	p.kernel = kernel
	return p
}

func (p *problem) compile() (program *compile.Program, err error) {
	if p.blocksFrom > 0 {
		program, err = compile.WithBlocksFrom(p.blocksFrom, p.chain)
	} else {
		program, err = compile.Compile(p.chain)
	}
	if err == nil && p.kernel != "" && !slices.ContainsFunc(program.Steps, func(s compile.Step) bool { return s.Op.Name() == p.kernel }) {
		return nil, fmt.Errorf("no step is %s:\n%v", p.kernel, program)
	}
	return program, err
}

func (p *problem) multiplies() bool {
	return slices.ContainsFunc(p.chain.Links, func(l op.Link) bool {
		_, ok := l.Op.(op.AddMM)
		return ok
	})
}

// String lists the steps, so that a failure says which case it was.
func (p *problem) String() string { return p.history(p.chain.Results...) }

// parameters prints every field of an operation, which its String method may not.
func parameters(o op.Op) string {
	return strings.TrimPrefix(fmt.Sprintf("%#v", o), fmt.Sprintf("%T", o))
}

// history lists the steps that lead to the given results.
func (p *problem) history(results ...op.Ref) string {
	text, needed := "\nwanted: "+p.describe(results), slices.Clone(results)
	if loop := p.chain.Loop; loop != nil {
		text += fmt.Sprintf("\nin up to %d rounds, carrying %v until %v", loop.Rounds, loop.Carries, loop.Until)
		for _, carry := range loop.Carries {
			needed = append(needed, carry.Next)
		}
	}
	for i, link := range slices.Backward(p.chain.Links) {
		if slices.ContainsFunc(needed, func(r op.Ref) bool { return r.Source != op.FromInput && r.Index == i }) {
			needed = append(needed, link.Operands...)
			text = fmt.Sprintf("\nstep %d: %s%s of %s%s", i+1, link.Op.Name(), parameters(link.Op), p.describe(link.Operands), text)
		}
	}
	return text
}

func (p *problem) describe(refs []op.Ref) string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		switch ref.Source {
		case op.FromInput:
			names[i] = p.operands[ref.Index].String()
		case op.FromStep:
			names[i] = fmt.Sprintf("step %d", ref.Index+1)
		case op.FromValues:
			names[i] = fmt.Sprintf("step %d's values", ref.Index+1)
		}
		if ref.Transpose {
			names[i] += " transposed"
		}
	}
	return strings.Join(names, ", ")
}
