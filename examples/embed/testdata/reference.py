"""Runs export.py, and records sentence-transformers' own results: reference.py FOLDER"""

import json
import random
import runpy
import sys
import unicodedata
from pathlib import Path

from sentence_transformers import SentenceTransformer

TEXTS = [
    "The ferry leaves at dawn.",
    "A boat departs early in the morning, weather permitting.",
    "Goroutines are cheap; operating system threads aren't (usually).",
    "",
    " \t\r\n",
    "Où est la bibliothèque ? Ångström, naïve, señor, Straße, İstanbul, Việt Nam",
    "Decomposed: bibliothe\u0300que, and stacked: z" + "\u0301\u0323" * 40 + "algo",
    "ΟΔΥΣΣΕΥΣ, Москва и Йошкар-Ола",
    "你好，世界。東京タワーへ行きます。ガギグ 㐀𠀀 한국어 문장",
    "مَرْحَبًا שָׁלוֹם नमस्ते สวัสดี",
    "I ❤️ Go 🙂🙂, family 👨‍👩‍👧, flag 🇳🇴, thumb👍🏽s",
    "nul\x00 bell\x07 v\x0bt esc\x1b[0m del\x7f nel\x85 "
    "soft\xadhyphen zero\u200bwidth \ufeff\ufffd",
    "no\xa0break\u2003em\u3000wide\u2028line",
    "“Quotes” — dashes… ＦＵＬＬ ﬁne ½ x² €5 $5 a_b@c.org http://x.y/z?q=1&r=2",
    "A [MASK] and a[SEP]b, but not [mask] or [ CLS ]. [PAD][UNK][CLS]",
    "x" * 100 + " " + "x" * 101,
    "word " * 253 + "unaffordable",
    "She read the contract twice, signed it, and only then noticed the second page. " * 500,
]

folder = Path(sys.argv[1])
checkpoint = runpy.run_path(str(Path(__file__).parents[1] / "export.py"))["CHECKPOINT"]
reference = SentenceTransformer(checkpoint, device="cpu")


def cases(texts: list[str]) -> list[dict[str, object]]:
    ids = reference.tokenizer(texts, truncation=True, max_length=reference.max_seq_length).input_ids
    return [{"text": text, "ids": row} for text, row in zip(texts, ids, strict=True)]


# Hugging Face's tables are of an older Unicode than Go's, so the sweep keeps to the characters
# that Unicode 3.2 had, and whose category has not changed since.
stable = [
    c
    for c in map(chr, range(0x30000))
    if unicodedata.ucd_3_2_0.category(c) == unicodedata.category(c) not in ("Cn", "Cs")
]
sweep = [" ".join(f"a{c}b" for c in stable[i : i + 32]) for i in range(0, len(stable), 32)]
random.seed(0)
alphabet = sorted(set("".join(TEXTS))) + [" "] * 40
mixtures = ["".join(random.choices(alphabet, k=40)) for _ in range(2000)]

results = {
    "texts": TEXTS,
    "embeddings": reference.encode(TEXTS, batch_size=4).tolist(),
    "tokens": cases(TEXTS + sweep + mixtures),
}
(folder / "reference.json").write_text(json.dumps(results))
