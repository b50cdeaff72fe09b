// Command gen writes op's tables for the kernels: src/rows.h, and rows.go, which
// lists the functions that have a kernel. Run it in the package's folder.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/tensor"
)

const header = `// Code generated from op's tables by make ptx. DO NOT EDIT.
#pragma once

enum {%s
};
constexpr unsigned SMALL_TYPES = %#x; // the set of those under four bytes
constexpr int MAX_INPUTS = %d, MAX_CODE = %d;

namespace Func {
enum {%s
  QuickExp = 255,
};
}

// Each function's name, its count of operands, and the set of their types.
#define FUNCTIONS(X)%s \
  X(QuickExp, 2, 1 << FLOAT16 | 1 << BFLOAT16)
`

const table = `// Code generated from op's tables by make ptx. DO NOT EDIT.

//go:build cuda

package kernels

import "github.com/linalgd/linalgd/internal/op"

// functionTypes holds the types for which the interpreter has each function.
var functionTypes = map[op.Func]op.Types{%s
}
`

func main() {
	source, err := os.ReadFile("src/functions.cuh")
	if err != nil {
		log.Fatal(err)
	}
	var dtypes, numbers, functions, supported string
	small := 0
	for dtype := tensor.Bool; dtype.Size() > 0; dtype++ {
		dtypes += fmt.Sprintf("\n  %s = %d,", strings.ToUpper(dtype.String()), dtype)
		if dtype.Size() < 4 {
			small |= 1 << dtype
		}
	}
	for f := op.Func(1); f.Known(); f++ {
		row, name := op.Functions[f], ""
		for word := range strings.SplitSeq(row.Name, "_") {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
		numbers += fmt.Sprintf("\n  %s = %d,", name, f)
		operands := len(row.Operands)
		if f == op.Exp {
			operands++ // alpha
		}
		if strings.Contains(string(source), " "+name+"(") {
			functions += fmt.Sprintf(" \\\n  X(%s, %d, %#x)", name, operands, uint32(row.Types))
		} else if f != op.Cast { // which is part of the interpreter
			continue
		}
		supported += fmt.Sprintf("\n\t%#02x: %#04x, // %s", uint8(f), uint32(row.Types), row.Name)
	}
	write("src/rows.h", fmt.Sprintf(header, dtypes, small, op.MaxExprInputs, op.MaxExprCode, numbers, functions))
	write("rows.go", fmt.Sprintf(table, supported))
}

func write(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		log.Fatal(err)
	}
}
