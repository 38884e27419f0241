package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// A digest stands for an API key. All have one length, so the time to compare them tells nothing.
type digest [sha256.Size]byte

func digestOf(key string) digest { return sha256.Sum256([]byte(key)) }

// identify returns a name for the request's API key, or "" if the server has none.
func (s *settings) identify(r *http.Request) (caller string, _ error) {
	if len(s.keys) == 0 {
		return "", nil
	}
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, matches := digestOf(strings.TrimSpace(key)), 0
	for _, known := range s.keys {
		matches |= subtle.ConstantTimeCompare(given[:], known[:])
	}
	if matches == 0 || !strings.EqualFold(scheme, "Bearer") {
		return "", wire.Errorf(http.StatusUnauthorized, "invalid_api_key", `the API key is missing or wrong; send the header "Authorization: Bearer KEY"`)
	}
	return hex.EncodeToString(given[:]), nil
}

// cacheKey returns the key under which a request shares prefixes, or "" for none. No client can
// spell another caller's, whose name has a fixed length, nor one that the program itself would choose.
func cacheKey(caller, asked string) string {
	if caller == "" && asked == "" {
		return ""
	}
	return "\x00serve\x00" + caller + "\x00" + asked
}

// checkSite keeps web pages out. A page's own requests have its Origin, and those of one that has pointed its name at loopback have its Host.
func (s *settings) checkSite(r *http.Request) error {
	const advice = "if it is yours, allow it with --allow-host or serve.WithHosts"
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if local != nil && local.IP.IsLoopback() && r.Host != "" && !s.isOurs(r.Host) {
		return wire.Errorf(http.StatusForbidden, "foreign_host", "the host %.100q is not this machine's; %s", r.Host, advice)
	}
	for _, origin := range r.Header.Values("Origin") {
		if page, err := url.Parse(origin); err != nil || !s.isOurs(page.Host) {
			return wire.Errorf(http.StatusForbidden, "foreign_origin", "a page at %.100q may not use this server; %s", origin, advice)
		}
	}
	return nil
}

func (s *settings) isOurs(host string) bool {
	name := hostname(host)
	address, _ := netip.ParseAddr(name)
	return name == "localhost" || address.Unmap().IsLoopback() || address.IsUnspecified() || slices.Contains(s.hosts, name)
}

func hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.Trim(host, "[]"))
}
