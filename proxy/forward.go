package proxy

import (
	"errors"
	"net/http"

	"waypost/proxy/internal/reply"
	"waypost/rules"
)

type (
	backendRegistry struct{}
	backendGroup    struct{}
)

func (r *Routes) prepareBackends(*rules.Problems) {}
func (h *Handler) useBackends(*Routes)            {}
func (h *Handler) closeBackends()                 {}

func (x *exchange) forward(http.ResponseWriter, *http.Request) error {
	x.outbound(make([]reply.Field, 0, 8))
	return errors.ErrUnsupported
}
