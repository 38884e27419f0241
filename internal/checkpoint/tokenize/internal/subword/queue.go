package subword

// queue is a min-heap. container/heap would allocate for each item.
type queue []uint64

func (q *queue) push(item uint64) {
	heap := append(*q, item)
	i := len(heap) - 1
	for ; i > 0 && heap[(i-1)/2] > item; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i], *q = item, heap
}

func (q *queue) pop() uint64 {
	heap, n := *q, len(*q)-1
	top, item := heap[0], heap[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && heap[child+1] < heap[child] {
			child++
		}
		if item <= heap[child] {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i], *q = item, heap[:n]
	return top
}
