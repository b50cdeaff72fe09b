package tensorfile

import (
	"bytes"
	"fmt"
	"regexp"
)

var digitPair = regexp.MustCompile(`^[-+]?\d+,\d+$`)

// commaPairs checks a text whose every row is like 1,5 or 1,234.5. That is two
// columns, unless something suggests one column with commas in its numbers.
type commaPairs struct {
	possible  bool
	ambiguity error
}

func newCommaPairs(lay layout, format Format) commaPairs {
	p := commaPairs{possible: lay.separator == ',' && lay.width == 2}
	switch {
	case lay.above.text != nil && widthOf(lay.above.text, ',') == 2:
		p.possible = false
	case lay.above.text != nil && lay.above.line == lay.first.line-1: // what a blank line follows is a title
		p.ambiguity = fmt.Errorf("%w; line %d looks like the name of one column: %w", twoOrOne(lay.first), lay.above.line, ErrHeader)
	case format == TSV:
		p.ambiguity = twoOrOne(lay.first)
	}
	return p
}

func (p *commaPairs) note(r row) {
	if !p.possible {
		return
	}
	before, after, _ := bytes.Cut(bytes.TrimSpace(r.text), []byte{','})
	_, okBefore := parseDigits(bytes.TrimLeft(before, "+-"))
	_, okAfter := parseDigits(after)
	p.possible = okBefore && okAfter || groupedNumber.Match(r.text)
	if p.possible && p.ambiguity == nil && len(after) > 1 && after[0] == '0' && isDigit(after[1]) {
		p.ambiguity = twoOrOne(r)
	}
}

func (p *commaPairs) checkAmbiguity() error {
	if !p.possible {
		return nil
	}
	return p.ambiguity
}

func twoOrOne(r row) error {
	return position{r.line, 1}.wrap(fmt.Errorf(
		"%s may be two numbers or one with a comma in it: name both columns in a header, or use decimal points", quote(r.text)))
}
