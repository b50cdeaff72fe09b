package tensorfile_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/linalgd/linalgd/tensor"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

func TestTextAsPeopleSaveIt(t *testing.T) {
	want := dense([]float64{2.5, -7, 1200, 0.125, 40, -0.03}, 2, 3)
	const plain = "2.5,-7,1200\n0.125,40,-0.03\n"
	wide := utf16.Encode([]rune("\ufeffα\tβ\tγ\r\n2,5\t-7\t1200\r\n0,125\t40\t-0,03\r\n"))
	for name, text := range map[string]string{
		"plain":                   plain,
		"other notations":         "+2.5,-7.,1.2D+03\n.125,4E1,-3e-2",
		"CRLF and a mark":         "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(plain, "\n", "\r"),
		"CR CR LF and ^Z":         strings.ReplaceAll(plain, "\n", "\r\r\n") + "\x1a",
		"UTF-16 little-endian":    little(wide),
		"UTF-16 big-endian":       big(wide),
		"Latin-1 header":          "L\xe4nge;b;c\n2,5;-7;1200\n0,125;40;-0,03\n",
		"semicolons, points":      strings.ReplaceAll(plain, ",", ";"),
		"quoted commas":           `"2,5",-7,1200` + "\n" + `"0,125",40,"-0,03"`,
		"aligned":                 "  2.5    -7  1200 \n  0.125  40 -0.03\n",
		"tabs among spaces":       "2.5  -7\t1200\n0.125\t40 -0.03\n",
		"tabs after commas":       strings.ReplaceAll(plain, ",", ",\t"),
		"typeset":                 "2.5\u00a0,−7,1200\n0.125,40,−0.03\n",
		"comments and blanks":     "# 1,2,3\n\n2.5,-7,1200\n , ,\n  # more\n\"\",\"\",\"\"\n0.125,40,-0.03\n\n",
		"titles":                  "sep=,\n2026 survey\nSite,12\n,Results,\na,b,c\nkg,m,-\n" + plain,
		"header of two lines":     ",\"mass\n2026\",b,c\n0,2.5,-7,1200\n1,0.125,40,-0.03\n",
		"header with NA":          "NA,EU,Asia\n" + plain,
		"pandas":                  ",0,1,2\n7,2.5,-7,1200\n9,0.125,40,-0.03\n",
		"pandas with years":       "\t2024\t2025\t2026\nSt. Paul, MN\t2.5\t-7\t1200\n\t0.125\t40\t-0.03\n",
		"pandas with units":       ",a,b,c\nunit,kg,m,s\n0,2.5,-7,1200\n1,0.125,40,-0.03\n",
		"pandas with spaces":      " a b c\n0 2.5 -7 1200\n1 0.125 40 -0.03\n",
		"write.csv":               `"","a","b","c"` + "\n" + `"x, ""y""",2.5,-7,1200` + "\n" + `"z",0.125,40,-0.03`,
		"write.csv2":              `"";"a";"b";"c"` + "\n" + `"1";2,5;-7;1200` + "\n" + `"2";0,125;40;-0,03`,
		"write.table":             `"a" "b" "c"` + "\n" + `"1" 2.5 -7 1200` + "\n" + `"2" 0.125 40 -0.03`,
		"write.csv with years":    `"","2024","2025","2026"` + "\n" + `"5",2.5,-7,1200` + "\n" + `"6",0.125,40,-0.03`,
		"R without quotes":        "V1 V2 V3\n1 2.5 -7 1200\n2 0.125 40 -0.03\n",
		"R with chosen rows":      "V1 V2 V3\n5 2.5 -7 1200\n8 0.125 40 -0.03\n",
		"R with a corner":         " V1 V2 V3\n1 2.5 -7 1200\n2 0.125 40 -0.03\n",
		"pandas, all quoted":      `"","2024","2025","2026"` + "\n" + `"0","2.5","-7","1200"` + "\n" + `"1","0.125","40","-0.03"`,
		"from column B":           ",a,b,c\n,2.5,-7,1200\n,0.125,40,-0.03\n",
		"one unit":                "a,b,c\n,,kg\n" + plain,
		"centred title":           ",Results,\n" + plain,
		"a long wrapped name":     "a,b,\"c" + strings.Repeat("\n\"\"7\"\"", 20) + "\"\n" + plain,
		"R with tabs":             "a\tb\tc\ngene1\t2.5\t-7\t1200\ngene2\t0.125\t40\t-0.03\n",
		"printed by pandas":       "       a   b        c\n0  2.500  -7  1200.00\n1  0.125  40    -0.03\n",
		"printed by R":            "      a  b       c\n1 2.500 -7 1200.00\n2 0.125 40   -0.03\n",
		"R, numbers as names":     `"1" "2" "3"` + "\n" + `"1" 2.5 -7 1200` + "\n" + `"2" 0.125 40 -0.03`,
		"R, no row names":         `"id","2","3"` + "\n" + plain,
		"R, row numbers":          "a;b;c\n1;2,5;-7;1200\n2;0,125;40;-0,03\n",
		"row numbers, all quoted": `"a","b","c"` + "\n" + `"1.0","2.5","-7","1200"` + "\n" + `"2.0","0.125","40","-0.03"`,
		"R, commas":               "a,b,c\nx,2.5,-7,1200\ny,0.125,40,-0.03\n",
		"printed, chosen rows":    "      a  b       c\n5 2.500 -7 1200.00\n8 0.125 40   -0.03\n",
		"true as a name":          "true,predicted,info\n" + plain,
		"a year in a title":       "2026 survey\n" + plain,
		"not Octave":              "# name: run\n# type: calibration\n" + plain,
		"emphatic comments":       "#NOTE!\n#NVIDIA, 2026\n2.5,-7,1200\n#TODO! check\n0.125,40,-0.03\n",
		"compressed":              gzipped(plain),
	} {
		t.Run(name, func(t *testing.T) { reads(t, "a.csv", text, want) })
	}
}

func TestTextValues(t *testing.T) {
	inf := math.Inf(1)
	for text, want := range map[string]*tensor.Dense{
		"3":                                   dense([]float64{3}, 1, 1),
		"Run 3\n1\n2\n":                       dense([]float64{1, 2}, 2, 1),
		"7,10\n15,22\n":                       dense([]float64{7, 10, 15, 22}, 2, 2),
		"Edges\n\n1,2\n2,3\n":                 dense([]float64{1, 2, 2, 3}, 2, 2),
		"y,m\n2026,01\n":                      dense([]float64{2026, 1}, 1, 2),
		"1,234;5\n":                           dense([]float64{1.234, 5}, 1, 2),
		"1,234\t0,5\n":                        dense([]float64{1.234, 0.5}, 1, 2),
		"1,234\t5,678\n":                      dense([]float64{1.234, 5.678}, 1, 2),
		"My data\n1 2 3\n":                    dense([]float64{1, 2, 3}, 1, 3),
		"  My data\n0 2 3\n":                  dense([]float64{0, 2, 3}, 1, 3),
		"1.234;5.678\n":                       dense([]float64{1.234, 5.678}, 1, 2),
		"INF,-Infinity,1e999\n":               dense([]float64{inf, -inf, inf}, 1, 3),
		"-nan(ind) NAN(1)\n2 1":               dense([]float64{math.NaN(), math.NaN(), 2, 1}, 2, 2),
		"a,b\nTrue,0.5\nfalse,2":              dense([]float64{1, 0.5, 0, 2}, 2, 2),
		`"V1" "V2"` + "\n" + `"1" FALSE TRUE`: dense([]float64{0, 1}, 1, 2),
		",False,True\nTrue,5,6\n":             dense([]float64{5, 6}, 1, 2),
		`"1,5","2,5"` + "\n3,4":               dense([]float64{1.5, 2.5, 3, 4}, 2, 2),
		`"1","2"` + "\n" + `"3","4"`:          dense([]float64{1, 2, 3, 4}, 2, 2),
		"Site\tBerlin\n1\t2\t3\n4\t5\t6":      dense([]float64{1, 2, 3, 4, 5, 6}, 2, 3),
		"NaN,-nan\n":                          dense([]float64{math.NaN(), math.NaN()}, 1, 2),
		"1.5,2\n-3j,1e+2-1e-1i":               dense([]complex128{1.5, 2, complex(0, -3), 100 - 0.1i}, 2, 2),
		" (1+-2j)  (inf+infj)\n":              dense([]complex128{1 - 2i, complex(inf, inf)}, 1, 2),
	} {
		reads(t, "a.txt", text, want)
	}
}

func TestLinesLongerThanTheBuffer(t *testing.T) {
	const width = 40_000
	row := strings.Repeat("7,", width-1) + "7"
	reads(t, "a.csv", row+"\r\n"+row+"\r"+row, dense(slices.Repeat([]float64{7}, 3*width), 3, width))
}

func TestDecimalsAreRoundedCorrectly(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var text strings.Builder
	want := make([]float64, 50_000)
	for i := range want {
		cell := strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(18)), 'f', random.IntN(18), 64)
		want[i] = must(strconv.ParseFloat(cell, 64))
		text.WriteString(cell + "\n")
	}
	same(t, must(tensorfile.ReadFrom(strings.NewReader(text.String()))), dense(want, len(want), 1))
}

func TestTextRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "the file is empty",
		"a,b\n# 1,2\n":                          "there are no numbers",
		"1,2\r\n\r\n3,\r\n":                     "line 3, column 2: the cell is empty",
		"1,2,\n3,4,\n":                          "line 1, column 3: the cell is empty",
		"1\t\t2\n":                              "line 1, column 2: the cell is empty",
		",2,3\n4,5,6\n":                         "line 1, column 1: the cell is empty",
		"a,b,c\n,2,3\n0,5,6\n":                  "line 2, column 1: the cell is empty",
		"x,y\n,0\n1.5,1\n":                      "line 2, column 1: the cell is empty, but line 1 names that column",
		"n,mass,size\n,kg,m\n3,1.5,2\n":         "line 2, column 1: the cell is empty, but line 1 names that column",
		",,a,b\n0,0,1.5,2\n":                    "line 1, column 1: the cell is empty, and so is another",
		",v,v\n,2025,2026\n0,1.5,2\n":           "line 2, column 1: the cell is empty, but line 3 has a label",
		"a b c\n1 not known 3\n4 5 6\n":         `line 2, column 2: "not" is not`,
		"\"T\n" + strings.Repeat("1,2,3\n", 12): "line 1: a quote is not closed",
		"a,b,\"c\n\"1\",2,3\n4,5,6\n":           "line 1: a quote is not closed",
		"\t1\t2\n\t3\t4\n":                      "line 1, column 1: the cell is empty",
		"1\n\"\"\n2\n":                          "line 2, column 1: the cell is empty",
		"1,2,3\n4,5\n":                          "line 2, column 3: the row's width is 2, but line 1's is 3",
		"1 2\n3 4\n5 6 7\n":                     "line 3, column 3: the row's width is 3",
		"1,2\n3,\x1b[0m\n":                      `line 2, column 2: "\x1b[0m" is not a number`,
		"1,2\nx,y\n3,4\n":                       `line 2, column 1: "x" is not`,
		"1,x,y\n4,5,6\n":                        `line 1, column 2: "x" is not`,
		"1,2,x\n4,5,6,7\n":                      `line 1, column 3: "x" is not`,
		"1;2;x\n4,5,6\n":                        `line 1, column 3: "x" is not`,
		"name,v\nann,1\nbob,2\n":                `line 2, column 1: "ann" is not`,
		",a,b\nx,NA,NA\ny,1,2\n":                `line 2, column 2: "NA" is not`,
		"a,b\nNA,NA\n1,2\n":                     `line 2, column 1: "NA" is not`,
		"5%,6%\n1,2\n":                          `line 1, column 1: "5%" is not`,
		"x y\n1 1.5 3\n2 2.5 4\n":               "line 1 may be a header over row numbers",
		"NaNQ -NaNQ\n1 2\n":                     `line 1, column 1: "NaNQ" is not`,
		"∞,-∞\n1,2\n":                           `line 1, column 1: "∞" is not`,
		"<NA>,<NA>\n1,2\n":                      `line 1, column 1: "<NA>" is not`,
		"**** ****\n1 2\n":                      `line 1, column 1: "****" is not`,
		"1,2\n#N/A,3\n":                         `line 2, column 1: "#N/A" is not`,
		"1;2\n#NV;3\n":                          `line 2, column 1: "#NV" is not`,
		"1;2\n#¡VALOR!;3\n":                     `line 2, column 1: "#¡VALOR!" is not`,
		"2026_01,2026_02\n1,2\n":                `line 1, column 1: "2026_01" is not`,
		"1 2 # the very first row\n3 4\n":       `line 1, column 3: "#" is not`,
		"1,2 # a, b, c\n3,4.5\n":                `line 1, column 2: "2 # a" is not`,
		"1;2;check;this\n3;4\n":                 `line 1, column 3: "check" is not`,
		"A =\n 1.0e+03 *\n1 2 3\n":              `line 2, column 2: "*" is not`,
		"\"1,234\"\t\"5,678\"\n":                "may have a decimal mark or a thousands separator",
		"1,(2)\n":                               `line 1, column 2: "(2)" is not`,
		"v\nabout 15\n2\n":                      `line 2, column 1: "about 15" is not`,
		"about 1.5\n2\n":                        `line 1, column 1: "about 1.5" is not`,
		"１．５\n2\n":                              `line 1, column 1: "１．５" is not`,
		"1.5\t2\n1,234\t3\n":                    `line 2, column 1: "1,234" and "1.5" (line 1, column 1) mix commas and points`,
		"1,5;2\n1.234;3\n":                      "mix commas and points",
		"1,234\t56\n":                           "may have a decimal mark or a thousands separator",
		"\"1,234\",56\n":                        "may have a decimal mark or a thousands separator",
		"1.234;56\n":                            "may have a decimal mark or a thousands separator",
		"1.234,5;6\n":                           "has thousands separators",
		"1 234\t5 678\n":                        "has thousands separators",
		"mass\n1,5\n2,25\n":                     "may be two numbers or one",
		"cost\n1,234.5\n2,100.25\n":             "may be two numbers or one",
		"1,5\n2,05\n":                           `line 2, column 1: "2,05" may be two numbers or one`,
		"1,5\n2\n":                              "a decimal comma needs a semicolon or tab",
		"1\n2\x00\n":                            "line 2 has a NUL byte",
		strings.Repeat("x\n", 2000):             "no numbers in the first 1000 rows",
	} {
		refuses(t, "a.csv", text, want)
	}
	_, err := tensorfile.Read(save(t, "a.tsv", "1,5\n2,5\n"))
	failsWith(t, err, "may be two numbers or one")
}

func TestWarnings(t *testing.T) {
	long := strings.Repeat("0.5,1000000\n", 30_000)
	for text, want := range map[string]string{
		"a,b\n1,2\n,\n5,6\n":                 "skipped line 3, which",
		"a\tb\n\t\n1\t2\n\t\n5\t6\n":         "skipped lines 2, 4, which",
		long + ",\n" + long + ",\n":          "skipped line 30001, which",
		strings.Repeat(",\n7,8\n", 12):       "17, 19, and 2 more",
		"T,\n,\na,b\n1,2\n\n# a,b\n3,4\n,\n": "",
		"2 2\n1.5 2\n3 4\n":                  "read line 1 as data, but it may give the size",
		"3\n7\n8\n9\n":                       "may give the size",
		"4 5 2\n1 5 0.5\n4 2 7\n":            "may give the size",
		"1,2\n3,4\n5,6\n":                    "",
		"1 2 3\n4 5 6\n7 8 9\n1 1 1\n":       "",
		"true,false\n10,20\n":                "only it is all true and false",
		"true,false\nTRUE,TRUE\n":            "",
	} {
		var got string
		must(tensorfile.ReadFrom(strings.NewReader(text), tensorfile.Warnings(func(message string) { got += message })))
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%.40q: got %q, want %q", text, got, want)
		}
	}
}

func TestSkipRows(t *testing.T) {
	const text = "# made today\nid,2025,2026\n1,2,3\n"
	if _, err := tensorfile.ReadFrom(strings.NewReader(text)); !errors.Is(err, tensorfile.ErrHeader) {
		t.Errorf("got %v, want ErrHeader", err)
	}
	for _, labelled := range []string{",2025,2026\n7,1,2\n", " 0 1\n0 1.5 2\n"} {
		if _, err := tensorfile.ReadFrom(strings.NewReader(labelled)); err == nil || errors.Is(err, tensorfile.ErrHeader) {
			t.Errorf("%q: got %v, want an error but not ErrHeader: skipping would turn labels into data", labelled, err)
		}
	}
	reads(t, "a.csv", text, dense([]float64{1, 2, 3}, 1, 3), tensorfile.SkipRows(2))
	refuses(t, "a.csv", text+"4,5,x\n", "line 4, column 3", tensorfile.SkipRows(2))
	refuses(t, "a.csv", text, "the file ends at line 3", tensorfile.SkipRows(9))
	refuses(t, "a.csv", text, "cannot skip -1", tensorfile.SkipRows(-1))
}

func TestTextType(t *testing.T) {
	for text, want := range map[string]*tensor.Dense{
		"9007199254740993,-9223372036854775808":  dense([]int64{1<<53 + 1, math.MinInt64}, 1, 2),
		"9.007199254740993e15,-3.0,0e99,2500e-2": dense([]int64{1<<53 + 1, -3, 0, 25}, 1, 4),
		"18446744073709551615,-0":                dense([]uint64{math.MaxUint64, 0}, 1, 2),
		"1.00000005960464477539062501":           dense([]float32{1 + 0x1p-23}, 1, 1), // 1 by way of float64
	} {
		reads(t, "a.csv", text, want, tensorfile.TextType(want.DType()))
	}
	for text, dtype := range map[string]tensor.DType{
		"1.5": tensor.Int64, "nan": tensor.Int32, "128": tensor.Int8, "-129": tensor.Int8, "-1": tensor.Uint8, "2": tensor.Bool,
		"18446744073709551616": tensor.Uint64, "1e-400": tensor.Int64, "2j": tensor.Float64, "1e39": tensor.Float32, "70000": tensor.Float16,
	} {
		refuses(t, "a.csv", text, "line 1, column 1: "+dtype.String()+" cannot hold", tensorfile.TextType(dtype))
	}
}

func TestTextWritten(t *testing.T) {
	for want, d := range map[string]*tensor.Dense{
		"7,10\n15,22\n":            dense([]float64{7, 15, 10, 22}, 2, 2).T(),
		"0.1\n":                    dense([]float32{0.1}),
		"1\n0\n":                   dense([]bool{true, false}, 2),
		"1,2\n3,4\n":               dense([]int8{1, 2, 3, 4}, 2, 1, 2),
		"":                         dense([]int8{}, 1<<30, 0),
		"1000000,1e+16,1e-05,-0\n": dense([]float64{1e6, 1e16, 1e-5, math.Copysign(0, -1)}, 1, 4),
		"1-2j,nan+infj\n":          dense([]complex128{1 - 2i, complex(math.NaN(), math.Inf(1))}, 1, 2),
		"0.1,0.3333,65500,-inf\n":  dense([]tensor.F16{0x2e66, 0x3555, 0x7bff, 0xfc00}, 1, 4),
		"3.14\n":                   dense([]tensor.BF16{0x4049}),
	} {
		if got := encode(tensorfile.CSV, d); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
}

func TestEverySixteenBitValueReadsBack(t *testing.T) {
	var halves []tensor.F16
	var brains []tensor.BF16
	for bits := range 1 << 16 {
		if bits&0x7fff <= 0x7c00 {
			halves = append(halves, tensor.F16(bits))
		}
		if bits&0x7fff <= 0x7f80 {
			brains = append(brains, tensor.BF16(bits))
		}
	}
	for _, d := range []*tensor.Dense{dense(halves, 1, len(halves)), dense(brains, 2, len(brains)/2)} {
		same(t, must(tensorfile.ReadFrom(strings.NewReader(encode(tensorfile.CSV, d)), tensorfile.TextType(d.DType()))), d)
	}
}
