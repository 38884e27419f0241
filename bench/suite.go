package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

// The runtimes that only the suite has, and the two entrants that find a core's limits.
const (
	onnxFused = "ONNX Runtime, fused attention"
	openVINO  = "OpenVINO"
	multiply  = "the model's arithmetic in registers"
	read      = "reading the model's weights"
)

var (
	oneInput   = []string{"x"}
	textInputs = []string{"input_ids", "attention_mask"}
)

// suite has the models of peers/suite/recipes.py.
var suite = []*network{
	encoder("minilm", "MiniLM-L6, 32 tokens", textInputs),
	encoder("distilbert", "DistilBERT, 16 × 32 tokens", textInputs),
	encoder("mpnet", "MPNet, 128 tokens", textInputs),
	encoder("modernbert", "ModernBERT, 256 tokens", textInputs),
	encoder("bert", "BERT-base, 384 tokens", textInputs),
	encoder("t5", "T5-small encoder, 2 × 512 tokens", textInputs),
	encoder("vit", "ViT-B/16", oneInput),
	encoder("swin", "Swin-T", oneInput),
	ordinary("resnet18", "ResNet-18"),
	ordinary("resnet50", "ResNet-50"),
	ordinary("resnext50", "ResNeXt-50"),
	ordinary("regnet", "RegNetY-1.6GF"),
	ordinary("densenet121", "DenseNet-121"),
	ordinary("mobilenetv2", "MobileNetV2"),
	ordinary("mobilenetv3", "MobileNetV3-Large"),
	ordinary("efficientnet", "EfficientNet-B0"),
	ordinary("shufflenet", "ShuffleNetV2"),
	ordinary("convnext", "ConvNeXt-T"),
	ordinary("unet", "U-Net, 256 × 256"),
	attending("diffusion", "DDPM U-Net, 32 × 32", []string{"x", "step"}),
	attending("segformer", "SegFormer-B0, 512 × 512", oneInput),
	ordinary("deeplabv3", "DeepLabV3-MobileNet, 520 × 520"),
	ordinary("yolo", "YOLOv8n's shape, 640 × 640"),
	attending("detr", "DETR, 480 × 640", oneInput),
	encoder("whisper", "Whisper-tiny encoder, 30 s", oneInput),
	attending("wav2vec2", "Wav2Vec2-base, 5 s", oneInput),
	ordinary("lstm", "Two-way LSTM, 128 steps"),
	ordinary("gru", "GRU, 8 × 100 steps"),
}

// Random weights magnify rounding more than trained ones, so int8 gets a wide allowance here.
func ordinary(name, title string) *network {
	return &network{name: name, title: title, inputs: oneInput, int8: 0.3, inSuite: true}
}

// attending is a model with some attention in it.
func attending(name, title string, inputs []string) *network {
	net := ordinary(name, title)
	net.inputs, net.attends = inputs, true
	return net
}

// encoder is a transformer through and through.
func encoder(name, title string, inputs []string) *network {
	net := attending(name, title, inputs)
	net.transformer = true
	return net
}

func (net *network) peers() []string {
	if net.attends {
		return []string{openVINO, onnxRuntime, onnxFused}
	}
	return []string{openVINO, onnxRuntime}
}

// suiteContest sets ndtorch against its peers on one model.
func suiteContest(net *network, cores int) *contest {
	workers := map[string]worker{
		oursFloat32: {job: job{Kind: "predict", File: exportedFile}},
		oursInt8:    {job: job{Kind: "predict", File: exportedFile, Precision: model.Int8}},
		onnxRuntime: {host: inPython, job: job{Kind: "onnx", File: onnxFile}},
		onnxFused:   {host: inPython, job: job{Kind: "onnx", File: fusedFile}},
		openVINO:    {host: inPython, job: job{Kind: "openvino", File: onnxFile}},
	}
	c := &contest{section: "suite", key: "suite/" + net.name, title: net.title, net: net, batch: 1, table: operationTable}
	// Those that are compared take their turns close together, so that they meet the same noise.
	c.entrants = []entrant{
		{read, &worker{inCPP, job{Kind: "read"}, []float64{}}, 1},
		{multiply, &worker{inCPP, job{Kind: "multiply"}, []float64{}}, 1},
	}
	rivals := append([]string{oursFloat32}, net.peers()...)
	for _, name := range append([]string{oursInt8}, rivals...) {
		one := workers[name]
		one.job.Threads = threads.Config{Workers: 1, IntraOp: 1}
		c.entrants = append(c.entrants, entrant{name + oneThread, &one, 1})
	}
	for _, name := range rivals {
		all := workers[name]
		if all.host != inGo {
			all.job.Threads.IntraOp = cores
		}
		c.entrants = append(c.entrants, entrant{name + allCores, &all, 1})
	}
	return c
}

// A standing is how ndtorch did on one model of the suite. A ratio is NaN if a figure is missing.
type standing struct {
	net                 *network
	rec                 *record
	oneThread, allCores float64 // our speed over the faster peer's
	share               float64 // of the speed that the core's arithmetic and the memory allow
	int8                float64 // its speed over that of float32
	load                float64 // our speed over ONNX Runtime's
}

func standings(all records) (list []standing) {
	for _, net := range suite {
		rec := all[suiteContest(net, 1).key]
		if rec == nil {
			continue
		}
		ratio := func(m measure, of string, against ...string) float64 {
			return target{measure: m, of: of, against: against, atLeast: 1}.value(rec)
		}
		overPeers := func(setting string) float64 {
			peers := net.peers()
			for i := range peers {
				peers[i] += setting
			}
			return ratio(quickness, oursFloat32+setting, peers...)
		}
		const ours = oursFloat32 + oneThread
		list = append(list, standing{
			net, rec, overPeers(oneThread), overPeers(allCores),
			max(ratio(quickness, ours, multiply), ratio(quickness, ours, read)),
			ratio(quickness, oursInt8+oneThread, ours),
			ratio(func(f *figure) float64 { return 1 / f.Load.Seconds() }, ours, onnxRuntime+oneThread),
		})
	}
	return list
}

func times(ratio float64) string {
	if math.IsNaN(ratio) {
		return absent
	}
	return fmt.Sprintf("%.2f ×", ratio)
}

func suiteTable(list []standing) table {
	t := table{{"Model", "ndtorch", "ONNX Runtime", "OpenVINO", "One thread", "All cores", "Share of the limit", "int8", "Load"}}
	for _, s := range list {
		fastest := func(names ...string) string {
			var best *figure
			for _, name := range names {
				if f := s.rec.figure(name + oneThread); f != nil && (best == nil || f.Failure == "" && f.P50 < best.P50) {
					best = f
				}
			}
			return best.cell(func(f *figure) string { return loadgen.Time(f.P50) })
		}
		t = append(t, []string{
			s.net.title, fastest(oursFloat32), fastest(onnxRuntime, onnxFused), fastest(openVINO), times(s.oneThread), times(s.allCores),
			strings.Replace(fmt.Sprintf("%.0f%%", 100*s.share), "NaN%", absent, 1), times(s.int8), times(s.load),
		})
	}
	return t
}

// judge compares the geometric mean of a measure with leastMean, and its worst model with least. Either may be 0, for no target.
func judge(what string, among []standing, of func(standing) float64, leastMean, least float64) (t table) {
	if len(among) == 0 {
		return nil
	}
	logs, worst := 0.0, among[0]
	for _, s := range among {
		if logs += math.Log(of(s)); of(s) < of(worst) || math.IsNaN(of(s)) {
			worst = s
		}
	}
	work := fmt.Sprintf("The suite, %d of %d models", len(among), len(suite))
	row := func(which string, floor, value float64) {
		if floor > 0 {
			t = append(t, append([]string{work, what + ": " + which}, target{against: []string{}, atLeast: floor}.verdict(value)...))
		}
	}
	row("geometric mean", leastMean, math.Exp(logs/float64(len(among))))
	row("the worst, "+worst.net.title, least, of(worst))
	return t
}

func suiteTargets(list []standing) table {
	speedInInt8 := func(s standing) float64 { return s.int8 }
	gainers := slices.DeleteFunc(slices.Clone(list), func(s standing) bool { return !s.net.transformer && s.net.name != resnet.name })
	return slices.Concat(
		judge("fp32 against the faster peer"+oneThread, list, func(s standing) float64 { return s.oneThread }, 1.1, 0.9),
		judge("fp32 against the faster peer"+allCores, list, func(s standing) float64 { return s.allCores }, 1.05, 0.85),
		judge("int8 against fp32, on ResNet-50 and transformers", gainers, speedInInt8, 0, 1.4),
		judge("int8 against fp32", list, speedInInt8, 0, 1),
		judge("speed of loading against ONNX Runtime", list, func(s standing) float64 { return s.load }, 1, 1),
	)
}
