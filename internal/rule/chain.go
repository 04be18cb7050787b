package rule

// chain is a doubly linked list whose members hold their own links. Unlike
// container/list, it allocates nothing and lets a walk go on from a removed link.
type chain[T any] struct {
	first, last *link[T]
	length      int
}

type link[T any] struct {
	owner          T
	previous, next *link[T]
}

func (c *chain[T]) push(l *link[T], owner T) {
	l.owner, l.previous = owner, c.last
	if c.last == nil {
		c.first = l
	} else {
		c.last.next = l
	}
	c.last = l
	c.length++
}

func (c *chain[T]) remove(l *link[T]) {
	if l.previous == nil {
		c.first = l.next
	} else {
		l.previous.next = l.next
	}
	if l.next == nil {
		c.last = l.previous
	} else {
		l.next.previous = l.previous
	}
	c.length--
}
