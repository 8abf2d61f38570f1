"""Our networks as a rewrite in PyTorch would have them, layer for layer."""

import timm
import torch
import torchvision
from torch import nn
from torchvision.models import detection, resnet
from torchvision.models.detection import anchor_utils, faster_rcnn, ssdlite
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign

from benchmarks import workloads


class Inception(nn.Module):
    """timm's network, with the auxiliary head that it lacks, and slim's batch norm, which has no scale."""

    def __init__(self) -> None:
        super().__init__()
        self.net = timm.create_model("inception_v4", num_classes=workloads.INCEPTION_CLASSES, drop_rate=0.2)
        self.auxiliary = nn.Sequential(
            nn.AvgPool2d(5, 3),
            Conv2dNormActivation(1024, 128, 1),
            Conv2dNormActivation(128, 768, 5, padding=0),
            nn.Flatten(),
            nn.Linear(768, workloads.INCEPTION_CLASSES),
        )
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.weight.requires_grad_(False)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        mixed_6h = self.net.features[:18](images)
        return self.net.forward_head(self.net.features[18:](mixed_6h)), self.auxiliary(mixed_6h)


class _MobileNetV2Maps(nn.Module):
    """SSDLite's six feature maps: the expansion of the 14th block, the last layer, and four extra ones."""

    depths = (576, 1280, 512, 256, 256, 128)

    def __init__(self) -> None:
        super().__init__()
        layers = torchvision.models.mobilenet_v2().features
        expansion, *rest = layers[14].conv
        self.parts = nn.ModuleList(
            [nn.Sequential(*layers[:14], expansion), nn.Sequential(*rest, *layers[15:])]
        )
        for given, depth in zip(self.depths[1:], self.depths[2:], strict=False):
            self.parts.append(ssdlite._extra_block(given, depth, nn.BatchNorm2d))

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        maps = {}
        for number, part in enumerate(self.parts):
            images = maps[str(number)] = part(images)
        return maps


def ssdlite_detector() -> nn.Module:
    backbone = _MobileNetV2Maps()
    anchors = anchor_utils.DefaultBoxGenerator([[2, 3]] * 6, min_ratio=0.2, max_ratio=0.95)
    anchors._wh_pairs[0] = anchors._wh_pairs[0][[0, 2, 3]]  # The lowest layer has three anchors.
    classes = workloads.DETECTOR_CLASSES + 1
    head = ssdlite.SSDLiteHead(list(backbone.depths), [3, 6, 6, 6, 6, 6], classes, nn.BatchNorm2d)
    return detection.ssd.SSD(backbone, anchors, workloads.DETECTOR_BATCHES["ssdlite"][1:], classes, head=head)


def _slim_block(given: int, width: int, units: int, stride: int) -> nn.Module:
    """Unlike torchvision's ResNet, slim's has a block's stride in its last unit, which is less work."""
    widen = Conv2dNormActivation(given, 4 * width, 1, activation_layer=None)
    return nn.Sequential(
        resnet.Bottleneck(given, width, downsample=widen),
        *(resnet.Bottleneck(4 * width, width) for _ in range(units - 2)),
        resnet.Bottleneck(4 * width, width, stride, nn.MaxPool2d(1, stride) if stride > 1 else None),
    )


class _ProposalHead(nn.Module):
    def __init__(self, anchors: int) -> None:
        super().__init__()
        self.hidden = Conv2dNormActivation(1024, 512, 3, norm_layer=None, activation_layer=nn.ReLU6)
        self.scores, self.boxes = nn.Conv2d(512, anchors, 1), nn.Conv2d(512, 4 * anchors, 1)

    def forward(self, maps: list[torch.Tensor]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        hidden = self.hidden(maps[0])
        return [self.scores(hidden)], [self.boxes(hidden)]


def faster_rcnn_detector() -> nn.Module:
    """As in ours, batch norm's statistics are frozen, and its scales and offsets are trained."""
    backbone = nn.Sequential(
        Conv2dNormActivation(3, 64, 7, stride=2),
        nn.MaxPool2d(3, 2, 1),
        _slim_block(64, 64, 3, stride=2),
        _slim_block(256, 128, 4, stride=2),
        _slim_block(512, 256, 6, stride=1),
    )
    backbone.out_channels = 1024
    box_head = nn.Sequential(
        nn.MaxPool2d(2), _slim_block(1024, 512, 3, stride=1), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )
    box_head.register_forward_pre_hook(to_channels_last)
    anchors = anchor_utils.AnchorGenerator(((64, 128, 256, 512),), ((0.5, 1.0, 2.0),))
    model = detection.FasterRCNN(
        backbone,
        min_size=600,
        max_size=1024,
        rpn_anchor_generator=anchors,
        rpn_head=_ProposalHead(*anchors.num_anchors_per_location()),
        rpn_post_nms_top_n_train=300,
        box_roi_pool=MultiScaleRoIAlign(["0"], output_size=14, sampling_ratio=1),
        box_head=box_head,
        box_predictor=faster_rcnn.FastRCNNPredictor(2048, workloads.DETECTOR_CLASSES + 1),
        box_batch_size_per_image=64,
    )
    model.transform.size_divisible = 1  # Or it pads the image, which is more work.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
    return model


def to_channels_last(module: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    """A forward pre-hook. torchvision stacks images and crops channels-first, which is the slower layout."""
    return inputs[0].contiguous(memory_format=torch.channels_last)
