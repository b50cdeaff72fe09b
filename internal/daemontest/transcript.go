package daemontest

import "regexp"

// A prompt starts a command, which goes on past each backslash.
var prompted = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*\n)`)

// Transcript splits a console block of the manual into its commands and what they print.
func Transcript(block string) (script, output string) {
	for _, command := range prompted.FindAllStringSubmatch(block, -1) {
		script += command[1]
	}
	return script, prompted.ReplaceAllString(block, "")
}
