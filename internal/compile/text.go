package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/linalgd/linalgd/internal/op"
)

// String prints the program: a line for each input and step, with %1, %2… for the slots.
func (p *Program) String() string {
	var text strings.Builder
	for slot, in := range p.Slots[:p.Inputs] {
		fmt.Fprintf(&text, "%s = input: %v\n", slotNames(slot), in.Spec)
	}
	for i, step := range p.Steps {
		if p.Loop != nil && !step.once && (i == 0 || p.Steps[i-1].once) {
			text.WriteString(p.Loop.text())
		}
		text.WriteString(p.stepText(step))
	}
	fmt.Fprintf(&text, "return %s\n", slotNames(p.Outputs...))
	return text.String()
}

func (l *Loop) text() string {
	text := fmt.Sprintf("repeat the rest up to %d times", l.Rounds)
	if l.Until >= 0 {
		text += ", until " + slotNames(l.Until)
	}
	for _, c := range l.carries {
		text += fmt.Sprintf(", with %s from %s and then %s", slotNames(c.current), slotNames(c.input), slotNames(c.next))
	}
	return text + "\n"
}

func (p *Program) stepText(step Step) string {
	args := make([]string, len(step.Args))
	for i, arg := range step.Args {
		args[i] = slotNames(arg.Slot) + viewText(arg.View, p.Slots[arg.Slot].Spec)
	}
	result := p.Slots[step.Results[0]]
	text := fmt.Sprintf("%s = %s(%s): %v, step %d", slotNames(step.Results...), step.Op.Name(), strings.Join(args, ", "), result.Spec, step.Source+1)
	if p.Arena > 0 && !slices.Contains(p.Outputs, step.Results[0]) {
		text += fmt.Sprint(", at byte ", result.Offset)
	}
	if details, ok := step.Op.(fmt.Stringer); ok {
		text += "\n    " + strings.ReplaceAll(strings.TrimSpace(details.String()), "\n", "\n    ")
	}
	return text + "\n"
}

// viewText says how a view differs from the tensor as it is stored.
func viewText(v op.View, stored op.Spec) string {
	switch {
	case v.Equal(stored.View()):
		return ""
	case v.Equal(stored.View().T()):
		return " transposed"
	case !v.IsSparse() && v.Offset == 0 && op.NewView(v.DType, v.Shape, v.Strides(), 0).Layout == op.RowMajor:
		return fmt.Sprint(" as ", v.Shape)
	}
	return fmt.Sprintf(" as %v from %d by %v", v.Shape, v.Offset, v.Strides())
}

func slotNames(slots ...int) string {
	list := make([]string, len(slots))
	for i, slot := range slots {
		list[i] = fmt.Sprint("%", slot+1)
	}
	return strings.Join(list, ", ")
}
