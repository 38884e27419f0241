package wire

import (
	"cmp"
	"slices"
)

// A Reranking is a request to /v1/rerank, as Cohere and Jina shape it.
type Reranking struct {
	Model, Query string
	Documents    []string
	// Truncate is nil if the request does not say.
	Truncate *bool

	top           int
	withDocuments bool
}

// ParseReranking reads one.
func ParseReranking(body []byte, limits Limits) (*Reranking, error) {
	return parse(body, func(f fields) *Reranking {
		r := &Reranking{
			Model: f.take("model").text(), Query: f.take("query").filled(), Truncate: cmp.Or(f.take("truncate").choice(), f.take("truncation").choice()),
			top: f.take("top_n").count(noMost, 1, noMost), withDocuments: f.take("return_documents").flag(false),
		}
		r.Documents = each(f.take("documents").filledList(limits.Inputs), readDocument)
		f.skip("user", "priority")
		f.take("rank_fields").only(`["text"]`, "[]")
		f.take("max_chunks_per_doc").only("1")
		return r
	})
}

func readDocument(v value) string {
	if !v.isObject() {
		return v.required().text()
	}
	f := v.fields()
	defer f.end()
	return f.take("text").required().text()
}

// Answer has the best document first. Equal ones keep their order.
func (r *Reranking) Answer(model string, scores []float32, tokens int) Object {
	order := make([]int, len(scores))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	results := each(order[:min(r.top, len(order))], func(i int) Object {
		result := Object{"index": i, "relevance_score": scores[i]}
		if r.withDocuments {
			result["document"] = Object{"text": r.Documents[i]}
		}
		return result
	})
	return Object{"id": newID("rerank-"), "object": "list", "model": model, "results": results, "usage": Object{"total_tokens": tokens}}
}
