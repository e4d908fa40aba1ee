package session

import (
	"slices"
	"sync"
)

// broadcast tells listeners that something happened, and never waits for them.
type broadcast struct {
	mu        sync.Mutex
	listeners map[*listener]struct{}
}

// listener gathers the news on its topic that it has not yet taken, each item once.
type listener struct {
	topic string
	wake  chan struct{}
	news  []string
}

func (b *broadcast) listen(topic string) (l *listener, stop func()) {
	l = &listener{topic: topic, wake: make(chan struct{}, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.listeners == nil {
		b.listeners = map[*listener]struct{}{}
	}
	b.listeners[l] = struct{}{}
	return l, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.listeners, l)
	}
}

func (b *broadcast) send(topic, item string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.listeners {
		if l.topic != topic {
			continue
		}
		if !slices.Contains(l.news, item) {
			l.news = append(l.news, item)
		}
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

func (b *broadcast) take(l *listener) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	news := l.news
	l.news = nil
	return news
}
