package hub

import (
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/pkg/errors"
)

// The values of the hub's X-Error-Code header.
const (
	codeGated      = "GatedRepo"
	codeNoRepo     = "RepoNotFound"
	codeNoRevision = "RevisionNotFound"
	codeNoFile     = "EntryNotFound"
)

// aboutToken matches the hub's X-Error-Message where the fault is the token's.
var aboutToken = regexp.MustCompile(`(?i)\binvalid credentials\b|\btoken\b.*\sexpired\b`)

// advised is an error followed by what to do about it.
type advised struct {
	error
	advice string
}

func (a advised) Error() string { return a.error.Error() + "; " + a.advice }
func (a advised) Unwrap() error { return a.error }

// classified is a message that errors.Is matches to a class, if it has one.
type classified struct {
	message string
	class   error
}

func (c classified) Error() string { return c.message }
func (c classified) Unwrap() error { return c.class }

// refusal is an answer with an error status.
type refusal struct {
	classified
	status       int
	code, commit string
}

func hasCode(err error, code string) bool {
	var r refusal
	return errors.As(err, &r) && r.code == code
}

// isPlainNotFound reports a 404 that does not say what was not found, as mirrors give.
func isPlainNotFound(err error) bool {
	var r refusal
	return errors.As(err, &r) && r.status == http.StatusNotFound && r.code == ""
}

// refused turns an error status into what a user can do about it.
func (c *client) refused(response *http.Response) error {
	status, code, said := response.StatusCode, response.Header.Get("X-Error-Code"), response.Header.Get("X-Error-Message")
	page, wait := c.address+"/"+c.repo, askedWait(response.Header)
	hadToken := response.Request.Header.Get("Authorization") != ""
	access := "set HF_TOKEN to a token that may read it"
	if hadToken {
		access = "check that your token (HF_TOKEN, or the saved one) has not expired and may read it"
	}
	// A good token that may not read a gated model gets 403.
	badToken := hadToken && (status == http.StatusUnauthorized && code != codeNoRepo || aboutToken.MatchString(said))
	var advice string
	var class error
	temporary := status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= 500
	switch {
	case status == http.StatusTooManyRequests:
		advice = "the hub is limiting requests; try again later, or set HF_TOKEN for a higher limit"
	case temporary:
		advice = "the server is failing; try again later"
	case badToken:
		advice = `the token was refused, and may have expired; renew HF_TOKEN, or run "hf auth login" again, or for a public model set HF_HUB_DISABLE_IMPLICIT_TOKEN=1`
		class = fs.ErrPermission
	case code == codeGated:
		advice, class = fmt.Sprintf("the model is gated; accept its terms at %s, and %s", page, access), fs.ErrPermission
	case code == codeNoRevision:
		advice, class = fmt.Sprintf("there is no such revision; see the branches and tags at %s", page), fs.ErrNotExist
	case status == http.StatusUnauthorized, status == http.StatusNotFound: // The hub does not tell strangers which private models exist.
		advice, class = fmt.Sprintf("not found; check the spelling of the name and revision at %s, and if the model is private, %s", page, access), fs.ErrNotExist
	case status == http.StatusForbidden:
		advice, class = fmt.Sprintf("access is denied; check the spelling of the name at %s, and if the model is private or gated, %s", page, access), fs.ErrPermission
	default:
		advice = "the answer is not one that a hub gives; check your proxy and HF_ENDPOINT"
	}
	answer := fmt.Sprintf("%s answered %d %s", response.Request.URL.Host, status, http.StatusText(status))
	if said != "" {
		answer += fmt.Sprintf(": %.200q", said)
	}
	if temporary && wait > 0 {
		answer += fmt.Sprintf(", and asked for a wait of %v", wait.Round(time.Second))
	}
	err := refusal{classified{advice + " (" + answer + ")", class}, status, code, response.Header.Get(commitHeader)}
	if temporary {
		return transient{err, wait}
	}
	return err
}

// unreachable describes a request that got no answer, or only part of one.
func unreachable(address string, err error) error {
	if request := new(url.Error); errors.As(err, &request) { // Its URL may hold a signature.
		err = request.Err
	}
	err = advised{errors.Wrapf(err, "connection to %s", address), "check the network, your proxy and HF_ENDPOINT"}
	if errors.Is(err, errRedirects) || errors.As(err, new(*tls.CertificateVerificationError)) {
		return err
	}
	return transient{error: err}
}
