// Package importertest holds the checks that the tests of every importer make.
package importertest

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"waypost/internal/importer"
	"waypost/rules"
)

var update = flag.Bool("update", false, "write the golden files afresh")

// Golden compares all the files of an import with one golden file, which "go test -update" writes. The pairs replace
// what differs from run to run, as in strings.NewReplacer.
func Golden(t *testing.T, path string, output *importer.Output, pairs ...string) {
	t.Helper()
	text := output.Files[importer.RulesFile]
	for _, name := range slices.Sorted(maps.Keys(output.Files)) {
		if name != importer.RulesFile {
			text += "\n-- " + name + " --\n" + output.Files[name]
		}
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != text {
		t.Errorf("the output differs from %s (%v); if it is right, run the test with -update:\n%s", path, err, text)
	}
}

// Compile saves an import in a folder and compiles it from there. Any error fails the test.
func Compile(t testing.TB, output *importer.Output, folder string) *rules.Table {
	t.Helper()
	if _, err := output.Save(folder, true); err != nil {
		t.Fatal(err)
	}
	var file struct {
		Rules  []rules.Rule  `toml:"rule"`
		Maps   []rules.Map   `toml:"map"`
		Guards []rules.Guard `toml:"guard"`
	}
	text := output.Files[importer.RulesFile]
	if _, err := toml.Decode(text, &file); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	source := rules.Source{Position: rules.Position{File: filepath.Join(folder, importer.RulesFile)}}
	for i := range file.Rules {
		file.Rules[i].Source = source
	}
	for i := range file.Maps {
		file.Maps[i].Source = source
	}
	table, problems := rules.Compile(rules.Config{Rules: file.Rules, Maps: file.Maps, Guards: file.Guards})
	if problems.Failed() {
		t.Fatalf("%s in\n%.8000s", &problems, text)
	}
	return table
}
