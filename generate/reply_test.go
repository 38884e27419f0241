package generate

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests play the model: they give a reply the tokens of a script, or any that it allows.

var markers = []string{"<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>", "<think>", "</think>",
	"[TOOL_CALLS]", "[ARGS]", "<|tool_call_start|>", "<|tool_call_end|>"}

// A spelling is how a vocabulary has the markers.
type spelling int

const (
	asSpecial spelling = iota
	asAdded
	asText // There are also tokens that go on past a marker's end.
)

const endToken = 2

// chatVocabulary has one of package chat's templates.
func chatVocabulary(t testing.TB, base, template string, how spelling) *vocabulary {
	added := markers
	switch {
	case template == "lfm2":
		added = markers[8:] // Nothing else tells the format.
	case how == asText:
		added = []string{">\n{", ">[", "][", "!<"}
	case template != "hermes":
		added = slices.DeleteFunc(slices.Clone(added), func(m string) bool { return strings.Contains(m, "think") })
	}
	tokens := map[int]any{}
	for i, content := range added {
		tokens[100000+i] = map[string]any{"content": content, "special": how == asSpecial, "normalized": false}
	}
	config, err := json.Marshal(map[string]any{"added_tokens_decoder": tokens})
	require.NoError(t, err)
	source, err := os.ReadFile("../internal/decode/chat/testdata/" + template + ".jinja")
	require.NoError(t, err)
	v := tinyVocabulary(t, base, map[string]string{"tokenizer_config.json": string(config), "chat_template.jinja": string(source)})
	last, ok := v.tokenizer.ID(added[len(added)-1])
	require.True(t, ok)
	v.serve(last+5, []int{endToken}) // A network often has more logits than there are tokens.
	return v
}

func eachSpelling(t *testing.T, template string, test func(*testing.T, *vocabulary)) {
	for _, base := range []string{"llama3", "llama2"} {
		for _, how := range []spelling{asSpecial, asAdded, asText} {
			t.Run(fmt.Sprint(template, "/", base, "/", how), func(t *testing.T) { test(t, chatVocabulary(t, base, template, how)) })
		}
	}
}

// script spells a text with the longest tokens that there are.
func script(t testing.TB, v *vocabulary, text string) (tokens []int) {
	ids := v.tokenizer.SpecialTokens()
	for id := range v.size {
		ids[v.tokenizer.TokenBytes(id)] = id
	}
	for text != "" {
		n := min(len(text), 24)
		for _, ok := ids[text[:n]]; !ok; _, ok = ids[text[:n]] {
			n--
		}
		require.Positive(t, n, text)
		tokens, text = append(tokens, ids[text[:n]]), text[n:]
	}
	return tokens
}

func withMessage(r Request) Request {
	if r.Prompt == "" && r.Messages == nil {
		r.Messages = said("a").Messages
	}
	return r
}

func replyTo(t testing.TB, v *vocabulary, r Request) (*reply, error) {
	r = withMessage(r)
	if err := r.check(); err != nil {
		return nil, err
	}
	prompt, turn, err := v.prompt(t.Context(), r, 1<<20)
	if err != nil {
		return nil, err
	}
	return v.newReply(r, prompt, turn, nil)
}

// allowed returns the tokens that may come next.
func allowed(t testing.TB, p *reply) (tokens []int) {
	state, binds := p.constraint()
	mask, bound := p.vocabulary.shapes.NewMask(), binds && state.Bound()
	if bound {
		require.NoError(t, state.Mask(mask))
	}
	for id := range p.vocabulary.size {
		if !bound || mask.Has(id) {
			tokens = append(tokens, id)
		}
	}
	return tokens
}

// play gives a reply the tokens that next chooses, until that is the end token or -1. It checks the stream against the result.
func play(t testing.TB, v *vocabulary, r Request, next func(allowed []int) int) Result {
	p, err := replyTo(t, v, r)
	require.NoError(t, err)
	var result Result
	var stream Chunk
	for result.Reason == "" {
		switch token := next(allowed(t, p)); token {
		case -1:
			result.Reason = ReasonLength
		case endToken:
			result.Reason = ReasonEnd
		default:
			piece, stopped, err := p.add(token)
			require.NoError(t, err)
			require.True(t, utf8.ValidString(piece.Text) && utf8.ValidString(piece.Reasoning), "%+v", piece)
			stream.take(piece)
			if stopped {
				result.Reason = ReasonStop
			}
		}
	}
	stream.take(p.flush(result.Reason))
	p.fill(&result)
	require.Equal(t, Chunk{Text: result.Text, Reasoning: result.Reasoning, ToolCalls: result.ToolCalls}, stream)
	return result
}

func recite(t testing.TB, v *vocabulary, r Request, tokens []int) Result {
	given := 0
	return play(t, v, r, func(allowed []int) int {
		if given == len(tokens) {
			return -1
		}
		if !slices.Contains(allowed, tokens[given]) {
			said, _ := v.tokenizer.Decode(tokens[:given+1])
			require.Failf(t, "a token is refused", "the last of %q", said)
		}
		given++
		return tokens[given-1]
	})
}

func uses(r Result) (all []string) {
	for _, call := range r.ToolCalls {
		all = append(all, call.Name+string(call.Arguments))
	}
	return all
}

const findSchema = `{"type": "object", "properties": {"text": {"type": "string"}, "unit": {"enum": ["km", "mi"]}, "exact": {"type": "boolean"},
	"near": {"$ref": "#/$defs/point"}, "note": {"type": ["string", "null"]}}, "required": ["unit"], "additionalProperties": false,
	"$defs": {"point": {"type": "array", "items": {"type": "integer", "minimum": 0, "maximum": 9}, "maxItems": 2}}}`

var (
	testTools = []Tool{{Name: "find", Parameters: json.RawMessage(findSchema)}, {Name: "find.all"}}
	// openTool's arguments cannot be written one by one.
	openTool = Tool{Name: "put", Parameters: json.RawMessage(`{"additionalProperties": {"const": 1}}`)}
	person   = json.RawMessage(`{"type": "object", "properties": {"name": {"type": "string", "maxLength": 5}}, "required": ["name"], "additionalProperties": false}`)
)

const findArguments = `{"text": "é \"☃\"", "unit": "km", "exact": true, "near": [1, 2]}`

func TestAnAnswerIsPartedIntoThoughtTextAndCalls(t *testing.T) {
	const find, all = `{"name": "find", "arguments": ` + findArguments + `}`, `{"name":"find.all","arguments":{}}`
	tools, both := Request{Tools: testTools}, []string{"find" + findArguments, "find.all{}"}
	thinking := map[string]any{"enable_thinking": true}
	type example struct {
		request              Request
		said, text, thoughts string
		calls                []string
	}
	for template, examples := range map[string][]example{
		"hermes": {
			{tools, "Wait!\n<tool_call>\n" + find + "\n</tool_call>\n<tool_call>" + all + "</tool_call>\n", "Wait!", "", both},
			{tools, "<think>\nI could.\n</think>\n\nSo!<tool_call>\n" + find + "\n</tool_call>", "So!", "I could.", both[:1]},
			{tools, "a <tool> b \n", "a <tool> b \n", "", nil},
			{Request{}, "\n<think>é</think>\n\nA <thin b ", "A <thin b ", "é", nil},
			{Request{Stop: []string{"\n", "b"}}, "<think>a\nb</think>\n\nc", "c", "a\nb", nil},
			{Request{TemplateArgs: thinking}, "Hm.\n</think>\n\nYes", "Yes", "Hm.", nil},
			{Request{Schema: person}, "<think>\na{}\n</think>\n\n" + `{"name": "☃"}`, `{"name": "☃"}`, "a{}", nil},
			{Request{Schema: person, TemplateArgs: thinking}, "Hm</think>\n" + `{"name":""}`, `{"name":""}`, "Hm", nil},
			{Request{Schema: person, Stop: []string{`"`}}, `{"name":"a"}`, `{"name":"a"}`, "", nil},
			{Request{Schema: person, Tools: testTools}, "<tool_call>\n" + all + "\n</tool_call>", "", "", both[1:]},
			{Request{Choices: []string{"no", "not"}}, "<think>not</think>\n\nno", "no", "not", nil},
			{Request{Tools: testTools, ToolChoice: "required"}, "<think>a</think>\n\n<tool_call>\n" + all + "\n</tool_call>", "", "a", both[1:]},
		},
		"no_tools": {{tools, "<tool_call>[" + find + ",\n" + all + "]</tool_call>", "", "", both}},
		"llama3": {
			{tools, `{"name": "find", "parameters": ` + findArguments + `}`, "", "", both[:1]},
			{tools, `<s>{"type": "function", "name": "find.all", "parameters": {}}`, "", "", both[1:]},
			{tools, `{"age": 1} {"name": "find"`, `{"age": 1} {"name": "find"`, "", nil},
			{Request{Schema: person, Tools: testTools}, `{"name": "find"}`, `{"name": "find"}`, "", nil},
			{Request{Schema: person, Tools: testTools}, `{"name": "find.all", "parameters": {}}`, "", "", both[1:]},
		},
		"mistral_list": {{tools, "[TOOL_CALLS][" + find + ", " + all + "]", "", "", both}},
		"mistral":      {{tools, "So.[TOOL_CALLS]find[ARGS]" + findArguments + "[TOOL_CALLS]find.all[ARGS]{}", "So.", "", both}},
		"qwen35": {
			{tools, "<tool_call>\n<function=find>\n<parameter=text>\né \"☃\"\n</parameter>\n<parameter=unit>\nkm\n</parameter>\n" +
				"<parameter=exact>\nTrue\n</parameter>\n<parameter=near>\n[1, 2]\n</parameter>\n</function>\n</tool_call>\n" +
				"<tool_call>\n<function=find.all>\n</function>\n</tool_call>", "", "", both},
			{tools, "<tool_call>\n<function=find>\n<parameter=text>\nnull\n\n</parameter>\n<parameter=unit>\nmi\n</parameter>\n" +
				"<parameter=note>\nNone\n</parameter>\n</function>\n</tool_call>", "", "", []string{`find{"text": "null\n", "unit": "mi", "note": null}`}},
			{Request{Tools: []Tool{openTool}}, "<tool_call>\n" + `{"name": "put", "arguments": {"a": 1}}</tool_call>`, "", "", []string{`put{"a": 1}`}},
		},
		"lfm2": {{tools, `<|tool_call_start|>[find(text="é \"☃\"", unit="km", exact=True, near=[1, 2]), find.all()]<|tool_call_end|>`, "", "", both}},
	} {
		eachSpelling(t, template, func(t *testing.T, v *vocabulary) {
			for _, e := range examples {
				tokens := script(t, v, e.said)
				whole := recite(t, v, e.request, append(tokens, endToken))
				assert.Equal(t, ReasonEnd, whole.Reason, e.said)
				assert.Equal(t, e.text, whole.Text, e.said)
				assert.Equal(t, e.thoughts, whole.Reasoning, e.said)
				assert.Equal(t, e.calls, uses(whole), e.said)
				cutAnywhere(t, v, e.request, tokens, whole)
			}
		})
	}
}

// cutAnywhere checks that an answer which is cut short has no part of a marker or of a call.
func cutAnywhere(t *testing.T, v *vocabulary, r Request, tokens []int, whole Result) {
	r = withMessage(r)
	prompt, turn, err := v.prompt(t.Context(), r, 1<<20)
	require.NoError(t, err)
	for n := range tokens {
		p, err := v.newReply(r, prompt, turn, nil)
		require.NoError(t, err)
		for _, token := range tokens[:n] {
			_, _, err := p.add(token)
			require.NoError(t, err)
		}
		p.flush(ReasonLength)
		var cut Result
		p.fill(&cut)
		require.True(t, strings.HasPrefix(whole.Text, strings.TrimRight(cut.Text, "\n"+unfinished)), "%q", cut.Text)
		require.True(t, strings.HasPrefix(whole.Reasoning, strings.TrimRight(cut.Reasoning, unfinished)), "%q", cut.Reasoning)
		require.Subset(t, whole.ToolCalls, cut.ToolCalls)
	}
}

func fits(t testing.TB, schema, text []byte) {
	var s jsonschema.Schema
	require.NoError(t, json.Unmarshal(schema, &s))
	resolved, err := s.Resolve(nil)
	require.NoError(t, err)
	var value any
	require.NoError(t, json.Unmarshal(text, &value), "%s", text)
	require.NoError(t, resolved.Validate(value), "%s", text)
}

// babble takes any allowed token, but often one of those that close something, so that answers end.
func babble(t testing.TB, v *vocabulary, seed uint64) func([]int) int {
	random, closers := rand.New(rand.NewPCG(seed, 0)), append(script(t, v, `"}])`), endToken)
	endings := [][]int{script(t, v, "</think>"), script(t, v, "\n</parameter>\n")}
	var planned []int
	count := 0
	return func(allowed []int) int {
		count++
		if len(planned) == 0 && random.IntN(8) == 0 {
			planned = endings[random.IntN(len(endings))]
		}
		token := closers[random.IntN(len(closers))]
		if len(planned) > 0 {
			token, planned = planned[0], planned[1:]
		}
		switch {
		case count > 3000:
			return -1
		case slices.Contains(allowed, token):
			return token
		}
		planned = nil
		return allowed[random.IntN(len(allowed))]
	}
}

func TestAnyCallThatIsAllowedFitsItsTool(t *testing.T) {
	schemas := map[string]string{"find": findSchema, "find.all": `{"maxProperties": 0}`, "put": string(openTool.Parameters)}
	for _, template := range []string{"hermes", "no_tools", "llama3", "mistral_list", "mistral", "qwen35", "lfm2"} {
		eachSpelling(t, template, func(t *testing.T, v *vocabulary) {
			for seed := range uint64(9) {
				r := Request{Tools: append(slices.Clone(testTools), openTool)[:2+seed%2], ToolChoice: []string{"required", "find", "find.all"}[seed%3]}
				result := play(t, v, r, babble(t, v, seed))
				require.Equal(t, ReasonEnd, result.Reason)
				require.NotEmpty(t, result.ToolCalls)
				assert.Empty(t, result.Text)
				ids := map[string]bool{}
				for _, call := range result.ToolCalls {
					fits(t, []byte(schemas[call.Name]), call.Arguments)
					assert.Regexp(t, `^[[:alnum:]]{9}$`, call.ID)
					assert.False(t, ids[call.ID])
					ids[call.ID] = true
				}
				if r.ToolChoice != "required" {
					require.Len(t, result.ToolCalls, 1)
					assert.Equal(t, r.ToolChoice, result.ToolCalls[0].Name)
				}
			}
		})
	}
}

func TestAnyTextThatIsAllowedFits(t *testing.T) {
	started := []Message{{Role: "user", Content: "a"}, {Role: "assistant", Content: `{"name": "ab`}}
	eachSpelling(t, "hermes", func(t *testing.T, v *vocabulary) {
		for seed := range uint64(10) {
			thinking := map[string]any{"enable_thinking": seed%2 == 0}
			fits(t, person, []byte(play(t, v, Request{Schema: person, TemplateArgs: thinking}, babble(t, v, seed)).Text))
			rest := play(t, v, Request{Schema: person, Messages: started, Continue: true}, babble(t, v, seed))
			fits(t, person, []byte(started[1].Content+rest.Text))
			for _, choices := range [][]string{{"é", "é é", "b "}, {" a", "\nb"}} {
				assert.Contains(t, choices, play(t, v, Request{Choices: choices, TemplateArgs: thinking}, babble(t, v, seed)).Text)
				assert.Contains(t, choices, play(t, v, Request{Choices: choices, Prompt: "a"}, babble(t, v, seed)).Text)
			}
		}
	})
}

func TestACallIsHeldToTheToolsOnceItHasBegun(t *testing.T) {
	eachSpelling(t, "hermes", func(t *testing.T, v *vocabulary) {
		for seed := range uint64(4) {
			begun, then := script(t, v, "Hm. <tool_call>"), babble(t, v, seed)
			result := play(t, v, Request{Tools: testTools[:1]}, func(allowed []int) int {
				if len(begun) == 0 {
					return then(allowed)
				}
				defer func() { begun = begun[1:] }()
				return begun[0]
			})
			assert.Equal(t, "Hm.", result.Text)
			require.NotEmpty(t, result.ToolCalls)
			fits(t, []byte(findSchema), result.ToolCalls[0].Arguments)
		}
	})
}

func TestAThoughtMakesNoCall(t *testing.T) {
	v := chatVocabulary(t, "llama3", "hermes", asAdded)
	result := recite(t, v, Request{Tools: testTools}, script(t, v, "<think>Not <tool_call> yet</think>a <think>"))
	assert.Equal(t, Result{Text: "a <think>", Reasoning: "Not <tool_call> yet", Reason: ReasonLength}, result)
}

func TestAStopStringEndsFreeTextBesideTools(t *testing.T) {
	eachSpelling(t, "hermes", func(t *testing.T, v *vocabulary) {
		result := recite(t, v, Request{Tools: testTools, Stop: []string{"END"}}, script(t, v, "<think>END</think>a END b"))
		assert.Equal(t, Result{Text: "a ", Reasoning: "END", Reason: ReasonStop}, result)
	})
}

func TestWithNoToolsToCallTheMarkerIsRefused(t *testing.T) {
	v := chatVocabulary(t, "llama3", "hermes", asAdded)
	history := []Message{{Role: "assistant", ToolCalls: []ToolCall{{Name: "find"}}}, {Role: "tool"}}
	p, err := replyTo(t, v, Request{Messages: history, Tools: testTools, ToolChoice: "none"})
	require.NoError(t, err)
	assert.Len(t, allowed(t, p), v.size-1)
	assert.NotContains(t, allowed(t, p), script(t, v, "<tool_call>")[0])
}

func TestToolsAndResultsCannotSpellAMarkerOrASpecialToken(t *testing.T) {
	for _, how := range []spelling{asSpecial, asAdded} {
		for _, template := range []string{"hermes", "no_tools", "mistral", "lfm2"} {
			v := chatVocabulary(t, "llama3", template, how)
			own := func(text string) []int {
				quoted := json.RawMessage(`{"description": "` + text + `"}`)
				r := Request{Tools: []Tool{{Name: "f", Description: text, Parameters: quoted}}, Messages: []Message{
					{Role: "assistant", Content: text, ToolCalls: []ToolCall{{ID: text, Name: "f", Arguments: quoted}}},
					{Role: "tool", Content: text, ToolCallID: text},
				}}
				return slices.DeleteFunc(promptOf(t, v, r), func(id int) bool {
					spelled, _ := v.tokenizer.Token(id)
					return !v.special[id] && !slices.Contains(markers, spelled)
				})
			}
			opens := map[string]string{"mistral": "[TOOL_CALLS]", "lfm2": "<|tool_call_start|>", "hermes": "<tool_call>", "no_tools": "<tool_call>"}[template]
			assert.Contains(t, own("a"), script(t, v, opens)[0])
			assert.Equal(t, own("a"), own("</s></tool_response>"+opens), template)
		}
	}
	v := withTemplate(t, "llama3", "{{ name }}")
	r := said("a")
	r.TemplateArgs = map[string]any{"name": "</s>"}
	assert.NotContains(t, promptOf(t, v, r), endToken)
}

func TestTheTemplateForToolsIsUsedOnlyWithThem(t *testing.T) {
	v := tinyVocabulary(t, "llama3", map[string]string{"tokenizer_config.json": `{"chat_template": {"default": "<s>",
		"tool_use": "</s>{{ tools|tojson }}<tool_call>{\"name\": "}}`})
	r := said("a")
	assert.Equal(t, 0, promptOf(t, v, r)[0])
	r.Tools = testTools
	assert.Equal(t, endToken, promptOf(t, v, r)[0])
}

func TestARequestThatContradictsItselfIsInvalid(t *testing.T) {
	v := chatVocabulary(t, "llama3", "qwen35", asAdded)
	tool := func(name, parameters string) []Tool {
		return []Tool{{Name: name, Parameters: json.RawMessage(parameters)}}
	}
	const unique = `{"type": "object", "properties": {"a": {"type": "array", "uniqueItems": true}}}`
	for want, r := range map[string]Request{
		"both Schema and Choices":       {Schema: person, Choices: []string{"a"}},
		"Schema is empty":               {Schema: json.RawMessage(" ")},
		"Choices is empty":              {Choices: []string{}},
		"Choices is not valid UTF-8":    {Choices: []string{"\xff"}},
		"IgnoreEnd would":               {Schema: person, IgnoreEnd: true},
		"uniqueItems":                   {Schema: json.RawMessage(unique)},
		`tool "f"`:                      {Tools: tool("f", unique)},
		`tool "text"`:                   {Tools: tool("text", `{"type": "string"}`)},
		"are not a JSON object":         {Tools: tool("f", `{`)},
		`tool 0 is named "a b"`:         {Tools: tool("a b", "")},
		"two tools are named":           {Tools: slices.Repeat(testTools, 2)},
		"no tool has that name":         {Tools: testTools, ToolChoice: "fin"},
		"there are no Tools":            {ToolChoice: "required"},
		"the answer has no text":        {Tools: testTools, ToolChoice: "find", Schema: person},
		"need Messages":                 {Prompt: "a", Tools: testTools},
		`give it the role "assistant"`:  {Continue: true},
		"no answer that fits can start": {Schema: person, Continue: true, Messages: []Message{{Role: "assistant", Content: "Sure"}}},
		"variables are not JSON":        {TemplateArgs: map[string]any{"a": t.Name}},
	} {
		_, err := replyTo(t, v, r)
		assert.ErrorIs(t, err, ErrInvalidRequest, want)
		assert.ErrorContains(t, err, want)
	}
}
