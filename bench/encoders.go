package main

import (
	"context"
	"image"
	"path/filepath"
	"slices"

	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

// encoders has the models of peers/encoders.py.
var encoders = []*network{
	checkpointed("deberta", "DeBERTa-v3-base, 256 tokens", "input_ids"),
	checkpointed("nomic", "NomicBERT, 256 tokens", "input_ids"),
	checkpointed("clip-text", "CLIP ViT-B/32, 8 texts of 16 tokens", "input_ids"),
	checkpointed("clip-image", "CLIP ViT-B/32, an image", "pixel_values"),
}

func checkpointed(name, title, input string) *network {
	net := encoder(name, title, []string{input})
	net.script = "encoders.py"
	return net
}

// encodersSection sets our pipelines against the suite's peers, which are spared the preparing of their inputs.
func encodersSection(cores int) section {
	var contests []*contest
	for _, net := range encoders {
		contests = append(contests, encoderContest(net, cores))
	}
	return section{name: "encoders", contests: contests, tables: func(all records) []table {
		t := table{{"Model", "Time", "One thread", "All cores"}}
		for _, c := range contests {
			if rec := all[c.key]; rec != nil {
				ours := rec.figure(oursFloat32 + oneThread).cell(medianTime)
				t = append(t, []string{c.title, ours, times(c.targets[0].value(rec)), times(c.targets[1].value(rec))})
			}
		}
		return []table{t}
	}}
}

func encoderContest(net *network, cores int) *contest {
	c := suiteContest(net, cores)
	c.key = "encoders/" + net.name
	c.entrants = slices.DeleteFunc(c.entrants, func(e entrant) bool { return e.host == inCPP })
	kind := "encode-texts"
	if net.inputs[0] == "pixel_values" {
		kind = "encode-images"
	}
	for i, e := range c.entrants {
		if e.host == inGo {
			c.entrants[i].job.Kind, c.entrants[i].job.File = kind, checkpointFolder
		}
	}
	for _, setting := range []string{oneThread, allCores} {
		c.targets = append(c.targets, target{
			what: "float32 against the faster peer" + setting, measure: quickness, of: oursFloat32 + setting, against: net.peersOn(setting), atLeast: 1.15,
		})
	}
	return c
}

// encodeTexts embeds the texts that lie beside the peers' tensors.
func encodeTexts(j job) (subject, error) {
	j.Inputs = filepath.Join(filepath.Dir(j.Inputs), "texts.json")
	return embed(j)
}

func encodeImages(j job) (subject, error) {
	photo, err := vision.Open(filepath.Join(filepath.Dir(j.Inputs), "photo.png"))
	if err != nil {
		return nil, err
	}
	embedder, err := pipeline.LoadImageEmbedder(j.File, pipeline.WithPrecision(j.Precision))
	return func() ([]float32, error) {
		vectors, err := embedder.Embed(context.Background(), []image.Image{photo})
		return slices.Concat(vectors...), err
	}, err
}
