package state

import (
	"crypto/rand"
	"crypto/sha256"
)

// Key is all that decides a text's state besides its tokens. Texts with different keys share nothing,
// so neither can tell anything of the other's tokens.
type Key struct {
	caller, input [sha256.Size]byte
	private, long bool
	role          Role
}

// NewKey returns the key of a caller's texts that attend to some other input, or to none.
// Without a caller, it returns a private key, which equals no other.
func NewKey(caller string, input []byte) Key {
	if caller == "" {
		return Key{caller: sha256.Sum256([]byte(rand.Text())), private: true}
	}
	return Key{caller: sha256.Sum256([]byte(caller)), input: sha256.Sum256(input)}
}

// As returns the key of the same request's texts in another role.
func (k Key) As(role Role) Key {
	k.role = role
	return k
}

// Long returns the key of the same texts once they are so long that the network computes them otherwise.
func (k Key) Long() Key {
	k.long = true
	return k
}

// Private reports whether the key serves one request, and so should be forgotten at its end.
func (k Key) Private() bool { return k.private }
