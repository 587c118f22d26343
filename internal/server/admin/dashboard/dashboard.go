// Package dashboard is the admin listener's page: what is wrong, traffic, missing URLs with advice, the editor of maps,
// and the state of the server. Package stats does the counting, and package mapedit the writing.
//
// To add a panel, give State a field, describe it in state.d.ts, and add a table to assets/panels.js. What is wrong
// enough to show at the top goes into troubles.
package dashboard

import (
	"context"
	"embed"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"waypost/internal/config"
	"waypost/internal/server/admin/stats"
	"waypost/internal/server/certs"
	"waypost/proxy"
	"waypost/rules"
)

//go:embed assets
var assets embed.FS

// policy lets the page load nothing from elsewhere, run no inline script and be framed by nobody.
const policy = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Server is what the dashboard reports on, and acts through.
type Server struct {
	Handler      *proxy.Handler
	Certificates func() []certs.Status
	LastReload   func() Reload
	// Try reads the configuration and runs its tests as a reload would, with drafts in the place of some maps' files.
	Try    func(drafts map[string]string) (*config.Site, rules.Problems)
	Reload func() rules.Problems
	Log    zerolog.Logger
}

// Reload is the start, or the last attempt to reload.
type Reload struct {
	Time time.Time `json:"time"`
	// Failure is empty where the configuration was taken.
	Failure string `json:"failure,omitempty"`
}

// Dashboard counts requests and serves the page. It outlives a reload.
type Dashboard struct {
	server   Server
	mux      *http.ServeMux
	stats    *stats.Stats
	history  history
	settings atomic.Pointer[Settings]
	advice   adviceCache
	// editing is held by one search or change of a map at a time, since each holds the whole file in memory.
	editing sync.Mutex
}

// New returns a dashboard. It starts nothing until Use.
func New(server Server) *Dashboard {
	d := &Dashboard{server: server, mux: http.NewServeMux()}
	d.stats = stats.New(func() *rules.Table { return server.Handler.Routes().Table() })
	d.settings.Store(&Settings{})
	d.mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/index.html")
	})
	d.mux.HandleFunc("GET /dashboard/{asset}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("asset"))
	})
	d.mux.HandleFunc("GET /dashboard/state.json", d.serveState)
	d.mux.HandleFunc("GET /dashboard/suggestions.csv", d.serveSuggestions)
	d.mux.HandleFunc("GET /dashboard/explain", d.serveExplanation)
	d.mux.HandleFunc("GET /dashboard/rows.json", d.serveRows)
	d.mux.HandleFunc("POST /dashboard/change", d.forEditors(d.serveChange))
	d.mux.HandleFunc("POST /dashboard/ignore", d.forEditors(d.serveIgnore))
	return d
}

// Use puts a configuration's settings in force.
func (d *Dashboard) Use(settings *Settings) {
	d.settings.Store(settings)
	d.stats.UseFile(settings.historyFile)
	// Both would keep the table that was replaced in memory.
	d.stats.Collect()
	d.advice.clear()
	if settings.historyFile != "" {
		d.history.start(d.stats, d.server.Log)
	}
}

// Close saves the counts for the last time.
func (d *Dashboard) Close() { d.history.stop() }

// Observe counts a public request.
func (d *Dashboard) Observe(record *proxy.Record) {
	if record.Request.RemoteAddr == probeAddress {
		d.stats.NoteServed(record)
	} else {
		d.stats.Observe(record)
	}
}

type userKey struct{}

// WithUser returns the request with the name of the user who has signed in. Only such a user may change anything.
func WithUser(r *http.Request, name string) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), userKey{}, name))
}

func userOf(r *http.Request) string {
	name, _ := r.Context().Value(userKey{}).(string)
	return name
}

// ServeHTTP implements http.Handler.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	d.mux.ServeHTTP(w, r)
}

func writeJSON[Value any](w http.ResponseWriter, status int, value Value) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only when the client has left.
}
