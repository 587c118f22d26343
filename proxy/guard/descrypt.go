package guard

import (
	"crypto/subtle"
	"strings"
)

// desHash is a password hashed by Unix's first crypt(3), which htpasswd used by default until 2011. Its salt alters
// the cipher itself, so crypto/des cannot compute it.
type desHash string

const cryptDigits = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// MatchesPassword encrypts zeros 25 times, with the first eight characters as the key.
func (h desHash) MatchesPassword(password string) bool {
	var key uint64
	for i := range min(len(password), 8) {
		key |= uint64(password[i]<<1) << (56 - 8*i)
	}
	// Bit i of the salt swaps bits i and i+24, from the left, of each expanded half block.
	var swaps uint64
	for i := range 12 {
		swaps |= uint64(strings.IndexByte(cryptDigits, h[i/6])>>(i%6)&1) << (23 - i)
	}
	keys := desRoundKeys(key)
	var left, right uint64
	for range 25 {
		for _, roundKey := range keys {
			left, right = right, left^desMix(right, roundKey, swaps)
		}
		left, right = right, left
	}
	block := permute(left<<32|right, 64, desFinal)
	text := []byte(h[:2])
	for range 11 {
		text = append(text, cryptDigits[block>>58])
		block <<= 6
	}
	return subtle.ConstantTimeCompare(text, []byte(h)) == 1
}

func desRoundKeys(key uint64) (keys [16]uint64) {
	const half = 1<<28 - 1
	chosen := permute(key, 64, desChoice1)
	c, d := chosen>>28, chosen&half
	for round, shift := range [16]int{1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2, 2, 2, 1} {
		c, d = (c<<shift|c>>(28-shift))&half, (d<<shift|d>>(28-shift))&half
		keys[round] = permute(c<<28|d, 56, desChoice2)
	}
	return keys
}

func desMix(half, roundKey, swaps uint64) uint64 {
	var expanded, out uint64
	wrapped := half&1<<33 | half<<1 | half>>31
	for box := range 8 {
		expanded = expanded<<6 | wrapped>>(28-4*box)&63
	}
	differ := (expanded>>24 ^ expanded) & swaps
	expanded ^= differ<<24 ^ differ ^ roundKey
	for box, rows := range desBoxes {
		six := expanded >> (42 - 6*box) & 63
		out = out<<4 | rows[six>>4&2|six&1]>>(60-4*(six>>1&15))&15
	}
	return permute(out, 32, desMixed)
}

// permute picks bits by their places, counted from 1 at the left of a value of the given width.
func permute(value uint64, width byte, places []byte) (out uint64) {
	for _, place := range places {
		out = out<<1 | value>>(width-place)&1
	}
	return out
}

// The tables of FIPS 46-3. Each row of a box is written as sixteen hex digits.
var (
	desChoice1 = []byte{
		57, 49, 41, 33, 25, 17, 9, 1, 58, 50, 42, 34, 26, 18, 10, 2, 59, 51, 43, 35, 27, 19, 11, 3, 60, 52, 44, 36,
		63, 55, 47, 39, 31, 23, 15, 7, 62, 54, 46, 38, 30, 22, 14, 6, 61, 53, 45, 37, 29, 21, 13, 5, 28, 20, 12, 4,
	}
	desChoice2 = []byte{
		14, 17, 11, 24, 1, 5, 3, 28, 15, 6, 21, 10, 23, 19, 12, 4, 26, 8, 16, 7, 27, 20, 13, 2,
		41, 52, 31, 37, 47, 55, 30, 40, 51, 45, 33, 48, 44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32,
	}
	desMixed = []byte{
		16, 7, 20, 21, 29, 12, 28, 17, 1, 15, 23, 26, 5, 18, 31, 10, 2, 8, 24, 14, 32, 27, 3, 9, 19, 13, 30, 6, 22, 11, 4, 25,
	}
	desFinal = []byte{
		40, 8, 48, 16, 56, 24, 64, 32, 39, 7, 47, 15, 55, 23, 63, 31, 38, 6, 46, 14, 54, 22, 62, 30, 37, 5, 45, 13, 53, 21, 61, 29,
		36, 4, 44, 12, 52, 20, 60, 28, 35, 3, 43, 11, 51, 19, 59, 27, 34, 2, 42, 10, 50, 18, 58, 26, 33, 1, 41, 9, 49, 17, 57, 25,
	}
	desBoxes = [8][4]uint64{
		{0xe4d12fb83a6c5907, 0x0f74e2d1a6cb9538, 0x41e8d62bfc973a50, 0xfc8249175b3ea06d},
		{0xf18e6b34972dc05a, 0x3d47f28ec01a69b5, 0x0e7ba4d158c6932f, 0xd8a13f42b67c05e9},
		{0xa09e63f51dc7b428, 0xd709346a285ecbf1, 0xd6498f30b12c5ae7, 0x1ad069874fe3b52c},
		{0x7de3069a1285bc4f, 0xd8b56f03472c1ae9, 0xa690cb7df13e5284, 0x3f06a1d8945bc72e},
		{0x2c417ab6853fd0e9, 0xeb2c47d150fa3986, 0x421bad78f9c5630e, 0xb8c71e2d6f09a453},
		{0xc1af92680d34e75b, 0xaf427c9561de0b38, 0x9ef528c3704a1db6, 0x432c95fabe17608d},
		{0x4b2ef08d3c975a61, 0xd0b7491ae35c2f86, 0x14bdc37eaf680592, 0x6bd814a7950fe23c},
		{0xd2846fb1a93e50c7, 0x1fd8a374c56b0e92, 0x7b419ce206adf358, 0x21e74a8dfc90356b},
	}
)
