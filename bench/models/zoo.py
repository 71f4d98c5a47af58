"""Pretrained models from the Hugging Face hub, as modules from one tensor to another, at batch 1."""

from typing import Any

import timm
import torch
import transformers

DEFAULTS = [
    "timm/resnet50.a1_in1k",
    "google-bert/bert-base-uncased",
    "openai-community/gpt2",
    "openai/whisper-tiny",
]


class FirstResult(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, **options: Any) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x: torch.Tensor) -> Any:
        return self.model(x, **self.options)[0]


def load(name: str, tokens: int) -> tuple[torch.nn.Module, torch.Tensor]:
    """With a seeded input. A language model gives its logits, and an encoder-decoder is its encoder."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    random = torch.Generator().manual_seed(0)
    if name.startswith("timm/"):
        model = timm.create_model(name.removeprefix("timm/"), pretrained=True)
        return model.eval(), torch.randn(1, *model.pretrained_cfg["input_size"], generator=random)
    config = transformers.AutoConfig.from_pretrained(name)
    is_generative = config.architectures[0].endswith(("LMHeadModel", "ForCausalLM"))
    kind = transformers.AutoModelForCausalLM if is_generative else transformers.AutoModel
    model = kind.from_pretrained(name, dtype=torch.float32)
    if model.main_input_name == "input_ids":
        x = torch.randint(config.vocab_size, (1, tokens), generator=random)
    elif model.main_input_name == "input_features":
        x = torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions, generator=random)
    else:
        x = torch.randn(
            (1, 3, 224, 224) if model.main_input_name == "pixel_values" else (1, 48000), generator=random
        )
    model = model.get_encoder() if config.is_encoder_decoder else model
    return FirstResult(model, **({"use_cache": False} if is_generative else {})).eval(), x
