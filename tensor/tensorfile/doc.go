// Package tensorfile reads and writes tensors as NumPy's .npy and .npz (with
// SciPy's sparse containers), safetensors, Matrix Market and delimited text. It
// also reads Octave's text, .fvecs, .ivecs, .bvecs, word2vec's .vec and, in a
// program that imports [github.com/linalgd/linalgd/tensor/tensorfile/parquet], Parquet.
//
// Files are not trusted. A declared size is checked against the real one
// before memory is taken, what a file expands to is bounded by [ExpandLimit],
// and a sparse matrix is validated before it is returned. An error is one
// line that names the file, the line and the column, where there are such.
//
// docs/files.md describes the formats. The rest of this comment gives the finer rules.
//
// # Headers and labels in text
//
// A row wholly in quotes above bare numbers is a header, even if it is "1","2".
// Row labels are dropped under an empty first header cell, as pandas and R's
// write.csv write them. Under a header that is one cell short, as from R's
// write.table, they are dropped if they are quoted, are words, or count from 0
// or 1. Other row numbers are read as a column, as are unquoted ones under a
// single name above commas.
//
// # Text that is refused
//
// These are errors, because each has more than one reading:
//
//   - A missing value: "4,,6", "4,5,", "4,NA,6" or a spreadsheet's "#N/A". Write
//     nan, with na_rep="nan" in pandas or na="nan" in R.
//   - A row wider or narrower than the first.
//   - "id,2025,2026", "5%,6%" or "NaNQ,∞" above the numbers, which may be a faulty
//     row of data. Use [SkipRows].
//   - "x y" right above "1 1.5 3" and "2 2.5 4", which may be a title, or a header
//     over row numbers.
//   - "1 2 # note" or "1.0e+03 *" above the numbers, which may be a row with a
//     remark, or MATLAB's scale for the rows below.
//   - ",2,3" or "2,3" above "4,5,6", which may be data that lost its first cell.
//     Name the columns with words.
//   - ",kg,m" under "n,mass,size", which may be a header over row labels, under a title.
//   - ",,a,b", or ",2025,2026" under ",v,v": several levels of labels or names,
//     as in a pandas MultiIndex. Save one level.
//   - A quote in a title or header that is never closed, or not within 1000 lines.
//   - A thousands separator, as in "1,234.5" or "1 234", and two decimal marks in one file.
//   - "1,234" in quotes or beside whole numbers between tabs, and "1.234" beside
//     whole numbers between semicolons, unless a number such as "0,5" shows that
//     the mark is a decimal one.
//   - Only rows like "1,5", which may be one column or two, if they are right under
//     a single name, are in a .tsv, or include one like "1,05".
//
// # Other formats
//
// Matrix Market may have any line ends, indented lines, a banner with one "%", and
// "real hermitian". A pattern is float64, and a vector is a column. A stored diagonal
// is taken as written under any symmetry, and extra numbers on a line are an error.
//
// Bytes after the array of an .npy are an error. A sparse .npz is read as CSR if it is
// stored so, and otherwise as COO; a true that is stored twice is one true. Prefer it to
// Matrix Market for a large matrix that is read often. Row 0 of a .vec is its line 2.
//
// # Shapes that are not recorded
//
// Text and Matrix Market write a scalar as 1×1 and a vector as a column. In text an
// empty tensor is an empty file.
package tensorfile
