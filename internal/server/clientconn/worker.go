package clientconn

import (
	"fmt"
	"iter"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync"
)

// worker runs handlers on a stack that has grown to fit them. Each stream has a new goroutine, and growing that one's
// stack would take a twelfth of the request's time.
type worker struct {
	job *job
	run func() (struct{}, bool)
}

type job struct {
	handler  http.Handler
	response http.ResponseWriter
	request  *http.Request
}

var workers = sync.Pool{New: func() any { return newWorker() }}

func newWorker() *worker {
	j := new(job)
	run, stop := iter.Pull(func(done func(struct{}) bool) {
		defer explainPanic()
		for more := true; more; more = done(struct{}{}) {
			j.handler.ServeHTTP(j.response, j.request)
			*j = job{}
		}
	})
	w := &worker{j, run}
	runtime.AddCleanup(w, func(stop func()) { stop() }, stop)
	return w
}

// explainPanic adds the worker's stack, since net/http will see only the stream's.
func explainPanic() {
	if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
		panic(cause)
	} else if cause != nil {
		panic(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
	}
}

// serveOnWorker is handler.ServeHTTP. A worker whose handler panics is not used again.
func serveOnWorker(handler http.Handler, response http.ResponseWriter, request *http.Request) {
	w := workers.Get().(*worker)
	*w.job = job{handler, response, request}
	w.run()
	workers.Put(w)
}
