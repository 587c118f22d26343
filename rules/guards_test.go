package rules_test

import (
	"strings"
	"testing"
)

func TestGuardsSeeWhatTheNormalFormLeavesOut(t *testing.T) {
	s := compile(t, `
		from = "/*", proxy = "http://b", index = "default.asp"
		guard from = ["/admin/*", "/x/own/*"], allow = []
		guard from = "/*", regex = '^/r/.*\.asp$', allow = []`).reports()
	for guarded, paths := range map[bool]string{
		true: `/a;jsessionid=%2F..%2Fadmin/ /a%3Bjsessionid=\..\admin /x/;jsessionid=1/..%2Fown /x//..\own /x;jsessionid=%2Fown
			/r/a%0Ab.asp /r/`,
		false: `/a;jsessionid=1 /x//a /x/a;jsessionid=own /r/a`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if d := s.decide(path); len(d.Guards) > 0 != guarded {
				t.Errorf("%s: want guarded = %t", path, guarded)
			}
		}
	}
}

func TestOnlyWhatLandsInAPathCanClimb(t *testing.T) {
	compile(t, `
		from = "/pub/*", proxy = "http://b"
		from = "/search?q={q}", rewrite = "/pub/s.php?q={q}"
		from = "/view?f={f}", proxy = "http://b/docs/{f}"
		from = "/mine", when = [{cookie = "u", matches = "(?P<u>.+)"}], proxy = "http://b/home/{u}"`).reports().want(`
		/pub/a;jsessionid=%2F..%2F..%2Fsecret => 400
		/pub;jsessionid=\..\secret/a => 400
		/pub/a;jsessionid=1..2 => proxy /pub/a;jsessionid=1..2
		/search?q=../a => proxy /pub/s.php?q=../a
		/view?f=../a => 400
		/view?f=;jsessionid=1&f=a..b => proxy /docs/a..b?f=;jsessionid=1&f=a..b
		/mine Cookie:u=../a => 400`)
}

func TestNoOtherHostWalksAroundAGuard(t *testing.T) {
	const guard = "guard from = \"a.org/{site}/admin/*\", allow = []\n"
	for _, text := range []string{
		`from = "/shop/{page}/x", proxy = "http://b"`,
		`from = ["a.org/*", "/*"], proxy = "http://b"`,
		"from = \"a.org/*\", files = \"d\"\nfrom = \"/*\", files = \"./d\"",
		"from = \"/*\", files = \"d\"\nguard from = \"/*\", deny = \"192.0.2.1\"",
		"from = \"/*\", files = \"d\"\nguard from = \"/*\", regex = 'bak$', allow = []",
	} {
		compile(t, guard+text).reports("t:1: the guard is for a.org alone")
	}
	compile(t, guard+"from = \"/*\", files = \"d\"\nguard from = \"/*\", allow = \"10.0.0.0/8\"").reports()
}

func TestAnOpenGuardIsFoundHoweverItsPathIsSpelled(t *testing.T) {
	for _, pair := range [][2]string{
		{"/Admin/*", "/ADMIN/*"}, {"/%61dmin/*", "/admin/x"}, {"/CAFÉ/*", "/caf%c3%a9/*"}, {"/a%2fb/*", "/a%2Fb/c"},
		{"/50%25/*", "/50%25/*"}, {"/%7Bx/*", "/%7bx/y"}, {"/a b/*", "/a%20b/*"}, {"/{user}/secret", "/ann/*"},
		{"/ann/secret", "/{user}/*"}, {"/admin", "/ad{rest}"}, {"/.{name}/*", "/.git/*"}, {"/a/..{name}", "/a/..b"},
		{"//a/./b/*", "/a/b/*"}, {"/a/index.html", "/a/"}, {"/*", "/a"}, {"/a", "/*"},
	} {
		text := "guard from = 'example.org" + pair[0] + "', allow = ['10.0.0.0/8']\nfrom = '" + pair[1] + "', proxy = 'http://app'"
		if problems := compile(t, text).problems; !strings.Contains(problems, "serves the same paths to any Host") {
			t.Errorf("the guard on %s is open to %s, but the problems are: %s", pair[0], pair[1], problems)
		}
	}
}
