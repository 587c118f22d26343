package e2e

import (
	"bytes"
	"os"
	"testing"

	"waypost/internal/test/testkit"
)

// Code that finds methods by name, as text/template and html/template do, makes the binary a third larger.
func TestTheLinkerDropsUnusedMethods(t *testing.T) {
	t.Parallel()
	binary, err := os.ReadFile(testkit.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	const methods = "github.com/redis/go-redis/v9.cmdable."
	if !bytes.Contains(binary, []byte(methods+"HKeys")) {
		t.Fatal("the name of a method that is used cannot be seen")
	}
	if bytes.Contains(binary, []byte(methods+"GeoAdd")) {
		t.Error("unused methods are linked; to find the cause: go build -ldflags=-dumpdep 2>&1 | grep ReflectMethod")
	}
}
