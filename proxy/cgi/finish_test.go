package cgi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

// flushHook tells when the response has gone out.
type flushHook struct {
	*httptest.ResponseRecorder
	flushed func()
}

func (w flushHook) Flush() { w.flushed() }

func TestWorkAfterAnAnswerOutlivesTheClientButNotTheGateway(t *testing.T) {
	for _, closes := range []bool{false, true} {
		mark, pause := t.TempDir()+"/done", map[bool]string{false: "1", true: "30"}[closes]
		call := shell(t, `printf 'Content-Length: 2\n\nok'; sleep `+pause+`; : > `+mark)
		ctx, leave := context.WithCancel(t.Context())
		g, flushed := new(Gateway), make(chan struct{})
		go func() {
			<-flushed
			if leave(); closes {
				g.Close()
			}
		}()
		w := flushHook{httptest.NewRecorder(), func() { close(flushed) }}
		err := g.Serve(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), call)
		if _, missing := os.Stat(mark); err != nil || w.Body.String() != "ok" || (missing != nil) != closes {
			t.Errorf("closing %v: error %v, body %q, mark: %v", closes, err, w.Body, missing)
		}
	}
}
