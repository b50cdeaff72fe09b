package neon

import (
	"fmt"
	"strings"
)

// R is a general register.
type R int

func (r R) String() string { return fmt.Sprintf("R%d", int(r)) }

// usable leaves out the registers that are not a function's own: R18 is the platform's,
// R27 the assembler's, R28 the goroutine, R29 the frame pointer and R30 the link.
var usable = []R{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23, 24, 25, 26}

// Asm writes one function. Its methods take the destination first, as Arm's manual does.
type Asm struct {
	code          *strings.Builder
	args          map[string]string
	taken, labels int
}

// Op writes an instruction in Go's syntax, where the destination comes last.
func (a *Asm) Op(format string, operands ...any) {
	fmt.Fprintf(a.code, "\t"+format+"\n", operands...)
}

// Reg returns a register that is free until the enclosing scope, loop or branch ends.
func (a *Asm) Reg() R {
	a.taken++
	return usable[a.taken-1]
}

// Scope frees the registers that body takes.
func (a *Asm) Scope(body func()) {
	taken := a.taken
	body()
	a.taken = taken
}

// Slot returns the operand that names a parameter or a result.
func (a *Asm) Slot(name string) string { return a.args[name] }

// Arg loads a parameter of 8 bytes into a new register.
func (a *Asm) Arg(name string) R { return a.set(a.Slot(name)) }

// Const returns a new register that holds n.
func (a *Asm) Const(n int) R { return a.set(fmt.Sprintf("$%d", n)) }

// Clone returns a new register that holds what r does.
func (a *Asm) Clone(r R) R { return a.set(r.String()) }

func (a *Asm) set(operand string) R {
	r := a.Reg()
	a.Op("MOVD %s, %v", operand, r)
	return r
}

// Sum returns a new register that holds x+y.
func (a *Asm) Sum(x, y R) R {
	r := a.Reg()
	a.Op("ADD %v, %v, %v", y, x, r)
	return r
}

// Rows returns n new pointers that lie stride apart, from first.
func (a *Asm) Rows(first, stride R, n int) []R {
	rows := []R{a.Clone(first)}
	for len(rows) < n {
		rows = append(rows, a.Sum(rows[len(rows)-1], stride))
	}
	return rows
}

// Add adds x to r.
func (a *Asm) Add(r, x R) { a.Op("ADD %v, %v", x, r) }

// AddConst adds n to r.
func (a *Asm) AddConst(r R, n int) { a.Op("ADD $%d, %v", n, r) }

// AddProduct adds x·y to r.
func (a *Asm) AddProduct(r, x, y R) { a.Op("MADD %v, %v, %v, %v", x, r, y, r) }

// Return leaves the function.
func (a *Asm) Return() { a.Op("RET") }

func (a *Asm) newLabel(name string) string {
	a.labels++
	return fmt.Sprintf("%s_%d", name, a.labels)
}

func (a *Asm) place(label string) { fmt.Fprintf(a.code, "\n%s:\n", label) }

// Repeat writes a loop that takes step from left after each pass, until nothing is left.
// It makes at least one pass.
func (a *Asm) Repeat(name string, left R, step int, body func()) {
	a.loop(name, left, step, "BGT", body)
}

// While writes a loop that runs as long as step can be taken from left, which keeps the rest.
func (a *Asm) While(name string, left R, step int, body func()) {
	a.Op("SUBS $%d, %v", step, left)
	a.Unless("BLT", func() { a.loop(name, left, step, "BGE", body) })
	a.AddConst(left, step)
}

func (a *Asm) loop(name string, left R, step int, branch string, body func()) {
	label := a.newLabel(name)
	a.place(label)
	a.Scope(body)
	a.Op("SUBS $%d, %v", step, left)
	a.Op("%s %s", branch, label)
}

// Unless writes body for a branch, given without its target, to jump over.
func (a *Asm) Unless(branch string, body func()) {
	label := a.newLabel("skip")
	a.Op("%s %s", branch, label)
	a.Scope(body)
	a.place(label)
}

// IfBit writes body to run if a bit of r is set.
func (a *Asm) IfBit(r R, bit int, body func()) { a.Unless(fmt.Sprintf("TBZ $%d, %v,", bit, r), body) }

// IfAtMost writes body to run if r ≤ n.
func (a *Asm) IfAtMost(r R, n int, body func()) {
	a.Op("CMP $%d, %v", n, r)
	a.Unless("BGT", body)
}
