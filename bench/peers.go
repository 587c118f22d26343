package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

//go:embed peers
var peerFiles embed.FS

// peer is a server in the race. Its template has a block "main", and one for each job that it can do.
type peer struct {
	name, program, template string
	// arguments has CONFIG in place of the file made from the template, and may have ADDRESS and STATE, a folder.
	arguments, version string
}

var peers = []peer{
	{"Waypost", "", "waypost.toml", "serve --config CONFIG", "version"},
	{"nginx", "nginx", "nginx.conf", "-e stderr -c CONFIG", "-v"},
	{"HAProxy", "haproxy", "haproxy.cfg", "-db -f CONFIG", "-v"},
	{"Apache", "apache2", "apache.conf", "-DFOREGROUND -f CONFIG", "-v"},
	{"Varnish", "varnishd", "varnish.vcl", "-F -j none -n STATE -a ADDRESS -T none -s malloc,128m -f CONFIG", "-V"},
	{"Caddy", "caddy", "Caddyfile", "run --adapter caddyfile --config CONFIG", "version"},
	{"Traefik", "traefik", "traefik.yaml", "--configfile CONFIG", "version"},
	{"Traefik fastProxy", "traefik", "traefik.yaml", "--configfile CONFIG", "version"},
	{"oauth2-proxy", "oauth2-proxy", "oauth2-proxy.cfg", "--config CONFIG", "--version"},
}

// entrants returns the peers, each followed by the job's variant of it, if there is one.
func (j *job) entrants() (all []peer) {
	for _, p := range peers {
		if j.peers != nil && !slices.Contains(j.peers, p.name) && (*against == "" || p.program != *against) {
			continue
		}
		if all = append(all, p); strings.HasPrefix(j.variant, p.name+" ") {
			p.name = j.variant
			all = append(all, p)
		}
	}
	return all
}

// setting is what a peer's template is filled from.
type setting struct {
	*job
	Peer, Dir string
	// Address is where the peer listens, Origin where the backend does, and Admin where profiles are taken.
	Address, Origin, Admin string
	// Variant is set for the second set-up of a server.
	Root, Variant bool
}

var errLeftOut = errors.New("-peers does not name it")

func (p *peer) path() (string, error) {
	if p.program == "" {
		return *binary, nil
	}
	if p.program != *against && !regexp.MustCompile("(?i)"+*only).MatchString(p.name) {
		return "", errLeftOut
	}
	return findProgram(p.program)
}

// versionNumber leaves out the "go1.26.1" that a program was built with.
var versionNumber = regexp.MustCompile(`\bv?\d+\.\d+\.\d+`)

func printVersions() {
	var versions []string
	for _, p := range slices.CompactFunc(slices.Clone(peers), func(a, b peer) bool { return a.program == b.program }) {
		if path, err := p.path(); err != nil {
			fmt.Fprintf(os.Stderr, "%s sits out: %v\n", p.name, err)
		} else if p.program != "" {
			output, _ := exec.Command(path, p.version).CombinedOutput()
			versions = append(versions, p.name+" "+strings.TrimPrefix(versionNumber.FindString(string(output)), "v"))
		}
	}
	fmt.Printf("Peers: %s\n", strings.Join(versions, ", "))
}

// configure writes the peer's configuration and returns its command, or nothing if it sits the job out.
func (p *peer) configure(s *setting) ([]string, error) {
	path, err := p.path()
	if err != nil {
		return nil, nil
	}
	blocks := template.New("")
	blocks.Funcs(template.FuncMap{
		"job": func() (string, error) {
			var text strings.Builder
			err := blocks.ExecuteTemplate(&text, s.Block, s)
			return text.String(), err
		},
		"split": strings.Fields,
		"port":  func(address string) string { return address[strings.LastIndexByte(address, ':')+1:] },
		"read": func(name string) (string, error) {
			text, err := os.ReadFile(s.Dir + "/" + name)
			return string(text), err
		},
		"write": func(name, text string) (string, error) { return s.Dir + "/" + name, writeFile(s.Dir, name, text) },
	})
	if _, err := blocks.ParseFS(peerFiles, "peers/"+p.template+".tmpl"); err != nil || blocks.Lookup(s.Block) == nil {
		return nil, err
	}
	var config bytes.Buffer
	if err := blocks.ExecuteTemplate(&config, "main", s); err != nil {
		return nil, err
	}
	name := s.Dir + "/" + strings.ReplaceAll(p.name, " ", "") + "." + p.template
	command, fill := []string{path}, strings.NewReplacer("CONFIG", name, "ADDRESS", s.Address, "STATE", name+".state")
	for argument := range strings.FieldsSeq(p.arguments) {
		command = append(command, fill.Replace(argument))
	}
	return command, os.WriteFile(name, config.Bytes(), 0o644)
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
