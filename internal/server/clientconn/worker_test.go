package clientconn

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func panicOf(handler http.HandlerFunc) (text string, aborted bool) {
	defer func() {
		cause := recover()
		text, aborted = fmt.Sprint(cause), cause == http.ErrAbortHandler //nolint:errorlint // net/http compares it so
	}()
	serveOnWorker(handler, httptest.NewRecorder(), nil)
	return "", false
}

func brokenHandler(http.ResponseWriter, *http.Request) { panic("broken") }

func TestAWorkerPassesPanicsOn(t *testing.T) {
	if _, aborted := panicOf(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }); !aborted {
		t.Error("an abort was lost")
	}
	if text, _ := panicOf(brokenHandler); !strings.HasPrefix(text, "broken\n") || !strings.Contains(text, "brokenHandler") {
		t.Errorf("a panic lost its cause or its stack: %s", text)
	}
	served := false
	if text, _ := panicOf(func(http.ResponseWriter, *http.Request) { served = true }); !served || text != "<nil>" {
		t.Errorf("after a panic: served %v, %s", served, text)
	}
}
