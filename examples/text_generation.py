"""Tunes a text generator's sampling. A small language model judges first, and then you do. Run it again to go on.

It needs `pip install torch transformers`, and downloads its models from Hugging Face.
"""

import argparse
import functools
import threading
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import duelsampler as ds
from duelsampler.web import serve

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--file", type=Path, default=Path("output/text-generation.json"))
parser.add_argument("--writer", default="distilbert/distilgpt2", help="a model's name, or its folder")
parser.add_argument("--reader", default="openai-community/gpt2", help="the model that judges")
parser.add_argument("--model-duels", type=int, default=40, help="the most answers to get from that model")
parser.add_argument("--jobs", type=int, default=2, help="how many duels it judges at once")
parser.add_argument("--tokens", type=int, default=40, help="in each continuation")
parser.add_argument("--port", type=int, default=8000)
arguments = parser.parse_args()
arguments.file.parent.mkdir(parents=True, exist_ok=True)

OPENINGS = ["The last ferry had already left when", "Nobody in the village knew why", "On her first day at work,"]
ORDINARY_PROSE = (
    "The last ferry had already left when we reached the harbour, so we carried our bags back up the hill and asked "
    "at the inn for a room. The owner said that it happened every week, and gave us the key to the attic."
)
load = functools.cache(lambda name: (AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)))
load(arguments.writer), load(arguments.reader)
sampling_lock = threading.Lock()  # All threads share torch's random numbers.


@functools.cache
def write(opening, **sampling):
    tokenizer, model = load(arguments.writer)
    lengths = {"min_new_tokens": arguments.tokens, "max_new_tokens": arguments.tokens}
    fixed = {"do_sample": True, "top_k": 0, "pad_token_id": tokenizer.eos_token_id}
    with sampling_lock:
        torch.manual_seed(0)
        [tokens] = model.generate(**tokenizer(opening, return_tensors="pt"), **lengths, **sampling, **fixed)
    return " ".join(tokenizer.decode(tokens, skip_special_tokens=True).split())


@functools.cache
@torch.no_grad()
def surprise(text):
    tokenizer, model = load(arguments.reader)
    tokens = tokenizer(text, return_tensors="pt").input_ids
    return model(tokens, labels=tokens).loss.item()


def model_prefers(duel):
    """The text that surprises it about as much as ordinary prose does. Loops surprise it less, and nonsense more."""
    misses = [abs(surprise(write(duel.context, **option)) - surprise(ORDINARY_PROSE)) for option in duel.options]
    return None if misses[0] == misses[1] else misses.index(min(misses))


space = {
    "temperature": ds.Float(0.2, 2, log=True),
    "top_p": ds.Float(0.3, 1),
    "repetition_penalty": ds.Float(1, 2),
}
optimizer = ds.Optimizer.load(arguments.file) if arguments.file.exists() else ds.Optimizer(space, seed=0)
optimizer.set_role("model", "proxy")  # It counts only as far as you are found to agree with it.
left = max(0, arguments.model_duels - sum(answer.judge == "model" for answer in optimizer.history))
try:
    # One setting must serve every opening. A call that runs out of memory only skips its duel.
    optimizer.optimize(
        model_prefers,
        left,
        judge="model",
        contexts=OPENINGS,
        n_jobs=arguments.jobs,
        catch=torch.OutOfMemoryError,
        show_progress_bar=True,
    )
finally:
    optimizer.save(arguments.file)


def render(setting):
    return "\n\n".join(write(opening, **setting) for opening in OPENINGS)


serve(optimizer, render, save_to=arguments.file, port=arguments.port, question="Which stories read better?")
print(f"The model's own best: {optimizer.recommend(judge='model').params}\n\nYours:\n{optimizer.recommend()}")
