package static

import "testing"

func TestAFrozenFolderFindsTheSame(t *testing.T) {
	config := Config{Index: []string{"index.html"}, IgnoreCase: true, Path: tree(t, map[string]string{
		"a/b/index.html": "", "a/b/c.sql": "", "closed/in/x": "", ".git/config": "", "link": "-> closed/in",
		"a/.htaccess": "<Files *.sql>\nDeny from all\n</Files>", "closed/.htaccess": "Deny from all",
	})}
	fresh, frozen := open(t, config), open(t, config)
	frozen.Freeze()
	for range 2 {
		for _, path := range []string{"/a/b", "/A/B/", "/a/b/c.sql", "/a/b/none", "/closed/in/x", "/link/x", "/.git/config"} {
			if got, want := describe(find(frozen, path)), describe(find(fresh, path)); got != want {
				t.Errorf("%s: got %s, want %s", path, got, want)
			}
		}
	}
}
