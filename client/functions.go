package client

import (
	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

// Add appends the step a + b. Its result is sparse if both operands are.
func (c *Chain) Add(a, b Operand, options ...CallOption) Ref {
	return c.step(mapOf(op.Add, a, b), options)
}

// Subtract appends the step a − b. Its result is sparse if both operands are.
func (c *Chain) Subtract(a, b Operand, options ...CallOption) Ref {
	return c.step(mapOf(op.Subtract, a, b), options)
}

// Exp appends a step that computes what [Client.Exp] does.
func (c *Chain) Exp(x Operand, options ...CallOption) Ref { return c.step(mapOf(op.Exp, x), options) }

// Multiply appends a · b, element by element, for every type but bool. Integers wrap.
func (c *Chain) Multiply(a, b Operand) Ref { return c.apply(op.Multiply, a, b) }

// Maximum appends the greater of a and b, for every type but the complex ones. NaN wins.
func (c *Chain) Maximum(a, b Operand) Ref { return c.apply(op.Maximum, a, b) }

// Minimum appends the lesser of a and b, by the rules of [Chain.Maximum].
func (c *Chain) Minimum(a, b Operand) Ref { return c.apply(op.Minimum, a, b) }

// Divide appends a / b, for floating and complex types.
func (c *Chain) Divide(a, b Operand) Ref { return c.apply(op.Divide, a, b) }

// Negative appends −x, for every type but bool. Integers wrap.
func (c *Chain) Negative(x Operand) Ref { return c.apply(op.Negative, x) }

// Abs appends the magnitude of x, for every type but bool. That of a complex type is real.
func (c *Chain) Abs(x Operand) Ref { return c.apply(op.Abs, x) }

// Sqrt appends the square root of a floating x.
func (c *Chain) Sqrt(x Operand) Ref { return c.apply(op.Sqrt, x) }

// Log appends the natural logarithm of a floating x.
func (c *Chain) Log(x Operand) Ref { return c.apply(op.Log, x) }

// Tanh appends the hyperbolic tangent of a floating x.
func (c *Chain) Tanh(x Operand) Ref { return c.apply(op.Tanh, x) }

// Sigmoid appends 1 / (1 + exp(−x)), for a floating x.
func (c *Chain) Sigmoid(x Operand) Ref { return c.apply(op.Sigmoid, x) }

// Erf appends the error function of a floating x.
func (c *Chain) Erf(x Operand) Ref { return c.apply(op.Erf, x) }

// Pow appends a to the power b, for floating types.
func (c *Chain) Pow(a, b Operand) Ref { return c.apply(op.Pow, a, b) }

// Equal appends the bools a == b, for every type.
func (c *Chain) Equal(a, b Operand) Ref { return c.apply(op.IsEqual, a, b) }

// NotEqual appends the bools a != b, for every type. It alone holds for NaN.
func (c *Chain) NotEqual(a, b Operand) Ref { return c.apply(op.IsNotEqual, a, b) }

// Less appends the bools a < b, for every type but the complex ones.
func (c *Chain) Less(a, b Operand) Ref { return c.apply(op.IsLess, a, b) }

// LessEqual appends the bools a <= b, for every type but the complex ones.
func (c *Chain) LessEqual(a, b Operand) Ref { return c.apply(op.IsLessEqual, a, b) }

// Greater appends the bools a > b, for every type but the complex ones.
func (c *Chain) Greater(a, b Operand) Ref { return c.apply(op.IsGreater, a, b) }

// GreaterEqual appends the bools a >= b, for every type but the complex ones.
func (c *Chain) GreaterEqual(a, b Operand) Ref { return c.apply(op.IsGreaterEqual, a, b) }

// LogicalAnd appends a && b, for bools.
func (c *Chain) LogicalAnd(a, b Operand) Ref { return c.apply(op.LogicalAnd, a, b) }

// LogicalOr appends a || b, for bools.
func (c *Chain) LogicalOr(a, b Operand) Ref { return c.apply(op.LogicalOr, a, b) }

// LogicalNot appends !x, for bools.
func (c *Chain) LogicalNot(x Operand) Ref { return c.apply(op.LogicalNot, x) }

// Select appends a where the bool condition holds, and b elsewhere: NumPy's where.
func (c *Chain) Select(condition, a, b Operand) Ref { return c.apply(op.Select, condition, a, b) }

// Cast appends x in another type, rounded once. Floating to integer truncates and
// saturates, and NaN gives 0. To bool is "not zero". Complex to real is refused.
func (c *Chain) Cast(x Operand, to tensor.DType) Ref {
	return c.plain(op.Map{Func: op.Cast, To: to}, x)
}
