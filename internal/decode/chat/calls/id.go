package calls

import (
	"crypto/sha256"
	"fmt"
	"math/big"
)

// IDLength is the only length of a call's id that Mistral's templates take.
const IDLength = 9

// ID makes an id of letters and digits, which is the same only for the same facts.
func ID(facts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, facts...))
	digits := new(big.Int).SetBytes(sum[:]).Text(62)
	return digits[len(digits)-IDLength:]
}
