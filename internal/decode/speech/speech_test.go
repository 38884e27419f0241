package speech

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"
	"golang.org/x/sync/semaphore"
)

const (
	rate = 4000
	ms   = time.Millisecond
)

// recording is a burst of tone for each word.
type recording struct {
	samples []float32
	words   []Phrase
	read    atomic.Int64
	damage  error // that the end of the sound reveals
}

func (r *recording) Rate() int { return rate }

func (r *recording) Read(into []float32) (int, error) {
	n := copy(into, r.samples[r.read.Load():])
	if r.read.Add(int64(n)); n > 0 {
		return n, nil
	} else if r.damage != nil {
		return 0, r.damage
	}
	return 0, io.EOF
}

func (r *recording) length() time.Duration { return Length(int64(len(r.samples)), rate) }

func (r *recording) pause(d time.Duration) *recording {
	r.samples = append(r.samples, make([]float32, d*rate/time.Second)...)
	return r
}

// say adds words with no pause between them. Each is the text, or else its own number.
func (r *recording) say(count int, loudness float64, text string) *recording {
	for range count {
		word, n := Phrase{Start: r.length(), Text: " " + text}, rate*(25+len(r.words)*7%30)/100
		for i := range n {
			swell := 0.2 + math.Pow(math.Sin(math.Pi*float64(i)/float64(n)), 2)
			r.samples = append(r.samples, float32(loudness*swell*math.Sin(float64(i))))
		}
		if word.End = r.length(); text == "" {
			word.Text += fmt.Sprint(len(r.words))
		}
		r.words = append(r.words, word)
	}
	return r
}

func (r *recording) sentences(count int, loudness float64) *recording {
	for i := range count {
		r.say(5+i%9, loudness, "").pause(300 * ms)
	}
	return r
}

func (r *recording) hiss(deviation float64) *recording {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range r.samples {
		r.samples[i] += float32(deviation * random.NormFloat64())
	}
	return r
}

// hear is as a network is: a little off in its times, and wrong about a word that the window cuts.
func (r *recording) hear(_ context.Context, w Window, _ string, found func(string)) (heard Heard, _ error) {
	found("")
	random := rand.New(rand.NewPCG(uint64(w.first), 0))
	for _, word := range r.words {
		if word.End <= w.start() || word.Start >= w.end() {
			continue
		} else if word.Start < w.start() || word.End > w.end() {
			word.Text = " garbled"
		}
		off := time.Duration(random.IntN(120)-60) * ms
		heard.Words = append(heard.Words, Phrase{max(word.Start+off, w.start()), min(word.End+off, w.end()), word.Text})
	}
	return heard, nil
}

func listener(hear Hearer) Listener {
	return Listener{Hear: hear, Longest: 30 * time.Second, Places: semaphore.NewWeighted(3), Advance: func(time.Duration) {}}
}

func TestNoWordIsLostOrDoubledAtACut(t *testing.T) {
	for name, c := range map[string]struct {
		*recording
		mostHeard float64 // beside the sound's length
	}{
		"pauses":                   {new(recording).sentences(80, 0.3), 1},
		"no pause":                 {new(recording).say(900, 0.3, ""), 1.25},
		"one word again and again": {new(recording).say(500, 0.3, "no"), 1.25},
		"noise underneath":         {new(recording).sentences(80, 0.3).hiss(0.1), 1.25},
		"quiet speech":             {new(recording).sentences(80, 0.0005), 1},
		"quiet between loud":       {new(recording).say(60, 0.9, "").say(30, 0.002, "").say(50, 0.9, "").say(200, 0.002, ""), 1.25},
		"long silences":            {new(recording).pause(time.Minute).sentences(3, 0.3).pause(time.Hour).say(1, 0.1, "").pause(time.Minute).hiss(0.002), 0.01},
		"just past one window":     {new(recording).pause(29900*ms).say(1, 0.3, ""), 0.2},
	} {
		t.Run(name, func(t *testing.T) {
			var sent, advanced atomic.Duration
			l := listener(func(ctx context.Context, w Window, language string, found func(string)) (Heard, error) {
				assert.LessOrEqual(t, len(w.Samples), 30*rate)
				assert.True(t, slices.Equal(c.samples[w.first:][:len(w.Samples)], w.Samples))
				assert.False(t, w.Whole)
				sent.Add(w.end() - w.start())
				return c.hear(ctx, w, language, found)
			})
			l.Advance = func(d time.Duration) { advanced.Add(d) }
			heard, length, err := l.Listen(t.Context(), c.recording)
			require.NoError(t, err)
			require.Equal(t, Text(c.words), Text(heard.Words))
			for i, word := range heard.Words {
				assert.InDelta(t, c.words[i].Start, word.Start, float64(100*ms))
			}
			assert.Equal(t, c.length(), length)
			assert.Equal(t, length, advanced.Load())
			assert.LessOrEqual(t, sent.Load().Seconds()/length.Seconds(), c.mostHeard)
		})
	}
}

func TestUpToAWindowIsHeardWholeUnlessItIsSilent(t *testing.T) {
	offset := new(recording).pause(5 * time.Second)
	for i := range offset.samples {
		offset.samples[i] = 0.25 + float32(0.01*math.Sin(2*math.Pi*50*float64(i)/rate))
	}
	for name, c := range map[string]struct {
		*recording
		windows int
	}{
		"nothing":           {new(recording), 0},
		"zeros":             {new(recording).pause(20 * time.Second), 0},
		"faint noise":       {new(recording).pause(5 * time.Minute).hiss(0.01), 0},
		"noise, then zeros": {new(recording).pause(9030 * ms).hiss(0.003).pause(9 * time.Second), 0},
		"hum on an offset":  {offset, 0},
		"loud noise":        {new(recording).pause(30 * time.Second).hiss(0.1), 1},
		"one faint word":    {new(recording).pause(20*time.Second).say(1, 0.001, "").pause(9 * time.Second).hiss(0.0001), 1},
	} {
		windows := 0
		_, _, err := listener(func(_ context.Context, w Window, _ string, _ func(string)) (Heard, error) {
			windows++
			assert.True(t, w.Whole && slices.Equal(c.samples, w.Samples), name)
			return Heard{}, nil
		}).Listen(t.Context(), c.recording)
		require.NoError(t, err)
		assert.Equal(t, c.windows, windows, name)
	}
}

func TestTheFirstWindowWithSpeechDecidesTheLanguage(t *testing.T) {
	var mu sync.Mutex
	var given []string
	heard, _, err := listener(func(_ context.Context, w Window, language string, found func(string)) (Heard, error) {
		mu.Lock()
		defer mu.Unlock()
		if given = append(given, language); w.first == 0 {
			return Heard{Language: "nn"}, nil
		}
		found(fmt.Sprint("fr", len(given)))
		return Heard{Words: []Phrase{{Text: " oui"}}}, nil
	}).Listen(t.Context(), new(recording).sentences(28, 0.3))
	require.NoError(t, err)
	assert.Equal(t, []string{"", "", "fr2", "fr2"}, given)
	assert.Equal(t, "fr2", heard.Language)
}

func TestTheSoundIsReadOnlyAsWindowsAreDone(t *testing.T) {
	r := new(recording).sentences(200, 0.3)
	var done atomic.Int64
	l := listener(func(_ context.Context, _ Window, _ string, found func(string)) (Heard, error) {
		found("")
		time.Sleep(2 * ms)
		assert.LessOrEqual(t, r.read.Load(), (done.Inc()+3)*30*rate)
		return Heard{}, nil
	})
	r.damage = errors.New("cut short")
	_, _, err := l.Listen(t.Context(), r)
	require.ErrorIs(t, err, r.damage)
	assert.True(t, l.Places.TryAcquire(3))
}

func TestWindowsThatAgreeOnNoWordAreJoinedByTime(t *testing.T) {
	left := []Phrase{{24 * time.Second, 26 * time.Second, " a"}, {26 * time.Second, 29 * time.Second, " b"}, {29 * time.Second, 30 * time.Second, " c"}}
	right := []Phrase{{25 * time.Second, 28900 * ms, " B2"}, {28900 * ms, 31 * time.Second, " C2"}}
	assert.Equal(t, "a b C2", Text(join(slices.Clone(left), right, 25*time.Second, 30*time.Second)))
	assert.Equal(t, "a b c", Text(join(left, nil, 25*time.Second, 30*time.Second)))
}

// spoken gives each token 300 ms. A "_" is as long a pause.
func spoken(tokens string) []Phrase {
	var pieces []Phrase
	for i, token := range strings.Split(tokens, "|") {
		if token != "_" {
			pieces = append(pieces, Phrase{time.Duration(i) * 300 * ms, time.Duration(i+1) * 300 * ms, token})
		}
	}
	return wordsOf(pieces)
}

func TestSegmentsSuitSubtitles(t *testing.T) {
	clause := strings.Repeat("| word", 10)
	for tokens, want := range map[string][]Phrase{
		" Oh|.| I| met| Mr|.| Dash|wood|.|_| Who|?": {{0, 2400 * ms, "Oh. I met Mr. Dashwood."}, {3000 * ms, 4000 * ms, "Who?"}},
		" one|_|_|_|_| two":                         {{0, 1000 * ms, "one"}, {1500 * ms, 2500 * ms, "two"}},
		"你|好|吗|朋友|？|很|好|。":                          {{0, 1200 * ms, "你好吗朋友？"}, {1500 * ms, 2500 * ms, "很好。"}},
		" First" + clause + "|," + clause + "| a| b| c| d": {
			{0, 3300 * ms, "First" + strings.Repeat(" word", 10) + ","}, {3600 * ms, 7800 * ms, strings.Repeat("word ", 10) + "a b c d"},
		},
	} {
		assert.Equal(t, want, Segments(spoken(tokens), time.Minute))
	}
	assert.Equal(t, []Phrase{{0, 400 * ms, "short"}}, Segments(spoken(" short"), 400*ms))
}

func TestAlignFollowsTheAttentionInOrder(t *testing.T) {
	assert.Equal(t, [][2]int{{0, 2}, {2, 4}, {4, 7}}, align([][]float32{
		{0.5, 0.2, 0, 0, 0, 0.3, 0},
		{0.4, 0.1, 0.3, 0.2, 0.1, 0, 0},
		{0, 0, 0.1, 0, 0.4, 0.4, 0.1},
	}))
}

func TestSubtitlesKeepTextAsText(t *testing.T) {
	segments := []Phrase{{500 * ms, 3725070 * ms, "a\r\n\n2\x00b ---> c"}, {100 * time.Hour, 100*time.Hour + time.Second, `<i>R&D</i> {\an8} 1 < 2`}}
	assert.Equal(t, "WEBVTT\n\n00:00:00.500 --> 01:02:05.070\na 2 b ---&gt; c\n\n"+
		"100:00:00.000 --> 100:00:01.000\n&lt;i&gt;R&amp;D&lt;/i&gt; {\\an8} 1 &lt; 2\n\n", string(VTT(segments)))
	assert.Equal(t, "1\n00:00:00,500 --> 01:02:05,070\na 2 b ---\u2060> c\n\n"+
		"2\n100:00:00,000 --> 100:00:01,000\n<\u2060i>R&D<\u2060/i> {\u2060\\an8} 1 < 2\n\n", string(SRT(segments)))
}
