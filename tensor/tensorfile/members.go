package tensorfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxListed is the most members that an error names.
const maxListed = 40

// selectMember returns the named member or, given no name, the only one.
func selectMember[T any](members map[string]T, name string) (T, error) {
	var none T
	names := slices.Sorted(maps.Keys(members))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if member, ok := members[name]; ok && (name != "" || len(names) == 1) {
		return member, nil
	}
	if len(names) == 0 {
		return none, errors.New("the file holds no tensors")
	}
	var list []string
	for _, name := range names[:min(len(names), maxListed)] {
		list = append(list, quote(name))
	}
	if len(names) > maxListed {
		list = append(list, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	if name == "" {
		return none, fmt.Errorf("the file has %d members, so name one as FILE:NAME: %s", len(names), strings.Join(list, ", "))
	}
	return none, fmt.Errorf("there is no member %s; the file has %s", quote(name), strings.Join(list, ", "))
}
