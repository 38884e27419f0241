package imagefile

import (
	"bytes"
	"image"

	"github.com/pkg/errors"
	"golang.org/x/image/tiff"
)

// Values of the field Compression.
const (
	compressionFax3       = 3
	compressionFax4       = 4
	compressionLZW        = 5
	compressionDeflate    = 8
	compressionOldDeflate = 32946
)

// decodeInGo first refuses the files with a field that x/image/tiff would ignore or misapply.
func (t *tiffFile) decodeInGo() (*image.RGBA, error) {
	field := t.tags.number
	compression, photometric := field(tagCompression, 1), field(tagPhotometric, whiteIsZero)
	samples, predictor := max(t.tags[tagBits].count, 1), field(tagPredictor, 1)
	fax := compression == compressionFax3 || compression == compressionFax4
	predicts := compression == compressionLZW || compression == compressionDeflate || compression == compressionOldDeflate
	switch {
	case field(tagSamples, samples) != samples:
		return nil, errors.New("it does not give the bits of each sample")
	case samples > 1 && field(tagPlanar, 1) != 1:
		return nil, errors.New("its channels are in separate planes")
	case !fax && field(tagFillOrder, 1) != 1:
		return nil, errors.New("its bits are in reverse order")
	case predictor > 2 || predictor == 2 && !predicts:
		return nil, errors.Errorf("it has predictor %d with compression %d", predictor, compression)
	case photometric == photoMapped && (fax || field(tagBits, 1) > 8):
		return nil, errors.New("its palette is of an unusual kind")
	case compression == compressionFax3 && field(tagT4Options, 0)&3 != 0, compression == compressionFax4 && field(tagT6Options, 0)&2 != 0:
		return nil, errors.New("its fax coding has options")
	}
	img, err := tiff.Decode(bytes.NewReader(t.data))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	// A fax's "white" runs are zeros, whatever colour that is.
	if grey, ok := img.(*image.Gray); ok && fax && photometric == blackIsZero {
		for i := range grey.Pix {
			grey.Pix[i] ^= 255
		}
	}
	return flatten(img), nil
}
