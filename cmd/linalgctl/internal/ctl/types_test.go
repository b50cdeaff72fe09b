package ctl

import (
	"strings"
	"testing"

	"github.com/linalgd/linalgd/tensor"
)

// promotions is numpy.promote_types for each row's and column's type.
const promotions = `
b1  i1  i2  i4  i8  u1  u2  u4  u8  f2  f4  f8  c8  c16
i1  i1  i2  i4  i8  i2  i4  i8  f8  f2  f4  f8  c8  c16
i2  i2  i2  i4  i8  i2  i4  i8  f8  f4  f4  f8  c8  c16
i4  i4  i4  i4  i8  i4  i4  i8  f8  f8  f8  f8  c16 c16
i8  i8  i8  i8  i8  i8  i8  i8  f8  f8  f8  f8  c16 c16
u1  i2  i2  i4  i8  u1  u2  u4  u8  f2  f4  f8  c8  c16
u2  i4  i4  i4  i8  u2  u2  u4  u8  f4  f4  f8  c8  c16
u4  i8  i8  i8  i8  u4  u4  u4  u8  f8  f8  f8  c16 c16
u8  f8  f8  f8  f8  u8  u8  u8  u8  f8  f8  f8  c16 c16
f2  f2  f4  f8  f8  f2  f4  f8  f8  f2  f4  f8  c8  c16
f4  f4  f4  f8  f8  f4  f4  f8  f8  f4  f4  f8  c8  c16
f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  f8  c16 c16
c8  c8  c8  c16 c16 c8  c8  c16 c16 c8  c8  c16 c8  c16
c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16 c16
`

func TestCommonTypeIsNumPys(t *testing.T) {
	types := map[string]tensor.DType{
		"b1": tensor.Bool, "i1": tensor.Int8, "i2": tensor.Int16, "i4": tensor.Int32, "i8": tensor.Int64,
		"u1": tensor.Uint8, "u2": tensor.Uint16, "u4": tensor.Uint32, "u8": tensor.Uint64,
		"f2": tensor.Float16, "f4": tensor.Float32, "f8": tensor.Float64, "c8": tensor.Complex64, "c16": tensor.Complex128,
	}
	rows := strings.Split(strings.TrimSpace(promotions), "\n")
	columns := strings.Fields(rows[0]) // bool changes no type, so its row and column name the others
	for _, row := range rows {
		cells := strings.Fields(row)
		for j, want := range cells {
			if a, b := types[cells[0]], types[columns[j]]; commonType(a, b) != types[want] {
				t.Errorf("%v and %v meet in %v, want %v", a, b, commonType(a, b), types[want])
			}
		}
	}
}

func TestCommonTypeOfBFloat16(t *testing.T) {
	for other, want := range map[tensor.DType]tensor.DType{
		tensor.Uint8: tensor.BFloat16, tensor.Int16: tensor.Float32, tensor.Int32: tensor.Float64,
		tensor.Float16: tensor.Float32, tensor.BFloat16: tensor.BFloat16, tensor.Complex64: tensor.Complex64,
	} {
		if got := commonType(tensor.BFloat16, other); got != want {
			t.Errorf("bfloat16 and %v meet in %v, want %v", other, got, want)
		}
	}
}
