package coding

import "testing"

func TestTheChoiceOfCoding(t *testing.T) {
	for accepted, want := range map[string]*Coding{
		"gzip, deflate, br, zstd": Zstd,
		"gzip, deflate, br":       Gzip,
		"zstd;q=0.5, X-GZIP":      Gzip,
		"br, gzip ; q=0":          Brotli,
		"*":                       Gzip,
		"gzip, deflate, *":        Gzip,
		"br, *;q=0.1":             Brotli,
		"gzip;q=0, *":             Zstd,
		"identity;q=1, *;q=0":     nil,
		"":                        nil,
	} {
		if got := Best(accepted); got != want {
			t.Errorf("%q got %v", accepted, got)
		}
	}
}
