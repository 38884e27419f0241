package tokenize

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

// Some classes give their languages ids in these orders.
var (
	mBart50Languages = strings.Fields(`ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP
		nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX
		sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI`)
	mBartLanguages = mBart50Languages[:25]
	m2mLanguages   = map[string][]string{
		"m2m100": strings.Fields(`af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu hy id
			ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv
			sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu`),
		"wmt21": strings.Fields("en ha is ja cs ru zh de"),
	}
)

// A marking is how a class tells the network of a language.
type marking struct {
	token  *regexp.Regexp // matches a language's token, and captures its code
	source string         // the default; "" if a text is marked with the language that it is to be put into
	last   func(*config) bool
	starts bool // An answer starts from its language's token, which in other classes follows the start.
}

var (
	markNLLB    = &marking{token: regexp.MustCompile(`^([a-z]{3}_[A-Z][a-z]{3})$`), source: "eng_Latn", last: func(c *config) bool { return c.LegacyBehaviour }}
	markMBart   = &marking{token: regexp.MustCompile(`^([a-z]{2}_[A-Z]{2})$`), source: "en_XX", last: func(*config) bool { return true }, starts: true}
	markMBart50 = &marking{token: markMBart.token, source: "en_XX"}
	markM2M     = &marking{token: regexp.MustCompile(`^__([a-z]{2,3})__$`), source: "en"}
	markMarian  = &marking{token: regexp.MustCompile(`^>>(.+)<<$`)}
)

// languages is what a tokenizer knows of them.
type languages struct {
	ids         map[string]int // by code
	codes       []string       // in order
	marksTarget bool
	starts      bool
	last        bool // The mark follows the end of the text.
	end         int
	saved       string
}

// setLanguages finds the languages' tokens, and marks texts with the checkpoint's own source language.
func (t *Tokenizer) setLanguages(m *marking, c *config) {
	l := &t.languages
	*l = languages{ids: map[string]int{}, marksTarget: m.source == "", starts: m.starts, last: m.last != nil && m.last(c), saved: c.Target}
	l.end, _ = t.ID(c.special.named[eos].Content)
	for _, ids := range []map[string]int32{t.model.IDs, t.added.IDs} {
		for spelling, id := range ids {
			if !strings.ContainsAny(spelling, "_>") {
				continue
			}
			if code := m.token.FindStringSubmatch(spelling); code != nil {
				l.ids[code[1]] = int(id)
			}
		}
	}
	l.codes = slices.Sorted(maps.Keys(l.ids))
	if !l.marksTarget {
		t.unframed = errors.WithMessagef(t.mark(cmp.Or(c.Source, m.source)), "src_lang in %s", checkpoint.TokenizerConfigFile)
	}
}

// Languages returns the codes that [Tokenizer.WithLanguages] takes, in order. Most tokenizers have none. The caller only reads them.
func (t *Tokenizer) Languages() []string { return t.languages.codes }

// IsLanguage reports whether a token is that of a language.
func (t *Tokenizer) IsLanguage(token int) bool {
	return slices.ContainsFunc(t.languages.codes, func(code string) bool { return t.languages.ids[code] == token })
}

// StartsWithTarget reports whether the token of an answer's language takes the place of the decoder's start, as in the first mBART.
func (t *Tokenizer) StartsWithTarget() bool { return t.languages.starts }

// SavedTarget returns the checkpoint's tgt_lang, or "".
func (t *Tokenizer) SavedTarget() string { return t.languages.saved }

// NamesTarget reports whether the language to translate into is a token of the source, as in Marian, and not of the answer.
func (t *Tokenizer) NamesTarget() bool { return t.languages.marksTarget }

// WithLanguages returns a tokenizer for texts that are to be translated, which shares t's tables. An empty source
// is the checkpoint's own. first is the token that an answer in target begins with, or -1 if there is none or target is empty.
func (t *Tokenizer) WithLanguages(source, target string) (_ *Tokenizer, first int, err error) {
	marked, first := *t, -1
	switch {
	case !t.languages.marksTarget:
		if target != "" {
			first, err = t.languages.id(target)
		}
		if source != "" && err == nil {
			err = marked.mark(source)
		}
	case source != "":
		err = errors.New("this model takes no source language, and tells it from the text; leave that out")
	case target != "":
		err = marked.mark(target)
	}
	if err != nil {
		return nil, -1, err
	}
	return &marked, first, nil
}

func (t *Tokenizer) mark(code string) error {
	id, err := t.languages.id(code)
	t.template, t.unframed = template.Around([]int{id}, []int{t.languages.end}), nil
	if t.languages.last {
		t.template = template.Around(nil, []int{t.languages.end, id})
	}
	return err
}

func (l languages) id(code string) (int, error) {
	if id, ok := l.ids[code]; ok {
		return id, nil
	} else if len(l.ids) == 0 {
		return -1, errors.Errorf("the tokenizer has no token for any language, and so none for %.40q", code)
	}
	sought := strings.ToLower(code[:min(len(code), 40)])
	distance := func(known string) int {
		if known = strings.ToLower(known); strings.HasPrefix(known, sought) || strings.HasPrefix(sought, known) {
			return 0
		}
		return levenshtein.ComputeDistance(sought, known)
	}
	codes := slices.SortedFunc(maps.Keys(l.ids), func(a, b string) int { return cmp.Or(distance(a)-distance(b), strings.Compare(a, b)) })
	return -1, errors.Errorf("the tokenizer has no language %.40q; of its %d, the nearest are %s", code, len(codes), strings.Join(codes[:min(len(codes), 5)], ", "))
}

// longestCode bounds what Marian takes for a code. Python makes one unknown token of all up to the next "<<".
const longestCode = 64

// takeCode reads a code such as >>fra<< at the start of a text, and returns the rest.
func (r *reader) takeCode(t text.Text) text.Text {
	if !r.languages.marksTarget || !bytes.HasPrefix(t.Bytes, []byte(">>")) {
		return t
	}
	before, _, found := bytes.Cut(t.Bytes[:min(len(t.Bytes), longestCode)], []byte("<<"))
	if !found {
		return t
	}
	end := len(before) + len("<<")
	id, ok := r.model.IDs[string(t.Bytes[:end])]
	if !ok {
		id = r.model.Unknown
	}
	r.addedToken(t.Slice(0, end), id)
	return t.Slice(end, len(t.Bytes))
}
