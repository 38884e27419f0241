package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

// The runtimes of the suite, and the two entrants that find a core's limits.
const (
	oursFloat32 = "ndtorch fp32"
	oursInt8    = "ndtorch int8"
	onnxRuntime = "ONNX Runtime"
	onnxFused   = "ONNX Runtime, fused attention"
	openVINO    = "OpenVINO"
	multiply    = "the model's arithmetic in registers"
	read        = "reading the model's weights"
)

// A runtime enters under its name and one of these.
const (
	oneThread = ", one thread"
	allCores  = ", all cores"
)

const suiteScript = "suite/export.py"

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
	return &network{name: name, title: title, script: suiteScript, inputs: oneInput, int8: 0.3}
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

func suiteSection(cores int) section {
	s := section{name: "suite", tables: suiteTables, verdicts: suiteVerdicts}
	for _, net := range suite {
		s.contests = append(s.contests, suiteContest(net, cores))
	}
	return s
}

// suiteContest sets ndtorch against its peers on one model.
func suiteContest(net *network, cores int) *contest {
	runtimes := map[string]entrant{
		oursFloat32: {job: job{Kind: "predict", File: exportedFile}},
		oursInt8:    {job: job{Kind: "predict", File: exportedFile, Precision: model.Int8}},
		onnxRuntime: {host: inPython, job: job{Kind: "onnx", File: onnxFile}},
		onnxFused:   {host: inPython, job: job{Kind: "onnx", File: fusedFile}},
		openVINO:    {host: inPython, job: job{Kind: "openvino", File: onnxFile}},
	}
	c := &contest{key: "suite/" + net.name, title: net.title, net: net, rows: 1}
	// Those that are compared take their turns close together, so that they meet the same noise.
	c.entrants = []entrant{
		{name: read, host: inCPP, job: job{Kind: "read"}, noResult: true},
		{name: multiply, host: inCPP, job: job{Kind: "multiply"}, noResult: true},
	}
	rivals := append([]string{oursFloat32}, net.peers()...)
	for _, name := range append([]string{oursInt8}, rivals...) {
		one := runtimes[name]
		one.name, one.job.Threads = name+oneThread, threads.Config{Workers: 1, IntraOp: 1}
		c.entrants = append(c.entrants, one)
	}
	for _, name := range rivals {
		all := runtimes[name]
		all.name = name + allCores
		if all.host != inGo {
			all.job.Threads.IntraOp = cores
		}
		c.entrants = append(c.entrants, all)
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
		overPeers := func(setting string) float64 {
			peers := net.peers()
			for i := range peers {
				peers[i] += setting
			}
			return rec.ratio(quickness, oursFloat32+setting, peers...)
		}
		const ours = oursFloat32 + oneThread
		list = append(list, standing{
			net, rec, overPeers(oneThread), overPeers(allCores),
			max(rec.ratio(quickness, ours, multiply), rec.ratio(quickness, ours, read)),
			rec.ratio(quickness, oursInt8+oneThread, ours),
			rec.ratio(func(f *figure) float64 { return 1 / f.Load.Seconds() }, ours, onnxRuntime+oneThread),
		})
	}
	return list
}

// The ratios of a standing.
func atOneThread(s standing) float64 { return s.oneThread }
func onAllCores(s standing) float64  { return s.allCores }
func inInt8(s standing) float64      { return s.int8 }
func atLoading(s standing) float64   { return s.load }

func meanOf(list []standing, of func(standing) float64) float64 {
	values := make([]float64, len(list))
	for i, s := range list {
		values[i] = of(s)
	}
	return geometricMean(values)
}

func suiteTables(all records) []table {
	list := standings(all)
	t := table{{"Model", "Time", "One thread", "All cores", "Share of the limit", "int8", "Load"}}
	for _, s := range list {
		ours := s.rec.figure(oursFloat32 + oneThread).cell(medianTime)
		t = append(t, []string{s.net.title, ours, times(s.oneThread), times(s.allCores), percent(s.share), times(s.int8), times(s.load)})
	}
	mean := func(of func(standing) float64) string { return times(meanOf(list, of)) }
	return []table{append(t, []string{"**Geometric mean**", absent, mean(atOneThread), mean(onAllCores), absent, mean(inInt8), mean(atLoading)})}
}

// judgeSuite compares the geometric mean of a ratio with leastMean, and its worst model with least. Either may be 0, for no target.
func judgeSuite(what string, among []standing, of func(standing) float64, leastMean, least float64) (list []verdict) {
	if len(among) == 0 {
		return nil
	}
	worst := among[0]
	for _, s := range among {
		if of(s) < of(worst) || math.IsNaN(of(s)) {
			worst = s
		}
	}
	judge := func(work string, floor, value float64) {
		if floor > 0 {
			list = append(list, target{what: what, against: []string{}, atLeast: floor}.judge(work, value))
		}
	}
	judge(fmt.Sprintf("The mean of %d models", len(among)), leastMean, meanOf(among, of))
	judge(fmt.Sprintf("The worst of %d models: %s", len(among), worst.net.title), least, of(worst))
	return list
}

func suiteVerdicts(all records) []verdict {
	list := standings(all)
	gainers := slices.DeleteFunc(slices.Clone(list), func(s standing) bool { return !s.net.transformer && s.net.name != "resnet50" })
	return slices.Concat(
		judgeSuite("float32 against the faster peer"+oneThread, list, atOneThread, 1.1, 0.9),
		judgeSuite("float32 against the faster peer"+allCores, list, onAllCores, 1.05, 0.85),
		judgeSuite("int8 against float32, on ResNet-50 and transformers", gainers, inInt8, 0, 1.4),
		judgeSuite("int8 against float32", list, inInt8, 0, 1),
		judgeSuite("speed of loading against ONNX Runtime", list, atLoading, 1, 1),
	)
}
