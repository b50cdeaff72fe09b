package tensorfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"
)

var (
	// ErrExpandLimit is wrapped by the errors that a higher [ExpandLimit] cures.
	ErrExpandLimit = errors.New("over the expansion limit")

	// ErrHeader is wrapped by the errors in text that [SkipRows] may cure.
	ErrHeader = errors.New("if that is a title or header, skip it")
)

// inFile puts the file's name before an error.
func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	// The system's errors repeat the name, or give a temporary file's.
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	} else if link, ok := errors.AsType[*os.LinkError](err); ok {
		err = link.Err
	}
	if name == "" || strings.ContainsFunc(name, unicode.IsControl) {
		name = strconv.Quote(name)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// position is a cell's position in a file. Both numbers count from 1.
type position struct{ line, column int }

func (p position) String() string { return fmt.Sprintf("line %d, column %d", p.line, p.column) }

func (p position) wrap(err error) error { return fmt.Errorf("%v: %w", p, err) }

// quote makes text from a file safe and short enough for a message.
func quote[T string | []byte](text T) string {
	const most = 100
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "…"
	}
	return strconv.Quote(string(text))
}
