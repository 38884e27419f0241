package pattern

import (
	"fmt"
	"strings"
	"sync"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// These are in Go's syntax. Where validators disagree, each allows only what they all take.
const (
	year     = `(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])`
	byFour   = `(?:0[48]|[2468][048]|[13579][26])`
	leapYear = `(?:\d\d` + byFour + `|` + byFour + `00)`
	monthDay = `(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`
	date     = `(?:` + year + `-` + monthDay + `|` + leapYear + `-02-29)`
	minute   = `(?:[01]\d|2[0-3]):[0-5]\d`
	time     = minute + `:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-]` + minute + `)`

	amount   = `\d{1,12}`
	hours    = `T(?:` + amount + `H(?:` + amount + `M(?:` + amount + `S)?)?|` + amount + `M(?:` + amount + `S)?|` + amount + `S)`
	days     = `(?:` + amount + `Y(?:` + amount + `M(?:` + amount + `D)?)?|` + amount + `M(?:` + amount + `D)?|` + amount + `D)`
	duration = `P(?:` + days + `(?:` + hours + `)?|` + hours + `|` + amount + `W)`

	hex   = `[[:xdigit:]]`
	octet = `(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4  = octet + `(?:\.` + octet + `){3}`

	// Two hyphens after a label's first two characters mark Punycode, which an automaton cannot check.
	alnum    = `[A-Za-z0-9]`
	label    = alnum + `(?:[A-Za-z0-9-]{0,2}` + alnum + `|[A-Za-z0-9-](?:` + alnum + `[A-Za-z0-9-]|-` + alnum + `)[A-Za-z0-9-]{0,58}` + alnum + `)?`
	hostname = label + `(?:\.` + label + `)*`
	atom     = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
	email    = atom + `(?:\.` + atom + `)*@` + label + `(?:\.` + label + `)+`

	plain    = `[A-Za-z0-9._~!$&'()*+,;=-]`
	encoded  = `(?:` + plain + `|%` + hex + hex + `)`
	pathChar = `(?:` + encoded + `|[:@])`
	segments = `(?:/` + pathChar + `*)*`
	suffix   = `(?:\?(?:` + pathChar + `|[/?])*)?(?:#(?:` + pathChar + `|[/?])*)?`

	pointer = `(?:/(?:[^/~]|~[01])*)*`
	base64  = `(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?`
)

// ipv6 is RFC 3986's IPv6address.
func ipv6() string {
	const group = hex + `{1,4}`
	const last = `(?:` + group + `:` + group + `|` + ipv4 + `)`
	forms := []string{`(?:` + group + `:){6}` + last, `::(?:` + group + `:){5}` + last}
	for before := range 7 {
		form := fmt.Sprintf(`(?:(?:%s:){0,%d}%[1]s)?::`, group, before)
		if before < 5 {
			form += fmt.Sprintf(`(?:%s:){%d}%s`, group, 4-before, last)
		} else if before == 5 {
			form += group
		}
		forms = append(forms, form)
	}
	return `(?:` + strings.Join(forms, "|") + `)`
}

// hierarchy is what follows a URI's scheme, given what the first segment of a path with no root may hold.
func hierarchy(first string) string {
	authority := `(?:(?:` + encoded + `|:)*@)?(?:\[` + ipv6() + `\]|` + plain + `*)(?::\d{0,5})?`
	return `(?://` + authority + segments + `|/(?:` + pathChar + `+` + segments + `)?|` + first + `+` + segments + `)?` + suffix
}

func uuid(version, variant string) string {
	return hex + `{8}-` + hex + `{4}-` + version + hex + `{3}-` + variant + hex + `{3}-` + hex + `{12}`
}

// Format is the strings of one value of the keyword format.
type Format struct {
	Automaton func() (*Automaton, error) // built when first called
	MaxLength int
}

// format allows the strings that match all the expressions.
func format(maxLength int, expressions ...string) Format {
	return Format{MaxLength: maxLength, Automaton: sync.OnceValues(func() (*Automaton, error) {
		var budget work.Budget
		var parts []*Automaton
		for _, expression := range expressions {
			part, err := compileGo(&budget, `\A(?:`+expression+`)\z`)
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
		return Intersect(&budget, parts...)
	})}
}

// Formats returns the formats by name. The map must not be changed.
var Formats = sync.OnceValue(func() map[string]Format {
	uri := `[A-Za-z][A-Za-z0-9+.-]*:` + hierarchy(pathChar)
	formats := map[string]Format{
		"date":          format(Unbounded, date),
		"time":          format(Unbounded, time),
		"date-time":     format(Unbounded, date+"T"+time),
		"duration":      format(Unbounded, duration),
		"email":         format(254, email, `[^@]{1,64}@.*`),
		"hostname":      format(253, hostname),
		"ipv4":          format(Unbounded, ipv4),
		"ipv6":          format(Unbounded, ipv6()),
		"uri":           format(Unbounded, uri),
		"uri-reference": format(Unbounded, uri+"|"+hierarchy(`(?:`+encoded+`|@)`)),
		"uuid":          format(Unbounded, uuid(hex, hex)),
		"ipvanyaddress": format(Unbounded, ipv4+"|"+ipv6()),
		"json-pointer":  format(Unbounded, pointer),
		"byte":          format(Unbounded, base64),
	}
	for _, version := range strings.Split("12345678", "") {
		formats["uuid"+version] = format(Unbounded, uuid(version, "[89abAB]"))
	}
	for name, narrower := range map[string]string{
		"idn-email": "email", "idn-hostname": "hostname", "iri": "uri", "iri-reference": "uri-reference", "url": "uri", "base64": "byte",
	} {
		formats[name] = formats[narrower]
	}
	// OpenAPI's and pydantic's names for what a string is for. They allow any.
	for _, name := range []string{"password", "binary", "path", "file-path", "directory-path"} {
		formats[name] = format(Unbounded)
	}
	return formats
})
