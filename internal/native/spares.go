package native

var (
	spareOffer = NewEntry("spare_offer")
	spareKept  = NewEntry("spare_kept")
	spareClaim = NewEntry("spare_claim")
)

// Spare is the ticket of a tensor that the allocator frees when it needs the room, or on Trim. The oldest goes first.
type Spare int64

// Offer makes a tensor spare. The caller must then release its handle.
func Offer(h Handle) (Spare, error) {
	reply, err := spareOffer.Do(h)
	if err != nil {
		return 0, err
	}
	return Spare(reply.Int()), nil
}

// Kept reports whether the tensor is still there.
func (s Spare) Kept() bool {
	reply, err := spareKept.Do(int64(s))
	return err == nil && reply.Bool()
}

// Claim uses up the ticket. It returns a reply with the tensor, or nil if that was freed.
func (s Spare) Claim() *Reply {
	reply, err := spareClaim.Do(int64(s))
	if err != nil || !reply.More() {
		return nil
	}
	return reply
}
