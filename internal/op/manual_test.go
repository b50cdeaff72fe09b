package op

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the manual's tables")

func TestTheManualsTablesAreTheRows(t *testing.T) {
	const path = "../../docs/operations.md"
	functions, reducers := "| Function | Operands | Types | Result |\n| --- | --- | --- | --- |\n", "| Reduction | Types | Of an empty slice |\n| --- | --- | --- |\n"
	for _, row := range Functions[1:] {
		functions += fmt.Sprintf("| `%s` | %s | %v | %s |\n", row.Name, strings.Join(row.Operands, ", "), row.Types, row.Doc)
	}
	for _, row := range Reducers[1:] {
		empty := "an error"
		if row.Empty != nil {
			empty = fmt.Sprint(*row.Empty)
		}
		reducers += fmt.Sprintf("| `%s` | %v | %s |\n", row.Name, row.Types, empty)
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for name, table := range map[string]string{"functions": functions, "reducers": reducers} {
		want := "<!-- " + name + " -->\n" + table + "<!-- /" + name + " -->"
		if *update {
			page = regexp.MustCompile("(?s)<!-- "+name+" -->.*<!-- /"+name+" -->").ReplaceAllLiteral(page, []byte(want))
			err = os.WriteFile(path, page, 0o644)
		}
		if err != nil || !strings.Contains(string(page), want) {
			t.Errorf("%s lacks this table (%v), which -update writes:\n%s", path, err, want)
		}
	}
}
