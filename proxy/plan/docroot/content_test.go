package docroot

import (
	"os"
	"testing"
)

func TestOnlyFoldersOfTheSiteMakeSettingsATranslation(t *testing.T) {
	const text = `{"password": "abc"}`
	dir := tree(t, map[string]string{"lang/www/config.json": text, "lang/www/lang/de/config.json": text})
	want(t, open(t, Config{Path: dir + "/lang/www"}), map[string]string{
		"/config.json": "hidden", "/lang/de/config.json": "file /p/lang/de/config.json",
	})
}

func TestSettingsAreSearchedOnceForEachContent(t *testing.T) {
	dir := tree(t, map[string]string{"config.json": `{"greeting": "abc"}`})
	folder := open(t, Config{Path: dir})
	searchedSettings.Purge()
	for range 2 {
		want(t, folder, map[string]string{"/config.json": "file /p/config.json"})
	}
	must(t, os.WriteFile(dir+"/config.json", []byte(`{"password": "abc"}`), 0o644))
	want(t, folder, map[string]string{"/config.json": "hidden"})
	if searches := searchedSettings.Len(); searches != 2 {
		t.Errorf("%d results are kept, want 2", searches)
	}
}
