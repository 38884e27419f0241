"""Runs a checkpoint through the Python pipeline that one of ours must match."""

from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from sentence_transformers import CrossEncoder, SentenceTransformer, SparseEncoder
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from scripts.export.answers import answers

TEXTS = [
    "The quick brown fox jumps over the lazy dog.",
    "",
    "Ada Lovelace wrote to Charles Babbage in London, about the Analytical Engine.",
    "Überraschung in Zürich: 東京の天気は晴れです 🙂",
    "I did not like this film at all, and the ending was worse!",
    "A river, its bank <pad> and [SEP] the sea",
    "What is the capital of France?",
]
QUERY = "Who wrote about the engine?"
CANDIDATES = ["a fox", "history", "the weather in Zürich"]
HYPOTHESIS = "It is about {}!"


def embeddings(source: str, texts: list[str]) -> dict[str, Any]:
    model = SentenceTransformer(source, device="cpu", model_kwargs={"dtype": torch.float32})
    want = {"Vectors": model.encode(texts).tolist()}
    if any(model.prompts.values()):
        want["Queries"] = model.encode_query(texts).tolist()
        want["Documents"] = model.encode_document(texts).tolist()
    return want


def sparse_vectors(source: str, texts: list[str]) -> list[dict[str, Any]]:
    model = SparseEncoder(source, device="cpu", model_kwargs={"dtype": torch.float32})
    rows: Any = model.encode(texts, convert_to_sparse_tensor=False)
    return [
        {"Indices": row.nonzero().flatten().tolist(), "Values": row[row != 0].tolist()}
        for row in rows
    ]


def zero_shot(classify: Any, texts: list[str]) -> dict[str, Any]:
    def scores(candidates: list[str], **options: Any) -> list[list[dict[str, Any]]]:
        # Alone, an empty text would be taken for an empty list.
        found = classify([[text] for text in texts], candidates, **options)
        pairs = (zip(row["labels"], row["scores"], strict=True) for row in found)
        return [[{"Name": name, "Score": score} for name, score in row] for row in pairs]

    return {
        "Candidates": CANDIDATES,
        "Hypothesis": HYPOTHESIS,
        "Together": scores(CANDIDATES),
        "Single": scores(CANDIDATES[:1]),
        "Apart": scores(CANDIDATES, multi_label=True, hypothesis_template=HYPOTHESIS),
    }


def labels(results: Any) -> list[list[dict[str, Any]]]:
    return [[{"Name": each["label"], "Score": each["score"]} for each in row] for row in results]


def entities(text: str, found: Any) -> list[dict[str, Any]]:
    """Python counts characters, and Go bytes."""
    return [
        {
            "Label": each["entity_group"],
            "Text": text[each["start"] : each["end"]],
            "Span": {end.title(): len(text[: each[end]].encode()) for end in ("start", "end")},
            "Score": float(each["score"]),
        }
        for each in found
    ]


def save_images(images: list[Image.Image], folder: Path) -> list[str]:
    names = [f"image{i}.png" for i in range(len(images))]
    for name, image in zip(names, images, strict=True):
        image.save(folder / name)
    return names


def vectors(outputs: Any) -> list[list[float]]:
    """Returns what sums up each input, of a model's outputs."""
    names = ("text_embeds", "image_embeds", "pooler_output")
    return list(next(outputs[name] for name in names if name in outputs).flatten(1).tolist())


def image_vectors(
    model: Any, processor: Any, images: list[Image.Image], folder: Path
) -> dict[str, Any]:
    outputs = model(**processor(images, return_tensors="pt"))
    return {"Images": save_images(images, folder), "ImageVectors": vectors(outputs)}


def objects(
    model: Any, processor: Any, images: list[Image.Image], folder: Path, threshold: float
) -> dict[str, Any]:
    """Each image runs alone, since Python would pad it to the largest in a batch."""
    every = []
    for image in images:
        inputs = processor(image, return_tensors="pt")
        (found,) = processor.post_process_object_detection(
            model(**inputs), threshold=threshold, target_sizes=[(image.height, image.width)]
        )
        rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
        names = model.config.id2label
        every.append([{"Label": names[c], "Score": score, "Box": box} for c, score, box in rows])
    return {"Images": save_images(images, folder), "Objects": every, "Threshold": threshold}


def pipeline_results(
    source: str, texts: list[str], images: list[Image.Image], folder: Path
) -> dict[str, Any]:
    """Picks the pipeline by the checkpoint's head. The images that it reads go in the folder."""
    config = transformers.AutoConfig.from_pretrained(source)
    head = config.architectures[0].rpartition("For")[2]

    def pipeline(task: Any, **options: Any) -> Any:
        return transformers.pipeline(task, source, device="cpu", dtype=torch.float32, **options)

    if head == "ObjectDetection":
        detector = transformers.AutoModelForObjectDetection.from_pretrained(source)
        processor = AutoImageProcessor.from_pretrained(source, backend="pil")
        # Random weights are sure of few objects.
        return objects(detector, processor, images, folder, 0.2 if Path(source).is_dir() else 0.5)
    if config.model_type in ("dinov2", "convnext") and head != "ImageClassification":
        processor = AutoImageProcessor.from_pretrained(source, backend="pil")
        return image_vectors(
            transformers.AutoModel.from_pretrained(source), processor, images, folder
        )
    if head == "ImageClassification":
        names = save_images(images, folder)
        classify = pipeline("image-classification")
        return {"Images": names, "Labels": labels(classify(images, top_k=config.num_labels))}
    if head == "TokenClassification":
        tag = pipeline("token-classification", aggregation_strategy="first")
        # Python cuts a longer text, which we read in windows.
        limit = min(tag.tokenizer.model_max_length, config.max_position_embeddings)
        texts = [text for text in texts if len(tag.tokenizer(text).input_ids) <= limit]
        return {"Texts": texts, "Entities": [entities(text, tag(text)) for text in texts]}
    if head == "QuestionAnswering":
        return {"Texts": texts, "Query": QUERY, **answers(source, QUERY, texts)}
    modules = Path(source, "modules.json")
    if modules.exists() and "SpladePooling" in modules.read_text():
        return {"Texts": texts, "Sparse": sparse_vectors(source, texts)}
    if head == "MaskedLM" and not transformers.utils.has_file(source, "modules.json"):
        # The logits of a larger vocabulary would take Python gigabytes.
        sparse = sparse_vectors(source, texts) if config.vocab_size < 40_000 else None
        return {"Texts": texts, "Sparse": sparse, **embeddings(source, texts)}
    if head != "SequenceClassification":
        return {"Texts": texts, **embeddings(source, texts)}
    classify = pipeline("text-classification")
    want: dict[str, Any] = {"Texts": texts}
    want["Labels"] = labels(classify(texts, top_k=None, truncation=True))
    if config.num_labels == 1:
        scores = CrossEncoder(source, device="cpu").predict([(QUERY, text) for text in texts])
        want |= {"Query": QUERY, "Scores": scores.tolist()}
    if any(label.lower() == "entailment" for label in config.label2id or ()):
        want["ZeroShot"] = zero_shot(pipeline("zero-shot-classification"), texts)
    return want
