package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/weirmq/weir/internal/door/api/schema"
)

// Guard keeps other sites' pages from reaching the broker through a visitor's browser.
func Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p := checkCaller(r); p != nil {
			writeProblem(w, p)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func checkCaller(r *http.Request) *schema.Problem {
	const samePage = "Call Weir from a program, or from a page that is served at the same address."
	// A page can point its own name at 127.0.0.1, and is then not foreign.
	if health := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"; !health && !isLoopback(r.Host) {
		return hinted(problem(http.StatusForbidden, "the host %.200q is not loopback", r.Host), "Address Weir as localhost or 127.0.0.1.")
	}
	for _, origin := range r.Header.Values("Origin") {
		if !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host) {
			return hinted(problem(http.StatusForbidden, "the origin %.200q is foreign", origin), samePage)
		}
	}
	// An image or a link sends no Origin, and could open an event stream.
	if site := r.Header.Get("Sec-Fetch-Site"); (site == "cross-site" || site == "same-site") && strings.HasPrefix(r.URL.Path, "/v1/") {
		return hinted(problem(http.StatusForbidden, "the request comes from another site's page"), samePage)
	}
	return nil
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}
