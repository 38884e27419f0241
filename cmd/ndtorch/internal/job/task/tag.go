package task

import (
	"context"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/pipeline"
)

// entity is an item of [sink.Entities]. Start and End count characters, as Python does.
type entity struct {
	Label string  `json:"label"`
	Text  string  `json:"text"`
	Start int     `json:"start"`
	End   int     `json:"end"`
	Score float32 `json:"score"`
}

func (t *Task) loadTagger(dir string, opts Options) error {
	tagger, err := pipeline.LoadTagger(dir, opts.forPipeline()...)
	t.Closer, t.run = tagger, func(ctx context.Context, in Rows) ([]sink.Column, error) {
		found, err := tagger.Tag(ctx, in.Texts[0])
		if err != nil {
			return nil, err
		}
		entities := make([][]entity, len(found))
		for i := range found {
			entities[i] = inCharacters(in.Texts[0][i], found[i])
		}
		column, err := lists("entities", sink.Entities, entities)
		return []sink.Column{column}, err
	}
	return err
}

func inCharacters(text string, found []pipeline.Entity) []entity {
	entities, bytes, characters := make([]entity, len(found)), 0, 0
	for i, e := range found { // They are in order.
		bytes, characters = e.Span.Start, characters+utf8.RuneCountInString(text[bytes:e.Span.Start])
		entities[i] = entity{e.Label, e.Text, characters, characters + utf8.RuneCountInString(e.Text), e.Score}
	}
	return entities
}
