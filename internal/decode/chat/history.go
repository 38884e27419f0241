package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
)

// matchResults checks a conversation's calls and results. It returns a copy in which every call has an id, and every
// result names its call. Results are put in the order of the calls, since most templates show nothing else of it.
func matchResults(given []Message) ([]Message, error) {
	messages := slices.Clone(given)
	var open []calls.Call // those of the last message that is not a result
	var places map[string]int
	first := 0 // the message after that one
	for i := range messages {
		m := &messages[i]
		if err := m.check(i); err != nil {
			return nil, err
		}
		if m.Role != "tool" {
			m.Calls, places = slices.Clone(m.Calls), map[string]int{}
			for j := range m.Calls {
				call := &m.Calls[j]
				if len(bytes.TrimSpace(call.Arguments)) == 0 {
					call.Arguments = json.RawMessage("{}")
				}
				if call.ID == "" {
					call.ID = calls.ID(i, j)
				}
				if _, twice := places[call.ID]; twice {
					return nil, invalid("message %d has two calls with the id %.60q; give each its own", i, call.ID)
				}
				places[call.ID] = j
			}
			open, first = m.Calls, i+1
			continue
		}
		if m.CallID == "" && i-first < len(open) {
			m.CallID = open[i-first].ID
		}
		if place, ok := places[m.CallID]; ok {
			m.tool = open[place].Name
		} else if m.CallID != "" {
			return nil, invalid("message %d is the result of the call %.60q, which the message before the results does not have; "+
				"put the assistant's message, with its calls, before them", i, m.CallID)
		}
		if i+1 == len(messages) || messages[i+1].Role != "tool" {
			slices.SortStableFunc(messages[first:i+1], func(a, b Message) int { return cmp.Compare(places[a.CallID], places[b.CallID]) })
		}
	}
	return messages, nil
}
