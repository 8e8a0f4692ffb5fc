"""Any image network that transformers can load, as a function from images to vectors."""

import re
from contextlib import nullcontext
from typing import Any

import torch
import transformers
from torch import Tensor

from lexatom.io.messages import listing
from lexatom.io.networks.checkpoint import Checkpoint
from lexatom.io.networks.precision import CPU_HALF, has_onednn, linear

#: Weights that never touch an image's vector, once a pooler without weights is left out.
_UNUSED = re.compile(r"pooler|mask_token|num_batches_tracked|^text_|^logit_")
_CLASS_TOKEN = re.compile(r"cls_token|class_embedding")


class Pretrained:
    """The image embedding of a model such as CLIP; or the pooled output, class token or mean."""

    def __init__(
        self, checkpoint: Checkpoint, device: str, precision: str, is_version1: bool
    ) -> None:
        model, missing = _load(checkpoint, has_plain_attention=precision == CPU_HALF)
        self.is_projected = hasattr(model, "get_text_features") and not is_version1
        if not self.is_projected:
            model = getattr(model, "vision_model", model)
            if model.main_input_name != "pixel_values":
                raise ValueError("it does not take images")
        self.is_pooled = not any("pooler" in name for name in missing)
        self.has_class_token = is_version1 or any(map(_CLASS_TOKEN.search, model.state_dict()))
        self.model, self.device = model.float().eval().to(device), device
        self.set_precision(torch.float32)

    def set_precision(self, dtype: Any) -> None:
        """Run products and convolutions in `dtype`."""
        self.dtype = dtype
        if self.device != "cpu" or not has_onednn():
            return
        for name, layer in self.model.named_modules():
            if type(layer) is torch.nn.Linear and not _UNUSED.search(name):
                layer.forward = linear(layer.weight, layer.bias, dtype)  # type: ignore[assignment]
            elif type(layer) is torch.nn.Conv2d:
                layer.forward = _convolution(layer, dtype)  # type: ignore[method-assign]

    def __call__(self, images: Tensor) -> Tensor:
        is_rounded = self.dtype != torch.float32
        with torch.autocast(self.device, self.dtype) if is_rounded else nullcontext():
            return self._pool(self._run(images)).float()

    def _run(self, images: Tensor) -> Any:
        inputs, config = {"pixel_values": images}, self.model.config
        if config.model_type == "vit_mae":  # It would shuffle the patches by random noise.
            n_patches = images[0, 0].numel() // config.patch_size**2
            inputs["noise"] = torch.arange(n_patches, device=self.device).expand(len(images), -1)
        return (self.model.get_image_features if self.is_projected else self.model)(**inputs)

    def _pool(self, output: Any) -> Tensor:
        if isinstance(output, Tensor):
            return output
        if self.is_pooled and (pooled := output.get("pooler_output")) is not None:
            return pooled.flatten(1)
        hidden = output.last_hidden_state
        if hidden.ndim == 4:
            return hidden.mean(dim=(2, 3))
        return hidden[:, 0] if self.has_class_token else hidden.mean(dim=1)


def _convolution(layer: Any, dtype: Any) -> Any:
    """Its weights get their type and the images' layout once, and not for each image."""
    weight = layer.weight.detach().to(dtype, memory_format=torch.channels_last)
    bias = None if layer.bias is None else layer.bias.detach().to(dtype)
    return lambda images: layer._conv_forward(images.to(dtype), weight, bias)


def _load(checkpoint: Checkpoint, has_plain_attention: bool) -> tuple[Any, list[str]]:
    """The model, and the names of the weights that it can do without and lacks."""
    transformers.logging.set_verbosity_error()  # It lists the unused classifier head.
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(checkpoint.name, **checkpoint.arguments)
    if config.is_encoder_decoder:
        raise ValueError(f"a {config.model_type} model has a decoder, and gives no one vector")
    if hasattr(config, "mask_ratio"):  # A masked autoencoder would hide patches at random.
        config.mask_ratio = 0.0
    model, report = transformers.AutoModel.from_pretrained(
        checkpoint.name,
        config=config,
        use_safetensors=True,
        attn_implementation="eager" if has_plain_attention else None,  # See `dinov2._attend`.
        output_loading_info=True,
        **checkpoint.arguments,
    )
    missing = sorted(report["missing_keys"])
    if needed := [name for name in missing if not _UNUSED.search(name)]:
        raise ValueError(f"weights are missing, and would be random: {listing(needed, 3)}")
    return model, missing
