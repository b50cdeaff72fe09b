//go:build !noparquet

package ctl

// Parquet adds 6 MB to the program. The tag noparquet leaves it out.
import _ "github.com/linalgd/linalgd/tensor/tensorfile/parquet"
