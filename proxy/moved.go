package proxy

import (
	"net/http"

	"waypost/rules"
)

type linkSite struct{}

func (r *Routes) prepareLinks(*rules.Problems) {}

func (x *exchange) fetchMoved(fetch func(http.ResponseWriter, *http.Request) error) error {
	return fetch(&x.out, x.in)
}
