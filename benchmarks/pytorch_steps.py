"""PyTorch's side of each pair. It runs in an environment of its own.

Usage: python -m benchmarks.pytorch_steps (inception | evaluation | ssdlite | faster_rcnn | product) PHOTOS
"""

import functools
import itertools
import pathlib
import resource
import sys
from collections.abc import Callable, Iterable

import torch
import torchvision
from torch import nn
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

from benchmarks import pytorch_models, workloads
from benchmarks.measuring import median_seconds, product_gflops, report

Step = Callable[[], object]
Update = Callable[[torch.Tensor], None]


def _rms_prop(parameters: Iterable[torch.Tensor]) -> Update:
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


def _clipped_momentum(parameters: Iterable[torch.Tensor]) -> Update:
    trained = list(parameters)
    optimizer = torch.optim.SGD(trained, lr=1e-6, momentum=0.9)

    def update(loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(trained, 10.0)
        optimizer.step()

    return update


def _inception() -> Step:
    model = pytorch_models.Inception().to(memory_format=torch.channels_last)
    update = _rms_prop(model.parameters())
    side = workloads.INCEPTION_SIDE
    images = torch.rand(workloads.BATCH_SIZE, 3, side, side).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(workloads.INCEPTION_CLASSES, [workloads.BATCH_SIZE])

    def step() -> None:
        main, auxiliary = (functional.cross_entropy(x, labels, label_smoothing=0.1) for x in model(images))
        update(main + 0.4 * auxiliary)

    return step


def _evaluation(photos: str) -> Step:
    model = pytorch_models.Inception().to(memory_format=torch.channels_last).eval()
    paths = itertools.cycle(sorted(pathlib.Path(photos).glob("*/*")))
    labels = torch.randint(workloads.INCEPTION_CLASSES, [workloads.BATCH_SIZE])

    def prepared(path: pathlib.Path) -> torch.Tensor:
        image = torchvision.io.decode_image(str(path))
        crop = transforms.center_crop(image, [round(0.875 * side) for side in image.shape[1:]])
        return transforms.resize(crop, [workloads.INCEPTION_SIDE] * 2, antialias=False)

    @torch.inference_mode()
    def step() -> object:
        batch = torch.stack([prepared(path) for path in itertools.islice(paths, workloads.BATCH_SIZE)])
        heads = model(batch.contiguous(memory_format=torch.channels_last) / 127.5 - 1)
        return heads[0].topk(5), [functional.cross_entropy(x, labels, label_smoothing=0.1) for x in heads]

    return step


def _detector(name: str, build: Callable[[], nn.Module], updater: Callable[..., Update]) -> Step:
    model = build().to(memory_format=torch.channels_last)
    model.backbone.register_forward_pre_hook(pytorch_models.to_channels_last)
    update = updater(model.parameters())
    batch, height, width = workloads.DETECTOR_BATCHES[name]
    images, scale = list(torch.rand(batch, 3, height, width)), torch.tensor([width, height] * 2)
    targets = [
        {"boxes": scale * torch.from_numpy(boxes), "labels": 1 + torch.from_numpy(classes)}
        for boxes, classes in zip(*workloads.groundtruth(batch), strict=True)
    ]
    return lambda: update(sum(model(images, targets).values()))


def main() -> None:
    name, photos = sys.argv[1:]
    if name == "product":
        ones = torch.ones([workloads.PRODUCT_SIDE] * 2)
        report(pytorch_gflops=product_gflops(lambda: ones @ ones))
        return
    flops: list[int] = []

    def count(module: nn.Module, inputs: object, output: torch.Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            flops.append(2 * output[:, 0].numel() * module.weight.numel())

    builders: dict[str, Callable[[], Step]] = {
        "inception": _inception,
        "evaluation": functools.partial(_evaluation, photos),
        "ssdlite": functools.partial(_detector, name, pytorch_models.ssdlite_detector, _rms_prop),
        "faster_rcnn": functools.partial(
            _detector, name, pytorch_models.faster_rcnn_detector, _clipped_momentum
        ),
    }
    step = builders[name]()
    with nn.modules.module.register_module_forward_hook(count):
        step()
    before = resource.getrusage(resource.RUSAGE_SELF)
    seconds = median_seconds(step, warm_up=1)
    after = resource.getrusage(resource.RUSAGE_SELF)
    in_kernel, in_program = after.ru_stime - before.ru_stime, after.ru_utime - before.ru_utime
    batch = workloads.DETECTOR_BATCHES.get(name, [workloads.BATCH_SIZE])[0]
    report(
        images_per_second=batch / seconds,
        forward_gflop=sum(flops) / batch / 1e9,
        system_time_share=in_kernel / (in_kernel + in_program),
    )


if __name__ == "__main__":
    main()
