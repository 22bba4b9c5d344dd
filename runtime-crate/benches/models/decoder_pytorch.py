"""A worker that runs a language model in PyTorch, through transformers, in f32: cpu|gpu FOLDER."""

import sys
import time

import torch
import transformers
from worker import serve


class Decoder:
    def __init__(self, device: str, folder: str) -> None:
        transformers.logging.disable_progress_bar()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(device)
        self.cache, self.last, self.token = None, torch.zeros(0), 0

    @torch.inference_mode()
    def feed(self, *tokens: int) -> int:
        inputs = torch.tensor([tokens], device=self.model.device)
        output = self.model(inputs, past_key_values=self.cache, use_cache=True, logits_to_keep=1)
        self.cache, self.last = output.past_key_values, output.logits[0, -1]
        self.token = int(self.last.argmax())
        return self.token

    def prompt(self, *tokens: int) -> list[float]:
        self.cache = None
        start, token = time.perf_counter(), self.feed(*tokens)
        return [time.perf_counter() - start, token]

    def generate(self, count: int) -> list[float]:
        start, tokens = time.perf_counter(), [self.feed(self.token) for _ in range(count)]
        return [time.perf_counter() - start, *tokens]


if __name__ == "__main__":
    decoder = Decoder({"cpu": "cpu", "gpu": "cuda"}[sys.argv[1]], sys.argv[2])
    serve(prompt=decoder.prompt, generate=decoder.generate, scores=lambda: decoder.last.tolist())
