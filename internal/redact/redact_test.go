package redact

import (
	"cmp"
	"strings"
	"testing"
)

var cases = map[string]string{
	"/a/b?x=1&y=2;z": "",
	"/article.php?sid=7&code=AB1&author=x&passage=3": "",
	"/users/a@b.example//c@d?mail=a@b.example":       "",
	"/login?password=":                               "",
	"https://ann:p@ss@example.org/a@b":               "https://example.org/a@b",
	"//ann:pw@example.org":                           "//example.org",
	"/login?user=ann&Password=a;b?c#d&next=/":        "/login?user=ann&Password=REDACTED&next=/",
	"/?user%5Bpass%5D=x&%74oken=y":                   "/?user%5Bpass%5D=REDACTED&%74oken=REDACTED",
	"/cart.jsp;jsessionid=A1/x?a=1;PHPSESSID=b;c=2":  "/cart.jsp;jsessionid=REDACTED/x?a=1;PHPSESSID=REDACTED;c=2",
	"/cb?code=0123456789abcdef&state=1":              "/cb?code=REDACTED&state=1",
	"/cb#access_token=abc&expires=1":                 "/cb#access_token=REDACTED&expires=1",
	"/f?X-Amz-Signature=ab/c&key=k":                  "/f?X-Amz-Signature=REDACTED&key=REDACTED",
	"/go?to=%2Fa%3Ftoken%3Dabc&b=%2Fa%3Fx%3D1":       "/go?to=REDACTED&b=%2Fa%3Fx%3D1",
	"/go?to=/a?token=abc":                            "/go?to=/a?token=REDACTED",
	"/go?to=ftp://ann:pw@example.org/":               "/go?to=REDACTED",
}

func TestURL(t *testing.T) {
	for text, want := range cases {
		if got := URL(text); got != cmp.Or(want, text) {
			t.Errorf("URL(%q) = %q, want %q", text, got, cmp.Or(want, text))
		}
	}
}

func FuzzURL(f *testing.F) {
	for text := range cases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := URL(text + "&password=hunter2"); strings.Contains(got, "hunter2") && !strings.Contains(text, "hunter2") {
			t.Errorf("the password is in %q", got)
		}
	})
}
