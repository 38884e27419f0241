"""Finds answers by the rules of transformers 4's pipeline for questions, which version 5 lacks.

The windows, their offsets and their words all come from the tokenizer.
"""

from typing import Any

import torch
import transformers

WINDOW, OVERLAP, LONGEST = 384, 128, 15


def best_of_window(model: Any, tokenizer: Any, window: Any) -> tuple[float, int, int, float]:
    """Returns the best span's score and characters, and the score of no answer."""
    inputs = {"input_ids": window.ids, "token_type_ids": window.type_ids}
    names = inputs.keys() & tokenizer.model_input_names
    out = model(**{name: torch.tensor([inputs[name]]) for name in names})
    in_text = torch.tensor([sequence == 1 for sequence in window.sequence_ids])
    allowed = in_text | (torch.tensor(window.ids) == tokenizer.cls_token_id)
    starts, ends = (
        logits[0].masked_fill(~allowed, -torch.inf).softmax(0)
        for logits in (out.start_logits, out.end_logits)
    )
    scores = torch.outer(starts * in_text, ends * in_text).triu().tril(LONGEST - 1)
    first, last = divmod(int(scores.argmax()), len(window.ids))
    start = window.word_to_chars(window.token_to_word(first), 1)[0]
    end = window.word_to_chars(window.token_to_word(last), 1)[1]
    return float(scores[first, last]), start, end, float(starts[0] * ends[0])


def answer(text: str, score: float, start: int = 0, end: int = 0) -> dict[str, Any]:
    """Python counts characters, and Go bytes."""
    span = {"Start": len(text[:start].encode()), "End": len(text[:end].encode())}
    return {"Text": text[start:end], "Span": span, "Score": score}


@torch.no_grad()
def answers(source: str, question: str, texts: list[str]) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(source, dtype=torch.float32)
    size = min(tokenizer.model_max_length, WINDOW)
    inner = tokenizer.backend_tokenizer
    inner.no_padding()
    inner.enable_truncation(size, stride=min(size // 2, OVERLAP), strategy="only_second")
    always, or_none = [], []
    for text in texts:
        best = none = answer(text, 0)
        if text:
            first = inner.encode(question, text)
            found = [best_of_window(model, tokenizer, w) for w in [first, *first.overflowing]]
            best = answer(text, *max(found, key=lambda each: each[0])[:3])
            none = answer(text, min(each[3] for each in found))
        always.append(best)
        or_none.append(none if none["Score"] > best["Score"] else best)
    return {"Answers": always, "AnswersOrNone": or_none}
