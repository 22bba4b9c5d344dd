"""A worker that runs a Llama model with a tied embedding in llama.cpp: FOLDER 8|4 THREADS.

Every matrix is quantised as Q8_0 or Q4_0, to the very numbers that examples/llama.h makes.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import gguf
import llama_cpp
import numpy
from safetensors.torch import load_file
from worker import serve

CAPACITY = 1024


def convert(folder: Path, bits: int, path: str) -> None:
    config = json.loads((folder / "config.json").read_text())
    layers, heads, shared = (config[key] for key in ("num_hidden_layers", "num_attention_heads", "num_key_value_heads"))
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    small = {8: gguf.GGMLQuantizationType.Q8_0, 4: gguf.GGMLQuantizationType.Q4_0}[bits]
    for name, tensor in load_file(folder / "model.safetensors").items():
        data = tensor.float().numpy()
        # Its rotary embedding turns neighbours, not halves.
        if count := {"q_proj": heads, "k_proj": shared}.get(name.split(".")[-2]):
            data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        # Rows of the embedding are only looked up, so both sides keep them exact.
        if name == "model.embed_tokens.weight":
            writer.add_tensor("token_embd.weight", data)
            name = "lm_head.weight"
        kind = small if data.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(data, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Decoder:
    def __init__(self, path: str, threads: int) -> None:
        llama_cpp._logger.set_verbose(False)
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(path.encode(), llama_cpp.llama_model_default_params())
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_threads, options.n_threads_batch = CAPACITY, threads, threads
        self.context = llama_cpp.llama_init_from_model(model, options)
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
        self.token = 0

    def scores(self) -> numpy.ndarray:
        return numpy.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(self.context, -1), [self.vocabulary])

    def feed(self, *tokens: int) -> int:
        array = (llama_cpp.llama_token * len(tokens))(*tokens)
        assert llama_cpp.llama_decode(self.context, llama_cpp.llama_batch_get_one(array, len(tokens))) == 0
        self.token = int(self.scores().argmax())
        return self.token

    def prompt(self, *tokens: int) -> list[float]:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), False)
        start, token = time.perf_counter(), self.feed(*tokens)
        return [time.perf_counter() - start, token]

    def generate(self, count: int) -> list[float]:
        start, tokens = time.perf_counter(), [self.feed(self.token) for _ in range(count)]
        return [time.perf_counter() - start, *tokens]


def main(folder: str, bits: str, threads: str) -> None:
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        convert(Path(folder), int(bits), file.name)
        decoder = Decoder(file.name, int(threads))
    serve(prompt=decoder.prompt, generate=decoder.generate, scores=decoder.scores)


if __name__ == "__main__":
    main(*sys.argv[1:])
