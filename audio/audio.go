// Package audio holds sound as samples.
package audio

// Clip is a recording with one channel.
type Clip struct {
	Samples []float32 // Full scale is -1 to 1.
	Rate    int       // Samples in a second.
}
