package guard

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/tg123/go-htpasswd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"waypost/internal/sheet"
	"waypost/rules"
)

// maxPassword is the longest that Apache's htpasswd takes. Some hashes slow down with the square of the length.
const maxPassword = 256

// hashing lets half of the cores check passwords, so that guessing cannot starve other requests.
var hashing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

var cacheSalt = rand.Text()

// hashFormats is strict, since the library trusts the shape of what it is given.
var hashFormats = []struct {
	shape *regexp.Regexp
	parse htpasswd.PasswdParser
}{
	{regexp.MustCompile(`^\$2[abxy]\$\d\d\$[./\w]{53}$`), htpasswd.AcceptBcrypt},
	{regexp.MustCompile(`^\$(apr1|1)\$[^$]{0,8}\$[./\w]{22}$`), htpasswd.AcceptMd5},
	{regexp.MustCompile(`^\$[56]\$(rounds=[1-9]\d{3,8}\$)?[./\w+]{1,16}\$[./\w]{43,86}$`), htpasswd.AcceptCryptSha},
	{regexp.MustCompile(`^\{SHA\}`), htpasswd.AcceptSha},
	{regexp.MustCompile(`^\{SSHA\}`), htpasswd.AcceptSsha},
	{regexp.MustCompile(`^[./0-9A-Za-z]{13}$`), func(hash string) (htpasswd.EncodedPasswd, error) { return desHash(hash), nil }},
}

// users is an htpasswd file.
type users struct {
	byName map[string]*user
	// decoy is checked for an unknown name, so that timing does not tell which names exist.
	decoy htpasswd.EncodedPasswd
}

type user struct {
	// hash is nil for a user who cannot log in.
	hash htpasswd.EncodedPasswd
	// verified is a quick digest of the last right password.
	verified atomic.Pointer[[sha256.Size]byte]
}

func readUsers(path string, at rules.Position, problems *rules.Problems) *users {
	file, err := os.Open(path)
	if err != nil {
		problems.Errorf(at, "make one with htpasswd -cB FILE NAME", "cannot read the password file: %v", err)
		return &users{}
	}
	defer file.Close()
	return parseUsers(file, path, problems)
}

// parseUsers never quotes a line in a problem, since it may hold a password.
func parseUsers(file io.Reader, path string, problems *rules.Problems) *users {
	u, at := &users{byName: map[string]*user{}}, rules.Position{File: path}
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Split(sheet.ScanLine)
	for lines.Scan() {
		at.Line++
		line := strings.TrimSpace(lines.Text())
		if line == "" || line[0] == '#' {
			continue
		}
		name, rest, ok := strings.Cut(line, ":")
		if !ok {
			problems.Errorf(at, "write NAME:HASH, as htpasswd does", "this line of the password file has no colon")
			return u
		}
		if u.byName[name] != nil {
			problems.Warnf(at, "remove one of the lines", "user %q is listed again, and the first line counts", name)
			continue
		}
		written, _, _ := strings.Cut(rest, ":")
		hash := parseHash(strings.TrimSpace(written))
		if u.byName[name] = (&user{hash: hash}); hash == nil {
			problems.Warnf(at, "set the password with htpasswd -B", "user %q cannot log in: the password is not a known hash", name)
		} else {
			u.decoy = hash
		}
	}
	if err := lines.Err(); err != nil {
		problems.Errorf(at, "", "cannot read the password file: %v", err)
	} else if len(u.byName) == 0 {
		problems.Warnf(at, "add one with htpasswd -B", "the password file has no users, so nobody can log in")
	}
	return u
}

func parseHash(written string) htpasswd.EncodedPasswd {
	for _, format := range hashFormats {
		if format.shape.MatchString(written) {
			if hash, err := format.parse(written); err == nil {
				return hash
			}
		}
	}
	return nil
}

func (u *users) verify(ctx context.Context, name, password string) bool {
	if len(password) > maxPassword || u.decoy == nil {
		return false
	}
	who, digest := u.byName[name], sha256.Sum256([]byte(cacheSalt+password))
	if who.remembers(digest) {
		return true
	}
	select {
	case hashing <- struct{}{}:
		defer func() { <-hashing }()
	case <-ctx.Done():
		return false
	}
	switch {
	case who == nil || who.hash == nil:
		u.decoy.MatchesPassword(password)
		return false
	case who.remembers(digest): // Another request for the same page got here first.
		return true
	case who.hash.MatchesPassword(password):
		who.verified.Store(new(digest))
		return true
	}
	return false
}

func (u *user) remembers(digest [sha256.Size]byte) bool {
	if u == nil {
		return false
	}
	known := u.verified.Load()
	return known != nil && subtle.ConstantTimeCompare(known[:], digest[:]) == 1
}
