"""Usage: generate_text.py FOLDER [PROMPT]

Answers a prompt greedily. FOLDER has a decoder's model.onnx and its tokenizer, as onnxruntime-genai's builder or
Optimum writes them.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import weft
from transformers import AutoTokenizer, TextStreamer


def generate(model: weft.Model, prompt: list[int], most: int, end: int) -> Iterator[int]:
    context = model.context()
    # The KV cache stays in the context, starts empty, and is appended to in place.
    for output in model.outputs:
        if output.name.startswith("present"):
            context.link_state(output.name, output.name.replace("present", "past_key_values"))
    wanted = {value.name for value in model.inputs}
    new = prompt
    for total in range(len(prompt), len(prompt) + most):
        inputs = {
            "input_ids": np.array([new]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(total - len(new), total)[None],
        }
        logits = context.run({name: x for name, x in inputs.items() if name in wanted})["logits"]
        new = [int(logits[0, -1].argmax())]
        if new == [end]:
            return
        yield new[0]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--tokens", type=int, default=200, help="the most to generate (200)")
    options = parser.parse_args()
    model = weft.load(options.folder / "model.onnx")
    tokenizer = AutoTokenizer.from_pretrained(options.folder)
    chat = [{"role": "user", "content": options.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"]

    printer, start, count = TextStreamer(tokenizer), time.perf_counter(), 0
    for token in generate(model, prompt, options.tokens, tokenizer.eos_token_id):
        printer.put(np.array([token]))
        count += 1
    printer.end()
    print(f"{count} tokens, {count / (time.perf_counter() - start):.0f} a second", file=sys.stderr)


if __name__ == "__main__":
    main()
