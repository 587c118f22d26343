package rules

import (
	"net/http"
	"strconv"
	"strings"
)

const redirectStatusHint = "write 301, 302, 303, 307 or 308"

// IsRedirectStatus reports whether a redirect may have this status.
func IsRedirectStatus(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

// StatusText returns a status with its name, if it has one, as in "404 Not Found".
func StatusText(status int) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
}
