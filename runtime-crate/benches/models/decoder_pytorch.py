"""A worker that runs a language model in PyTorch, through transformers, in f32: cpu|gpu FOLDER [8|4].

With a number of bits, the weights of each product are first rounded as llama.cpp rounds them.
"""

import sys
import time
import warnings

import torch
import transformers
from worker import serve


def round_weights(model: torch.nn.Module, bits: str) -> None:
    import gguf

    kind = gguf.GGMLQuantizationType[f"Q{bits}_0"]
    for layer in (it for it in model.modules() if isinstance(it, torch.nn.Linear)):
        rounded = gguf.dequantize(gguf.quantize(layer.weight.detach().numpy(), kind), kind)
        layer.weight = torch.nn.Parameter(torch.from_numpy(rounded))


class Decoder:
    def __init__(self, device: str, folder: str) -> None:
        warnings.simplefilter("ignore", FutureWarning)
        transformers.logging.set_verbosity_error()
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
    for bits in sys.argv[3:]:
        round_weights(decoder.model, bits)
    serve(prompt=decoder.prompt, generate=decoder.generate, scores=lambda: decoder.last.tolist())
