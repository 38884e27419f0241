// Search finds the paragraphs in a folder of text files that best answer a question.
//
//	go run ./examples/search docs "How do I find a memory leak?"
//
// An embedder picks candidates by meaning, and a reranker puts them in order.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/pipeline"
)

const candidates, shown = 30, 3

// overlap is how many tokens two parts of a long paragraph share, so that what lies at a cut is whole in one of them.
const overlap = 24

type paragraph struct {
	file, text string
	score      float32
}

func main() {
	embedder := flag.String("embedder", "sentence-transformers/all-MiniLM-L6-v2", "a checkpoint's name or folder")
	reranker := flag.String("reranker", "cross-encoder/ms-marco-MiniLM-L6-v2", "a checkpoint's name or folder")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: search [-embedder NAME] [-reranker NAME] FOLDER QUESTION")
	}
	if err := search(context.Background(), os.Stdout, *embedder, *reranker, flag.Arg(0), flag.Arg(1)); err != nil {
		log.Fatal(err)
	}
}

func search(ctx context.Context, out io.Writer, embedderName, rerankerName, folder, question string) error {
	embedder, err := load(ctx, embedderName, pipeline.LoadEmbedder)
	if err != nil {
		return err
	}
	defer embedder.Close()
	found, err := readParagraphs(folder, embedder)
	if err != nil {
		return err
	}
	reranker, err := load(ctx, rerankerName, pipeline.LoadReranker)
	if err != nil {
		return err
	}
	defer reranker.Close()

	asked, err := embedder.EmbedQueries(ctx, []string{question})
	if err != nil {
		return err
	}
	vectors, err := embedder.EmbedDocuments(ctx, texts(found))
	if err != nil {
		return err
	}
	for i, vector := range vectors {
		for j, x := range vector {
			found[i].score += x * asked[0][j] // For vectors of length 1, this is their cosine.
		}
	}
	found = best(found, candidates)

	scores, err := reranker.Score(ctx, question, texts(found))
	if err != nil {
		return err
	}
	for i, score := range scores {
		found[i].score = score
	}
	for _, p := range best(found, shown) {
		fmt.Fprintf(out, "%.2f %q\n%.300q\n\n", p.score, p.file, p.text)
	}
	return nil
}

func load[P any](ctx context.Context, name string, from func(string, ...pipeline.Option) (*P, error)) (*P, error) {
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return from(name)
	}
	dir, err := hub.Fetch(ctx, name)
	if err != nil {
		return nil, err
	}
	return from(dir)
}

var blankLine = regexp.MustCompile(`\n\s*\n|\r\s*\r`)

// readParagraphs reads the .txt and .md files under a folder, which must be UTF-8. It splits a paragraph that
// is too long for the embedder, which would otherwise read only its start.
func readParagraphs(folder string, embedder *pipeline.Embedder) (found []paragraph, err error) {
	files := os.DirFS(folder)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if kind := strings.ToLower(path.Ext(name)); err != nil || entry.IsDir() || kind != ".txt" && kind != ".md" {
			return err
		}
		text, err := fs.ReadFile(files, name)
		if !utf8.Valid(text) {
			return fmt.Errorf("%s is not UTF-8; save it in that encoding", name)
		}
		for _, lines := range blankLine.Split(strings.TrimPrefix(string(text), "\ufeff"), -1) {
			whole := strings.Join(strings.Fields(lines), " ")
			parts, err := embedder.Split(whole, overlap)
			if err != nil {
				return err
			}
			for _, part := range parts {
				found = append(found, paragraph{file: name, text: whole[part.Start:part.End]})
			}
		}
		return err
	})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s has no text in .txt or .md files", folder)
	}
	return found, err
}

func texts(of []paragraph) (list []string) {
	for _, p := range of {
		list = append(list, p.text)
	}
	return list
}

func best(all []paragraph, count int) []paragraph {
	slices.SortStableFunc(all, func(a, b paragraph) int { return cmp.Compare(b.score, a.score) })
	return all[:min(count, len(all))]
}
