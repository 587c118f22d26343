package proxy

import (
	"errors"
	"net/http"

	"waypost/proxy/static"
	"waypost/rules"
)

type diskSource struct{}

func (r *Routes) prepareDisk(*rules.Problems) {}

func (r *Routes) find(*rules.Request, *rules.Decision) static.Target {
	return static.Target{Err: static.ErrNotFound}
}

func (x *exchange) serveDisk(http.ResponseWriter, *http.Request) error { return errors.ErrUnsupported }
