"""Training, which writes model bundles. The only package that imports torch."""

import os

from thyroscope.io.errors import require_extra

require_extra("train", "torch", "torchvision", "timm", "onnx", "onnxscript", "safetensors")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
