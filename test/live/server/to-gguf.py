"""Convert a Llama-architecture Hugging Face folder to a Q8_0 GGUF.

Usage: python to-gguf.py FOLDER OUT.gguf    (needs the gguf and numpy packages)

Packaged builds of llama.cpp come without its converter, which also needs
PyTorch. This one covers only what SmolLM2 uses and refuses the rest, because
a wrong conversion loads without complaint and then writes nonsense.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np


def tensors(path):
    """Yield (name, float32 array). Read by hand because numpy has no bfloat16."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        raw = np.asarray(data[start + first : start + end])
        if entry["dtype"] == "BF16":
            # A bfloat16 is the upper half of a float32.
            values = (raw.view("<u2").astype("<u4") << 16).view("<f4")
        else:
            values = raw.view({"F16": "<f2", "F32": "<f4"}[entry["dtype"]]).astype("<f4")
        yield name, values.reshape(entry["shape"])


def interleave(weight, heads):
    """Hugging Face rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    size = len(weight) // heads
    order = np.arange(size).reshape(2, -1).T.ravel()
    return weight.reshape(heads, size, -1)[:, order].reshape(weight.shape)


def convert(folder, target):
    config = json.loads((folder / "config.json").read_bytes())
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    shards = sorted(folder.glob("*.safetensors"))
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        sys.exit("Only the Llama architecture without RoPE scaling is supported.")
    if [step["type"] for step in steps] != ["Digits", "ByteLevel"]:
        sys.exit("Only SmolLM's kind of tokenizer is supported.")
    if not shards:
        sys.exit(f"There is no .safetensors file in {folder}.")

    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    out = gguf.GGUFWriter(target, "llama")
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    out.add_quantization_version(gguf.GGML_QUANT_VERSION)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads)
    out.add_head_count_kv(kv_heads)
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])

    text = {index: token for token, index in tokenizer["model"]["vocab"].items()}
    text.update({token["id"]: token["content"] for token in tokenizer["added_tokens"]})
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    ids = range(config["vocab_size"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list([text[i] for i in ids])
    out.add_token_types([gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in ids])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    # The start token is <|im_start|>, which the chat template already writes.
    out.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    for shard in shards:
        for source, weight in tensors(shard):
            name = names.get_name(source, try_suffixes=(".weight",))
            if name is None:
                sys.exit(f"The tensor {source} is not supported.")
            if ".attn_q." in name:
                weight = interleave(weight, heads)
            elif ".attn_k." in name:
                weight = interleave(weight, kv_heads)
            if weight.ndim == 1:
                # llama.cpp wants the norms in float32.
                out.add_tensor(name, weight)
            else:
                out.add_tensor(name, gguf.quantize(weight, q8), raw_dtype=q8)

    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
