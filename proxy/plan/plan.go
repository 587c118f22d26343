// Package plan decides how a request is answered, without fetching anything: which rule, which guards, which file.
//
// The server, explain, check and replay all call the same Plan, so an explanation cannot differ from what is served.
package plan

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"waypost/internal/webarchive"
	"waypost/proxy/plan/docroot"
	"waypost/rules"
)

// Settings is what a Planner needs besides a table.
type Settings struct {
	// HasCertificate tells which hosts are sent from HTTP to HTTPS.
	HasCertificate func(host string) bool
	// ExpectsCertificate tells which hosts have a certificate or are to get one. None is asked for a password over HTTP.
	ExpectsCertificate func(host string) bool
	// ClientPolicies tells which hosts need a client certificate.
	ClientPolicies ClientPolicies
	// Private lists files and folders that no files rule gives away.
	Private []string
	// Hidden lists files that a files rule serves only if its show has their exact names.
	Hidden []string
}

func (s *Settings) privatePaths() *docroot.Private {
	private := new(docroot.Private)
	private.Add(s.Private...)
	private.AddShowable(s.Hidden...)
	return private
}

// Planner is a table with its folders opened. It is safe for concurrent use.
type Planner struct {
	table     *rules.Table
	settings  Settings
	hasGuards bool
	folders   map[*rules.Rule]*ruleFolder
	sendfile  map[*rules.Rule][]*docroot.Folder
	archives  map[*rules.Rule]*Archive
	// usesArchives is set by UseArchives.
	usesArchives bool
}

// New opens the folders of a table's rules.
func New(table *rules.Table, settings Settings, problems *rules.Problems) *Planner {
	return &Planner{
		table, settings, len(table.Guards()) > 0, openFolders(table, &settings, problems), openSendfileFolders(table, &settings, problems),
		openArchives(table, problems), false,
	}
}

// Table returns the table that decides.
func (p *Planner) Table() *rules.Table { return p.table }

// Plan is a decision, together with what its path resolves to on the disk.
type Plan struct {
	rules.Decision
	Request *rules.Request
	// Found is set for a files or cgi rule. Status is then that of a refusal, or else 0.
	Found docroot.Target
	// Archived is set, for the offline tools, to the page of an archive that answers.
	Archived *webarchive.Page
	// ClientPolicy is set where the host needs a client certificate. It is checked before the Guards.
	ClientPolicy *ClientPolicy
	// MaxBody is the size of the largest request body, or 0 for any.
	MaxBody int64

	// forgiven is set once a 404 has been turned into another answer, which happens once.
	forgiven bool
	// redirected is kept while the target of a local redirect awaits its user.
	redirected *localRedirect
	// page is set while one of its includes is planned, and lastPart is what its latest include found.
	page     *Plan
	lastPart *docroot.Target
}

type localRedirect struct {
	from   rules.Decision
	target string
}

// Plan tells what the handler does with a request.
func (p *Planner) Plan(request *rules.Request) (plan Plan) {
	p.PlanInto(request, &plan)
	if request.SignsInAs != "" && slices.ContainsFunc(plan.Guards, (*rules.Guard).Identifies) {
		plan.Request = new(*request)
		p.Identify(&plan, request.SignsInAs)
	}
	if plan.Action == rules.Archive || p.usesArchives {
		return p.FromArchive(plan)
	}
	return plan
}

// Identify tells the plan whom its guards have verified. It reports whether the plan has changed, as one with {user} in
// its target does. There may then be more guards to pass.
func (p *Planner) Identify(plan *Plan, user string) (changed bool) {
	plan.Request.User = user
	if user == "" || !plan.AwaitsUser() {
		return false
	}
	if plan.redirected != nil { // Starting over would run the source again.
		plan.redirected.from.Guards = plan.Guards
		plan.Decision = plan.redirected.from
		p.RedirectLocally(plan, plan.redirected.target)
		return true
	}
	next := p.table.Decide(plan.Request)
	p.continueWith(plan, &next)
	plan.MaxBody = p.table.MaxBody(&plan.Decision)
	return true
}

// PlanInto is Plan without the copy, which would double the stack that a request needs. The plan must be empty.
func (p *Planner) PlanInto(request *rules.Request, plan *Plan) {
	plan.Request, plan.ClientPolicy = request, p.settings.ClientPolicies.ForHost(request.URL.Host)
	if plan.ClientPolicy != nil && request.URL.Scheme == "http" {
		plan.requireHTTPS()
		return
	}
	p.table.DecideInto(request, &plan.Decision)
	p.lookAtDisk(plan)
	p.protectPassword(plan)
	plan.MaxBody = p.table.MaxBody(&plan.Decision)
}

// EditHeader applies the rules' expires and response headers. With personal, no shared cache may keep the response.
func (p *Plan) EditHeader(header http.Header, status int, personal bool) {
	p.AllowScripts(header, p.Request)
	if !personal && !p.EditsResponse() {
		return
	}
	response := rules.Response{Status: status, Header: header, Personal: personal}
	if p.Found.Kind == docroot.File {
		response.FileType = p.Found.MediaType()
	}
	p.EditResponse(&response, p.Request)
}

// Forgive changes the plan after its source has answered 404, if the request is a stray, or a near spelling or an
// only_if_missing rule fits.
func (p *Planner) Forgive(plan *Plan) bool {
	if !plan.Action.Fetches() || plan.forgiven {
		return false
	}
	plan.forgiven = true
	next, ok := p.table.Missing(plan.Request)
	if ok {
		p.continueWith(plan, &next)
	}
	return ok
}

// RedirectLocally changes the plan to that for a path which its source has named, as after a rewrite.
func (p *Planner) RedirectLocally(plan *Plan, target string) {
	next := p.table.LocalRedirect(plan.Request, &plan.Decision, target)
	if next.AwaitsUser() {
		plan.redirected = &localRedirect{plan.Decision, target}
	}
	p.continueWith(plan, &next)
	p.protectPassword(plan)
}

// continueWith goes on with another decision. The guards that were met on the way still apply.
func (p *Planner) continueWith(plan *Plan, next *rules.Decision) {
	guards := plan.Guards
	next.StrayOf = plan.StrayOf
	plan.Decision, plan.Found = *next, docroot.Target{}
	for _, guard := range guards {
		if !slices.Contains(plan.Guards, guard) {
			plan.Guards = append(plan.Guards, guard)
		}
	}
	p.lookAtDisk(plan)
}

// protectPassword keeps a password or a session from crossing plain HTTP to a host whose certificate is only late.
// It sends the client to HTTPS, as if the certificate were there.
//
//go:noinline // for a small stack
func (p *Planner) protectPassword(plan *Plan) {
	expects := p.settings.ExpectsCertificate
	if !slices.ContainsFunc(plan.Guards, (*rules.Guard).Identifies) || plan.Request.URL.Scheme != "http" ||
		expects == nil || !expects(plan.Request.URL.Host) {
		return
	}
	request := *plan.Request
	request.HasCertificate = expects
	if d := p.table.Decide(&request); d.Action == rules.Redirect {
		*plan = Plan{Decision: d, Request: plan.Request}
	}
}

//go:noinline // for a small stack
func (p *Planner) lookAtDisk(plan *Plan) {
	if plan.Action == rules.Archive && p.archives[plan.Rule] != nil {
		p.archives[plan.Rule].restoreBackendPrefix(plan)
	}
	folder := p.folderOf(&plan.Decision)
	if folder == nil {
		return
	}
	folder.find(plan)
	if p.table.HasInternal() && slices.ContainsFunc(plan.Found.Aliases(), func(path string) bool {
		return p.table.HideIfInternal(plan.Request, &plan.Decision, path)
	}) {
		plan.Found = docroot.Target{}
		return
	}
	if p.hasGuards {
		for _, path := range plan.Found.Aliases() {
			p.table.GuardsAt(plan.Request, &plan.Decision, path)
		}
		plan.Found.Copies = slices.DeleteFunc(plan.Found.Copies, func(c docroot.Copy) bool { return p.hasOwnGuard(plan, c.Path) })
	}
	if plan.Found.NeedsSlash && plan.AddSlash(plan.Request) {
		return
	}
	if plan.Found.Err == nil {
		isFormTarget := plan.Request.Method == http.MethodPost && plan.HasIncludes()
		if plan.Found.Kind != docroot.Program && !plan.Request.Reads() && !isFormTarget {
			plan.Status = http.StatusMethodNotAllowed
		}
		return
	}
	plan.Status = StatusOfDisk(plan.Found.Err)
	if plan.Found.Kind == docroot.Missing {
		if next, ok := p.table.Fallback(plan.Request, &plan.Decision); ok {
			p.continueWith(plan, &next)
			return
		}
	}
	if plan.Status == http.StatusNotFound {
		p.Forgive(plan)
	}
}

// hasOwnGuard reports whether an unescaped path has a guard that the plan lacks.
func (p *Planner) hasOwnGuard(plan *Plan, path string) bool {
	d := plan.Decision
	d.Guards = slices.Clip(d.Guards)
	p.table.GuardsAt(plan.Request, &d, (&url.URL{Path: path}).EscapedPath())
	return len(d.Guards) > len(plan.Guards)
}

// StatusOfDisk returns the status that answers a failure to find or open a file.
func StatusOfDisk(err error) int {
	switch {
	case errors.Is(err, docroot.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, docroot.ErrForbidden):
		return http.StatusForbidden
	}
	return http.StatusInternalServerError
}
