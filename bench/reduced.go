package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/model"
)

// Our entrants in reduced precision. A PT2E program is one that PyTorch has quantised.
const oursInt8, oursBFloat16, oursPT2E = "ndtorch int8", "ndtorch bf16", "ndtorch, PT2E program"

// withPT2E names the models of the suite that also race as PT2E programs.
var withPT2E = []string{"distilbert", "resnet50"}

// reducedSection is the suite in every runtime's reduced precisions.
func reducedSection(cores int) section {
	s := section{name: "reduced", tables: reducedTables, verdicts: reducedVerdicts}
	for _, net := range suite {
		s.contests = append(s.contests, reducedContest(net, cores))
	}
	return s
}

func reducedContest(net *network, cores int) *contest {
	ours := func(name string, p model.Precision, f *form) entrant {
		return entrant{name: name, form: f, job: job{Kind: "predict", File: exportedFile, Precision: p}}
	}
	c := &contest{key: "reduced/" + net.name, title: net.title, net: net, rows: 1}
	if slices.Contains(withPT2E, net.name) {
		c.entrants = append(c.entrants, ours(oursPT2E, model.AsExported, pt2eProgram).on(oneThread, cores))
	}
	c.entrants = append(c.entrants, ours(oursFloat32, model.AsExported, nil).on(oneThread, cores))
	rivals := append([]entrant{ours(oursInt8, model.Int8, nil), ours(oursBFloat16, model.BFloat16, nil)}, reducedPeers(net)...)
	for _, setting := range []string{oneThread, allCores} {
		for _, e := range rivals {
			c.entrants = append(c.entrants, e.on(setting, cores))
		}
	}
	return c
}

// reducedPeers lists the settings that may be a peer's fastest. One that has no accurate setting falls back on float32.
func reducedPeers(net *network) []entrant {
	vino := func(name string, p model.Precision, f *form, arithmetic string) entrant {
		j := job{Kind: "openvino", File: onnxFile, Precision: p, Arithmetic: arithmetic}
		return entrant{name: openVINO + name, team: openVINO, host: inPython, form: f, reserve: p == model.AsExported, job: j}
	}
	onnx := func(name, file string, f *form) entrant {
		return entrant{name: onnxRuntime + name, team: onnxRuntime, host: inPython, form: f, reserve: f == nil, job: job{Kind: "onnx", File: file}}
	}
	peers := []entrant{
		vino(" int8", model.Int8, nncfInt8, openVINOFloat32),
		vino(" int8 with bf16", model.Int8, nncfInt8, openVINOBFloat16),
		vino(" bf16", model.BFloat16, nil, openVINOBFloat16),
		vino(" fp32", model.AsExported, nil, openVINOFloat32),
	}
	if net.convolves {
		peers = append(peers, onnx(" static int8", onnxFile, staticONNX))
	}
	if net.multiplies {
		peers = append(peers, onnx(" dynamic int8", onnxFile, dynamicONNX))
	}
	if net.attends {
		peers = append(peers, onnx(" dynamic int8"+withFused, fusedFile, dynamicFusedONNX))
	}
	return append(peers, onnx(" fp32", onnxFile, nil))
}

// finalists returns our faster reduced precision, and the peers' fastest accurate setting.
// Either is nil if it has no entrant, and is a failed one if any of its entrants failed.
func finalists(rec *record, setting string) (ours, peer *figure) {
	for _, f := range rec.all() {
		name, found := strings.CutSuffix(f.Name, setting)
		switch {
		case !found || f.Inaccurate:
		case name == oursInt8 || name == oursBFloat16:
			ours = quicker(ours, f)
		case name != oursFloat32 && name != oursPT2E:
			peer = quicker(peer, f)
		}
	}
	return ours, peer
}

// quicker prefers a failed figure, which has no time, so that a failure cannot pass unseen.
func quicker(a, b *figure) *figure {
	if a == nil || b.P50 < a.P50 {
		return b
	}
	return a
}

func reducedStandings(all records) (list []standing) {
	for _, net := range suite {
		rec := all[reducedContest(net, 1).key]
		if rec == nil {
			continue
		}
		overPeers := func(setting string) float64 {
			ours, peer := finalists(rec, setting)
			if ours == nil || peer == nil {
				return math.NaN()
			}
			return rec.ratio(quickness, ours.Name, peer.Name)
		}
		list = append(list, standing{net: net, rec: rec, oneThread: overPeers(oneThread), allCores: overPeers(allCores)})
	}
	return list
}

// overFloat32 gives the speed of one of our entrants over ours in float32, at one thread.
func overFloat32(name string) func(standing) float64 {
	return func(s standing) float64 { return s.rec.ratio(quickness, name+oneThread, oursFloat32+oneThread) }
}

func onlyPT2E(list []standing) []standing {
	return slices.DeleteFunc(slices.Clone(list), func(s standing) bool { return !slices.Contains(withPT2E, s.net.name) })
}

func reducedTables(all records) []table {
	list := reducedStandings(all)
	setting := func(f *figure) string {
		name, _, _ := strings.Cut(f.Name, ",")
		return fmt.Sprintf("%s, %.4f", strings.TrimPrefix(name, "ndtorch "), cmp.Or(f.Cosine, 1)) // Float32 records none.
	}
	t := table{{"Model", "Time", "One thread", "All cores", "int8 over float32", "Ours, and its cosine", "The fastest peer, and its cosine"}}
	for _, s := range list {
		ours, peer := finalists(s.rec, oneThread)
		t = append(t, []string{
			s.net.title, ours.cell(medianTime), times(s.oneThread), times(s.allCores), times(overFloat32(oursInt8)(s)), ours.cell(setting), peer.cell(setting),
		})
	}
	mean := func(of func(standing) float64) string { return times(meanOf(list, of)) }
	t = append(t, []string{"**Geometric mean**", absent, mean(atOneThread), mean(onAllCores), mean(overFloat32(oursInt8)), absent, absent})

	programs := table{{"PT2E program", "Speed over its float32 form", "Error"}}
	for _, s := range onlyPT2E(list) {
		programs = append(programs, []string{s.net.title, times(overFloat32(oursPT2E)(s)), s.rec.figure(oursPT2E + oneThread).cell(accuracy)})
	}
	if len(programs) == 1 {
		return []table{t}
	}
	return []table{t, programs}
}

func reducedVerdicts(all records) []verdict {
	const what = "reduced precision against the peers' fastest accurate setting"
	forMean, forWorst := target{atLeast: 1.1, aim: 1.3}, target{atLeast: 0.85, aim: 1}
	list := reducedStandings(all)
	gainers := slices.DeleteFunc(slices.Clone(list), func(s standing) bool { return !s.net.transformer && s.net.name != "resnet50" })
	return slices.Concat(
		judgeSuite(what+oneThread, list, atOneThread, forMean, forWorst),
		judgeSuite(what+allCores, list, onAllCores, forMean, forWorst),
		judgeSuite("int8 against float32, on ResNet-50 and transformers", gainers, overFloat32(oursInt8), target{}, target{atLeast: 1.4}),
		judgeSuite("int8 against float32", list, overFloat32(oursInt8), target{}, target{atLeast: 1}),
		judgeSuite("a PT2E program against its float32 form", onlyPT2E(list), overFloat32(oursPT2E), target{}, target{atLeast: 1}),
	)
}
