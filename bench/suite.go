package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/ndtorch/ndtorch/threads"
)

// The runtimes of the suite, and the two entrants that find a core's limits.
const (
	oursFloat32 = "ndtorch fp32"
	onnxRuntime = "ONNX Runtime"
	onnxFused   = onnxRuntime + withFused
	withFused   = ", fused attention"
	openVINO    = "OpenVINO"
	multiply    = "the model's arithmetic in registers"
	read        = "reading the model's weights"
)

// OpenVINO's names for its arithmetic. In a quantised model, they are for the layers that are not.
const openVINOFloat32, openVINOBFloat16 = "f32", "bf16"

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
	mixed("convnext", "ConvNeXt-T"),
	ordinary("unet", "U-Net, 256 × 256"),
	attending("diffusion", "DDPM U-Net, 32 × 32", []string{"x", "step"}),
	attending("segformer", "SegFormer-B0, 512 × 512", oneInput),
	ordinary("deeplabv3", "DeepLabV3-MobileNet, 520 × 520"),
	ordinary("yolo", "YOLOv8n's shape, 640 × 640"),
	attending("detr", "DETR, 480 × 640", oneInput),
	encoder("whisper", "Whisper-tiny encoder, 30 s", oneInput),
	attending("wav2vec2", "Wav2Vec2-base, 5 s", oneInput),
	recurrent("lstm", "Two-way LSTM, 128 steps"),
	recurrent("gru", "GRU, 8 × 100 steps"),
}

func ordinary(name, title string) *network {
	return &network{name: name, title: title, script: suiteScript, inputs: oneInput, convolves: true}
}

// mixed has both convolutions and linear layers.
func mixed(name, title string) *network {
	net := ordinary(name, title)
	net.multiplies = true
	return net
}

func recurrent(name, title string) *network {
	net := mixed(name, title)
	net.convolves = false
	return net
}

// attending is a model with some attention in it.
func attending(name, title string, inputs []string) *network {
	net := mixed(name, title)
	net.inputs, net.attends = inputs, true
	return net
}

// encoder is a transformer through and through.
func encoder(name, title string, inputs []string) *network {
	net := attending(name, title, inputs)
	net.transformer, net.convolves = true, false
	return net
}

func (net *network) peers() []string {
	if net.attends {
		return []string{openVINO, onnxRuntime, onnxFused}
	}
	return []string{openVINO, onnxRuntime}
}

// peersOn returns the names under which they enter with a setting.
func (net *network) peersOn(setting string) []string {
	peers := net.peers()
	for i := range peers {
		peers[i] += setting
	}
	return peers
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
		oursFloat32: {job: predicting(threads.Config{})},
		onnxRuntime: {host: inPython, team: onnxRuntime, job: job{Kind: "onnx", File: onnxFile}},
		onnxFused:   {host: inPython, team: onnxRuntime, job: job{Kind: "onnx", File: fusedFile}},
		openVINO:    {host: inPython, job: job{Kind: "openvino", File: onnxFile, Arithmetic: openVINOFloat32}},
	}
	c := &contest{key: "suite/" + net.name, title: net.title, net: net, rows: 1}
	// Those that are compared take their turns close together, so that they meet the same noise.
	c.entrants = []entrant{
		{name: read, host: inCPP, job: job{Kind: "read"}, noResult: true},
		{name: multiply, host: inCPP, job: job{Kind: "multiply"}, noResult: true},
	}
	for _, setting := range []string{oneThread, allCores} {
		for _, name := range append([]string{oursFloat32}, net.peers()...) {
			e := runtimes[name]
			e.name = name
			c.entrants = append(c.entrants, e.on(setting, cores))
		}
	}
	return c
}

// on gives an entrant one thread or all cores. On all cores, ours has no configuration.
func (e entrant) on(setting string, cores int) entrant {
	e.name += setting
	if e.team != "" {
		e.team += setting
	}
	if setting == oneThread {
		e.job.Threads = threads.Config{Workers: 1, IntraOp: 1}
	} else if e.host != inGo {
		e.job.Threads.IntraOp = cores
	}
	return e
}

// A standing is how ndtorch did on one model of the suite. A ratio is NaN if a figure is missing.
type standing struct {
	net                 *network
	rec                 *record
	oneThread, allCores float64 // our speed over the faster peer's
	share               float64 // of the speed that the core's arithmetic and the memory allow
	load                float64 // our speed over ONNX Runtime's
}

func standings(all records) (list []standing) {
	for _, net := range suite {
		rec := all[suiteContest(net, 1).key]
		if rec == nil {
			continue
		}
		overPeers := func(setting string) float64 {
			return rec.ratio(quickness, oursFloat32+setting, net.peersOn(setting)...)
		}
		const ours = oursFloat32 + oneThread
		list = append(list, standing{
			net, rec, overPeers(oneThread), overPeers(allCores),
			max(rec.ratio(quickness, ours, multiply), rec.ratio(quickness, ours, read)),
			rec.ratio(func(f *figure) float64 { return 1 / f.Load.Seconds() }, ours, onnxRuntime+oneThread),
		})
	}
	return list
}

// The ratios of a standing.
func atOneThread(s standing) float64 { return s.oneThread }
func onAllCores(s standing) float64  { return s.allCores }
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
	t := table{{"Model", "Time", "One thread", "All cores", "Share of the limit", "Load"}}
	for _, s := range list {
		ours := s.rec.figure(oursFloat32 + oneThread).cell(medianTime)
		t = append(t, []string{s.net.title, ours, times(s.oneThread), times(s.allCores), percent(s.share), times(s.load)})
	}
	mean := func(of func(standing) float64) string { return times(meanOf(list, of)) }
	return []table{append(t, []string{"**Geometric mean**", absent, mean(atOneThread), mean(onAllCores), absent, mean(atLoading)})}
}

// judgeSuite holds the geometric mean of a ratio to one bound, and its worst model to another. An empty bound is no target.
func judgeSuite(what string, among []standing, of func(standing) float64, forMean, forWorst target) (list []verdict) {
	if len(among) == 0 {
		return nil
	}
	worst := among[0]
	for _, s := range among {
		if of(s) < of(worst) || math.IsNaN(of(s)) {
			worst = s
		}
	}
	judge := func(work string, t target, value float64) {
		if t.atLeast > 0 {
			t.what, t.against = what, []string{}
			list = append(list, t.judge(work, value))
		}
	}
	judge(fmt.Sprintf("The mean of %d models", len(among)), forMean, meanOf(among, of))
	judge(fmt.Sprintf("The worst of %d models: %s", len(among), worst.net.title), forWorst, of(worst))
	return list
}

func suiteVerdicts(all records) []verdict {
	list := standings(all)
	return slices.Concat(
		judgeSuite("float32 against the faster peer"+oneThread, list, atOneThread, target{atLeast: 1.1}, target{atLeast: 0.9}),
		judgeSuite("float32 against the faster peer"+allCores, list, onAllCores, target{atLeast: 1.05}, target{atLeast: 0.85}),
		judgeSuite("speed of loading against ONNX Runtime", list, atLoading, target{atLeast: 1}, target{atLeast: 1}),
	)
}
