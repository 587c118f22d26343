package cli

import "fmt"

// counted returns a number with its noun, as in "1 rule" or "2 rules".
func counted[Number int | int64](count Number, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
