"""The two training steps as a rewrite in PyTorch would have them. It runs in an environment of its own.

Usage: python -m benchmarks.pytorch_steps (inception | ssdlite)
"""

import sys
from collections.abc import Callable, Iterable

import timm
import torch
import torchvision
from torch import nn
from torch.nn import functional

from benchmarks import workloads
from benchmarks.measuring import median_seconds, report

Step = Callable[[], object]


class Inception(nn.Module):
    """timm's network, with the auxiliary head that it lacks, and slim's batch norm, which has no scale."""

    def __init__(self) -> None:
        super().__init__()
        self.net = timm.create_model("inception_v4", num_classes=workloads.INCEPTION_CLASSES, drop_rate=0.2)
        self.auxiliary = nn.Sequential(
            nn.AvgPool2d(5, 3),
            nn.Conv2d(1024, 128, 1, bias=False),
            nn.BatchNorm2d(128, 1e-3),
            nn.ReLU(inplace=True),
            nn.Conv2d(128, 768, 5, bias=False),
            nn.BatchNorm2d(768, 1e-3),
            nn.ReLU(inplace=True),
            nn.Flatten(),
            nn.Linear(768, workloads.INCEPTION_CLASSES),
        )
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.weight.requires_grad_(False)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        mixed_6h = self.net.features[:18](images)
        return self.net.forward_head(self.net.features[18:](mixed_6h)), self.auxiliary(mixed_6h)


def _updater(parameters: Iterable[torch.Tensor]) -> Callable[[torch.Tensor], None]:
    """RMSProp with momentum, weight decay on the kernels, then the moving averages."""
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    averages = [parameter.detach().clone() for parameter in trained]
    groups = [
        {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": 4e-5},
        {"params": [parameter for parameter in trained if parameter.ndim <= 1]},
    ]
    optimizer = torch.optim.RMSprop(groups, lr=1e-3, alpha=0.9, momentum=0.9, eps=1.0)

    def update(loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            for average, parameter in zip(averages, trained, strict=True):
                average.lerp_(parameter, 0.005)

    return update


def _inception() -> Step:
    model = Inception().to(memory_format=torch.channels_last)
    update = _updater(model.parameters())
    side = workloads.INCEPTION_SIDE
    images = torch.rand(workloads.BATCH_SIZE, 3, side, side).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(workloads.INCEPTION_CLASSES, [workloads.BATCH_SIZE])

    def step() -> None:
        main, auxiliary = (functional.cross_entropy(x, labels, label_smoothing=0.1) for x in model(images))
        update(main + 0.4 * auxiliary)

    return step


def _ssdlite() -> Step:
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, num_classes=workloads.SSD_CLASSES + 1
    ).to(memory_format=torch.channels_last)
    # Its own transform stacks the images channels-first, which is the slower layout for this network.
    model.backbone.register_forward_pre_hook(lambda _, x: x[0].contiguous(memory_format=torch.channels_last))
    update = _updater(model.parameters())
    side = model.transform.fixed_size[0]
    images = list(torch.rand(workloads.BATCH_SIZE, 3, side, side))
    targets = [
        {"boxes": side * torch.from_numpy(boxes), "labels": 1 + torch.from_numpy(classes)}
        for boxes, classes in zip(*workloads.groundtruth(), strict=True)
    ]
    return lambda: update(sum(model(images, targets).values()))


def main() -> None:
    flops: dict[nn.Module, int] = {}

    def count(module: nn.Module, inputs: object, output: torch.Tensor) -> None:
        if isinstance(module, nn.Conv2d) and module not in flops:
            flops[module] = 2 * output.shape[2] * output.shape[3] * module.weight.numel()

    step = {"inception": _inception, "ssdlite": _ssdlite}[sys.argv[1]]()
    with nn.modules.module.register_module_forward_hook(count):
        step()
    seconds = median_seconds(step, warm_up=1)
    report(images_per_second=workloads.BATCH_SIZE / seconds, forward_gflop=sum(flops.values()) / 1e9)


if __name__ == "__main__":
    main()
