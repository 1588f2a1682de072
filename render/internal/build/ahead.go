package build

import "hawser.dev/hawser/render/internal/wire"

// A lookahead asks about files in batches, since a round trip costs more than a small file.
type lookahead struct {
	// waiting are the questions that are expected next, in order, and answers those to the first of them.
	waiting []wire.Question
	answers []wire.Answer
}

// expect announces questions that are certain to follow, unless the render fails. Others may come between.
func (b *builder) expect(questions []wire.Question) { b.ahead = lookahead{waiting: questions} }

func (b *builder) ask(q wire.Question) wire.Answer {
	if answer, ok := b.takeAhead(q); ok {
		return answer
	}
	q.Tentative = b.tentative
	return b.parent(q)[0]
}

func (b *builder) takeAhead(q wire.Question) (answer wire.Answer, ok bool) {
	a := &b.ahead
	if len(a.waiting) == 0 || a.waiting[0] != q {
		return answer, false
	}
	if len(a.answers) == 0 {
		batch := make([]wire.Question, min(len(a.waiting), wire.MaxBatch))
		for i := range batch {
			batch[i] = a.waiting[i]
			batch[i].Tentative, batch[i].SmallOnly = true, true
		}
		a.answers = b.parent(batch...)
	}
	answer, a.waiting, a.answers = a.answers[0], a.waiting[1:], a.answers[1:]
	return answer, answer.Failure == nil
}
