// Package crawl walks a site as a browser would, and finds the links that are broken or that leave a moved
// application. It sends only GET requests, and only to the host that it starts on.
package crawl

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"waypost/internal/redirects"
	"waypost/proxy/filter/links"
	"waypost/rules"
)

const (
	// batchSize URLs are fetched and then read in order, so that a crawl does not depend on which answers first.
	batchSize = 32
)

// Options say how to crawl.
type Options struct {
	// Connect is the address to connect to, in place of the one that the URL's host has in DNS.
	Connect string
	// Insecure accepts any certificate.
	Insecure bool
	// Login, if set, is sent as a Basic password, with the start's scheme only.
	Login *url.Userinfo
	// MaxPages is how many URLs may be requested, pictures and redirects included.
	MaxPages int
	// Parallel is how many requests may be open at once.
	Parallel int
	// Applications are the public addresses of moved applications. If none holds the start, its folder is one too.
	Applications []rules.Address
	// Old are the addresses that the applications had.
	Old []rules.Address
}

// AddMoves adds the new and old addresses of a configuration's moved applications.
func (o *Options) AddMoves(moves []rules.Move) {
	for _, move := range moves {
		o.Applications, o.Old = append(o.Applications, move.New), append(o.Old, move.Old)
	}
}

// resource is a URL on the crawled host.
type resource struct {
	url *url.URL
	// answer is nil until the URL is requested.
	answer *answer
	next   *resource
}

// use is one link on one page.
type use struct {
	page *resource
	link
	// target is nil for a link that is not requested.
	target *resource
	leaves bool
}

type crawler struct {
	Options
	scope     scope
	client    *http.Client
	resources map[string]*resource
	found     []*resource
	// queues has the URLs inside the applications first, then the rest of the host.
	queues [2][]*resource
	// uses holds the links that may yet be reported.
	uses      []use
	requested int
	// withScript lists the prefixes from which pages load Waypost's script.
	withScript []string
}

// Run crawls from a URL. It fails only if the start cannot be read; an interrupted crawl reports what it has.
func Run(ctx context.Context, start *url.URL, options Options) (*Report, error) {
	c := &crawler{Options: options, scope: newScope(start, options), resources: map[string]*resource{}}
	c.client = newClient(options)
	defer c.client.CloseIdleConnections()
	first := c.resourceAt(start)
	for batch := c.nextBatch(); len(batch) > 0 && ctx.Err() == nil; batch = c.nextBatch() {
		c.visit(ctx, batch)
	}
	last, fault := first.destination()
	switch {
	case last.answer != nil && errors.As(last.answer.err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%s: %s; for the local CA, or a site that has no certificate yet, add --insecure", start, fault)
	case last.answer != nil && errors.As(last.answer.err, new(*net.DNSError)):
		return nil, fmt.Errorf("%s: %s; to try a site before DNS names it, add --connect HOST:PORT", start, fault)
	case fault != "":
		return nil, fmt.Errorf("%s: %s", start, fault)
	case last.answer != nil && last.answer.status == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s: 401 Unauthorized; give the right login in the URL, as in %s://NAME:PASSWORD@%s/", start, start.Scheme, start.Host)
	case last.answer != nil && last.answer.location != nil && last.next == nil:
		return nil, fmt.Errorf("%s redirects to another site; crawl %s instead", start, last.answer.location)
	}
	return c.report(), nil
}

func (c *crawler) resourceAt(address *url.URL) *resource {
	key := address.String()
	r := c.resources[key]
	if r == nil {
		r = &resource{url: address}
		c.resources[key] = r
		c.found = append(c.found, r)
		if prefix, ok := strings.CutSuffix(address.EscapedPath(), links.ScriptName); ok {
			c.withScript = append(c.withScript, prefix)
		}
		queue := &c.queues[1]
		if c.scope.inApplication(address) {
			queue = &c.queues[0]
		}
		*queue = append(*queue, r)
	}
	return r
}

func (c *crawler) nextBatch() (batch []*resource) {
	for i, queue := range c.queues {
		n := min(len(queue), batchSize-len(batch), c.MaxPages-c.requested)
		batch = append(batch, queue[:n]...)
		c.queues[i] = queue[n:]
		c.requested += n
	}
	return batch
}

func (c *crawler) visit(ctx context.Context, batch []*resource) {
	var group errgroup.Group
	group.SetLimit(c.Parallel)
	for _, r := range batch {
		group.Go(func() error {
			if answer := fetch(ctx, c.client, c.withLogin(r.url)); ctx.Err() == nil {
				r.answer = answer
			}
			return nil
		})
	}
	_ = group.Wait() // A failure is part of its answer.
	for _, r := range batch {
		if r.answer != nil {
			c.read(r)
		}
	}
}

func (c *crawler) withLogin(address *url.URL) *url.URL {
	if c.Login == nil || address.Scheme != c.scope.start.Scheme {
		return address
	}
	authorized := *address
	authorized.User = c.Login
	return &authorized
}

// read queues what a response leads to.
func (c *crawler) read(page *resource) {
	if to := page.answer.location; to != nil {
		if page == c.found[0] {
			c.scope.narrow(to)
		}
		c.note(use{page: page, link: link{url: to, construct: "Location header", kind: mentioned}})
		if c.scope.onHost(to) {
			page.next = c.resourceAt(to)
		}
	}
	for _, l := range page.answer.links {
		u := use{page: page, link: l}
		if l.kind.requested() && c.scope.onHost(l.url) {
			u.target = c.resourceAt(l.url)
			u.url = u.target.url
		}
		c.note(u)
	}
	page.answer.links = nil
}

// note keeps a link until it is known to be sound. A site has many more links than URLs, since each page repeats the menus.
func (c *crawler) note(u use) {
	if u.leaves = c.scope.leaves(u.page.url, u.link); u.isSound() {
		return
	}
	if len(c.uses) == cap(c.uses) {
		c.uses = slices.DeleteFunc(c.uses, use.isSound)
		c.uses = slices.Grow(c.uses, len(c.uses)/4) // so that the next sweep is far off
	}
	c.uses = append(c.uses, u)
}

func (u use) isSound() bool {
	if u.leaves || u.target == nil {
		return !u.leaves
	}
	last, fault := u.target.destination()
	// A redirect that has not been read yet may still lead to a fault.
	return fault == "" && last.answer != nil && last.answer.location == nil
}

// destination follows redirects as far as they were crawled, and tells what is wrong there, if anything.
func (r *resource) destination() (last *resource, fault string) {
	itself := func(r *resource) *resource { return r }
	last, err := redirects.Follow(r, redirects.Max, itself, func(r *resource) (*resource, bool) { return r.next, r.next != nil })
	if err != nil {
		return last, err.Error()
	}
	if last.answer == nil {
		return last, ""
	}
	if fault = last.answer.fault(); fault != "" && last != r {
		fault += ", after a redirect to " + last.url.String()
	}
	return last, fault
}
