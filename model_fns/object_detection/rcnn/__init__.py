"""The two-stage detectors: Faster R-CNN, Mask R-CNN and R-FCN."""
