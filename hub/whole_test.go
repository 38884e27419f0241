package hub

import (
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

// What Python's loaders ask the hub for.
const (
	autoModel     = "config.json model.safetensors "
	autoTokenizer = "tokenizer_config.json vocab.txt tokenizer.json added_tokens.json special_tokens_map.json chat_template.jinja "
	autoCausalLM  = autoModel + "generation_config.json "
	sentences     = autoModel + autoTokenizer + "modules.json config_sentence_transformers.json sentence_bert_config.json 1_Pooling/config.json "
)

func published(config string, more fakehub.Files) fakehub.Files {
	return with(fakehub.Files{configFile: config, weightsFile: weights, "vocab.txt": "a\nb\n", "tokenizer_config.json": `{"do_lower_case": false}`}, more)
}

var (
	pooled = fakehub.Files{
		modulesFile: `[{"path": "", "type": "sentence_transformers.models.Transformer"},
			{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]`,
		"1_Pooling/config.json": "{}", "sentence_bert_config.json": `{"max_seq_length": 8}`, "config_sentence_transformers.json": `{"prompts": {}}`,
	}
	sentenceModel = published(`{"architectures": ["BertModel"]}`, pooled)
	classifier    = published(`{"architectures": ["BertForSequenceClassification"], "id2label": {"0": "no", "1": "yes"}}`, nil)
	reranker      = published(`{"architectures": ["BertForSequenceClassification"], "id2label": {"0": "score"}}`, pooled)
	chatModel     = published(`{"architectures": ["LlamaForCausalLM"]}`, fakehub.Files{"generation_config.json": `{"eos_token_id": 1}`})
)

// cacheAsPython leaves in the cache what huggingface_hub does when it is asked for some files. It returns those that exist.
func cacheAsPython(t *testing.T, h *fakehub.Hub, commit string, files fakehub.Files, asked string) fakehub.Files {
	store, cached := newCache(h.Cache, repo), fakehub.Files{}
	write(t, store.ref("main"), commit)
	for name := range strings.FieldsSeq(asked) {
		if content, ok := files[name]; ok {
			write(t, store.blob(fakehub.ETag(name, content)), content)
			require.NoError(t, store.link(commit, name, fakehub.ETag(name, content)))
			cached[name] = content
		} else if !h.Mirror {
			write(t, store.absence(commit, name), "")
		}
	}
	return cached
}

// eachOutage runs a check with the hub busy, failing, and not to be asked.
func eachOutage(t *testing.T, h *fakehub.Hub, check func()) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		h.Inject(answer(status))
		check()
	}
	h.Inject(nil)
	t.Setenv("HF_HUB_OFFLINE", "1")
	check()
	t.Setenv("HF_HUB_OFFLINE", "")
}

func TestWhatPythonCachedServesOnlyIfNothingThatDecidesTheResultsIsInDoubt(t *testing.T) {
	except := func(asked, name string) string { return strings.Replace(asked, name, "", 1) }
	for name, c := range map[string]struct {
		files        fakehub.Files
		asked, lacks string
		onlyWithMark bool // Through a mirror, this cannot be told from a model that has no such file.
	}{
		"a classifier":                {files: classifier, asked: autoModel + autoTokenizer},
		"a chat model":                {files: chatModel, asked: autoCausalLM + autoTokenizer},
		"an embedder":                 {files: sentenceModel, asked: sentences},
		"a decoder as an embedder":    {files: with(chatModel, pooled), asked: sentences},
		"a network with no text":      {files: sentenceModel, asked: autoModel},
		"an embedder's network":       {files: sentenceModel, asked: autoModel + autoTokenizer, lacks: modulesFile},
		"a decoder's network":         {files: with(chatModel, pooled), asked: autoModel + autoTokenizer, lacks: "generation_config.json"},
		"a reranker's network":        {files: reranker, asked: autoModel + autoTokenizer, lacks: modulesFile, onlyWithMark: true},
		"no prompts":                  {files: sentenceModel, asked: except(sentences, "config_sentence_transformers.json"), lacks: "config_sentence_transformers.json"},
		"no limit on length":          {files: sentenceModel, asked: except(sentences, "sentence_bert_config.json"), lacks: "sentence_bert_config.json"},
		"no settings for a tokenizer": {files: classifier, asked: autoModel + "vocab.txt", lacks: "tokenizer_config.json"},
		"no vocabulary":               {files: classifier, asked: autoModel + "tokenizer_config.json added_tokens.json", lacks: "tokenizer.json", onlyWithMark: true},
		"no added tokens": {
			files: with(classifier, fakehub.Files{"added_tokens.json": `{"c": 2}`}),
			asked: autoModel + except(autoTokenizer, "added_tokens.json"), lacks: "added_tokens.json", onlyWithMark: true,
		},
		"no chat template": {
			files: with(chatModel, fakehub.Files{"chat_template.jinja": "newer"}),
			asked: autoCausalLM + except(autoTokenizer, "chat_template.jinja"), lacks: "chat_template.jinja", onlyWithMark: true,
		},
		"an adapter's weights alone": {files: with(classifier, adapter), asked: autoModel + autoTokenizer + "adapter_model.safetensors", lacks: "adapter_config.json"},
		"an adapter's config alone":  {files: with(classifier, adapter), asked: autoModel + autoTokenizer + "adapter_config.json", lacks: "adapter_model.safetensors"},
	} {
		for _, mirror := range []bool{false, true} {
			if mirror && c.onlyWithMark {
				continue
			}
			t.Run(name, func(t *testing.T) {
				h, _, commit := serve(t, c.files)
				h.Mirror = mirror
				cached := cacheAsPython(t, h, commit, c.files, c.asked)
				eachOutage(t, h, func() {
					for _, name := range []string{repo, repo + "@" + commit} {
						if c.lacks == "" {
							requireFetch(t, name, cached)
						} else {
							assert.ErrorContains(t, fetchError(t, name), "it lacks "+c.lacks)
						}
					}
				})
				requireFetch(t, repo+"@"+commit, c.files)
			})
		}
	}
}

var adapter = fakehub.Files{"adapter_config.json": `{"peft_type": "LORA"}`, "adapter_model.safetensors": "low rank"}

func TestPythonsListOfFilesSaysWhichAreAbsent(t *testing.T) {
	for lacks, files := range map[string]fakehub.Files{"": published("{}", nil), "adapter_model.safetensors": published("{}", adapter)} {
		h, store, commit := serve(t, files)
		h.Mirror = true
		cached := cacheAsPython(t, h, commit, files, autoModel+autoTokenizer)
		listed := map[string]any{}
		for name, content := range files {
			listed[name] = map[string]any{"size": len(content), "blob_id": fakehub.ETag(name, content)}
		}
		tree, err := json.Marshal(map[string]any{"format_version": 1, "files": listed})
		require.NoError(t, err)
		write(t, filepath.Join(store.dir, "trees", commit+".json"), string(tree))
		eachOutage(t, h, func() {
			if lacks == "" {
				requireFetch(t, repo, cached)
			} else {
				assert.ErrorContains(t, fetchError(t, repo), "it lacks "+lacks)
			}
		})
	}
}

func TestAnyFileThatIsTakenFromAFetchedModelIsMissed(t *testing.T) {
	files := with(sentenceModel, with(adapter, fakehub.Files{"added_tokens.json": `{"c": 2}`, "processor_config.json": `{"size": 1}`, exportedFile: "graph"}))
	delete(files, "vocab.txt")
	files["tokenizer.json"] = `{"model": {}}`
	h, store, commit := serve(t, files)
	h.Mirror = true
	requireFetch(t, repo, files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name == "tokenizer.json" { // Without it, the network alone is whole.
			continue
		}
		require.NoError(t, os.Remove(store.file(commit, name)))
		eachOutage(t, h, func() { assert.ErrorContains(t, fetchError(t, repo), "it lacks "+name) })
		requireFetch(t, repo, files)
	}
}

func TestWhatTheHubShowedToBeMissingIsNotServedWhenItThenFails(t *testing.T) {
	files := with(classifier, adapter)
	h, _, commit := serve(t, files)
	cacheAsPython(t, h, commit, files, autoModel+autoTokenizer)
	h.Inject(onDownload(answer(http.StatusServiceUnavailable)))
	assert.ErrorContains(t, fetchError(t, repo), "it lacks adapter_")
	eachOutage(t, h, func() { assert.ErrorContains(t, fetchError(t, repo), "it lacks adapter_") })
}

func TestADamagedFileIsFetchedAgain(t *testing.T) {
	files := with(classifier, fakehub.Files{weightsFile: strings.Repeat(weights, 30)})
	for name, c := range map[string]struct {
		file, content string
		age           time.Duration // A copy of a cache may keep its files' times.
		byPython      bool
		seenOffline   bool
	}{
		"weights cut short":          {file: weightsFile, content: weights, age: time.Hour, seenOffline: true},
		"Python's weights cut short": {file: weightsFile, content: files[weightsFile][1:], age: time.Hour, byPython: true},
		"weights written over":       {file: weightsFile, content: "x" + files[weightsFile][1:], age: -time.Second},
		"a vocabulary cut short":     {file: "vocab.txt", content: "a\n", age: time.Hour, byPython: true, seenOffline: true},
		"a vocabulary written over":  {file: "vocab.txt", content: "b\na\n", age: time.Hour, seenOffline: true},
		"an empty config":            {file: configFile, age: time.Hour, seenOffline: true},
	} {
		for _, pinned := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				h, store, commit := serve(t, files)
				name := repo
				if pinned {
					name += "@" + commit
				}
				if c.byPython {
					cacheAsPython(t, h, commit, files, autoModel+autoTokenizer)
				} else {
					requireFetch(t, name, files)
				}
				path, then := store.file(commit, c.file), time.Now().Add(-c.age)
				write(t, path, c.content)
				require.NoError(t, os.Chtimes(path, then, then))
				if c.seenOffline {
					eachOutage(t, h, func() { assert.ErrorContains(t, fetchError(t, name), c.file+", whose content was cut short") })
				}
				dir, err := Fetch(t.Context(), name)
				require.NoError(t, err)
				assert.True(t, maps.Equal(files, readTree(t, dir)))
			})
		}
	}
}

func TestSoundWeightsAreNotDownloadedAgain(t *testing.T) {
	files := with(classifier, fakehub.Files{weightsFile: strings.Repeat(weights, 30)})
	h, store, commit := serve(t, files)
	cacheAsPython(t, h, commit, files, autoModel+autoTokenizer)
	requireFetch(t, repo, files)
	later := time.Now().Add(time.Second)
	require.NoError(t, os.Chtimes(store.file(commit, weightsFile), later, later))
	requireFetch(t, repo, files)
	assert.Empty(t, ranges(h))
}

func TestAWholeModelServesWhenANewerCommitCannotBeHad(t *testing.T) {
	afterResolving := func(fault fakehub.Fault) fakehub.Fault {
		return func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
			if r.Revision == "main" {
				serve(w)
			} else {
				fault(w, r, serve)
			}
		}
	}
	for name, fault := range map[string]fakehub.Fault{
		"503 for a file":       afterResolving(answer(http.StatusServiceUnavailable)),
		"a long wait":          afterResolving(answer(http.StatusTooManyRequests, "Retry-After", "200")),
		"503 from the storage": onDownload(answer(http.StatusServiceUnavailable)),
		"a cut connection":     cutAfter(0, false),
		"an unwritable cache":  nil,
	} {
		t.Run(name, func(t *testing.T) {
			h, _, _ := serve(t, classifier)
			requireFetch(t, repo, classifier)
			h.Publish(repo, "main", with(classifier, fakehub.Files{weightsFile: "newer"}))
			h.Inject(fault)
			if fault == nil { // Permissions would not stop root.
				locks := filepath.Join(h.Cache, ".locks")
				require.NoError(t, os.RemoveAll(locks))
				write(t, locks, "")
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			dir, err := Fetch(ctx, repo, quick)
			require.NoError(t, err)
			assert.Equal(t, classifier, readTree(t, dir))
		})
	}
}

func TestAPinnedCommitThatPythonCachedDoesNotWaitOutASilentHub(t *testing.T) {
	h, _, commit := serve(t, classifier)
	cacheAsPython(t, h, commit, classifier, autoModel+autoTokenizer)
	h.Inject(func(_ http.ResponseWriter, r fakehub.Request, _ func(http.ResponseWriter)) { <-r.Context().Done() })
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "3600")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err := Fetch(ctx, repo+"@"+commit)
	require.NoError(t, err)
}

func TestAnExpiredLoginIsNamed(t *testing.T) {
	h, _, _ := serve(t, classifier)
	write(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "old")
	for _, fault := range []fakehub.Fault{
		answer(http.StatusUnauthorized, "X-Error-Code", codeGated),
		answer(http.StatusUnauthorized, "X-Error-Code", codeNoRepo, "X-Error-Message", "Invalid credentials in Authorization header"),
		answer(http.StatusForbidden, "X-Error-Code", codeGated, "X-Error-Message", "OAuth token has expired"),
	} {
		h.Inject(fault)
		err := fetchError(t, repo)
		assert.ErrorContains(t, err, "hf auth login")
		assert.NotContains(t, err.Error(), "is gated")
		assert.ErrorIs(t, err, fs.ErrPermission)
	}
}

func TestEveryFileThatALoaderReadsIsTaken(t *testing.T) {
	older := with(sentenceModel, fakehub.Files{"sentence_xlm-roberta_config.json": "{}"})
	delete(older, "sentence_bert_config.json")
	for name, c := range map[string]struct{ want, others fakehub.Files }{
		"a processor's files":   {want: with(chatModel, fakehub.Files{"chat_template.json": "{}", "processor_config.json": "[]"})},
		"an older name":         {older, fakehub.Files{"sentence_xlnet_config.json": "{}"}},
		"an adapter":            {with(chatModel, adapter), fakehub.Files{"adapter_model.bin": "old"}},
		"only an adapter":       {want: adapter},
		"only a pickled one":    {want: fakehub.Files{"adapter_config.json": "{}", "adapter_model.bin": "old", "tokenizer.json": "{}"}},
		"an embedder's adapter": {want: with(adapter, pooled)},
		"named weights": {
			fakehub.Files{configFile: "\ufeff" + `{"transformers_weights": "other.safetensors", "limit": Infinity}`, "other.safetensors": "right"},
			fakehub.Files{weightsFile: "wrong"},
		},
		"a named index": {want: fakehub.Files{
			configFile: `{"transformers_weights": "other.safetensors.index.json"}`, "1.safetensors": "first",
			"other.safetensors.index.json": `{"weight_map": {"x": "1.safetensors"}}`,
		}},
	} {
		for _, mirror := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				h, _, _ := serve(t, with(c.want, c.others))
				h.Mirror = mirror
				requireFetch(t, repo, c.want)
				eachOutage(t, h, func() { requireFetch(t, repo, c.want) })
			})
		}
	}
}
