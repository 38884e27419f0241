package graph

import (
	"fmt"
	"strings"
)

// String lists the graph, one node to a line, for tests and debugging.
func (g *Graph) String() string {
	var b strings.Builder
	if len(g.Init) > 0 {
		b.WriteString("init\n")
		writeNodes(&b, g.Init, "  ")
	}
	writeBlock(&b, g.Body, "")
	return b.String()
}

func writeBlock(b *strings.Builder, block *Block, indent string) {
	fmt.Fprintf(b, "%sblock %v\n", indent, block.Inputs)
	writeNodes(b, block.Nodes, indent+"  ")
	fmt.Fprintf(b, "%s  return %v\n", indent, block.Outputs)
}

func writeNodes(b *strings.Builder, nodes []*Node, indent string) {
	for _, n := range nodes {
		fmt.Fprintf(b, "%s%v\n", indent, n)
		for _, block := range n.Blocks {
			writeBlock(b, block, indent+"  ")
		}
	}
}

func (n *Node) String() string {
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = fmt.Sprint(arg.Value)
	}
	return fmt.Sprintf("%v = %s(%s)", n.Outputs, n.Op, strings.Join(args, ", "))
}

func (v *Value) String() string { return "%" + v.Name }
